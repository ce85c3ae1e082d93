/* Dense row-major arrays as text, with as many digits as it takes to read them back exactly. */
#ifndef CLI_NUMERALS_H
#define CLI_NUMERALS_H

#include "cli/element.h"

#include <stdio.h>

/* Followed by "2x3x4" on the first line, where rows and columns cannot tell the shape. */
#define NUMERALS_SHAPE_COMMENT "# clq shape: "

/*
 * A line for each row of a matrix or element of a vector, and an empty line between matrices. They
 * put a space, a comma or a tab between the numbers.
 */
void numerals_write(FILE *out, const struct clq_tensor *tensor, struct element_type type,
		    const void *data);
void numerals_write_csv(FILE *out, const struct clq_tensor *tensor, struct element_type type,
			const void *data);
void numerals_write_tsv(FILE *out, const struct clq_tensor *tensor, struct element_type type,
			const void *data);

/* Nested lists. What JSON has no number for is a string: "nan", "-inf", "1.5-2j". */
void numerals_write_json(FILE *out, const struct clq_tensor *tensor, const void *data);

#endif
