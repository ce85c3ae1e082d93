/*
 * How long the program's thread pauses over a guess, so that it needs fewer gates.
 *
 * A gate wakes a thread in NVIDIA's driver, which then slows every launch for as long as they keep
 * coming. So a guess waits a moment for room before it takes one. And guesses are spaced out,
 * which gives the device's thread time to learn from the first before a flood has made thousands.
 * All pauses are bounded by the clock, whatever the device does.
 */
#ifndef LAYER_PACING_SPACING_H
#define LAYER_PACING_SPACING_H

#include "layer/pacing/state.h"

/* These two need the queue's order. */

/* Until when a command may look for room. For most, that is already past. */
uint64_t spacing_patience_end_ns(const struct queue *queue, const struct forecast *forecast);

/* Counts a command that has been enqueued, and returns the pause that is to follow it, or 0. */
uint64_t spacing_pause_ns(struct queue *queue, const struct forecast *forecast);

void spacing_pause(uint64_t ns);

#endif
