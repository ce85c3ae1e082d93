#include "worker/stage.h"

#include "ops/arith.h"
#include "wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHUNK_BYTES (UINT64_C(64) << 10) /* a transfer's tile */

/* Staging takes the host's time, which no pace sees, and each page may first have to be made. */
#define MOST_STAGED_PAGES 16384
#define PAGE_BYTES 4096

/* PoCL compiles a kernel anew, in the launch, for a larger grid. */
#define MOST_CPU_ITEMS 65534

/* A device that has been idle this long may have lowered its clocks. */
#define STALE_NS (250 * NS_PER_MS)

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
static void kernel_begin(struct stage *stage, const struct device_caps *caps)
{
	const struct phase *phase = stage->phase;
	const struct kernel_spec *spec = &stage->program->spec;

	stage->grid = (struct grid){
		.tiles = phase->tiles,
		.light_tiles = phase->light_tiles,
		.most_tiles = (caps->is_cpu ? MOST_CPU_ITEMS : INT32_MAX) / spec->local_size,
		.steps = phase->steps,
		.wave = caps->compute_units * spec->groups_per_unit,
	};
	stage->class_key = stage->program->hash + (phase->first_tile > 0);
	for (size_t at = 0; at < spec->source->args_bytes; at += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, (const char *)&phase->args + at, sizeof(word));
		uint8_t magnitude = (uint8_t)bit_length(word);

		stage->class_key = hash_bytes(stage->class_key, &magnitude, 1);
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

static void transfer_begin(struct stage *stage)
{
	const struct phase *phase = stage->phase;
	bool staged = !stage->host->direct || !region_is_contiguous(&phase->args.region);
	const uint8_t path[] = { (uint8_t)phase->kind, staged, !staged && stage->host->pin };

	stage->staged = staged;
	stage->grid =
		(struct grid){ .tiles = transfer_tiles(phase),
			       .light_tiles = 1,
			       .most_tiles = staged ? most_staged_tiles(&phase->args.region.shape)
						    : UINT32_MAX,
			       .steps = 1,
			       .wave = 1 };
	stage->class_key = hash_bytes(HASH_START, path, sizeof(path));
}

/* A rate is taken on trust only from the same work, a moment ago. */
static struct pace *pace_find(struct stage *stage, struct engine *engine, uint64_t budget_ns)
{
	const struct phase *phase = stage->phase;
	uint64_t now_ns = clock_now_ns(), signature = 0;
	struct slice_class *class;

	if (!stage->begun && phase->kind == PHASE_KERNEL) {
		kernel_begin(stage, &engine->cl.caps);
		signature = hash_bytes(HASH_START, &phase->args,
				       stage->program->spec.source->args_bytes);
	} else if (!stage->begun) {
		transfer_begin(stage);
		signature = stage->host->id;
	}
	class = calibration_class(&engine->calibration, stage->class_key);
	if (now_ns - class->used_ns > STALE_NS + 2 * budget_ns ||
	    (!stage->begun && class->signature != signature))
		pace_doubt(&class->pace, budget_ns);
	if (!stage->begun)
		class->signature = signature;
	class->used_ns = now_ns;
	stage->begun = true;
	return &class->pace;
}

static int kernel_slice(const struct stage *stage, struct engine *engine, const struct slice *slice,
			struct outcome *outcome, struct clq_error *err)
{
	struct command command = {
		.kind = SLICE_KERNEL,
		.predicted_ns = slice->predicted_ns,
		.program = stage->program,
		.launch = { .slice = { { (cl_uint)(stage->phase->first_tile + slice->tile),
					 slice->step, slice->step + slice->steps,
					 stage->grid.steps } },
			    .args = &stage->phase->args,
			    .groups = slice->tiles },
	};

	for (int i = 0; i < KERNEL_ARRAYS; i++)
		command.launch.arrays[i] = stage->arrays[i] ? stage->arrays[i]->memory : NULL;
	return command_run(&engine->commander, &command, outcome, err);
}

/* A read that a failing driver skips must not hand over another user's bytes. */
static char *staging_claim(struct staging *staging, uint32_t uid, uint64_t bytes)
{
	if (staging->uid != uid) {
		memset(staging->pages, 0, staging->dirty_bytes);
		staging->dirty_bytes = 0;
		staging->uid = uid;
	}
	staging->dirty_bytes = MAX(staging->dirty_bytes, bytes);
	return staging->pages;
}

static int transfer_slice(const struct stage *stage, struct engine *engine,
			  const struct slice *slice, struct worker_slice *record,
			  struct outcome *outcome, struct clq_error *err)
{
	const struct region *region = &stage->phase->args.region;
	bool up = stage->phase->kind == PHASE_UPLOAD;
	uint64_t begin = slice->tile * CHUNK_BYTES;
	uint64_t bytes = MIN(slice->tiles * CHUNK_BYTES, region_bytes(region) - begin);
	char *buffer = stage->host->data;
	const struct command command = {
		.kind = up ? SLICE_UPLOAD : SLICE_DOWNLOAD,
		.predicted_ns = slice->predicted_ns,
		.memory = stage->arrays[0]->memory,
		.offset_bytes = begin,
		.bytes = bytes,
		.host = stage->staged
				? staging_claim(&engine->staging, stage->arrays[0]->uid, bytes)
				: buffer + region->shape.offset * region->shape.element_bytes +
					  begin,
	};
	int rc;

	if (stage->staged && up)
		region_gather(region, buffer, begin, bytes, command.host);
	rc = command_run(&engine->commander, &command, outcome, err);
	if (!rc && stage->staged && !up)
		region_scatter(region, buffer, begin, bytes, command.host);
	record->kind = (uint8_t)command.kind;
	record->bytes = bytes;
	return rc;
}

static int paced_slice(struct stage *stage, struct engine *engine, uint64_t budget_ns,
		       struct worker_slice *record, struct outcome *outcome, struct clq_error *err)
{
	struct pace *pace = pace_find(stage, engine, budget_ns);
	struct slice slice = slicer_next(&stage->grid, &stage->cursor, pace, budget_ns);
	int rc = stage->phase->kind == PHASE_KERNEL
			 ? kernel_slice(stage, engine, &slice, outcome, err)
			 : transfer_slice(stage, engine, &slice, record, outcome, err);

	if (rc)
		return rc;
	pace_learn(pace, &slice, outcome->timing, budget_ns);
	engine->calibration.changed = true;
	record->smallest = slice.tiles == 1 && slice.steps == 1;
	stage->swept = slicer_advance(&stage->grid, &stage->cursor, &slice);
	return 0;
}

/*
 * A download ends with a check, as the device may die at any time. It also begins with one: after
 * a kernel that did not run, later ones pass on what some earlier owner had left in its array.
 */
static int check_slice(struct stage *stage, struct engine *engine, struct outcome *outcome,
		       struct clq_error *err)
{
	stage->checked = true;
	stage->ended = stage->swept || stage->phase->kind == PHASE_CHECK;
	return command_check(&engine->commander, outcome, err);
}

static bool check_is_due(const struct stage *stage)
{
	const struct phase *phase = stage->phase;

	if (phase->kind != PHASE_DOWNLOAD)
		return phase->kind == PHASE_CHECK;
	return stage->swept || !stage->checked;
}

int stage_slice(struct stage *stage, struct engine *engine, uint64_t budget_ns,
		struct worker_slice *record, struct clq_error *err)
{
	enum phase_kind kind = stage->phase->kind;
	struct outcome outcome = { 0 };
	const char *name = "check";
	int rc;

	*record = (struct worker_slice){ .kind = SLICE_KERNEL, .smallest = true };
	if (check_is_due(stage)) {
		record->kind = SLICE_DOWNLOAD;
		rc = check_slice(stage, engine, &outcome, err);
	} else {
		name = kind == PHASE_KERNEL   ? stage->program->spec.source->name
		       : kind == PHASE_UPLOAD ? "upload"
					      : "download";
		rc = paced_slice(stage, engine, budget_ns, record, &outcome, err);
		stage->ended = stage->swept && kind != PHASE_DOWNLOAD;
	}
	snprintf(record->name, sizeof(record->name), "%s", name);
	record->start_ns = outcome.start_ns;
	record->duration_ns = outcome.timing.ns;
	return rc;
}
