#include "worker/cl/user_program.h"

#include "common/base/arith.h"
#include "common/base/error.h"
#include "worker/cl/build_log.h"
#include "worker/cl/errors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So many programs are kept for later jobs. */
#define MOST_KEPT_PROGRAMS 64

/* clGetKernelArgInfo came with OpenCL 1.2, but Mesa's Clover has it in 1.1. */
static bool describes_parameters(const struct opencl *cl)
{
	return !cl->before_1_2 || strstr(opencl_text(cl->device, CL_DEVICE_VERSION).text, "Mesa");
}

/* Clover gives images and samplers no address space. */
static enum parameter_kind parameter_kind(cl_kernel_arg_address_qualifier space,
					  cl_kernel_arg_access_qualifier access, const char *type)
{
	if (!space || strcmp(type, "sampler_t") == 0 ||
	    (space == CL_KERNEL_ARG_ADDRESS_GLOBAL && access != CL_KERNEL_ARG_ACCESS_NONE &&
	     !strchr(type, '*')))
		return PARAMETER_IMAGE;
	return space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? PARAMETER_VALUE
	       : space == CL_KERNEL_ARG_ADDRESS_LOCAL ? PARAMETER_LOCAL
						      : PARAMETER_ARRAY;
}

static struct parameter parameter_describe(cl_kernel kernel, cl_uint index)
{
	struct parameter found = { .kind = PARAMETER_UNKNOWN };
	cl_kernel_arg_address_qualifier space = 0;
	cl_kernel_arg_access_qualifier access = CL_KERNEL_ARG_ACCESS_NONE;
	cl_kernel_arg_type_qualifier qualifiers = 0;

	if (clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof(space),
			       &space, NULL))
		return found;
	clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_NAME, sizeof(found.name) - 1, found.name,
			   NULL);
	clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof(found.type) - 1,
			   found.type, NULL);
	clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof(qualifiers),
			   &qualifiers, NULL);
	clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ACCESS_QUALIFIER, sizeof(access), &access,
			   NULL);
	found.kind = parameter_kind(space, access, found.type);
	found.is_const =
		space == CL_KERNEL_ARG_ADDRESS_CONSTANT || qualifiers & CL_KERNEL_ARG_TYPE_CONST;
	return found;
}

static int kernel_describe(const struct user_program *program, struct kernel_facts *facts,
			   struct clq_error *err)
{
	size_t required[NDRANGE_AXES] = { 0 };
	cl_ulong local_bytes = 0;
	cl_int code = clGetKernelInfo(program->kernel, CL_KERNEL_NUM_ARGS, sizeof(cl_uint),
				      &facts->parameter_count, NULL);

	if (code)
		return opencl_error(err, "clGetKernelInfo", code);
	if (describes_parameters(program->cl))
		for (cl_uint i = 0; i < MIN(facts->parameter_count, MOST_PARAMETERS); i++)
			facts->parameters[i] = parameter_describe(program->kernel, i);
	clGetKernelWorkGroupInfo(program->kernel, program->cl->device,
				 CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof(required), required,
				 NULL);
	clGetKernelWorkGroupInfo(program->kernel, program->cl->device, CL_KERNEL_LOCAL_MEM_SIZE,
				 sizeof(local_bytes), &local_bytes, NULL);
	for (int i = 0; i < NDRANGE_AXES; i++)
		facts->required_local[i] = required[i];
	facts->local_bytes = local_bytes;
	facts->most_items = program_most_items(
		&(struct program){ .cl = program->cl, .kernel = program->kernel });
	return 0;
}

static cl_int source_build(const struct opencl *cl, cl_program built)
{
	char options[64];

	snprintf(options, sizeof(options), "%s%s", cl->build_options,
		 describes_parameters(cl) ? " -cl-kernel-arg-info" : "");
	return clBuildProgram(built, 1, &cl->device, options, NULL, NULL);
}

static int kernel_extract(struct user_program *program, cl_program built, const char *name,
			  struct kernel_facts *facts, struct clq_error *err)
{
	const struct opencl *cl = program->cl;
	cl_int code = source_build(cl, built);

	if (code == CL_BUILD_PROGRAM_FAILURE) {
		program->log = build_log_read(built, program->cl->device);
		if (!cl->caps.f64 && program->log && strstr(program->log, "cl_khr_fp64"))
			return opencl_no_f64_error(cl, err, "this kernel");
		return CLQ_EBUILD;
	}
	if (code)
		return opencl_error(err, "clBuildProgram", code);
	clGetProgramInfo(built, CL_PROGRAM_KERNEL_NAMES, sizeof(facts->kernel_names) - 1,
			 facts->kernel_names, NULL);
	program->kernel = clCreateKernel(built, name, &code);
	if (code == CL_INVALID_KERNEL_NAME)
		return CLQ_EINVAL;
	return code ? opencl_error(err, "clCreateKernel", code)
		    : kernel_describe(program, facts, err);
}

static int compiler_build(void *context, const char *source, const char *name,
			  struct kernel_facts *facts, struct clq_error *err)
{
	struct user_program *program = context;
	cl_int code;
	cl_program built = clCreateProgramWithSource(program->cl->context, 1, &source, NULL, &code);
	int rc;

	if (code)
		return opencl_error(err, "clCreateProgramWithSource", code);
	if (program->kernel)
		clReleaseKernel(program->kernel);
	free(program->log);
	program->kernel = NULL;
	program->log = NULL;
	*facts = (struct kernel_facts){ 0 };
	rc = kernel_extract(program, built, name, facts, err);
	clReleaseProgram(built);
	return rc;
}

static bool compiler_set(void *context, uint32_t index, const void *value, size_t bytes)
{
	const struct user_program *program = context;

	return clSetKernelArg(program->kernel, index, bytes, value) == CL_SUCCESS;
}

static bool probe_run(const struct opencl *cl, cl_kernel kernel, void *array, size_t bytes)
{
	const size_t one = 1;
	cl_mem memory = clCreateBuffer(cl->context, CL_MEM_COPY_HOST_PTR, bytes, array, NULL);
	cl_command_queue queue;
	cl_int code;

	if (!memory)
		return false;
	queue = opencl_side_begin(cl);
	code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &memory);
	if (!code)
		code = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
	if (!code)
		code = clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, array, 0, NULL, NULL);
	code = opencl_side_end(cl, code);
	clReleaseMemObject(memory);
	return code == CL_SUCCESS;
}

static bool compiler_probe(void *context, const char *source, void *array, size_t bytes)
{
	const struct opencl *cl = ((const struct user_program *)context)->cl;
	cl_program built = clCreateProgramWithSource(cl->context, 1, &source, NULL, NULL);
	cl_kernel kernel = built && source_build(cl, built) == CL_SUCCESS
				   ? clCreateKernel(built, PROBE_KERNEL, NULL)
				   : NULL;
	bool has_run = kernel && probe_run(cl, kernel, array, bytes);

	if (kernel)
		clReleaseKernel(kernel);
	if (built)
		clReleaseProgram(built);
	return has_run;
}

static struct compiler compiler_for(struct user_program *program)
{
	return (struct compiler){ compiler_build, compiler_set, compiler_probe, program };
}

static int code_build(void *subject, struct clq_error *err)
{
	struct user_program *program = subject;
	const struct compiler compiler = compiler_for(program);

	return user_code_build(program->code, &program->cl->caps, &compiler, err);
}

struct user_program *user_program_take(struct list *programs, const struct opencl *cl,
				       struct tasks *tasks, const struct user_kernel *kernel)
{
	static uint64_t last_serial;
	struct user_program *program;

	LIST_EACH_OF(struct user_program, known, programs) {
		if (user_code_serves(known->code, kernel)) {
			known->calls++;
			return known;
		}
	}
	program = calloc(1, sizeof(*program));
	if (!program || !(program->code = user_code_create(kernel))) {
		free(program);
		return NULL;
	}
	program->cl = cl;
	program->serial = ++last_serial;
	program->calls = 1;
	list_prepend(programs, &program->link);
	task_start(tasks, &program->build, code_build, program, false);
	return program;
}

static void program_destroy(struct user_program *program)
{
	list_remove(&program->link);
	if (program->kernel)
		clReleaseKernel(program->kernel);
	free(program->log);
	free(program->code);
	free(program);
}

/* The list has the latest to be used first. */
void user_program_give_back(struct list *programs, struct user_program *program)
{
	uint32_t kept = 0;

	list_remove(&program->link);
	list_prepend(programs, &program->link);
	if (--program->calls)
		return;
	LIST_EACH_OF(struct user_program, each, programs) {
		if (each->calls || each->build.running || each->warm_up.running)
			continue;
		if (each->build.error.code || each->warm_up.error.code ||
		    user_code_includes(each->code) || ++kept > MOST_KEPT_PROGRAMS)
			program_destroy(each);
	}
}

int user_program_bind(struct user_program *program, struct user_kernel *kernel, FILE *log,
		      struct clq_error *err)
{
	const struct compiler compiler = compiler_for(program);

	return user_kernel_bind(kernel, program->code, &program->cl->caps, &compiler, log, err);
}

/* Other calls share the cl_kernel, so each launch sets every argument. */
static cl_int arguments_set(cl_kernel kernel, const struct user_kernel *user,
			    const struct launch *launch)
{
	const cl_ulong steps[STEP_PARAMETERS] = { user->first_step + launch->first_step,
						  user->first_step + launch->end_step };
	cl_uint first = user->has_steps ? STEP_PARAMETERS : 0;
	cl_int code = 0;

	for (cl_uint i = 0; i < first && !code; i++)
		code = clSetKernelArg(kernel, i, sizeof(*steps), &steps[i]);
	for (cl_uint i = 0; i < user->argument_count && !code; i++) {
		const struct user_argument *argument = &user->arguments[i];

		code = argument->is_array ? clSetKernelArg(kernel, first + i, sizeof(cl_mem),
							   &launch->arrays[i])
					  : clSetKernelArg(kernel, first + i, argument->bytes,
							   argument->value);
	}
	return code;
}

static cl_int sizes_enqueue(cl_kernel kernel, cl_command_queue queue, struct ndrange_launch sizes,
			    cl_event *event)
{
	return clEnqueueNDRangeKernel(queue, kernel, NDRANGE_AXES, sizes.offset, sizes.global,
				      sizes.local, 0, NULL, event);
}

cl_int user_program_enqueue(const struct program *program, cl_command_queue queue,
			    const struct launch *launch, cl_event *event)
{
	cl_int code = arguments_set(program->kernel, program->user, launch);

	return code ? code
		    : sizes_enqueue(program->kernel, queue,
				    ndrange_slice(&program->user->range, launch->first_tile,
						  launch->tiles),
				    event);
}

static int kernel_warm_up(void *subject, struct clq_error *err)
{
	const struct user_program *program = subject;
	const size_t *local = program->warm_up_sizes.local;
	cl_int code = sizes_enqueue(program->kernel, opencl_side_begin(program->cl),
				    program->warm_up_sizes, NULL);

	code = opencl_side_end(program->cl, code);
	if (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE)
		return error_set(err, CLQ_EINVAL,
				 "the kernel cannot run in work-groups of %zux%zux%zu: %s (%d)",
				 local[0], local[1], local[2], opencl_code_name(code), code);
	return code ? opencl_kernel_error(program->cl, err, "a warm-up launch", "of this job", code)
		    : 0;
}

int user_program_warm_up(struct user_program *program, struct tasks *tasks,
			 const struct user_kernel *kernel, struct clq_error *err)
{
	static const cl_mem no_arrays[KERNEL_ARRAYS];
	cl_int code;

	if (kernel->can_warm_up && !program->warm_up.work) {
		code = arguments_set(program->kernel, kernel,
				     &(struct launch){ .arrays = no_arrays });
		if (code)
			return opencl_kernel_error(program->cl, err, "clSetKernelArg",
						   "of this job", code);
		program->warm_up_sizes = ndrange_warm_up(&kernel->range, 1);
		task_start(tasks, &program->warm_up, kernel_warm_up, program, false);
	}
	return task_result(&program->warm_up, err);
}
