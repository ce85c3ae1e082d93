/*
 * What a command is expected to cost, from the times of earlier ones. Commands are in one class if
 * they run the same code on one device, with sizes and arguments of about the same magnitudes.
 * Even so, any new value may make a command far slower. An argument is therefore distrusted until
 * it has changed a few times to no such effect. After many such changes, as of a step counter, a
 * new class is forecast from the last of its family. Any thread may call these functions.
 */
#ifndef LAYER_PACING_COSTS_H
#define LAYER_PACING_COSTS_H

#include "common/slicer/slicer.h"
#include "layer/base/report.h"

#include <stddef.h>

/* Later arguments share these places with earlier ones. */
#define WORK_MARKS 32

/* The cost of a command like none that has been timed. */
#define COST_UNKNOWN UINT64_MAX

/* Describes a command. */
struct work {
	uint64_t code;			/* a hash of the function, or of the kind of transfer */
	uint64_t family;		/* a hash of all that sets its class, but for these: */
	uint8_t magnitudes[WORK_MARKS]; /* of the arguments that are single numbers */
	uint64_t items;			/* work-items, or bytes */
	uint32_t marks[WORK_MARKS];	/* hashes of the arguments' exact values */
	uint32_t argument_count;
	struct tally_row *row;
	bool is_smallest; /* the device runs all of it at once, so a cut would gain nothing */
};

struct forecast {
	uint64_t ns;
	bool is_guess;	 /* its class is new, or a distrusted argument has a new value */
	bool wants_time; /* it is worth an event, to learn from */
};

struct work work_begin(uint64_t code, const void *device, uint64_t items, struct tally_row *row);

/* The exact size, or its magnitude, sets the class. */
void work_add_size(struct work *work, uint64_t size);
void work_add_magnitude(struct work *work, uint64_t size);

/* Counts as an argument whose magnitude means nothing. */
void work_add_mark(struct work *work, uint64_t value);

/* value may be NULL, as for local memory. */
void work_add_argument(struct work *work, const void *value, size_t bytes);

/* The program has put new data in this buffer, which makes it a new argument. */
void costs_note_write(const void *buffer);

/* The program has made this buffer. parent is the one whose memory it shares, or NULL. */
void costs_note_buffer(const void *buffer, const void *parent);

struct forecast costs_forecast(const struct work *work);

/* The pace from which to size its first slice. All zeros starts with the smallest. */
struct pace costs_pace(const struct work *work, uint64_t budget_ns);

/* Takes the time of the whole command. pace is that of its slices, or NULL if it ran whole. */
void costs_learn(const struct work *work, uint64_t ns, const struct pace *pace);

#endif
