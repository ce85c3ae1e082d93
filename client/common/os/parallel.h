/* Sharing a large piece of work on memory among a few threads, which last no longer than it. */
#ifndef COMMON_OS_PARALLEL_H
#define COMMON_OS_PARALLEL_H

#include <stdint.h>

/* More threads gain nothing, as the memory is then the limit. */
#define PARALLEL_MOST_THREADS 8

/* How many threads to use, the caller included, if the work could occupy so many. */
uint32_t parallel_threads(uint64_t wanted);

/* Calls `work` once for each part, in no fixed order, on up to so many threads. */
void parallel_run(void (*work)(void *subject, uint64_t part), void *subject, uint64_t parts,
		  uint32_t threads);

#endif
