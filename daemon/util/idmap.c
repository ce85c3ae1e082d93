#include "util/idmap.h"

#include "util/alloc.h"

#include <search.h>

static int id_compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

void idmap_add(struct idmap *map, void *record)
{
	alloc_check(tsearch(record, &map->root, id_compare));
}

void *idmap_find(const struct idmap *map, uint64_t id)
{
	void **node = tfind(&id, &map->root, id_compare);

	return node ? *node : NULL;
}

void *idmap_remove(struct idmap *map, uint64_t id)
{
	void *record = idmap_find(map, id);

	if (record)
		tdelete(&id, &map->root, id_compare);
	return record;
}

static void record_keep(void *record)
{
	(void)record;
}

void idmap_clear(struct idmap *map, void (*release)(void *record))
{
	tdestroy(map->root, release ? release : record_keep);
	map->root = NULL;
}
