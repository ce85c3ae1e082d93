/* One frame of `clq top`, as plain lines. */
#ifndef CLI_DASHBOARD_H
#define CLI_DASHBOARD_H

#include "cli/screen.h"

#include <jansson.h>

struct snapshot {
	json_t *devices, *jobs;
	double taken_s;
};

/* `before` may be all zeros. On a very small screen, the caller still has to cut the frame. */
void dashboard_draw(FILE *out, const struct snapshot *now, const struct snapshot *before,
		    struct screen_size size);

#endif
