/* What each of a client's requests does. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "server/peer.h"

#define REQUEST_WAITS 1

/*
 * Answers the request and returns 0, or returns an error that must end the connection, or
 * REQUEST_WAITS to be called again after discovery or the account's next_report_ns. Sets
 * frame->fd to -1 if it keeps the descriptor.
 */
int request_handle(struct peer *peer, struct frame *frame, struct clq_error *err);

#endif
