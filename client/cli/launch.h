/* Running clqd from the command. It is the one beside clq or, failing that, on PATH. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <clq.h>
#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

/* Makes sure that a daemon listens on the user's own socket. It leaves when idle. */
int launch_private(const char *socket, struct clq_error *err);

/* A daemon that has a fresh folder for its socket and state, and ends with this process. */
struct temporary_daemon {
	pid_t pid;
	char dir[64];
	char socket[80];
};

/* Even after a failure, the caller stops it. */
int launch_temporary(struct temporary_daemon *daemon, struct clq_error *err);
void launch_temporary_stop(struct temporary_daemon *daemon);

/* Runs `clqd OPTION` to its end, and yields its output as a file that the caller closes. */
int launch_capture(const char *option, FILE **output, struct clq_error *err);

#endif
