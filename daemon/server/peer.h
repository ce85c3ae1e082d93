/* A client's connection. Nothing that it sends, or fails to read, may cost the others. */
#ifndef SERVER_PEER_H
#define SERVER_PEER_H

#include "daemon.h"
#include "server/segment.h"
#include "util/loop.h"

struct peer {
	struct daemon *daemon;
	struct list link;
	struct channel channel;
	uv_timer_t timer; /* for something that the client owes, or for held */
	struct credentials credentials;
	struct account *account;
	size_t unread_bytes; /* as last charged to the account */

	bool has_greeted, is_closing;
	bool is_holding; /* held cannot be answered yet, and nothing more is read */
	struct frame held;

	struct idmap buffers;
	struct list tickets;
};

#define PEER_OF(at) LIST_ENTRY_OF(at, struct peer, link)

/* Takes over fd, and serves or refuses it. */
void peer_accept(struct daemon *daemon, int fd);

/* Sends why, unless it is NULL. The peer's jobs and buffers go later, from the loop. */
void peer_close(struct peer *peer, const struct clq_error *why);

/* A failure closes the peer. */
void peer_send(struct peer *peer, const struct message *message);

/* Tries the held request again, if there is one. */
void peer_resume(struct peer *peer);

bool peer_is_admin(const struct peer *peer);

/* The connection's buffers, by the client's ids. Adding takes over the segment's reference. */
void peer_add_segment(struct peer *peer, uint64_t id, struct segment *segment);
struct segment *peer_find_segment(const struct peer *peer, uint64_t id);
void peer_remove_segment(struct peer *peer, uint64_t id);

#endif
