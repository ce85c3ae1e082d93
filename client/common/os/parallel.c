#include "common/os/parallel.h"

#include "common/base/arith.h"
#include "common/os/thread.h"

#include <sched.h>

struct shared_work {
	void (*work)(void *subject, uint64_t part);
	void *subject;
	uint64_t parts;
	_Atomic uint64_t next_part;
};

uint32_t parallel_threads(uint64_t wanted)
{
	cpu_set_t cores;

	if (wanted > 1 && sched_getaffinity(0, sizeof(cores), &cores) == 0)
		wanted = MIN(wanted, (uint64_t)CPU_COUNT(&cores));
	return (uint32_t)MIN(MAX(wanted, 1), PARALLEL_MOST_THREADS);
}

static void *parts_take(void *argument)
{
	struct shared_work *shared = argument;

	for (uint64_t part; (part = shared->next_part++) < shared->parts;)
		shared->work(shared->subject, part);
	return NULL;
}

void parallel_run(void (*work)(void *subject, uint64_t part), void *subject, uint64_t parts,
		  uint32_t threads)
{
	struct shared_work shared = { work, subject, parts, 0 };
	pthread_t helpers[PARALLEL_MOST_THREADS];
	uint32_t started = 0;

	while (started + 1 < MIN(threads, PARALLEL_MOST_THREADS) &&
	       thread_start(&helpers[started], parts_take, &shared))
		started++;
	parts_take(&shared);
	while (started)
		pthread_join(helpers[--started], NULL);
}
