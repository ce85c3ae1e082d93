/* A table of paces, one for each class of slices. Old classes make room for new ones. */
#ifndef COMMON_SLICER_CLASSES_H
#define COMMON_SLICER_CLASSES_H

#include "common/slicer/slicer.h"

#define SLICE_CLASSES 4096

struct slice_class {
	uint64_t key; /* 0 marks a free entry */
	struct pace pace;
	uint64_t used_ns;
	uint64_t surprises; /* the count of those in batch.h, when it was last timed alone */
	uint64_t signature; /* a hash of the exact parameters of the class's latest phase */
};

/* All zeros is an empty table. */
struct slice_classes {
	struct slice_class entries[SLICE_CLASSES];
};

/* Finds or makes the class. The pointer is valid until the next call. */
struct slice_class *slice_class_get(struct slice_classes *classes, uint64_t key);

#endif
