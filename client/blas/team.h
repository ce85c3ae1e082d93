/*
 * Threads that share work on the host. They stay only while work keeps coming, and spin between
 * pieces of it, so a piece of a few microseconds is worth sharing.
 */
#ifndef BLAS_TEAM_H
#define BLAS_TEAM_H

#include <stdint.h>

/* Works on the items from begin up to end. */
typedef void team_work(void *subject, int64_t begin, int64_t end);

/*
 * Has so many items worked on, in parts, and returns when all are done. Each thread gets the same
 * part every time. The caller does any part that nobody has begun, and all of them while another
 * caller has the team.
 */
void team_run(team_work *work, void *subject, int64_t count);

#endif
