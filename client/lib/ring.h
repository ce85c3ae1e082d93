/* Intrusive doubly linked lists. A head is a ring too, and a member of no list is a ring of one. */
#ifndef LIB_RING_H
#define LIB_RING_H

#include <stdbool.h>
#include <stddef.h>

struct ring {
	struct ring *prev, *next;
};

#define OWNER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline void ring_init(struct ring *ring)
{
	ring->prev = ring->next = ring;
}

static inline bool ring_is_empty(const struct ring *ring)
{
	return ring->next == ring;
}

static inline void ring_insert_after(struct ring *place, struct ring *member)
{
	*member = (struct ring){ place, place->next };
	place->next->prev = member;
	place->next = member;
}

static inline void ring_append(struct ring *head, struct ring *member)
{
	ring_insert_after(head->prev, member);
}

static inline void ring_remove(struct ring *member)
{
	member->prev->next = member->next;
	member->next->prev = member->prev;
	ring_init(member);
}

#endif
