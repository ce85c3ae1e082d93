/* One ARG of clq run: in:FILE, inout:FILE:RESULT, or a scalar such as f32:0.01. */
#ifndef CLI_ARGUMENT_H
#define CLI_ARGUMENT_H

#include "cli/array.h"

struct argument {
	struct clq_arg arg;
	struct element_type type;
	struct clq_tensor result; /* row-major, as the kernel sees the array */
	const char *result_path;
	const struct array_format *result_format;
};

/* Reads the file or the number. Cuts word apart. Even after a failure, the caller frees arg.data.
 */
int argument_load(struct argument *argument, char *word, enum decimal_mark mark,
		  struct clq_error *err);

/* Writes an inout's result, and does nothing for other kinds. */
int argument_save(const struct argument *argument, struct clq_error *err);

#endif
