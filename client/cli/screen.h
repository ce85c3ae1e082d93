/* Text for people: safe on a terminal whoever wrote it, and measured in columns. */
#ifndef CLI_SCREEN_H
#define CLI_SCREEN_H

#include <stdbool.h>
#include <stdio.h>

/* Call once. Text is UTF-8 from then on, and numbers stay in the C locale. */
void screen_init(void);

struct screen_size {
	int columns, rows; /* INT_MAX if fd is no terminal */
};
struct screen_size screen_size(int fd);

/* Whether fd is a terminal that can redraw a line. */
bool screen_is_live(int fd);

/*
 * Writes text with control characters and invalid UTF-8 as \xNN, up to `columns` of them, and
 * returns how many it took. With out NULL it only measures.
 */
int screen_put(FILE *out, const char *text, int columns);

/* The same for a line that is formatted first, and not cut. Adds the newline. */
__attribute__((format(printf, 2, 3))) void screen_line(FILE *out, const char *format, ...);

/* Text of several lines, such as a build log, with each line indented. */
void screen_block(FILE *out, const char *text, int indent);

struct phrase {
	char text[48];
};
struct phrase phrase_duration(double seconds);			/* "850 ms", "3 min 20 s" */
struct phrase phrase_rate(double per_second, const char *unit); /* "1.25 TFLOP/s" */
struct phrase phrase_bar(double fraction, int columns);		/* "####......" */

#endif
