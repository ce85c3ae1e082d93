#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include <stddef.h>

/*
 * Makes text safe for logs, JSON and terminals, in place: each byte of a control character, of a
 * change of writing direction, or of invalid UTF-8 becomes '?'. Returns text.
 */
char *text_clean(char *text);

/* Cuts blanks from both ends, in place. Returns the new start. */
char *text_trim(char *text);

/* The edits that turn one word into the other, ignoring case. */
size_t text_distance(const char *a, const char *b);

#endif
