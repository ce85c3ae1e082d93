/* Looks at the machine for the usual faults of set-up, and says what to do about them. */
#ifndef CLI_ADVICE_H
#define CLI_ADVICE_H

#include <stdbool.h>

/* Each prints its findings on standard output. */

/* What to do, in lines that fit the report. */
void advice_give(const char *text);

/* The files that register OpenCL drivers. */
void advice_drivers(bool has_devices);

/* The device files through which drivers reach GPUs, as this user sees them. */
void advice_render_nodes(void);

/* For a socket that turned this user down. */
void advice_socket(const char *path);

#endif
