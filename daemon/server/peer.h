/* A client's connection. Nothing that it sends, or fails to read, may cost the others. */
#ifndef SERVER_PEER_H
#define SERVER_PEER_H

#include "daemon.h"
#include "server/region.h"
#include "util/loop.h"

struct peer {
	struct daemon *daemon;
	struct list link;
	struct channel channel;
	uv_timer_t timer; /* runs while we wait for something that the client owes */
	struct credentials credentials;
	struct account *account;
	size_t unread_bytes; /* as last charged to the account */

	bool has_greeted, is_closing;
	bool is_holding; /* held waits for discovery, and nothing more is read */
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

/* Handles the request that waited for discovery. */
void peer_resume(struct peer *peer);

bool peer_is_admin(const struct peer *peer);

/* The connection's buffers, by the client's ids. Adding takes over the region's reference. */
void peer_add_region(struct peer *peer, uint64_t id, struct region *region);
struct region *peer_find_region(const struct peer *peer, uint64_t id);
void peer_remove_region(struct peer *peer, uint64_t id);

#endif
