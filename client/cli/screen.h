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

/* The values select a colour in the terminal's own terms. */
enum alert {
	ALERT_ERROR = 31,
	ALERT_ADVICE = 33,
};

/* Like screen_line, but in colour on a terminal, unless NO_COLOR forbids it. */
__attribute__((format(printf, 3, 4))) void screen_alert(FILE *out, enum alert alert,
							const char *format, ...);

/* Text of several lines, such as a build log, with each line indented. */
void screen_block(FILE *out, const char *text, int indent);

#endif
