#include "cli/listing.h"

#include "cli/fail.h"
#include "cli/field.h"
#include "cli/phrase.h"
#include "cli/table.h"

#include <math.h>
#include <string.h>

#define MIB (1024.0 * 1024)

const char *listing_device_state(const json_t *device)
{
	const char *state = field_text(device, "state");

	return json_is_true(json_object_get(device, "paused")) && strcmp(state, "ready") == 0
		       ? "paused"
		       : state;
}

static void setting_print(FILE *out, const json_t *device, const char *key, const char *if_null)
{
	const json_t *value = json_object_get(device, key);
	const char *source = field_text(json_object_get(device, "sources"), key);
	char text[64];

	if (json_is_number(value))
		snprintf(text, sizeof(text), "%.10g", json_number_value(value));
	else if (json_is_boolean(value))
		snprintf(text, sizeof(text), "%s", json_is_true(value) ? "yes" : "no");
	else
		snprintf(text, sizeof(text), "%s",
			 json_is_string(value) ? json_string_value(value) : if_null);
	screen_line(out, "   %-16s %-*s %s", key, *source ? 8 : 0, text, source);
}

static void facts_print(FILE *out, const json_t *facts)
{
	screen_line(out, "   %-16s %s; %s", "vendor", field_text(facts, "vendor"),
		    field_text(facts, "version"));
	screen_line(out, "   %-16s %.0f units at %.0f MHz, work-groups up to %.0f", "compute",
		    field_number(facts, "compute_units"), field_number(facts, "clock_mhz"),
		    field_number(facts, "max_work_group_size"));
	screen_line(out, "   %-16s %.0f MiB, at most %.0f MiB at once, %.0f KiB local", "memory",
		    field_number(facts, "memory_bytes") / MIB,
		    field_number(facts, "max_alloc_bytes") / MIB,
		    field_number(facts, "local_memory_bytes") / 1024);
}

void listing_device(FILE *out, const json_t *device, bool with_facts)
{
	static const char *const names[] = { "pci", "uuid" };
	const json_t *facts = json_object_get(device, "facts");

	screen_line(out, "%.0f: %s", field_number(device, "index"), field_text(device, "name"));
	if (*field_text(device, "label"))
		screen_line(out, "   %-16s %s", "label", field_text(device, "label"));
	screen_line(out, "   %-16s %s, %s f64; %s, driver %s", "type", field_text(device, "type"),
		    json_is_true(json_object_get(facts, "f64")) ? "with" : "without",
		    field_text(facts, "platform"), field_text(facts, "driver"));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (*field_text(facts, names[i]))
			screen_line(out, "   %-16s %s", names[i], field_text(facts, names[i]));
	if (with_facts)
		facts_print(out, facts);
	screen_line(out, "   %-16s %s", "state", listing_device_state(device));
	setting_print(out, device, "enabled", "yes");
	setting_print(out, device, "budget_ms", "auto");
	setting_print(out, device, "watchdog_ms", "off");
	setting_print(out, device, "display", "unknown");
	setting_print(out, device, "duty_percent", "100");
	setting_print(out, device, "spin_ms", "off");
	setting_print(out, device, "memory_limit_mb", "auto");
	setting_print(out, device, "rung", "auto");
	screen_line(out, "   %-16s %.0f slices, %.0f over budget, %.0f resets", "so far",
		    field_number(device, "slices"), field_number(device, "over_budget"),
		    field_number(device, "resets"));
	if (*field_text(device, "error"))
		screen_line(out, "   %-16s %s", "last failure", field_text(device, "error"));
}

static const struct column job_columns[] = {
	{ "JOB", true, 0, 0 },	     { "USER", false, 3, 8 },  { "OP", false, 2, 0 },
	{ "PRIO", false, 8, 0 },     { "STATE", false, 1, 0 }, { "DEV", true, 6, 0 },
	{ "PROGRESS", false, 7, 0 }, { "DONE", true, 0, 0 },   { "LEFT", true, 0, 0 },
	{ "RATE", true, 4, 0 },	     { "SLICES", true, 9, 0 }, { "LONGEST", true, 10, 0 },
	{ "LABEL", false, 5, 10 },
};

static void job_add(struct table *table, const json_t *job)
{
	const json_t *left_ms = json_object_get(job, "eta_ms");
	double progress = field_number(job, "progress");
	double run_s = field_number(job, "run_ms") / 1e3;

	table_add(table, "%.0f", field_number(job, "job"));
	table_add(table, "%s", field_text(job, "user"));
	table_add(table, "%s", field_text(job, "op"));
	table_add(table, "%s", field_text(job, "priority"));
	table_add(table, "%s", field_text(job, "state"));
	table_add(table, "%.0f", field_number(job, "device_index"));
	table_add(table, "%s", phrase_bar(progress, 12).text);
	table_add(table, "%.0f%%", floor(100 * progress));
	table_add(table, "%s",
		  phrase_duration(json_is_number(left_ms) ? json_number_value(left_ms) / 1e3 : NAN)
			  .text);
	table_add(table, "%s",
		  phrase_rate(field_number(job, "flops") * progress / run_s, "FLOP").text);
	table_add(table, "%.0f", field_number(job, "slices"));
	table_add(table, "%s", phrase_duration(field_number(job, "longest_slice_ms") / 1e3).text);
	table_add(table, "%s", field_text(job, "label"));
}

void listing_jobs(FILE *out, const json_t *jobs, size_t most, int width)
{
	struct table table = { .columns = job_columns, .column_count = COUNT_OF(job_columns) };
	size_t shown = 0;

	if (json_array_size(jobs) == 0) {
		fputs("no jobs\n", out);
		return;
	}
	for (int running = 1; running >= 0; running--)
		for (size_t i = 0; i < json_array_size(jobs) && shown < most; i++) {
			const json_t *job = json_array_get(jobs, i);

			if ((strcmp(field_text(job, "state"), "running") == 0) == running) {
				job_add(&table, job);
				shown++;
			}
		}
	table_finish(&table, out, width);
	if (shown < json_array_size(jobs))
		fprintf(out, "and %zu more\n", json_array_size(jobs) - shown);
}
