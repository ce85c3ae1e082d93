#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/args.h"

struct command {
	const char *name;
	const char *operands; /* their names, one word each; NULL for none */
	const char *summary;
	const char *details; /* may be NULL */
	const char *example;
	uint64_t options; /* TAKES(...), besides --socket and --help */
	/* Gets as many operands as it names. */
	int (*run)(const struct args *args, struct clq_error *err);
};

extern const struct command command_gemm, command_conv, command_reduce, command_run_kernel,
	command_devices, command_jobs, command_top, command_cancel, command_pause, command_resume,
	command_reload, command_calibrate, command_bench, command_doctor, command_trace,
	command_metrics, command_demo;

#endif
