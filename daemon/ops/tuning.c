#include "ops/tuning.h"

#include <math.h>
#include <string.h>

static uint32_t key_place(const struct tuning *tuning, const char *key)
{
	uint32_t at = 0;

	while (at < tuning->count && strcmp(tuning->entries[at].key, key) != 0)
		at++;
	return at;
}

double tuning_find(const struct tuning *tuning, const char *key)
{
	uint32_t at = tuning ? key_place(tuning, key) : 0;

	return tuning && at < tuning->count ? tuning->entries[at].gflops : 0;
}

void tuning_set(struct tuning *tuning, const char *key, double gflops)
{
	uint32_t at = key_place(tuning, key);
	size_t bytes = strlen(key) + 1;

	if (at == TUNING_ENTRIES || bytes > TUNING_KEY_BYTES || !isfinite(gflops) || gflops <= 0)
		return;
	memcpy(tuning->entries[at].key, key, bytes);
	tuning->entries[at].gflops = gflops;
	tuning->count += at == tuning->count;
}
