#include "cli/filejob.h"

#include "cli/array.h"
#include "cli/figures.h"
#include "cli/numerals.h"
#include "cli/outfile.h"

#include <string.h>

static int sources_open(const struct filejob *job, struct array_source *sources,
			const struct args *args, struct clq_error *err)
{
	uint32_t mark = DECIMAL_EITHER;
	int piped = 0, rc = args_choice(args, OPT_DECIMAL, &mark, err);

	for (size_t i = 0; i < TASK_INPUTS; i++)
		piped += job->paths[i] && strcmp(job->paths[i], "-") == 0;
	if (piped > 1)
		return fail(err, CLQ_EINVAL, "only one array can come from standard input, not %d",
			    piped);
	for (size_t i = 0; i < TASK_INPUTS && !rc; i++)
		if (job->paths[i])
			rc = array_open(&sources[i], job->paths[i], mark, err);
	return rc;
}

static int dtype_choose(const struct filejob *job, const struct array_source *sources,
			const struct args *args, uint32_t *dtype, struct clq_error *err)
{
	struct element_type types[TASK_INPUTS];
	size_t count = 0;

	if (task_dtype_option(args, dtype, err))
		return CLQ_EINVAL;
	for (size_t i = 0; i < TASK_INPUTS; i++) {
		if (!job->paths[i])
			continue;
		types[count++] = sources[i].type;
		if (*dtype && sources[i].type.kind == 'c' && element_type_of(*dtype).kind != 'c') {
			failure_write(
				err, CLQ_EINVAL,
				"it is complex, and --dtype %s would drop the imaginary parts",
				clq_dtype_name(*dtype));
			return failure_in_file(err, sources[i].path);
		}
	}
	if (!*dtype)
		*dtype = element_promote(types, count, job->force_complex);
	return 0;
}

/* Everything that can be checked without a daemon and without reading the data. */
static int job_describe(struct filejob *job, struct array_source *sources, const struct args *args,
			struct clq_error *err)
{
	uint32_t dtype;
	int rc = sources_open(job, sources, args, err);

	if (!rc)
		rc = dtype_choose(job, sources, args, &dtype, err);
	if (rc)
		return rc;
	for (size_t i = 0; i < TASK_INPUTS; i++)
		if (job->paths[i]) {
			*task_input(&job->task, i) = sources[i].layout;
			task_input(&job->task, i)->dtype = dtype;
		}
	rc = job->prepare ? job->prepare(job, args, err) : 0;
	return rc ? rc : task_shape(&job->task, err);
}

static int inputs_load(struct filejob *job, struct array_source *sources, struct clq_conn *conn,
		       struct clq_error *err)
{
	int rc = task_allocate(&job->task, conn, err);

	for (size_t i = 0; i < TASK_INPUTS && !rc; i++) {
		const struct clq_tensor *input = task_input(&job->task, i);

		if (job->paths[i])
			rc = array_read(&sources[i], input->dtype, clq_buffer_data(input->buffer),
					err);
	}
	return rc;
}

static void json_deliver(const struct clq_job_info *info, const struct clq_tensor *result,
			 const void *data)
{
	json_t *figures = figures_of(info), *shape = json_array();

	for (uint32_t axis = 0; axis < result->rank; axis++)
		json_array_append_new(shape, json_integer(result->shape[axis]));
	json_object_set_new(figures, "dtype", json_string(clq_dtype_name(result->dtype)));
	json_object_set_new(figures, "shape", shape);
	putchar('{');
	json_dumpf(figures, stdout, PRINT_JSON_FLAGS | JSON_EMBED);
	json_decref(figures);
	/* Streamed, since a tree of it would take many times the array's memory. */
	if (data) {
		fputs(", \"result\": ", stdout);
		numerals_write_json(stdout, result, data);
	}
	puts("}");
}

static int result_deliver(struct filejob *job, const struct args *args,
			  const struct array_format *format, const struct clq_job_info *info,
			  struct clq_error *err)
{
	const struct clq_tensor *out = task_output(&job->task);
	struct clq_tensor result = clq_tensor_dense(out->dtype, out->rank - job->hidden_axes,
						    out->shape + job->hidden_axes);
	const void *data = clq_buffer_data(out->buffer);
	const char *path = args->values[OPT_OUTPUT];
	struct outfile file;

	if (path || !args->values[OPT_JSON]) {
		if (outfile_open(&file, path, err))
			return err->code;
		format->write(file.file, &result, element_type_of(result.dtype), data);
		if (outfile_commit(&file, err))
			return err->code;
	}
	if (args->values[OPT_JSON])
		json_deliver(info, &result, path ? NULL : data);
	else if (!args->values[OPT_QUIET])
		figures_remark(info);
	return 0;
}

static int output_check(const struct args *args, const struct array_format **format,
			struct clq_error *err)
{
	const char *path = args->values[OPT_OUTPUT];

	if (path && strcmp(path, "-") == 0 && args->values[OPT_JSON])
		return fail(err, CLQ_EINVAL, "--json and -o - cannot share standard output");
	return array_output_format(path, format, err) ? err->code : outfile_check(path, err);
}

int filejob_run(struct filejob *job, const struct args *args, struct clq_error *err)
{
	struct array_source sources[TASK_INPUTS] = { 0 };
	const struct array_format *format;
	struct task_setup setup;
	struct clq_job_info info;
	int rc;

	if (task_setup_init(&setup, args, err) || output_check(args, &format, err))
		return err->code;
	rc = job_describe(job, sources, args, err);
	if (!rc)
		rc = reach_open(&setup.reach, args->values[OPT_SOCKET], err);
	if (!rc)
		rc = inputs_load(job, sources, setup.reach.conn, err);
	for (size_t i = 0; i < TASK_INPUTS; i++)
		array_close(&sources[i]);
	if (!rc)
		rc = task_run(&job->task, &setup, &info, err);
	if (!rc)
		rc = result_deliver(job, args, format, &info, err);
	reach_close(&setup.reach);
	return rc;
}
