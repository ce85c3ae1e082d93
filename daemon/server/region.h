/* The daemon's record of a client's buffer. It holds the memfd and never maps it. */
#ifndef SERVER_REGION_H
#define SERVER_REGION_H

#include "server/account.h"

struct daemon;

struct region {
	uint64_t id; /* what workers call it; unique for the daemon's life */
	uint64_t bytes;
	int fd;
	size_t references; /* its connection's, and one for each use in a job */
	struct daemon *daemon;
	struct account *account;
};

/* Takes over fd if it succeeds. The region has one reference. */
int region_create(struct daemon *daemon, struct account *account, int fd, uint64_t bytes,
		  struct region **region, struct clq_error *err);

/* region may be NULL. */
void region_release(struct region *region);

#endif
