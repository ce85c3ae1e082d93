/*
 * Waking a process takes tens of microseconds, and a job's way leads through three. So where a
 * frame is due in a moment, they spin: they poll for it without sleeping. After that they doze for
 * a while, in naps too short for a core to lose its caches, and only then sleep soundly.
 */
#ifndef WIRE_SPIN_H
#define WIRE_SPIN_H

#include "wire/clock.h"

#include <poll.h>
#include <stdbool.h>

#define DOZE_NS (5 * NS_PER_MS)
#define DOZE_NAP_NS (100 * NS_PER_US)

/* The end of a spin that begins now. With no spin there is no doze either. */
static inline uint64_t spin_begin(uint64_t ns)
{
	return ns ? clock_now_ns() + ns : 0;
}

/* How long a sleep that begins now may be; UINT64_MAX is for as long as it likes. */
static inline uint64_t spin_longest_sleep_ns(uint64_t spin_until_ns, uint64_t now_ns)
{
	if (now_ns < spin_until_ns)
		return 0;
	return now_ns - spin_until_ns < DOZE_NS ? DOZE_NAP_NS : UINT64_MAX;
}

/* Like poll. until_ns is UINT64_MAX for no limit. */
static inline int spin_poll(struct pollfd *fds, nfds_t count, uint64_t spin_until_ns,
			    uint64_t until_ns)
{
	for (;;) {
		uint64_t now_ns = clock_now_ns(),
			 left_ns = until_ns > now_ns ? until_ns - now_ns : 0;
		uint64_t longest_ns = spin_longest_sleep_ns(spin_until_ns, now_ns);
		bool is_cut = longest_ns < left_ns;
		struct timespec timeout = timespec_from_ns(is_cut ? longest_ns : left_ns);
		int ready =
			ppoll(fds, count, is_cut || until_ns < UINT64_MAX ? &timeout : NULL, NULL);

		if (ready || !is_cut)
			return ready;
	}
}

#endif
