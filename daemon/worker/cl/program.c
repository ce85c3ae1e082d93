#include "worker/cl/program.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "worker/cl/build_log.h"
#include "worker/cl/errors.h"
#include "worker/cl/retarget.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cl_int program_enqueue(const struct program *program, cl_command_queue queue,
		       const struct launch *launch, cl_event *event)
{
	const struct kernel_source *source = program->spec.source;
	size_t local = program->spec.local_size, global = launch->tiles * local;
	cl_uint4 slice = { { (cl_uint)launch->first_tile, (cl_uint)launch->first_step,
			     (cl_uint)launch->end_step, (cl_uint)launch->steps } };
	cl_kernel kernel = program->kernel;
	cl_int code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &launch->finished);

	if (!code)
		code = clSetKernelArg(kernel, 1, sizeof(slice), &slice);
	if (!code)
		code = clSetKernelArg(kernel, 2, source->args_bytes, launch->args);
	for (uint32_t i = 0; i < source->array_count && !code; i++)
		code = clSetKernelArg(kernel, 3 + i, sizeof(cl_mem), &launch->arrays[i]);
	return code ? code
		    : clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL,
					     event);
}

/* rusticl 22 gives the preferred multiple in place of the limit. Then only a launch can tell. */
uint64_t program_most_items(const struct program *program)
{
	cl_device_id device = program->cl->device;
	size_t most = 0, multiple = 0;

	clGetKernelWorkGroupInfo(program->kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(most),
				 &most, NULL);
	clGetKernelWorkGroupInfo(program->kernel, device,
				 CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, sizeof(multiple),
				 &multiple, NULL);
	return most && most != multiple ? most
					: opencl_number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
}

static int program_error(struct program *program, const char *call, cl_int code,
			 struct clq_error *err)
{
	program->group_too_large = opencl_wants_smaller_group(code);
	return opencl_kernel_error(program->cl, err, call, program->spec.source->name, code);
}

static int program_compile(struct program *program, cl_program built, struct clq_error *err)
{
	cl_device_id device = program->cl->device;
	bool exact = opencl_number(device, CL_DEVICE_SINGLE_FP_CONFIG) &
		     CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
	char options[sizeof(program->spec.options) + 96];
	cl_int code;

	snprintf(options, sizeof(options), "-w %s %s%s", program->cl->build_options,
		 program->spec.options, exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
	code = clBuildProgram(built, 1, &device, options, NULL, NULL);
	if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS ||
	    code == CL_INVALID_BINARY) {
		program->log = build_log_read(built, device);
		return error_set(err, CLQ_EBUILD, "the compiler refused the kernel %s: %s (%d)",
				 program->spec.source->name, opencl_code_name(code), code);
	}
	return code ? program_error(program, "clBuildProgram", code, err) : 0;
}

static int program_retarget(struct program *program, cl_program *built, struct clq_error *err)
{
	cl_program retargeted;
	int rc = retarget_sm_90a(program->cl, *built, &retargeted, err);

	if (rc)
		return rc;
	clReleaseProgram(*built);
	*built = retargeted;
	return program_compile(program, retargeted, err);
}

static int kernel_create(struct program *program, struct clq_error *err)
{
	const struct kernel_source *source = program->spec.source;
	char *text = kernel_spec_text(&program->spec);
	cl_int code;
	int rc;

	if (!text)
		return error_set(err, CLQ_ENOMEM, "no memory for a kernel");
	cl_program built = clCreateProgramWithSource(program->cl->context, 1, (const char **)&text,
						     NULL, &code);

	free(text);
	if (code)
		return opencl_error(err, "clCreateProgramWithSource", code);
	rc = program_compile(program, built, err);
	if (!rc && program->spec.sm_90a)
		rc = program_retarget(program, &built, err);
	if (!rc) {
		program->kernel = clCreateKernel(built, source->name, &code);
		rc = code ? program_error(program, "clCreateKernel", code, err) : 0;
	}
	clReleaseProgram(built);
	return rc;
}

/* Drivers finish compiling at the first launch, which must therefore not be a slice. */
static int kernel_warm_up(struct program *program, struct clq_error *err)
{
	static const char no_args[KERNEL_ARGS_BYTES];
	static const cl_mem no_arrays[KERNEL_ARRAYS];
	const struct opencl *cl = program->cl;
	const struct launch empty = { .tiles = 1, .args = no_args, .arrays = no_arrays };
	cl_int code;

	if (program_most_items(program) < program->spec.local_size) {
		program->group_too_large = true;
		return error_set(err, CLQ_EBUILD, "the kernel %s cannot run in groups of %u",
				 program->spec.source->name, program->spec.local_size);
	}
	code = opencl_side_end(cl, program_enqueue(program, opencl_side_begin(cl), &empty, NULL));
	return code ? program_error(program, "a warm-up launch", code, err) : 0;
}

static int program_attempt(struct program *program, struct clq_error *err)
{
	int rc = kernel_create(program, err);

	if (!rc)
		rc = kernel_warm_up(program, err);
	if (rc && program->kernel) {
		clReleaseKernel(program->kernel);
		program->kernel = NULL;
	}
	return rc;
}

static int program_build(void *subject, struct clq_error *err)
{
	/* Some drivers' compilers are not thread-safe. */
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct program *program = subject;
	int rc;

	for (size_t i = 0; i < FATAL_PROGRAMS; i++)
		if (program->cl->fatal_programs[i] == program->hash)
			return error_set(
				err, CLQ_EBUILD,
				"the driver crashed or hung twice as it built the kernel %s",
				program->spec.source->name);
	pthread_mutex_lock(&one_at_a_time);
	rc = program_attempt(program, err);
	/* A lack of resources may be a passing fault, and another variant may give other bits. */
	if (rc == CLQ_EBUILD && program->group_too_large)
		rc = program_attempt(program, err);
	pthread_mutex_unlock(&one_at_a_time);
	return rc;
}

void program_rebuild(struct program *program, struct tasks *tasks)
{
	task_start(tasks, &program->build, program_build, program, false);
}

void program_free(struct program *program)
{
	list_remove(&program->link);
	if (program->kernel)
		clReleaseKernel(program->kernel);
	free(program->log);
	free(program);
}

uint64_t programs_building(const struct list *programs)
{
	uint64_t hash = 0;

	/* The newest comes first. */
	LIST_EACH_OF(struct program, program, programs)
		if (program->build.running)
			hash = program->hash;
	return hash;
}

struct program *program_get(struct list *programs, const struct opencl *cl, struct tasks *tasks,
			    const struct kernel_spec *spec)
{
	struct program *program;

	LIST_EACH_OF(struct program, known, programs)
		if (kernel_specs_equal(&known->spec, spec))
			return known;
	program = calloc(1, sizeof(*program));
	if (!program)
		return NULL;
	program->cl = cl;
	program->spec = *spec;
	program->hash = hash_bytes(HASH_START, spec->options, strlen(spec->options));
	program->hash = hash_bytes(program->hash, spec->source->text, strlen(spec->source->text));
	if (spec->source->generate)
		program->hash = hash_bytes(program->hash, spec->recipe, sizeof(spec->recipe));
	list_prepend(programs, &program->link);
	program_rebuild(program, tasks);
	return program;
}
