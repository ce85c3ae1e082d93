/* The command's connection to a daemon, and the daemon's reports. */
#ifndef CLI_REACH_H
#define CLI_REACH_H

#include "cli/args.h"
#include "cli/field.h"

struct reach {
	struct clq_conn *conn;
	char private_socket[108]; /* "" unless the daemon is the user's own, started on demand */
};

/* socket is the value of --socket, or NULL. Even after a failure, the caller closes it. */
int reach_open(struct reach *reach, const char *socket, struct clq_error *err);
void reach_close(struct reach *reach);

/* No service manager restarts a private daemon, so whoever waits for a job there does. */
void reach_revive(const struct reach *reach);

/* The caller owns *report. */
int reach_query(struct clq_conn *conn, const char *topic, json_t **report, struct clq_error *err);

/* The `devices` report, or the daemon's reason for having none. */
int reach_devices(struct clq_conn *conn, json_t **devices, struct clq_error *err);

#endif
