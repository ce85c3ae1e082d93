/* Decides who does a call: the daemon or the host's library. */
#ifndef BLAS_ROUTE_H
#define BLAS_ROUTE_H

#include "blas/call.h"

struct route {
	struct blas_call call;
	struct work work;
	uint64_t host_start_ns; /* 0 unless the host is being timed */
	bool is_finished;	/* by the host, after a job failed midway */
};

/*
 * Takes the address of each of the entry's arguments, and one in the code that called it. Returns
 * the host's function, which the entry must then call with its arguments unchanged, or NULL if the
 * call is done. Aborts if nobody can do it.
 */
void *route_begin(struct route *route, struct blas_entry *entry, int layout, void *const *arguments,
		  const void *caller);

/* The last thing that an entry does. */
void route_end(struct route *route);

#endif
