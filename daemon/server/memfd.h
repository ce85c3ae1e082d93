#ifndef SERVER_MEMFD_H
#define SERVER_MEMFD_H

#include <clq.h>

/*
 * Checks that a worker can map this many bytes of a client's descriptor, read and write them, and
 * never fault, whatever the client does next. To that end it seals the memfd against more seals.
 */
int memfd_check(int fd, uint64_t bytes, struct clq_error *err);

#endif
