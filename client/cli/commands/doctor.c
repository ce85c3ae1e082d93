#include "cli/advice.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/listing.h"
#include "cli/survey.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

struct checkup {
	struct survey survey;
	json_t *platforms; /* an object with "platforms" and "error" */
	json_t *devices;
	struct clq_error verdict; /* the first fault that stops jobs from running */
};

static void fault_record(struct checkup *checkup, const char *message)
{
	if (!checkup->verdict.code)
		failure_write(&checkup->verdict, CLQ_EDEVICE, "%s", message);
}

static void system_print(void)
{
	struct utsname host;

	printf("clq %s\n", clq_version());
	if (uname(&host) == 0)
		screen_line(stdout, "   %s %s on %s, as user %u", host.sysname, host.release,
			    host.machine, geteuid());
}

/* Starts no daemon: the point is to show things as they are. */
static void daemon_contact(struct checkup *checkup, const char *socket)
{
	char path[PATH_MAX] = "";
	struct clq_error why;
	uint32_t origin = 0;
	int rc = socket ? 0 : clq_default_socket(path, sizeof(path), &origin, &why);

	puts("\nDaemon");
	if (!rc)
		rc = clq_connect(socket, &checkup->survey.setup.reach.conn, &why);
	if (!rc)
		return;
	screen_line(stdout, "   %s", why.message);
	if (rc != CLQ_ENODAEMON)
		fault_record(checkup, why.message);
	if (rc == CLQ_EDENIED && origin != CLQ_SOCKET_USER)
		advice_socket(socket ? socket : path);
	else if (rc == CLQ_ENODAEMON && origin == CLQ_SOCKET_USER)
		puts("   That is no fault: clq starts a private daemon when it needs one. To test the\n"
		     "   kernels too, run `clq devices && clq doctor`.");
	else if (rc == CLQ_ENODAEMON && origin == CLQ_SOCKET_SYSTEM)
		advice_give(
			"run `sudo systemctl restart clqd.socket`; `journalctl -u clqd` has the log.");
	else if (rc == CLQ_ENODAEMON)
		advice_give(
			"start `clqd --socket` with that path, or name no socket (neither\n"
			"--socket nor CLQ_SOCKET) to use the system's daemon or a private one.");
}

static void daemon_print(const json_t *daemon)
{
	static const char *const paths[] = { "socket", "config", "state_dir" };

	screen_line(stdout, "   clqd %s, process %.0f", field_text(daemon, "version"),
		    field_number(daemon, "pid"));
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		screen_line(stdout, "   %-16s %s", paths[i],
			    *field_text(daemon, paths[i]) ? field_text(daemon, paths[i]) : "none");
}

static void trial_report(struct survey *survey, const struct workload *workload, uint32_t dtype,
			 const struct workload_result *result, const struct clq_error *failure)
{
	if (result) {
		screen_line(stdout, "   %-7s %-5s right, on the %s rung of %s", workload->name,
			    clq_dtype_name(dtype), result->info.rung, result->info.device);
	} else {
		screen_alert(stdout, ALERT_ERROR, "   %-7s %-5s failed: %s", workload->name,
			     clq_dtype_name(dtype), failure->message);
		fault_record(survey->context, failure->message);
	}
	fflush(stdout);
}

static int daemon_examine(struct checkup *checkup, struct clq_error *err)
{
	struct clq_conn *conn = checkup->survey.setup.reach.conn;
	int rc = reach_query(conn, "daemon", &checkup->platforms, err);

	if (rc)
		return rc;
	daemon_print(checkup->platforms);
	puts("\nTest jobs, checked on the host");
	fflush(stdout);
	if (json_is_true(json_object_get(checkup->platforms, "paused")))
		puts("   none, as the daemon is paused. To do: run `clq resume`.");
	else if (*field_text(checkup->platforms, "error"))
		puts("   none, as there is no device");
	else
		rc = survey_run(&checkup->survey, err);
	return rc ? rc : reach_query(conn, "devices", &checkup->devices, err);
}

static int clqd_ask(const char *option, json_t **answer, struct clq_error *err)
{
	json_error_t why;
	FILE *output;

	if (launch_capture(option, &output, err))
		return err->code;
	*answer = json_loadf(output, 0, &why);
	fclose(output);
	return *answer ? 0
		       : fail(err, CLQ_EPROTO, "`clqd %s` printed no JSON: %s", option, why.text);
}

static void platforms_print(const json_t *report)
{
	const json_t *platforms = json_object_get(report, "platforms");

	puts("\nPlatforms");
	for (size_t i = 0; i < json_array_size(platforms); i++) {
		const json_t *platform = json_array_get(platforms, i);

		screen_line(stdout, "   %s, from %s: %s", field_text(platform, "name"),
			    field_text(platform, "vendor"), field_text(platform, "version"));
	}
	if (*field_text(report, "error"))
		screen_line(stdout, "   %s", field_text(report, "error"));
	else if (json_array_size(platforms) == 0)
		puts("   none");
}

static void kernels_print(const json_t *kernels)
{
	for (size_t i = 0; i < json_array_size(kernels); i++) {
		const json_t *kernel = json_array_get(kernels, i);
		const char *state = field_text(kernel, "state");

		screen_line(stdout, "   %-16s %s %s, %s rung, %s: %s", i ? "" : "kernels",
			    field_text(kernel, "op"), field_text(kernel, "dtype"),
			    field_text(kernel, "rung"), field_text(kernel, "variant"),
			    strcmp(state, "ok") == 0 ? "self-test passed" : state);
		screen_block(stdout, field_text(kernel, "log"), 22);
	}
}

static void findings_print(struct checkup *checkup)
{
	size_t count = json_array_size(checkup->devices);

	platforms_print(checkup->platforms);
	for (size_t i = 0; i < count; i++) {
		const json_t *device = json_array_get(checkup->devices, i);

		fputs("\nDevice ", stdout);
		listing_device(stdout, device, true);
		kernels_print(json_object_get(device, "kernels"));
	}
	if (count == 0)
		fault_record(checkup, "there is no OpenCL device");
	putchar('\n');
	advice_drivers(count > 0 || !checkup->devices);
	putchar('\n');
	advice_render_nodes();
}

static int run(const struct args *args, struct clq_error *err)
{
	struct checkup checkup = { .survey = { .report = trial_report, .context = &checkup } };
	struct task_setup *setup = &checkup.survey.setup;
	int rc;

	if (survey_configure(&checkup.survey, args, "clq doctor", err))
		return CLQ_EINVAL;
	setup->options.flags = CLQ_JOB_VERIFY;
	system_print();
	daemon_contact(&checkup, args->values[OPT_SOCKET]);
	if (setup->reach.conn)
		rc = daemon_examine(&checkup, err);
	else if (!(rc = clqd_ask("--probe", &checkup.devices, err)))
		rc = clqd_ask("--discover", &checkup.platforms, err);
	/* Whatever went wrong, the rest of the report may explain it. */
	if (rc != CLQ_ECANCELLED)
		findings_print(&checkup);
	if (!rc) {
		*err = checkup.verdict;
		rc = err->code;
	}
	json_decref(checkup.devices);
	json_decref(checkup.platforms);
	reach_close(&setup->reach);
	return rc;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "Prints what a bug report needs, and what to do about faults of set-up",
	.details = "With a daemon, it runs a small job of each kind on each device. It also works\n"
		   "with none, and starts none. The exit status is 1 if it finds a fault.",
	.example = "clq doctor > report.txt",
	.options = TAKES(DEVICE) | TAKES(DTYPE) | TAKES(QUIET),
	.run = run,
};
