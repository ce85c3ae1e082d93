/* Commands that tell the daemon to do something. They print nothing when it does. */
#include "cli/command.h"
#include "cli/reach.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static int cancel_run(const struct args *args, struct clq_error *err)
{
	const char *text = args->operands[0];
	struct reach reach;
	uint64_t id;
	char *end;
	int rc;

	errno = 0;
	id = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return fail(err, CLQ_EINVAL, "\"%s\" is not a job's number; `clq jobs` lists them",
			    text);
	rc = reach_open(&reach, args->values[OPT_SOCKET], err);
	if (!rc)
		rc = clq_cancel(reach.conn, id, err);
	reach_close(&reach);
	return rc;
}

static int control(const struct args *args, uint32_t command, struct clq_error *err)
{
	struct reach reach;
	int rc = reach_open(&reach, args->values[OPT_SOCKET], err);

	if (!rc)
		rc = clq_control(reach.conn, command, err);
	reach_close(&reach);
	return rc;
}

static int pause_run(const struct args *args, struct clq_error *err)
{
	return control(args, CLQ_COMMAND_PAUSE, err);
}

static int resume_run(const struct args *args, struct clq_error *err)
{
	return control(args, CLQ_COMMAND_RESUME, err);
}

static int reload_run(const struct args *args, struct clq_error *err)
{
	return control(args, CLQ_COMMAND_RELOAD, err);
}

const struct command command_cancel = {
	.name = "cancel",
	.operands = "ID",
	.summary = "Cancels a job of yours, or anyone's if you are an administrator",
	.example = "clq cancel 17",
	.run = cancel_run,
};

const struct command command_pause = {
	.name = "pause",
	.summary = "Frees the devices after the current slice (administrators)",
	.details = "Jobs keep their place and their progress until `clq resume`.",
	.example = "clq pause",
	.run = pause_run,
};

const struct command command_resume = {
	.name = "resume",
	.summary = "Carries on after `clq pause` (administrators)",
	.example = "clq resume",
	.run = resume_run,
};

const struct command command_reload = {
	.name = "reload",
	.summary = "Makes the daemon read its ini file again (administrators)",
	.details =
		"Running jobs get the new settings. A bad file is refused, and the old ones stay.",
	.example = "clq reload",
	.run = reload_run,
};
