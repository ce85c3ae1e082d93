/*
 * A map from 64-bit ids to the records that hold them. It is a balanced tree, since clients
 * choose some of the ids and could make a hash table slow.
 */
#ifndef UTIL_IDMAP_H
#define UTIL_IDMAP_H

#include <stdint.h>

/* Zero is an empty map. A record's first member is its uint64_t id. */
struct idmap {
	void *root;
};

/* The map must not hold the record's id yet. */
void idmap_add(struct idmap *map, void *record);

/* Both return the record, or NULL. */
void *idmap_find(const struct idmap *map, uint64_t id);
void *idmap_remove(struct idmap *map, uint64_t id);

/* Empties the map. release, if not NULL, gets each record and must not use the map. */
void idmap_clear(struct idmap *map, void (*release)(void *record));

#endif
