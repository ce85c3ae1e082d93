#include "layer/pacing/costs.h"

#include "common/base/arith.h"
#include "common/os/clock.h"
#include "common/slicer/classes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A distrusted argument is taken to slow a command this many times. */
#define FEARED_SLOWDOWN 1000
#define CHANGES_TO_TRUST 3
#define CHANGES_TO_SCALE 8
#define MOST_CHANGES 64
/* A magnitude is a factor of 4. */
#define MOST_MAGNITUDES_TO_SCALE 8
/* A time within this factor of the forecast, give or take the noise, is no surprise. */
#define SURPRISE 3
#define NOISE_NS 30000

/* Shorter commands cost more to time than to run, so only one of a class is, now and then. */
#define TINY_NS 60000
#define SAMPLE_INTERVAL_NS 4000000
/* Even an empty kernel keeps the device this long. */
#define LEAST_NS 2000

#define HAS_BEEN_TIMED 1
#define HASHED_BUFFERS 1021
#define HASHED_CODES 1021

/* The last timed command of a class, or of a family. */
struct last_time {
	double ns_per_item;	  /* to be expected of the next */
	double timed_ns_per_item; /* as it was timed */
	uint64_t items, sampled_ns;
	uint32_t marks[WORK_MARKS];
	uint8_t magnitudes[WORK_MARKS];
};

/*
 * For each argument, how often it has changed to no effect. A surprise quarters the count, so that
 * a long record outlasts one stall of a busy device.
 */
struct trust {
	uint64_t code;
	uint8_t harmless_changes[WORK_MARKS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slice_classes classes;
static struct last_time last_times[SLICE_CLASSES];
static struct trust trusts[HASHED_CODES];

/* Buffers that share memory share a count of writes, in the entry at `shift` from theirs. */
static struct {
	_Atomic int shift;
	_Atomic uint32_t writes;
} buffers[HASHED_BUFFERS];

static int counted_at(uint64_t handle)
{
	int own = (int)(handle % HASHED_BUFFERS);

	return own + buffers[own].shift;
}

/* Every launch comes this way, for which hash_bytes is too slow. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

struct work work_begin(uint64_t code, const void *device, uint64_t items, struct tally_row *row)
{
	return (struct work){
		.code = code, .family = mix(code, (uintptr_t)device), .items = items, .row = row
	};
}

void work_add_size(struct work *work, uint64_t size)
{
	work->family = mix(work->family, size + 1);
}

void work_add_magnitude(struct work *work, uint64_t size)
{
	work_add_size(work, bit_length(size) / 2);
}

/* An argument's type is unknown. Bits that make a real number of ordinary size count as one. */
static uint8_t word_magnitude(uint64_t word, bool is_wide)
{
	int64_t integer = is_wide ? (int64_t)word : (int32_t)word;
	int exponent = is_wide ? (int)(word >> 52 & 0x7ff) - 1023 : (int)(word >> 23 & 0xff) - 127;

	if (exponent > -32 && exponent < 32)
		return (uint8_t)((128 + exponent) / 2);
	return (uint8_t)(bit_length((uint64_t)(integer < 0 ? ~integer : integer)) / 2);
}

void work_add_mark(struct work *work, uint64_t value)
{
	uint32_t *mark = &work->marks[work->argument_count++ % WORK_MARKS];

	*mark = (uint32_t)mix(*mark, value);
}

/* A copy of fixed size is a single load. */
static uint64_t word_read(const char *from, size_t bytes)
{
	uint64_t wide;
	uint32_t narrow = 0;

	if (bytes == sizeof(wide))
		return *(uint64_t *)memcpy(&wide, from, sizeof(wide));
	if (bytes == sizeof(narrow))
		return *(uint32_t *)memcpy(&narrow, from, sizeof(narrow));
	return *(uint32_t *)memcpy(&narrow, from, bytes);
}

void work_add_argument(struct work *work, const void *value, size_t bytes)
{
	size_t step = bytes == sizeof(uint64_t) ? bytes : sizeof(uint32_t);
	uint64_t hash = bytes;

	for (size_t at = 0; value && at < bytes; at += step) {
		uint64_t word = word_read((const char *)value + at, MIN(step, bytes - at));
		uint8_t magnitude = word_magnitude(word, step == sizeof(uint64_t));

		if (bytes <= step && work->argument_count < WORK_MARKS)
			work->magnitudes[work->argument_count] = magnitude;
		else
			work_add_size(work, magnitude);
		hash = mix(hash, word);
		if (bytes == sizeof(void *))
			hash = mix(hash, buffers[counted_at(word)].writes);
	}
	work_add_mark(work, hash);
}

void costs_note_write(const void *buffer)
{
	buffers[counted_at((uintptr_t)buffer)].writes++;
}

void costs_note_buffer(const void *buffer, const void *parent)
{
	int own = (int)((uintptr_t)buffer % HASHED_BUFFERS);

	buffers[own].shift = parent ? counted_at((uintptr_t)parent) - own : 0;
	costs_note_write(buffer);
}

static struct trust *trust_of(const struct work *work)
{
	struct trust *trust = &trusts[work->code % HASHED_CODES];

	if (trust->code != work->code)
		*trust = (struct trust){ .code = work->code };
	return trust;
}

static struct last_time *last_time_of(const struct slice_class *class)
{
	return &last_times[class - classes.entries];
}

static struct slice_class *class_of(const struct work *work)
{
	uint64_t key = work->family;

	for (size_t at = 0; at < WORK_MARKS; at += sizeof(key))
		key = mix(key + 1, word_read((const char *)work->magnitudes + at, sizeof(key)));
	return slice_class_get(&classes, key);
}

/* Whether it has been timed, and every argument that differs has had so many harmless changes. */
static bool is_like(const struct work *work, const struct slice_class *class, unsigned changes)
{
	const struct trust *trust = trust_of(work);

	for (uint32_t i = 0; i < MIN(work->argument_count, WORK_MARKS); i++)
		if (work->marks[i] != last_time_of(class)->marks[i] &&
		    trust->harmless_changes[i] < changes)
			return false;
	return class->signature;
}

static uint64_t expected_ns(const struct work *work, const struct last_time *last)
{
	return MAX((uint64_t)(last->ns_per_item * (double)work->items), LEAST_NS);
}

/*
 * A program that runs ahead of the device may count through whole classes before any is timed. This
 * takes the cost to grow no faster than the arguments have moved.
 */
static uint64_t scaled_ns(const struct work *work)
{
	const struct slice_class *family = slice_class_get(&classes, work->family);
	const struct last_time *last = last_time_of(family);
	int magnitudes = 1;

	for (int i = 0; i < WORK_MARKS; i++)
		magnitudes += abs(work->magnitudes[i] - last->magnitudes[i]);
	if (!is_like(work, family, CHANGES_TO_SCALE) || magnitudes > MOST_MAGNITUDES_TO_SCALE)
		return COST_UNKNOWN;
	return expected_ns(work, last) << 2 * magnitudes;
}

struct forecast costs_forecast(const struct work *work)
{
	struct forecast forecast = { COST_UNKNOWN, true, true };
	uint64_t now_ns = clock_now_ns();
	struct slice_class *class;

	pthread_mutex_lock(&lock);
	class = class_of(work);
	class->used_ns = now_ns;
	if (class->signature) {
		struct last_time *last = last_time_of(class);

		forecast.is_guess = !is_like(work, class, CHANGES_TO_TRUST);
		forecast.ns = expected_ns(work, last) * (forecast.is_guess ? FEARED_SLOWDOWN : 1);
		forecast.wants_time =
			forecast.ns > TINY_NS || now_ns - last->sampled_ns > SAMPLE_INTERVAL_NS;
		if (forecast.wants_time)
			last->sampled_ns = now_ns;
	} else {
		forecast.ns = scaled_ns(work);
	}
	pthread_mutex_unlock(&lock);
	return forecast;
}

/* Another range may have other work-groups, if the program leaves their size open. */
struct pace costs_pace(const struct work *work, uint64_t budget_ns)
{
	struct pace pace = { 0 };
	const struct slice_class *class;

	pthread_mutex_lock(&lock);
	class = class_of(work);
	if (is_like(work, class, CHANGES_TO_TRUST) && last_time_of(class)->items == work->items)
		pace = class->pace;
	pthread_mutex_unlock(&lock);
	pace_doubt(&pace, budget_ns);
	return pace;
}

static void trust_learn(const struct work *work, const struct last_time *last, double ns,
			bool was_cut)
{
	double before_ns = last->ns_per_item * (double)work->items;
	/* Slices add up to more than a whole launch, so to beat them is no surprise. */
	bool is_surprise = ns > SURPRISE * before_ns + NOISE_NS ||
			   (was_cut && before_ns > SURPRISE * ns + NOISE_NS);
	uint8_t *changes = trust_of(work)->harmless_changes;

	for (uint32_t i = 0; i < WORK_MARKS; i++)
		if (work->marks[i] != last->marks[i])
			changes[i] =
				is_surprise ? changes[i] / 4 : MIN(changes[i] + 1, MOST_CHANGES);
}

static void class_learn(struct slice_class *class, const struct work *work, uint64_t ns)
{
	double ns_per_item = (double)MAX(ns, 1) / (double)work->items;
	struct last_time *last = last_time_of(class);

	/* Inside the noise, a slower time counts only when it comes twice. */
	last->ns_per_item = class->signature && ns < NOISE_NS
				    ? MIN(ns_per_item, last->timed_ns_per_item)
				    : ns_per_item;
	last->timed_ns_per_item = ns_per_item;
	class->used_ns = clock_now_ns();
	class->signature = HAS_BEEN_TIMED;
	last->items = work->items;
	memcpy(last->marks, work->marks, sizeof(last->marks));
	memcpy(last->magnitudes, work->magnitudes, sizeof(last->magnitudes));
}

void costs_learn(const struct work *work, uint64_t ns, const struct pace *pace)
{
	struct slice_class *class;

	pthread_mutex_lock(&lock);
	class = class_of(work);
	if (class->signature)
		trust_learn(work, last_time_of(class), (double)ns, pace != NULL);
	class->pace = pace ? *pace : (struct pace){ 0 };
	class_learn(class, work, ns);
	class_learn(slice_class_get(&classes, work->family), work, ns);
	pthread_mutex_unlock(&lock);
}
