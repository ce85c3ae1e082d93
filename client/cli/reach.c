#include "cli/reach.h"

#include "cli/launch.h"

#include <stdlib.h>

static int connect_or_start(struct reach *reach, const char *socket, struct clq_error *err)
{
	uint32_t origin = 0;
	int rc = 0;

	if (!socket)
		rc = clq_default_socket(reach->private_socket, sizeof(reach->private_socket),
					&origin, err);
	if (origin != CLQ_SOCKET_USER)
		*reach->private_socket = '\0';
	if (!rc)
		rc = clq_connect(socket, &reach->conn, err);
	if (rc != CLQ_ENODAEMON || !*reach->private_socket)
		return rc;
	rc = launch_private(reach->private_socket, err);
	return rc ? rc : clq_connect(NULL, &reach->conn, err);
}

int reach_open(struct reach *reach, const char *socket, struct clq_error *err)
{
	int rc;

	*reach = (struct reach){ 0 };
	rc = connect_or_start(reach, socket, err);
	/* To a script, a daemon that will not have us is as good as none. */
	if (rc == CLQ_EDENIED)
		return fail(err, CLQ_ENODAEMON, "%s; `clq doctor` says what to do", err->message);
	return rc;
}

void reach_close(struct reach *reach)
{
	clq_disconnect(reach->conn);
	reach->conn = NULL;
}

void reach_revive(const struct reach *reach)
{
	struct clq_error ignored; /* the job will tell if the daemon stays away */

	if (*reach->private_socket)
		launch_private(reach->private_socket, &ignored);
}

int reach_query(struct clq_conn *conn, const char *topic, json_t **report, struct clq_error *err)
{
	json_error_t why;
	char *text;
	int rc = clq_query(conn, topic, &text, err);

	*report = NULL;
	if (rc)
		return rc;
	*report = json_loads(text, 0, &why);
	free(text);
	return *report ? 0
		       : fail(err, CLQ_EPROTO, "the daemon's %s are not JSON: %s", topic, why.text);
}

int reach_devices(struct clq_conn *conn, json_t **devices, struct clq_error *err)
{
	json_t *daemon;
	int rc = reach_query(conn, "devices", devices, err);

	if (rc || json_array_size(*devices))
		return rc;
	rc = reach_query(conn, "daemon", &daemon, err);
	if (!rc)
		rc = fail(err, CLQ_ENODEVICE, "%s",
			  *field_text(daemon, "error") ? field_text(daemon, "error")
						       : "there is no OpenCL device");
	json_decref(daemon);
	return rc;
}
