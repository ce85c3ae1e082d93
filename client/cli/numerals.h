/* Dense row-major arrays as text, with as many digits as it takes to read them back exactly. */
#ifndef CLI_NUMERALS_H
#define CLI_NUMERALS_H

#include <clq.h>
#include <stdio.h>

/* A line for each row of a matrix or element of a vector, and an empty line between matrices. */
void numerals_write(FILE *out, const struct clq_tensor *tensor, const void *data);

/* Nested lists. What JSON has no number for is a string: "nan", "-inf", "1.5-2j". */
void numerals_write_json(FILE *out, const struct clq_tensor *tensor, const void *data);

#endif
