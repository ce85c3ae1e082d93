#include "cli/guess.h"

#include <string.h>
#include <sys/param.h>

/* Levenshtein's. */
static size_t edit_distance(const char *typed, const char *name)
{
	size_t row[GUESS_MOST_BYTES + 1], length = strlen(name);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (*typed != name[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void guess_consider(struct guess *guess, const char *name)
{
	size_t distance = edit_distance(guess->typed, name);

	if (distance <= 2 && distance < strlen(name) &&
	    (!guess->best || distance < guess->distance)) {
		guess->best = name;
		guess->distance = distance;
	}
}
