#include "blas/team.h"

#include "common/os/clock.h"
#include "common/os/parallel.h"
#include "common/os/thread.h"

#include <errno.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#define CACHE_LINE_BYTES 64
/* A helper ends after so long without work. */
#define IDLE_NS (500 * NS_PER_US)
/* Helpers are started no more often than this, so that a program's lone calls lose little. */
#define START_EVERY_NS (10 * NS_PER_MS)

enum part_state {
	PART_DONE,
	PART_OFFERED,
	PART_TAKEN
};

/* The first part is the caller's, and each other one has a helper thread. */
struct part {
	alignas(CACHE_LINE_BYTES) _Atomic int state;
	_Atomic bool has_helper;
	team_work *work;
	void *subject;
	int64_t begin, end;
};

/* The thread that has set is_taken owns the other fields. */
static struct team {
	_Atomic bool is_taken;
	int size;
	uint64_t next_start_ns;
	struct part parts[PARALLEL_MOST_THREADS];
} team;

/* Only the thread that forked lives on. */
static void fork_child(void)
{
	team = (struct team){ 0 };
}

__attribute__((constructor)) static void fork_watch(void)
{
	pthread_atfork(NULL, NULL, fork_child);
}

/* Does the part if it is on offer. */
static bool part_try(struct part *part)
{
	int offered = PART_OFFERED;

	if (part->state != offered ||
	    !atomic_compare_exchange_strong(&part->state, &offered, PART_TAKEN))
		return false;
	part->work(part->subject, part->begin, part->end);
	atomic_store_explicit(&part->state, PART_DONE, memory_order_release);
	return true;
}

/* It yields, so that a core that has other work gives it little time. */
static void *helper_main(void *argument)
{
	struct part *part = argument;

	for (uint64_t worked_ns = clock_now_ns(); clock_now_ns() - worked_ns < IDLE_NS;) {
		if (part_try(part))
			worked_ns = clock_now_ns();
		else
			sched_yield();
	}
	part->has_helper = false;
	return NULL;
}

static void helpers_start(void)
{
	int saved_errno = errno;
	pthread_t thread;

	team.next_start_ns = clock_now_ns() + START_EVERY_NS;
	team.size = (int)parallel_threads(PARALLEL_MOST_THREADS);
	for (struct part *part = team.parts + 1; part < team.parts + team.size; part++) {
		if (atomic_exchange(&part->has_helper, true))
			continue;
		if (thread_start(&thread, helper_main, part))
			pthread_detach(thread);
		else
			part->has_helper = false;
	}
	errno = saved_errno;
}

void team_run(team_work *work, void *subject, int64_t count)
{
	if (atomic_exchange(&team.is_taken, true)) {
		work(subject, 0, count);
		return;
	}
	if (clock_now_ns() >= team.next_start_ns)
		helpers_start();
	for (int i = 0; i < team.size; i++) {
		struct part *part = &team.parts[i];

		part->work = work;
		part->subject = subject;
		part->begin = count * i / team.size;
		part->end = count * (i + 1) / team.size;
		atomic_store_explicit(&part->state, PART_OFFERED, memory_order_release);
	}
	for (int i = 0; i < team.size; i++)
		part_try(&team.parts[i]);
	for (int i = 0; i < team.size; i++)
		while (team.parts[i].state != PART_DONE)
			sched_yield();
	team.is_taken = false;
}
