/*
 * What an operation tells the worker. It picks kernels (a variant), names the axes along which
 * it may be cut into panels, and lays out each panel as phases. None of this touches a device.
 */
#ifndef OPS_OP_H
#define OPS_OP_H

#include "common/protocol/worker.h"
#include "ops/kernel.h"
#include "ops/region.h"
#include "ops/user_kernel.h"

#include <complex.h>
#include <stdbool.h>

#define VARIANT_KERNELS 11
#define VARIANT_CHOICE_BYTES 96
#define PLAN_AXES 10
#define PLAN_ARRAYS KERNEL_ARRAYS
#define WARNING_BYTES 256
#define PANEL_PHASES (2 * PLAN_ARRAYS + 1)
#define PANEL_FINDINGS 8
#define FINDING_WORDS 4

/* This bit in an op's flags marks a self-test. Clients cannot set it. */
#define OP_SELF_TEST 0x20000000u

/* Tuning asks for one candidate tile by number, and the operation fills in the other fields. */
struct trial {
	uint32_t candidate;
	char key[TUNING_KEY_BYTES];
	double flops; /* padding included */
};

/* A set of kernels that does an operation. An unused kernel has no source. */
struct variant {
	char name[64]; /* with the op and the dtype, it identifies the variant */
	enum rung rung;
	uint32_t local_size;
	bool short_loops;    /* as in device_caps */
	enum clq_fp64 fp64;  /* what the job reports */
	struct trial *trial; /* NULL, unless tuning asks for a candidate */
	struct kernel_spec kernels[VARIANT_KERNELS];
	const struct user_kernel *user; /* if it came with the job; then only `kernels` is set */
	_Alignas(
		8) unsigned char choice[VARIANT_CHOICE_BYTES]; /* a struct of the operation's own */
};

/*
 * An axis is cut into panels of `extent`, a multiple of `quantum`. Panels along a summed axis add
 * to the same outputs, so they run in order. To fix the order of additions, its extent is a power
 * of two of quanta, and it is cut only once the summed axes before it are down to one quantum.
 */
struct plan_axis {
	int64_t length, quantum;
	bool summed;
	int64_t extent;
};

struct plan {
	const struct wire_op *op;
	const struct variant *variant;
	struct plan_axis axes[PLAN_AXES];
	uint32_t axis_count;
	uint64_t array_bytes[PLAN_ARRAYS]; /* 0 for an array that is not used */
	uint32_t array_count;		   /* no later one is used */
	uint64_t bytes;
	bool cut_for_memory;

	/* An op that feeds on its own output goes through all panels once per round. */
	uint64_t panels_per_round, rounds;
	uint64_t passes_per_round;
	uint64_t stages; /* see op_ops.stages; 0 for an op that has none */
};

enum phase_kind {
	PHASE_KERNEL,
	PHASE_UPLOAD,
	PHASE_DOWNLOAD,
	PHASE_FINDING, /* see panel_finding */
};

struct phase {
	enum phase_kind kind;
	uint8_t arrays[KERNEL_ARRAYS]; /* a transfer has one */
	uint32_t kernel;	       /* in the variant */
	uint64_t updated_arrays; /* bit i: the kernel overwrites what was uploaded to its array i */
	uint64_t first_tile, tiles;
	uint64_t light_tiles; /* the last so many tiles have less work than the others */
	uint32_t steps;
	union {
		struct region region;
		unsigned char kernel[KERNEL_ARGS_BYTES]; /* see phase_args */
	} args;
};

struct panel {
	int64_t start[PLAN_AXES], count[PLAN_AXES];
	bool first, last; /* of the panels that add to these outputs */
	uint64_t round, stage;

	struct phase phases[PANEL_PHASES];
	uint32_t phase_count;
	/* Phases from loop_begin to before loop_end run loop_count times. */
	uint32_t loop_begin, loop_end;
	uint64_t loop_count;

	uint32_t findings[PANEL_FINDINGS][FINDING_WORDS];
	uint32_t findings_asked, findings_known;
};

/* The dense inputs of a self-test. */
struct self_test_inputs {
	const double complex *values[WIRE_OUT];
};

struct op_ops {
	/* Completes a variant whose rung, local_size and trial are set, or returns false. */
	bool (*choose)(const struct wire_op *op, const struct device_caps *caps,
		       struct variant *variant);
	/*
	 * An operation whose kernel comes with the job has this in place of choose, axes, self_test
	 * and expect. It copies the kernel from the bytes of the op's first input.
	 */
	int (*load)(const struct wire_op *op, const char *input, struct user_kernel **kernel,
		    struct clq_error *err);
	/* An operation with no kernel has only this. It gets the buffer of its first input. */
	bool (*ends_job)(const struct wire_op *op, const char *buffer);
	/* Calls plan_axis for each axis, the summed ones last. */
	void (*axes)(struct plan *plan);
	/* Gives the most bytes that each array needs in a panel of the plan's extents. */
	void (*measure)(const struct plan *plan, double bytes[PLAN_ARRAYS]);
	/* Appends a panel's phases. Its start, count, first, last and round are set. */
	void (*lay_out)(const struct plan *plan, struct panel *panel);
	/*
	 * An op that works in place has this. It counts the stages: the panels that follow each
	 * other on the same part of the axes that are not summed. A summed axis only has its extent
	 * then. Arrays keep their contents from stage to stage, and a stage may have no phase.
	 */
	uint64_t (*stages)(const struct plan *plan);
	/* Such an op may read its outputs on the host, to fail the job or to warn. May be NULL. */
	int (*conclude)(const struct wire_op *op, const char *const buffers[WIRE_SLOTS],
			char warning[WARNING_BYTES], struct clq_error *err);
	/* Says how often the op runs on its own output. NULL means once. */
	uint64_t (*passes)(const struct wire_op *op);
	/* Bounds the integers that it passes as i64. NULL means that it passes none. */
	int64_t (*largest_index)(const struct wire_op *op);

	/* Rewrites op's shapes and parameters into a small test of the variant. */
	void (*self_test)(const struct variant *variant, struct wire_op *op);
	/* Changes that test's inputs, where arbitrary ones would not do. May be NULL. */
	void (*arrange)(const struct variant *variant, const struct wire_op *op,
			double complex *const values[WIRE_OUT]);
	/* Computes one of that test's outputs on the host, or NaN if it is not to be judged. */
	double complex (*expect)(const struct wire_op *op, const struct self_test_inputs *inputs,
				 int64_t index);
};

const struct op_ops *op_ops_of(const struct wire_op *op);

/* The argument struct of a kernel's phase, which starts as zeros. */
static inline void *phase_args(struct phase *phase)
{
	return phase->args.kernel;
}

/* Scales the elements that a group of one item takes to what the device's loops can reach. */
static inline uint32_t lone_item_work(const struct variant *variant, uint32_t elements)
{
	return variant->short_loops ? elements / 16 : elements;
}

static inline bool op_does_work(const struct wire_op *op)
{
	return !op_ops_of(op)->ends_job && tensor_count(&op->tensors[WIRE_OUT]) > 0;
}

static inline uint32_t op_dtype(const struct wire_op *op)
{
	return op->tensors[WIRE_IN0].dtype;
}

#endif
