/* NumPy's .npy format, versions 1 to 3, as an array_format. */
#ifndef CLI_NPY_H
#define CLI_NPY_H

#include "cli/array.h"

#define NPY_MAGIC "\x93NUMPY"

int npy_open(struct array_source *source, struct clq_error *err);
int npy_read(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err);
void npy_write(FILE *out, const struct clq_tensor *tensor, struct element_type type,
	       const void *data);

#endif
