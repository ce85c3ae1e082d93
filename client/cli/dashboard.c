#include "cli/dashboard.h"

#include "cli/fail.h"
#include "cli/field.h"
#include "cli/listing.h"
#include "cli/phrase.h"
#include "cli/table.h"

#include <math.h>

/* Histograms give way so that this many rows are left for the jobs, with their titles. */
#define LEAST_JOB_ROWS 5
#define BUCKET_COLUMNS 30 /* what a bucket's line needs besides its bar */

static const struct column device_columns[] = {
	{ "DEV", true, 0, 0 },	  { "NAME", false, 3, 12 }, { "STATE", false, 0, 0 },
	{ "BUSY", true, 1, 0 },	  { "RATE", true, 2, 0 },   { "BUDGET", true, 4, 0 },
	{ "SLICES", true, 6, 0 }, { "OVER", true, 5, 0 },   { "LONGEST", true, 7, 0 },
	{ "RESETS", true, 8, 0 },
};

/* How fast a device's counter has been rising, or NaN in the first frame. */
static double per_second(const struct snapshot *now, const struct snapshot *before, size_t index,
			 const char *key)
{
	const json_t *earlier = json_array_get(before->devices, index);
	double rise =
		field_number(json_array_get(now->devices, index), key) - field_number(earlier, key);

	return earlier && rise >= 0 ? rise / (now->taken_s - before->taken_s) : NAN;
}

static void device_add(struct table *table, const struct snapshot *now,
		       const struct snapshot *before, size_t index)
{
	const json_t *device = json_array_get(now->devices, index);
	double busy_percent = per_second(now, before, index, "busy_ms") / 10;

	table_add(table, "%.0f", field_number(device, "index"));
	table_add(table, "%s", field_text(device, "name"));
	table_add(table, "%s", listing_device_state(device));
	if (!isnan(busy_percent))
		table_add(table, "%.0f%%", fmin(100, busy_percent));
	else
		table_add(table, "-");
	table_add(table, "%s", phrase_rate(per_second(now, before, index, "flops"), "FLOP").text);
	table_add(table, "%g ms", field_number(device, "budget_ms"));
	table_add(table, "%.0f", field_number(device, "slices"));
	table_add(table, "%.0f", field_number(device, "over_budget"));
	table_add(table, "%s",
		  phrase_duration(field_number(device, "longest_slice_ms") / 1e3).text);
	table_add(table, "%.0f", field_number(device, "resets"));
}

static void histogram_draw(FILE *out, const json_t *device, int columns)
{
	const json_t *buckets = json_object_get(device, "histogram");
	double tallest = 1, from = 0;

	for (size_t i = 0; i < json_array_size(buckets); i++)
		tallest = fmax(tallest, field_number(json_array_get(buckets, i), "count"));
	fprintf(out, "\nDevice %.0f: slices against %g ms\n", field_number(device, "index"),
		field_number(device, "budget_ms"));
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		double up_to = field_number(json_array_get(buckets, i), "up_to");
		double count = field_number(json_array_get(buckets, i), "count");
		/* Even a single slice gets a mark. */
		double marks = ceil(count / tallest * fmax(1, fmin(columns - BUCKET_COLUMNS, 45)));

		fprintf(out, "%-4s %2s %4.4g%% %9.0f%s%s\n", from >= 1 ? "over" : "",
			up_to > 0 ? "<=" : ">", 100 * (up_to > 0 ? up_to : from), count,
			marks > 0 ? " " : "", phrase_bar(1, (int)marks).text);
		from = up_to;
	}
}

void dashboard_draw(FILE *out, const struct snapshot *now, const struct snapshot *before,
		    struct screen_size size)
{
	struct table table = { .columns = device_columns,
			       .column_count = COUNT_OF(device_columns) };
	size_t devices = json_array_size(now->devices), jobs = json_array_size(now->jobs);
	long rows = size.rows - (long)devices - 2;

	for (size_t i = 0; i < devices; i++)
		device_add(&table, now, before, i);
	table_finish(&table, out, size.columns);
	for (size_t i = 0; i < devices; i++) {
		const json_t *device = json_array_get(now->devices, i);
		long needed = (long)json_array_size(json_object_get(device, "histogram")) + 2;

		if (field_number(device, "slices") > 0 && rows - needed >= LEAST_JOB_ROWS) {
			histogram_draw(out, device, size.columns);
			rows -= needed;
		}
	}
	fputc('\n', out);
	/* One row is for the titles, and one for "and 3 more" if not all fit. */
	listing_jobs(out, now->jobs, (long)jobs < rows ? jobs : (size_t)(rows > 2 ? rows - 2 : 1),
		     size.columns);
}
