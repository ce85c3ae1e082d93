/* Follows which of several names is closest to a mistyped one. */
#ifndef CLI_GUESS_H
#define CLI_GUESS_H

#include <stddef.h>

#define GUESS_MOST_BYTES 32

struct guess {
	const char *typed;
	const char *best; /* NULL while none is close */
	size_t distance;
};

/* name is at most GUESS_MOST_BYTES long. */
void guess_consider(struct guess *guess, const char *name);

#endif
