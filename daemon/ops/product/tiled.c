/* The tiles of kernels/product/tiled.cl, and which of them suits a product. */
#include "common/base/arith.h"
#include "common/shapes/tensor.h"
#include "ops/product/methods.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A rough model of a GPU, beside each tile's speed. */
#define ROUND_S 0.6e-6	   /* a team waits so long for its next terms */
#define TILE_TERMS 16	   /* beginning and ending a tile costs as much as so many terms */
#define BURST_BYTES 32	   /* each run of memory costs as much as so many more bytes */
#define SMALL_DEPTH 64	   /* of the matrices of a batch that are read whole, one after another */
#define LONE_SLOWDOWN 0.1  /* of a group that has a unit to itself, for each that would fit */
#define SPILL_SLOWDOWN 2.0 /* of a tile that may want more registers than the device has */

/* A build takes long, so any but the common tile must save this much. A CPU builds even slower. */
#define GPU_WORTH_S 1e-6
#define CPU_WORTH_S 50e-3

#define FIRST_MMA_CAPABILITY 75
#define DEEP_MMA_CAPABILITY 80

#define TILED(core) UNPACKED_FILES PIPELINE_FILES(core) PRODUCT_FILE("tiled.cl")

KERNEL_SOURCE(fma_source, "multiply", tiled_args, 6, TILED("tile_fma.cl"));
KERNEL_SOURCE(mma_source, "multiply", tiled_args, 6, TILED("tile_mma.cl"));

enum tile_kind {
	FOR_F32 = 1, /* with c64, and f16 without matrix units */
	FOR_F64 = 2,
	FOR_FMA = FOR_F32 | FOR_F64,
	FOR_MMA = 4,
};

enum {
	AHEAD = 1,  /* see tiled.cl */
	LARGE = 2,  /* likewise; it is built for the way that its operands lie */
	COMMON = 4, /* small products of any shape share its build */
};

/*
 * The sides count elements. deep counts elements of up to four bytes, and shrinks for larger ones.
 * A tile of several teams is also tried on its side. Those of one team are tuning's candidates,
 * and some of them never win by their expected speed.
 */
static const struct team_tile {
	enum tile_kind kind;
	uint32_t m, n, item_m, item_n, deep;
	uint32_t teams, buffers, groups_per_unit, options;
	double speed; /* the share of caps->flops that it is expected to reach, in f32 */
} team_tiles[] = {
	{ FOR_F32, 128, 128, 8, 16, 8, 1, 2, 2, AHEAD | LARGE, 0.735 },
	{ FOR_F32, 64, 128, 8, 8, 16, 1, 2, 3, AHEAD | LARGE, 0.7 },
	{ FOR_F32, 128, 128, 8, 8, 16, 1, 2, 2, LARGE, 0.6 },
	{ FOR_F64, 128, 128, 8, 8, 16, 1, 2, 1, AHEAD | LARGE, 0.78 },
	{ FOR_F64, 64, 64, 4, 8, 16, 1, 2, 2, AHEAD, 0.56 },
	{ FOR_FMA, 64, 64, 4, 4, 16, 1, 2, 2, 0, 0.46 },
	{ FOR_FMA, 32, 32, 2, 4, 32, 1, 2, 4, COMMON, 0.27 },
	{ FOR_FMA, 32, 32, 4, 4, 32, 4, 1, 2, 0, 0.36 },
	{ FOR_FMA, 32, 32, 4, 4, 16, 4, 1, 4, 0, 0.38 },
	{ FOR_FMA, 16, 64, 4, 4, 32, 4, 1, 2, 0, 0.32 },
	{ FOR_FMA, 8, 64, 4, 4, 16, 8, 1, 2, 0, 0.28 },
	{ FOR_FMA, 16, 16, 2, 4, 32, 8, 1, 2, 0, 0.21 },
	{ FOR_FMA, 16, 16, 2, 4, 16, 8, 1, 4, 0, 0.21 },
	{ FOR_FMA, 4, 32, 4, 1, 64, 4, 1, 2, 0, 0.13 },
	{ FOR_FMA, 1, 32, 1, 1, 64, 4, 1, 4, 0, 0.04 },
	{ FOR_FMA, 1, 64, 1, 1, 32, 4, 1, 2, 0, 0.04 },
	{ FOR_FMA, 8, 8, 1, 4, 8, 16, 1, 4, 0, 0.16 },
	{ FOR_FMA, 4, 4, 1, 4, 4, 64, 1, 4, 0, 0.1 },
	{ FOR_MMA, 128, 256, 8, 16, 64, 1, 1, 1, AHEAD | LARGE, 5.8 },
	{ FOR_MMA, 128, 128, 8, 16, 64, 1, 1, 2, LARGE, 5.3 },
	{ FOR_MMA, 64, 128, 4, 8, 64, 1, 2, 2, AHEAD | LARGE, 3.8 },
	{ FOR_MMA, 64, 64, 2, 8, 64, 1, 2, 2, COMMON, 2.6 },
	{ FOR_MMA, 16, 64, 2, 8, 64, 4, 1, 2, 0, 1.6 },
	{ FOR_MMA, 16, 32, 2, 4, 128, 4, 1, 2, 0, 1.5 },
	{ FOR_MMA, 16, 16, 2, 4, 16, 8, 1, 4, 0, 0.5 },
};

static uint32_t team_items(const struct team_tile *tile)
{
	return tile->m / tile->item_m * (tile->n / tile->item_n);
}

static uint32_t cell_bytes(const struct team_tile *tile, uint32_t dtype)
{
	return tile->kind == FOR_MMA ? 2 : real_bytes(dtype) * dtype_parts(dtype);
}

/* The neighbouring lines that an item takes; see tile_fma.cl. */
static uint32_t neighbours(uint32_t item_lines, uint32_t bytes)
{
	return item_lines * bytes % 16 ? 1 : 16 / bytes;
}

static uint64_t team_local_bytes(const struct team_tile *tile, uint32_t dtype)
{
	uint32_t bytes = cell_bytes(tile, dtype), lines = tile->m + tile->n;

	if (tile->kind != FOR_MMA)
		lines += neighbours(tile->item_m, bytes) + neighbours(tile->item_n, bytes);
	return (uint64_t)tile->buffers * tile->deep * lines * bytes;
}

static struct team_tile tile_turned(struct team_tile tile)
{
	uint32_t m = tile.m, item_m = tile.item_m, lanes = tile.kind == FOR_MMA ? 2 : 1;

	tile.m = tile.n;
	tile.n = m;
	tile.item_m = tile.item_n / lanes;
	tile.item_n = item_m * lanes;
	return tile;
}

/* A tile of the table, made to fit the dtype and the device. */
struct candidate {
	struct team_tile tile;
	const struct team_tile *listed;
	bool turned;
};

static bool tile_fit(const struct tile_need *need, struct team_tile *tile)
{
	uint32_t dtype = need->dtype, bytes = cell_bytes(tile, dtype);

	tile->deep = MAX(tile->deep / MAX(bytes / 4, 1), 2);
	if (tile->item_m * tile->item_n * real_bytes(dtype) > 256 && !need->caps->nvidia_capability)
		tile->speed /= SPILL_SLOWDOWN;
	/* Complex sums take twice the registers. */
	if (dtype_is_complex(dtype) && tile->item_n >= 8) {
		tile->n /= 2;
		tile->item_n /= 2;
	} else if (bytes == 16) {
		tile->groups_per_unit = MAX(tile->groups_per_unit / 2, 1);
	}
	while (tile->teams &&
	       (tile->teams * team_items(tile) > need->variant->local_size ||
		tile->teams * team_local_bytes(tile, dtype) > need->caps->local_bytes)) {
		tile->teams /= 2;
		tile->groups_per_unit *= 2;
	}
	/* The team's runs must cover a whole side; see feed.cl. */
	return tile->teams > 0 && team_items(tile) * (16 / bytes) >= MAX(tile->m, tile->n);
}

/* Gives the candidates in turn, from a place of 0, until it returns false. */
static bool candidate_next(const struct tile_need *need, bool mma, uint32_t *place,
			   struct candidate *next)
{
	enum tile_kind kind = mma ? FOR_MMA : dtype_needs_f64(need->dtype) ? FOR_F64 : FOR_F32;

	while (*place < 2 * COUNT_OF(team_tiles)) {
		const struct team_tile *listed = &team_tiles[*place / 2];
		bool turned = (*place)++ % 2;

		if (!(listed->kind & kind) || (need->one_team && listed->teams > 1) ||
		    (turned && (listed->m == listed->n || listed->teams == 1)))
			continue;
		next->listed = listed;
		next->turned = turned;
		next->tile = turned ? tile_turned(*listed) : *listed;
		if (tile_fit(need, &next->tile))
			return true;
	}
	return false;
}

/* It is the same for all dtypes with the same reals, which share their tuning. */
static void candidate_name(const struct candidate *candidate, char *name, size_t bytes)
{
	struct team_tile tile =
		candidate->turned ? tile_turned(*candidate->listed) : *candidate->listed;

	if (tile.teams == 1)
		snprintf(name, bytes, "%ux%ux%u, %u per unit", tile.m, tile.n, tile.deep,
			 tile.groups_per_unit);
	else
		snprintf(name, bytes, "%ux%ux%u in teams", tile.m, tile.n, tile.deep);
}

static void candidate_key(const struct tile_need *need, const struct candidate *candidate,
			  char key[TUNING_KEY_BYTES])
{
	int used = snprintf(key, TUNING_KEY_BYTES, "gemm %s ",
			    dtype_needs_f64(need->dtype) ? "f64" : "f32");

	candidate_name(candidate, key + used, TUNING_KEY_BYTES - (size_t)used);
}

/* What a tile makes of the whole product. */
struct load {
	double groups; /* that the busiest compute unit gets */
	double rounds; /* of deep terms, in each */
	double flops;  /* if every unit were as busy, padding included */
	bool merges;   /* no other kernel has to add up the segments */
};

static struct load load_of(const struct tile_need *need, const struct team_tile *tile)
{
	const struct product_size *whole = need->whole;
	uint32_t parts = dtype_parts(need->dtype), units = need->caps->compute_units;
	double segment = (double)tiled_segment(need->dtype, whole) / parts;
	double segments = fmax(ceil(whole->k / segment), 1);
	struct load load = { .rounds = ceil(fmin(whole->k, segment) / tile->deep),
			     .merges = segments <= MIN(tile->teams, TILED_MOST_WAYS) };
	double shares = ceil(whole->m / tile->m) * ceil(whole->n / tile->n) * whole->batches *
			(load.merges ? exp2(ceil(log2(segments))) : segments);

	load.groups = ceil(shares / tile->teams / units);
	load.flops = 2.0 * parts * parts * tile->m * tile->n * tile->teams * load.groups * units *
		     (load.rounds * tile->deep + TILE_TERMS);
	return load;
}

/* Estimates the time to read the operands once, in the runs that the tile takes from them. */
static double memory_seconds(const struct tile_need *need, const struct team_tile *tile)
{
	const struct product_size *whole = need->whole;
	double size = (double)dtype_size(need->dtype);
	double a = size + BURST_BYTES / (double)(whole->along_k_a ? tile->deep : tile->m);
	double b = size + BURST_BYTES / (double)(whole->along_k_b ? tile->deep : tile->n);

	if (whole->k <= SMALL_DEPTH && whole->batches > 1)
		a = b = size;
	return (whole->batches_a * whole->m * a + whole->batches_b * whole->n * b) * whole->k *
	       FLOPS_PER_BYTE / need->caps->flops;
}

static double tile_seconds(const struct tile_need *need, const struct team_tile *tile)
{
	struct load load = load_of(need, tile);
	double waves = ceil(load.groups / tile->groups_per_unit);
	double busy = load.flops / (peak_flops(need) * tile->speed);

	/* Half of the room in a last wave is wasted, as some units get more than their share. */
	if (waves > 1)
		busy *= (1 + waves * tile->groups_per_unit / load.groups) / 2;
	else if (load.groups == 1 && tile->groups_per_unit > 1)
		busy *= 1 + LONE_SLOWDOWN * tile->groups_per_unit;
	return hypot(fmax(busy, waves * load.rounds * ROUND_S), memory_seconds(need, tile)) +
	       (load.merges ? 0 : LAUNCH_S);
}

/* If no tile fits, best lists none and the estimated seconds, which it returns, are infinite. */
static double candidate_fastest(const struct tile_need *need, bool mma, double worth_s,
				struct candidate *best)
{
	double least = INFINITY;
	struct candidate each;

	*best = (struct candidate){ 0 };
	for (uint32_t place = 0; candidate_next(need, mma, &place, &each);) {
		double seconds =
			tile_seconds(need, &each.tile) + (each.tile.options & COMMON ? 0 : worth_s);

		if (seconds < least) {
			least = seconds;
			*best = each;
		}
	}
	return least;
}

/* Finds the fastest of the tiles that tuning has measured, if the product suits such tiles. */
static bool candidate_tuned(const struct tile_need *need, struct candidate *best)
{
	char key[TUNING_KEY_BYTES];
	struct candidate each;
	double least = INFINITY;

	candidate_fastest(need, false, 0, &each);
	if (!each.listed || each.listed->teams > 1)
		return false;
	for (uint32_t place = 0; candidate_next(need, false, &place, &each);) {
		candidate_key(need, &each, key);
		each.tile.speed = tuning_find(need->caps->tuning, key) * 1e9 / peak_flops(need);
		double seconds = each.tile.speed > 0 ? tile_seconds(need, &each.tile) : INFINITY;

		if (seconds < least) {
			least = seconds;
			*best = each;
		}
	}
	return !isinf(least);
}

/* Finds the candidate that tuning asks for, and tells it the key and the work. */
static bool candidate_try(const struct tile_need *need, struct trial *trial,
			  struct candidate *found)
{
	for (uint32_t place = 0, index = 0; candidate_next(need, false, &place, found);) {
		if (found->listed->teams == 1 && index++ == trial->candidate) {
			candidate_key(need, found, trial->key);
			trial->flops = load_of(need, &found->tile).flops;
			return true;
		}
	}
	return false;
}

static bool mma_suits(const struct tile_need *need)
{
	return need->dtype == CLQ_F16 && need->caps->nvidia_capability >= FIRST_MMA_CAPABILITY;
}

/* Sides that are not whole runs may mean short loads, which matrix units feel most. */
static double ragged_slowdown(const struct tile_need *need)
{
	const struct product_size *whole = need->whole;
	uint64_t sides = (uint64_t)whole->m | (uint64_t)whole->n | (uint64_t)whole->k;

	if (sides * dtype_size(need->dtype) % 16 == 0 || fmin(whole->m, whole->n) <= 16)
		return 1;
	return !mma_suits(need) ? 1.2 : sides % 2 ? 4.5 : 1.7;
}

double tiled_seconds(const struct tile_need *need)
{
	struct product_size whole = *need->whole;
	struct tile_need any_layout = *need;
	struct candidate best;

	whole.along_k_a = whole.along_k_b = true;
	any_layout.whole = &whole;
	return candidate_fastest(&any_layout, mma_suits(need), 0, &best) * ragged_slowdown(need);
}

static void spec_fill(const struct tile_need *need, const struct team_tile *tile,
		      const struct tiling *tiling, struct kernel_spec *spec)
{
	bool mma = tile->kind == FOR_MMA;

	kernel_spec_init(spec, mma ? &mma_source : &fma_source, need->caps, need->dtype,
			 tile->teams * team_items(tile));
	kernel_spec_occupy(spec, need->caps, tile->groups_per_unit);
	kernel_spec_define(spec, "STEP", tiling->step);
	kernel_spec_define(spec, "TILE_M", tile->m);
	kernel_spec_define(spec, "TILE_N", tile->n);
	kernel_spec_define(spec, "ITEM_M", tile->item_m);
	kernel_spec_define(spec, "ITEM_N", tile->item_n);
	kernel_spec_define(spec, "DEEP", tile->deep);
	kernel_spec_define(spec, "BUFFERS", tile->buffers);
	kernel_spec_define(spec, "AHEAD", (tile->options & AHEAD) != 0);
	kernel_spec_define(spec, "LARGE", tile->options & LARGE && tiling->fixed_layout);
	if (tiling->fixed_layout) {
		kernel_spec_define(spec, "ALONG_K_A", tiling->along_k_a);
		kernel_spec_define(spec, "ALONG_K_B", tiling->along_k_b);
	}
	if (mma)
		kernel_spec_define(spec, "MMA_DEEP",
				   need->caps->nvidia_capability >= DEEP_MMA_CAPABILITY ? 16 : 8);
}

/* The letters for a layout are those of BLAS, for matrices in row-major order. */
static void variant_name(const struct candidate *candidate, struct variant *variant)
{
	static const char *const layouts[2][2] = { { ", TN", ", TT" }, { ", NN", ", NT" } };
	const struct tiling *tiling = tiling_of(variant);
	size_t used;

	candidate_name(candidate, variant->name, sizeof(variant->name));
	used = strlen(variant->name);
	snprintf(variant->name + used, sizeof(variant->name) - used, "%s%s",
		 tiling->fixed_layout ? layouts[tiling->along_k_a][tiling->along_k_b] : "",
		 variant->kernels[KERNEL_FINISH].source ? ", in segments" : "");
}

static void candidate_take(const struct tile_need *need, const struct candidate *candidate,
			   struct variant *variant)
{
	const struct team_tile *tile = &candidate->tile;
	struct tiling *tiling = tiling_of(variant);
	uint32_t parts = dtype_parts(need->dtype);
	bool mma = tile->kind == FOR_MMA;

	tiling->method = PRODUCT_TILED;
	tiling->tile_m = tile->m;
	tiling->tile_n = tile->n;
	tiling->strip_n = mma ? 2 : parts * neighbours(tile->item_n, cell_bytes(tile, need->dtype));
	tiling->step = MAX(tiling->step, tile->deep * parts);
	tiling->teams = tile->teams;
	tiling->fixed_layout = mma || (tile->options & LARGE && !need->caps->is_cpu);
	tiling->along_k_a = need->whole->along_k_a;
	tiling->along_k_b = need->whole->along_k_b;
	spec_fill(need, tile, tiling, &variant->kernels[KERNEL_MULTIPLY]);
	if (need->whole->k > 0 && need->whole->k * parts <= tiled_segment(need->dtype, need->whole))
		variant->kernels[KERNEL_FINISH].source = NULL;
	variant_name(candidate, variant);
}

bool tiled_choose(const struct tile_need *need, struct variant *variant)
{
	double worth_s = need->caps->is_cpu ? CPU_WORTH_S : GPU_WORTH_S;
	bool mma = variant->rung == RUNG_MMA;
	struct candidate best = { 0 };

	if (mma && !mma_suits(need))
		return false;
	if (variant->trial && !candidate_try(need, variant->trial, &best))
		return false;
	if (!variant->trial && (mma || !candidate_tuned(need, &best)))
		candidate_fastest(need, mma, worth_s, &best);
	if (best.listed)
		candidate_take(need, &best, variant);
	return best.listed != NULL;
}

void product_subtract_choose(struct variant *variant)
{
	struct tiling *tiling = tiling_of(variant);

	tiling->subtracts = tiling->method == PRODUCT_TILED;
	if (tiling->subtracts)
		kernel_spec_define(&variant->kernels[KERNEL_MULTIPLY], "SUBTRACTS", 1);
}
