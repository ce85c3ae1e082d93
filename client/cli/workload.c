#include "cli/workload.h"

#include "cli/array.h"
#include "cli/figures.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A trial this much shorter than the aim is long enough to go by. */
#define TRIAL_SHARE 0.1
#define TRIAL_GROWTH 8.0
/* Copying is far quicker than drawing. A prime period lines up with no row and no tile. */
#define RANDOM_PERIOD 262139

static struct task product_part(uint32_t index, uint32_t dtype, int64_t order)
{
	struct task task = task_of(TASK_GEMM);

	(void)index;
	task.gemm.a = task.gemm.b = array_column_major(dtype, 2, (int64_t[]){ order, order });
	return task;
}

static struct task alexnet_part(uint32_t index, uint32_t dtype, int64_t batch)
{
	static const struct layer {
		int64_t channels, size, filters, taps, stride, pad, groups;
	} layers[] = {
		{ 3, 227, 96, 11, 4, 0, 1 },  { 96, 27, 256, 5, 1, 2, 2 },
		{ 256, 13, 384, 3, 1, 1, 1 }, { 384, 13, 384, 3, 1, 1, 2 },
		{ 384, 13, 256, 3, 1, 1, 2 },
	};
	const struct layer *l = &layers[index];
	struct task task = task_of(TASK_CONV);
	struct clq_conv_desc *conv = &task.conv;

	conv->x = clq_tensor_dense(dtype, 4, (int64_t[]){ batch, l->channels, l->size, l->size });
	conv->w = clq_tensor_dense(
		dtype, 4, (int64_t[]){ l->filters, l->channels / l->groups, l->taps, l->taps });
	conv->bias = clq_tensor_dense(dtype, 1, &l->filters);
	conv->flags = CLQ_CONV_RELU;
	conv->groups = l->groups;
	for (int axis = 0; axis < 2; axis++) {
		conv->stride[axis] = l->stride;
		conv->pad_begin[axis] = conv->pad_end[axis] = l->pad;
	}
	return task;
}

static struct task layer_part(uint32_t index, uint32_t dtype, int64_t batch)
{
	return alexnet_part(index + 2, dtype, batch);
}

static struct task batch_norm_part(uint32_t index, uint32_t dtype, int64_t batch)
{
	struct task task = task_of(TASK_REDUCE);

	task.reduce.x = clq_tensor_dense(dtype, 4, (int64_t[]){ batch, 256, 56, 56 });
	task.reduce.kind = index ? CLQ_REDUCE_VAR : CLQ_REDUCE_MEAN;
	task.reduce.axis_count = 3;
	task.reduce.axes[1] = 2;
	task.reduce.axes[2] = 3;
	return task;
}

const struct workload workload_product = { "gemm", 1, 100, 7000, 3, product_part };
const struct workload workload_alexnet = { "alexnet", 5, 1, 256, 1, alexnet_part };
const struct workload workload_layer = { "conv", 1, 1, 256, 1, layer_part };
const struct workload workload_batch_norm = { "batch-norm", 2, 1, 64, 1, batch_norm_part };
const struct workload workload_mean = { "reduce", 1, 1, 32, 1, batch_norm_part };

/* Mostly positive, so that sums do not cancel and a check of them is tight. */
static double random_value(uint64_t *state)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (double)(int64_t)(*state >> 11) * 0x1p-53 * 1.5 - 0.5;
}

static void random_fill(const struct clq_tensor *tensor, uint64_t seed)
{
	char *data = clq_buffer_data(tensor->buffer);
	size_t size = clq_dtype_size(tensor->dtype), bytes = array_count(tensor) * size;
	size_t period = MIN(bytes, RANDOM_PERIOD * size);

	for (size_t at = 0; at < period; at += size) {
		struct clq_scalar value = { .re = random_value(&seed) };

		value.im = random_value(&seed);
		element_store(tensor->dtype, data + at, value);
	}
	for (size_t at = period; at < bytes; at += period)
		memcpy(data + at, data, MIN(period, bytes - at));
}

static double tensor_bytes(const struct clq_tensor *tensor)
{
	return tensor ? (double)array_count(tensor) * (double)clq_dtype_size(tensor->dtype) : 0;
}

static double input_bytes(struct task *task)
{
	double bytes = 0;

	for (size_t i = 0; i < TASK_INPUTS; i++)
		bytes += tensor_bytes(task_input(task, i));
	return bytes;
}

static double task_flops(struct task *task)
{
	const struct clq_tensor *first = task_input(task, 0);
	bool is_complex = element_type_of(first->dtype).kind == 'c';
	double outputs = (double)array_count(task_output(task));

	if (task->op == TASK_GEMM)
		return (is_complex ? 8 : 2) * outputs * (double)first->shape[first->rank - 1];
	if (task->op == TASK_CONV)
		return 2 * outputs * (double)array_count(&task->conv.w) /
		       (double)task->conv.w.shape[0];
	return (is_complex ? 2 : 1) * (double)array_count(first);
}

static void info_accumulate(struct clq_job_info *total, struct clq_job_info part)
{
	part.slices += total->slices;
	part.over_budget += total->over_budget;
	part.retries += total->retries;
	part.queued_ns += total->queued_ns;
	part.run_ns += total->run_ns;
	part.kernel_ns += total->kernel_ns;
	part.transfer_ns += total->transfer_ns;
	part.uploaded_bytes += total->uploaded_bytes;
	part.downloaded_bytes += total->downloaded_bytes;
	if (total->longest_slice_ns > part.longest_slice_ns)
		part.longest_slice_ns = total->longest_slice_ns;
	if (total->floor_ns > part.floor_ns)
		part.floor_ns = total->floor_ns;
	*total = part;
}

static int part_run(struct task task, const struct task_setup *setup,
		    struct workload_result *result, struct clq_error *err)
{
	struct clq_job_info info;
	int rc = task_shape(&task, err);

	if (!rc)
		rc = task_allocate(&task, setup->reach.conn, err);
	for (size_t i = 0; i < TASK_INPUTS && !rc; i++)
		if (task_input(&task, i) && task_input(&task, i)->buffer)
			random_fill(task_input(&task, i), i + 1);
	if (!rc)
		rc = task_run(&task, setup, &info, err);
	if (!rc) {
		info_accumulate(&result->info, info);
		result->flops += task_flops(&task);
		result->input_bytes += input_bytes(&task);
	}
	task_free(&task);
	return rc;
}

int workload_run(const struct workload *workload, uint32_t dtype, int64_t scale,
		 const struct task_setup *setup, struct workload_result *result,
		 struct clq_error *err)
{
	int rc = 0;

	*result = (struct workload_result){ .scale = scale };
	for (uint32_t i = 0; i < workload->parts && !rc; i++)
		rc = part_run(workload->part(i, dtype, scale), setup, result, err);
	return rc;
}

/* The scale that has `factor` times the work, in whole multiples of the least, if memory allows. */
static int64_t scale_grow(const struct workload *workload, uint32_t dtype, int64_t scale,
			  double factor)
{
	double room = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 8;
	double exact = fmin((double)scale * pow(factor, 1 / workload->power),
			    (double)workload->most_scale);
	int64_t grown = (int64_t)exact / workload->least_scale * workload->least_scale;

	for (; grown > scale; grown -= workload->least_scale) {
		struct task task = workload->part(0, dtype, grown);

		if (input_bytes(&task) <= room)
			return grown;
	}
	return scale;
}

int workload_run_for(const struct workload *workload, uint32_t dtype, double seconds,
		     const struct task_setup *setup, struct workload_result *result,
		     struct clq_error *err)
{
	struct task_setup trial = *setup;
	int64_t tried = workload->least_scale, most = scale_grow(workload, dtype, tried, INFINITY);

	trial.options.flags &= ~(uint32_t)(CLQ_JOB_VERIFY | CLQ_JOB_TUNE);
	for (;; tried = scale_grow(workload, dtype, tried, TRIAL_GROWTH)) {
		int64_t scale;
		double share;

		if (workload_run(workload, dtype, tried, &trial, result, err))
			return err->code;
		share = (double)(result->info.kernel_ns + result->info.transfer_ns) / 1e9 / seconds;
		scale = scale_grow(workload, dtype, tried, 1 / share);
		/* Small jobs have lower rates, so if one says that the largest fits, it does. */
		if (share >= TRIAL_SHARE || scale == most)
			return workload_run(workload, dtype, scale, setup, result, err);
	}
}

struct phrase workload_rate(const struct workload *workload, const struct workload_result *result,
			    double seconds)
{
	if (workload->part == batch_norm_part)
		return phrase_rate(result->input_bytes / seconds, "B");
	return phrase_rate(result->flops / seconds, "FLOP");
}

json_t *workload_figures(const struct workload *workload, uint32_t dtype,
			 const struct workload_result *result)
{
	json_t *figures = json_pack("{ss ss sI sf sf}", "workload", workload->name, "dtype",
				    clq_dtype_name(dtype), "size", (json_int_t)result->scale,
				    "flops", result->flops, "input_bytes", result->input_bytes);

	json_object_update_new(figures, figures_of(&result->info));
	return figures;
}
