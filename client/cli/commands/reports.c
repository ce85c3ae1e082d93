/* Commands that print one of the daemon's reports. */
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/outfile.h"
#include "cli/reach.h"

#include <stdlib.h>
#include <unistd.h>

static int devices_run(const struct args *args, struct clq_error *err)
{
	json_t *devices = NULL;
	struct reach reach;
	int rc = reach_open(&reach, args->values[OPT_SOCKET], err);

	if (!rc)
		rc = reach_devices(reach.conn, &devices, err);
	if (devices && args->values[OPT_JSON])
		print_json(devices);
	for (size_t i = 0; i < json_array_size(devices) && !args->values[OPT_JSON]; i++) {
		fputs(i ? "\n" : "", stdout);
		listing_device(stdout, json_array_get(devices, i), false);
	}
	json_decref(devices);
	reach_close(&reach);
	return rc;
}

static int jobs_run(const struct args *args, struct clq_error *err)
{
	json_t *jobs = NULL;
	struct reach reach;
	int rc = reach_open(&reach, args->values[OPT_SOCKET], err);

	if (!rc)
		rc = reach_query(reach.conn, "jobs", &jobs, err);
	if (!rc && args->values[OPT_JSON])
		print_json(jobs);
	else if (!rc)
		listing_jobs(stdout, jobs, SIZE_MAX, screen_size(STDOUT_FILENO).columns);
	json_decref(jobs);
	reach_close(&reach);
	return rc;
}

static int report_save(const struct args *args, const char *topic, struct clq_error *err)
{
	struct outfile out;
	struct reach reach;
	char *text = NULL;
	int rc = reach_open(&reach, args->values[OPT_SOCKET], err);

	if (!rc)
		rc = clq_query(reach.conn, topic, &text, err);
	if (!rc)
		rc = outfile_open(&out, args->values[OPT_OUTPUT], err);
	if (!rc) {
		if (isatty(fileno(out.file)))
			screen_block(out.file, text, 0);
		else
			fputs(text, out.file);
		rc = outfile_commit(&out, err);
	}
	free(text);
	reach_close(&reach);
	return rc;
}

static int trace_run(const struct args *args, struct clq_error *err)
{
	return report_save(args, "trace", err);
}

static int metrics_run(const struct args *args, struct clq_error *err)
{
	return report_save(args, "metrics", err);
}

const struct command command_devices = {
	.name = "devices",
	.summary = "Lists the devices, their settings, and where each setting came from",
	.example = "clq devices",
	.options = TAKES(JSON),
	.run = devices_run,
};

const struct command command_jobs = {
	.name = "jobs",
	.summary = "Lists the jobs that are queued or running",
	.example = "clq jobs --json",
	.options = TAKES(JSON),
	.run = jobs_run,
};

const struct command command_trace = {
	.name = "trace",
	.summary = "Writes the recent slices as a Chrome trace, which Perfetto opens",
	.example = "clq trace -o trace.json",
	.options = TAKES(OUTPUT),
	.run = trace_run,
};

const struct command command_metrics = {
	.name = "metrics",
	.summary = "Prints the daemon's counters as Prometheus text",
	.example = "clq metrics -o /var/lib/prometheus/node-exporter/clq.prom",
	.options = TAKES(OUTPUT),
	.run = metrics_run,
};
