#include "cli/command.h"
#include "cli/dashboard.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/reach.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define REFRESH_MS 500

#define SCREEN_ENTER "\033[?1049h\033[?25l"
#define SCREEN_LEAVE "\033[?25h\033[?1049l"

static void snapshot_clear(struct snapshot *snapshot)
{
	json_decref(snapshot->devices);
	json_decref(snapshot->jobs);
	*snapshot = (struct snapshot){ 0 };
}

static int snapshot_take(struct snapshot *snapshot, struct clq_conn *conn, struct clq_error *err)
{
	int rc = reach_devices(conn, &snapshot->devices, err);

	snapshot->taken_s = progress_clock();
	return rc ? rc : reach_query(conn, "jobs", &snapshot->jobs, err);
}

/* Writes over the last frame instead of clearing it first, which would flicker. */
static void frame_show(char *frame, struct screen_size size)
{
	for (int row = 1; row <= size.rows; row++) {
		const char *line = frame ? strsep(&frame, "\n") : "";

		printf("\033[%dH", row);
		if (screen_put(stdout, line, size.columns) < size.columns)
			fputs("\033[K", stdout);
	}
	fflush(stdout);
}

static void frame_update(struct clq_conn *conn, struct snapshot *before)
{
	struct screen_size size = screen_size(STDOUT_FILENO);
	struct snapshot now = { 0 };
	struct clq_error why;
	char *frame;
	size_t bytes;
	FILE *out = open_memstream(&frame, &bytes);

	if (!out)
		return;
	/* The view outlasts a restart of the daemon. */
	if (snapshot_take(&now, conn, &why))
		screen_line(out, "%s", why.message);
	else
		dashboard_draw(out, &now, before, size);
	fclose(out);
	frame_show(frame, size);
	free(frame);
	snapshot_clear(before);
	*before = now;
}

/* Waits for the next frame's time, a key or a signal. */
static bool wants_more(struct pollfd *keys)
{
	char key = 0;

	if (!interrupt_pending() && poll(keys, 1, REFRESH_MS) > 0 && read(keys->fd, &key, 1) <= 0)
		keys->fd = -1;
	return key != 'q' && key != 'Q' && !interrupt_pending();
}

static void on_resize(int number)
{
	(void)number; /* it is enough that the wait ends */
}

static void live_run(struct clq_conn *conn)
{
	struct snapshot before = { 0 };
	struct termios saved = { 0 }, raw;
	bool has_keys = tcgetattr(STDIN_FILENO, &saved) == 0;
	struct pollfd keys = { .fd = has_keys ? STDIN_FILENO : -1, .events = POLLIN };

	raw = saved;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	/* Either would hand the shell a terminal in this state. */
	raw.c_cc[VSUSP] = raw.c_cc[VQUIT] = _POSIX_VDISABLE;
	interrupt_defer();
	sigaction(SIGWINCH, &(struct sigaction){ .sa_handler = on_resize, .sa_flags = SA_RESTART },
		  NULL);
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(SCREEN_ENTER, stdout);
	do
		frame_update(conn, &before);
	while (wants_more(&keys));
	fputs(SCREEN_LEAVE, stdout);
	fflush(stdout);
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
	interrupt_allow();
	snapshot_clear(&before);
}

static int run(const struct args *args, struct clq_error *err)
{
	struct snapshot now = { 0 };
	struct reach reach;
	int rc = reach_open(&reach, args->values[OPT_SOCKET], err);

	if (!rc)
		rc = snapshot_take(&now, reach.conn, err);
	if (!rc && screen_is_live(STDOUT_FILENO))
		live_run(reach.conn);
	else if (!rc)
		dashboard_draw(stdout, &now, &(struct snapshot){ 0 },
			       (struct screen_size){ INT_MAX, INT_MAX });
	snapshot_clear(&now);
	reach_close(&reach);
	return rc;
}

const struct command command_top = {
	.name = "top",
	.summary = "Shows devices, slice times and jobs, live",
	.details = "Press q to leave. If the output is not a terminal, it prints one frame.",
	.example = "clq top",
	.run = run,
};
