/* Kernels, built in the background and kept until the ladder has too many. */
#ifndef WORKER_CL_PROGRAM_H
#define WORKER_CL_PROGRAM_H

#include "common/base/list.h"
#include "ops/user_kernel.h"
#include "worker/cl/opencl.h"
#include "worker/cl/threads.h"

struct program {
	struct list link;
	const struct opencl *cl;
	struct kernel_spec spec;
	struct user_kernel *user; /* NULL for one of clq's own kernels */
	uint64_t hash;		  /* of the source and the options */
	struct task build;

	/* These are the results of the build. */
	cl_kernel kernel;
	char *log;
	bool group_too_large; /* it failed, but a smaller work-group might work */
};

/* Finds the program, or starts to build it; CLQ_EBUILD is the build's result if it is refused. */
struct program *program_get(struct list *programs, const struct opencl *cl, struct tasks *tasks,
			    const struct kernel_spec *spec);

/* Builds it again, after a failure that was not the source's. */
void program_rebuild(struct program *program, struct tasks *tasks);

/* Frees one of clq's own programs. Its build must have ended. */
void program_free(struct program *program);

/* Returns the hash of the one of clq's own programs that has been building longest, or 0. */
uint64_t programs_building(const struct list *programs);

struct launch {
	cl_mem finished; /* the count of finished work-groups */
	uint64_t first_tile, tiles;
	uint64_t first_step, end_step, steps;
	const void *args;
	const cl_mem *arrays;
};

cl_int program_enqueue(const struct program *program, cl_command_queue queue,
		       const struct launch *launch, cl_event *event);

/* Returns the most items in a work-group that the kernel is worth trying with. */
uint64_t program_most_items(const struct program *program);

#endif
