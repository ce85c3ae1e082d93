#include "worker/exec/slicing.h"

#include "common/base/arith.h"
#include "common/os/clock.h"

#include <stdlib.h>
#include <string.h>

/* Staging takes time on the host, which no pace measures, so a slice touches only so many pages. */
#define MOST_STAGED_PAGES 16384
#define PAGE_BYTES 4096

/* A device that has been idle this long may have lowered its clocks. */
#define STALE_NS (250 * NS_PER_MS)

/* See sample_judge. */
#define MOST_SAMPLE_SLOWDOWN 4
#define DISTRUST 8

static uint64_t transfer_tiles(const struct phase *phase)
{
	return (uint64_t)divide_up((int64_t)region_bytes(&phase->args.region), CHUNK_BYTES);
}

double phase_weight(const struct phase *phase, const struct device_caps *caps)
{
	if (phase->kind == PHASE_KERNEL)
		return (double)phase->tiles * phase->steps;
	return (double)transfer_tiles(phase) * (caps->is_cpu ? 0.5 : 50);
}

/* Phases of one kernel are of one class if all their parameters have the same magnitudes. */
static void kernel_begin(struct slicing *slicing, const struct device_caps *caps)
{
	const struct phase *phase = slicing->phase;
	const struct kernel_spec *spec = &slicing->program->spec;

	if (slicing->program->user) {
		slicing->grid = slicing->program->user->grid;
		slicing->grid.most_steps = caps->short_loops ? SHORT_LOOPS_USER_STEPS : 0;
		slicing->class_key = slicing->program->hash;
		return;
	}
	slicing->grid = (struct grid){
		.tiles = phase->tiles,
		.light_tiles = phase->light_tiles,
		.most_tiles = (caps->is_cpu ? MOST_CPU_ITEMS : INT32_MAX) / spec->local_size,
		.steps = phase->steps,
		.most_steps = caps->short_loops ? SHORT_LOOPS_STEPS : 0,
		.wave = caps->compute_units * spec->groups_per_unit,
	};
	slicing->class_key = slicing->program->hash + (phase->first_tile > 0);
	for (size_t at = 0; at < spec->source->args_bytes; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const char *)&phase->args + at, sizeof(word));
		uint8_t magnitude = (uint8_t)bit_length(word);

		slicing->class_key = hash_bytes(slicing->class_key, &magnitude, 1);
	}
}

static uint64_t most_staged_tiles(const struct region_shape *shape)
{
	const struct region_axis *run = shape->axes;
	int64_t apart_bytes = MIN(llabs(run->stride) * shape->element_bytes, PAGE_BYTES);
	int64_t per_page = apart_bytes ? MIN(run->count, PAGE_BYTES / apart_bytes) : run->count;
	uint64_t bytes = (uint64_t)per_page * shape->element_bytes * MOST_STAGED_PAGES;

	return MAX(MIN(bytes, STAGING_BYTES) / CHUNK_BYTES, 1);
}

bool transfer_is_staged(const struct phase *phase, const struct mapping *host)
{
	return !host->direct || !region_is_contiguous(&phase->args.region);
}

void transfer_record(const struct phase *phase, struct pool *pool, struct array *array,
		     const struct content *content)
{
	if (phase->kind == PHASE_DOWNLOAD) {
		pool_write(pool, array, content);
	} else {
		array->content = *content;
		array->filled = true;
	}
}

static void transfer_begin(struct slicing *slicing)
{
	const struct phase *phase = slicing->phase;
	bool staged = transfer_is_staged(phase, slicing->host);
	const uint8_t path[] = { (uint8_t)phase->kind, staged, !staged && slicing->host->pin };

	slicing->grid =
		(struct grid){ .tiles = transfer_tiles(phase),
			       .light_tiles = 1,
			       .most_tiles = staged ? most_staged_tiles(&phase->args.region.shape)
						    : UINT32_MAX,
			       .steps = 1,
			       .wave = 1 };
	slicing->class_key = hash_bytes(HASH_START, path, sizeof(path));
}

/* Samples are mostly the cost of a launch, so they are timed in a class of their own. */
static struct pace *sample_pace(const struct slicing *slicing, struct batch *batch)
{
	struct slice_class *class = slice_class_get(batch->classes, slicing->class_key + 1);

	class->used_ns = clock_now_ns();
	return &class->pace;
}

/* Both paces are set aside until the sample has been judged. */
static void sample_begin(struct slicing *slicing, struct batch *batch)
{
	struct pace *pace = sample_pace(slicing, batch);

	slicing->sampling = SAMPLE_DUE;
	slicing->last_sample_ns_per_unit = pace->ns_per_unit;
	*pace = (struct pace){ 0 };
	pace = &slice_class_get(batch->classes, slicing->class_key)->pace;
	slicing->last_pace = *pace;
	*pace = (struct pace){ 0 };
}

/*
 * The cost of a user's kernel may depend on what its arrays hold, which changes from job to job. So
 * each job begins with the smallest slice, as a sample. If that was much slower than in the last
 * job, the class forgets its pace. If not, it goes on with a slice that bears a 64-fold slowdown.
 */
static void sample_judge(struct slicing *slicing, struct batch *batch)
{
	double ns_per_unit = sample_pace(slicing, batch)->ns_per_unit;

	slicing->sampling = SAMPLE_NONE;
	if (ns_per_unit == 0 ||
	    ns_per_unit > MOST_SAMPLE_SLOWDOWN * slicing->last_sample_ns_per_unit)
		return;
	pace_doubt(&slicing->last_pace, batch->turn->terms.budget_ns / DISTRUST);
	slice_class_get(batch->classes, slicing->class_key)->pace = slicing->last_pace;
}

/* A rate is trusted only if it was measured a moment ago, on the same parameters. */
static struct pace *pace_find(struct slicing *slicing, struct batch *batch, bool *is_doubted)
{
	const struct phase *phase = slicing->phase;
	uint64_t now_ns = clock_now_ns(), budget_ns = batch->turn->terms.budget_ns, signature = 0;
	struct slice_class *class;

	if (!slicing->begun && phase->kind == PHASE_KERNEL) {
		kernel_begin(slicing, &batch->queues->cl->caps);
		signature = slicing->program->user
				    ? slicing->job
				    : hash_bytes(HASH_START, &phase->args,
						 slicing->program->spec.source->args_bytes);
		if (slicing->program->user &&
		    slice_class_get(batch->classes, slicing->class_key)->signature != signature)
			sample_begin(slicing, batch);
	} else if (!slicing->begun) {
		transfer_begin(slicing);
		signature = slicing->host->id;
	}
	class = slice_class_get(batch->classes, slicing->class_key);
	*is_doubted = now_ns - class->used_ns > STALE_NS + 2 * budget_ns ||
		      (!slicing->begun && class->signature != signature);
	if (*is_doubted)
		pace_doubt(&class->pace, budget_ns);
	if (!slicing->begun)
		class->signature = signature;
	class->used_ns = now_ns;
	slicing->begun = true;
	return &class->pace;
}

static int kernel_start(const struct slicing *slicing, struct batch *batch,
			struct batch_entry *entry, struct clq_error *err)
{
	const struct slice *slice = &entry->slice;
	struct command command = {
		.kind = SLICE_KERNEL,
		.predicted_ns = slice->predicted_ns,
		.program = slicing->program,
		.launch = { .first_tile = slicing->phase->first_tile + slice->tile,
			    .tiles = slice->tiles,
			    .first_step = slice->step,
			    .end_step = slice->step + slice->steps,
			    .steps = slicing->grid.steps,
			    .args = &slicing->phase->args,
			    .arrays = slicing->memory },
	};

	if (!batch_admits(batch, SLICE_KERNEL, entry))
		return BATCH_IS_FULL;
	entry->name = slicing->program->spec.source->name;
	return batch_add(batch, &command, entry, err);
}

/* A staged download's data reaches the client only after the kernels before it are checked. */
static int staged_start(const struct slicing *slicing, struct batch *batch, struct command *command,
			const struct batch_entry *entry, struct clq_error *err)
{
	const struct region *region = &slicing->phase->args.region;
	uint64_t begin = command->offset_bytes;
	int rc;

	command->host = staging_claim(batch->staging, slicing->array->uid, command->bytes,
				      batch->count > 0);
	if (!command->host)
		return BATCH_IS_FULL;
	if (command->kind == SLICE_UPLOAD)
		region_gather(region, slicing->host->data, begin, command->bytes, command->host);
	rc = batch_add(batch, command, entry, err);
	if (rc || command->kind == SLICE_UPLOAD)
		return rc;
	rc = batch_check(batch, err);
	if (!rc)
		region_scatter(region, slicing->host->data, begin, command->bytes, command->host);
	return rc;
}

static int transfer_start(const struct slicing *slicing, struct batch *batch,
			  struct batch_entry *entry, struct clq_error *err)
{
	const struct region *region = &slicing->phase->args.region;
	bool up = slicing->phase->kind == PHASE_UPLOAD;
	uint64_t begin = entry->slice.tile * CHUNK_BYTES;
	struct command command = {
		.kind = up ? SLICE_UPLOAD : SLICE_DOWNLOAD,
		.predicted_ns = entry->slice.predicted_ns,
		.memory = slicing->array->memory.handle,
		.offset_bytes = begin,
		.bytes = MIN(entry->slice.tiles * CHUNK_BYTES, region_bytes(region) - begin),
	};

	if (!batch_admits(batch, command.kind, entry))
		return BATCH_IS_FULL;
	entry->name = up ? "upload" : "download";
	if (transfer_is_staged(slicing->phase, slicing->host))
		return staged_start(slicing, batch, &command, entry, err);
	command.host =
		slicing->host->data + region->shape.offset * region->shape.element_bytes + begin;
	return batch_add(batch, &command, entry, err);
}

static bool slicing_writes_to_client(const struct slicing *slicing)
{
	return slicing->phase->kind == PHASE_DOWNLOAD &&
	       !transfer_is_staged(slicing->phase, slicing->host);
}

int slicing_offer(struct slicing *slicing, struct batch *batch, struct clq_error *err)
{
	uint64_t budget_ns = batch->turn->terms.budget_ns;
	struct batch_entry entry = { 0 };
	const struct pace *pace;
	int rc;

	if (batch->waits < slicing->timed_at_wait)
		return BATCH_IS_FULL;
	if (slicing->sampling == SAMPLE_SENT)
		sample_judge(slicing, batch);
	pace = pace_find(slicing, batch, &entry.is_doubted);
	entry.class_key = slicing->class_key;
	entry.slice = slicer_next(&slicing->grid, &slicing->cursor, pace, budget_ns);
	entry.is_own_phase = slicing->phase->kind == PHASE_KERNEL && !slicing->program->user &&
			     entry.slice.tiles == slicing->grid.tiles &&
			     entry.slice.steps == slicing->grid.steps;
	if (slicing->sampling == SAMPLE_DUE) {
		entry.class_key++;
		entry.slice.predicted_ns =
			(uint64_t)(entry.slice.units * slicing->last_sample_ns_per_unit);
	}
	rc = (slicing->phase->kind == PHASE_KERNEL ? kernel_start : transfer_start)(slicing, batch,
										    &entry, err);
	if (rc)
		return rc;
	if (slicing->sampling == SAMPLE_DUE)
		slicing->sampling = SAMPLE_SENT;
	slicing->timed_at_wait = batch_mark(batch);
	slicing->all_sent = slicer_advance(&slicing->grid, &slicing->cursor, &entry.slice);
	/* The driver may have skipped the read. background.c checks its own downloads. */
	if (slicing->all_sent && !batch->in_background && slicing_writes_to_client(slicing))
		return batch_check(batch, err);
	return 0;
}

int slicing_step(struct slicing *slicing, struct batch *batch, struct clq_error *err)
{
	int rc;

	/* If a kernel did not run, the array may still hold an earlier job's data. */
	if (batch->queues->unchecked && slicing_writes_to_client(slicing))
		return batch_check(batch, err);
	rc = slicing_offer(slicing, batch, err);
	return rc == BATCH_IS_FULL ? batch_wait(batch, err) : rc;
}
