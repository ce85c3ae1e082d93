/* CSV, TSV and blank-separated text, as an array_format. docs/files.md has the rules. */
#ifndef TEXT_READ_H
#define TEXT_READ_H

#include "cli/array.h"

/* Checks every cell, so that text_read has only to convert them. */
int text_open(struct array_source *source, struct clq_error *err);
int text_read(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err);

#endif
