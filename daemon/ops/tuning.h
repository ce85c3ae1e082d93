/* How fast each candidate tile has proved on a device. It only ever picks among equal results. */
#ifndef OPS_TUNING_H
#define OPS_TUNING_H

#include <stdint.h>

#define TUNING_ENTRIES 128
#define TUNING_KEY_BYTES 64

/* All zeros knows nothing. */
struct tuning {
	struct tuned {
		char key[TUNING_KEY_BYTES];
		double gflops;
	} entries[TUNING_ENTRIES];
	uint32_t count;
};

/* 0 if it has not been measured, or tuning is NULL. */
double tuning_find(const struct tuning *tuning, const char *key);

/* Passes over a key that is too long or finds no room, and a rate that is none. */
void tuning_set(struct tuning *tuning, const char *key, double gflops);

#endif
