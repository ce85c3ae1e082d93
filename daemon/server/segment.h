/* The daemon's record of a client's buffer. It holds the memfd and never maps it. */
#ifndef SERVER_SEGMENT_H
#define SERVER_SEGMENT_H

#include "server/account.h"

struct daemon;

struct segment {
	uint64_t id; /* what workers call it; unique for the daemon's life */
	uint64_t bytes;
	int fd;
	size_t references; /* its connection's, and one for each use in a job */
	struct daemon *daemon;
	struct account *account;
};

/* Takes over fd if it succeeds. The segment has one reference. */
int segment_create(struct daemon *daemon, struct account *account, int fd, uint64_t bytes,
		   struct segment **segment, struct clq_error *err);

/* segment may be NULL. */
void segment_release(struct segment *segment);

#endif
