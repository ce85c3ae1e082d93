#include "cli/interrupt.h"

#include "cli/fail.h"

#include <signal.h>
#include <unistd.h>

#define GRACE_S 5

static volatile sig_atomic_t deferrals, pending;
static const char *volatile doomed_path;

static void on_signal(int number)
{
	static const char message[] = "clq: interrupted\n";
	ssize_t written;

	if (deferrals && number != SIGALRM) {
		if (!pending)
			alarm(GRACE_S);
		pending = 1;
		return;
	}
	if (doomed_path)
		unlink(doomed_path);
	written = write(STDERR_FILENO, message, sizeof(message) - 1);
	(void)written;
	_exit(STATUS_FAILED);
}

void interrupt_init(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	/* The write then fails, and the temporary file is removed as for a full disk. */
	signal(SIGXFSZ, SIG_IGN);
}

void interrupt_defer(void)
{
	deferrals++;
}

void interrupt_allow(void)
{
	deferrals--;
}

bool interrupt_pending(void)
{
	return pending;
}

void interrupt_removes(const char *path)
{
	doomed_path = path;
}
