#include "cli/progress.h"

#include "cli/phrase.h"
#include "cli/screen.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

#define SILENT_S 0.25	 /* a quick job shows no bar */
#define WORDS_COLUMNS 42 /* what the line needs besides the bar */
#define MOST_BAR_COLUMNS 40

double progress_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void progress_init(struct progress *progress, const char *title, bool quiet)
{
	*progress = (struct progress){ .title = title,
				       .enabled = !quiet && screen_is_live(STDERR_FILENO),
				       .began_s = progress_clock() };
}

static struct phrase outlook(struct progress *progress, const struct clq_job_info *info,
			     double now_s)
{
	struct phrase out = { "starting" };
	double left_s;

	if (progress->first_progress == 0 || info->progress < progress->first_progress) {
		progress->first_progress = info->progress;
		progress->first_s = now_s;
	}
	if (info->state == CLQ_JOB_QUEUED)
		return info->id ? (struct phrase){ "queued" } : (struct phrase){ "connecting" };
	if (info->progress <= progress->first_progress)
		return out;
	left_s = ceil((now_s - progress->first_s) * (1 - info->progress) /
		      (info->progress - progress->first_progress));
	if (left_s < 60)
		snprintf(out.text, sizeof(out.text), "%.0f s left", left_s);
	else
		snprintf(out.text, sizeof(out.text), "%.32s left", phrase_duration(left_s).text);
	return out;
}

void progress_show(struct progress *progress, const struct clq_job_info *info)
{
	double now_s = progress_clock();
	int columns, bar;
	char line[160];

	if (!progress->enabled || info->state >= CLQ_JOB_DONE ||
	    now_s - progress->began_s < SILENT_S)
		return;
	columns = screen_size(STDERR_FILENO).columns;
	bar = (int)fmin(columns - WORDS_COLUMNS, MOST_BAR_COLUMNS);
	snprintf(line, sizeof(line), "%s %s %3.0f%%  %s", progress->title,
		 phrase_bar(info->progress, bar).text, floor(100 * info->progress),
		 outlook(progress, info, now_s).text);
	/* A line that wraps could not be drawn over. */
	fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
	fflush(stderr);
	progress->drawn = true;
}

void progress_fini(struct progress *progress)
{
	if (progress->drawn) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
}
