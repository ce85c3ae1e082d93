/* A text file, whole and in UTF-8 or another superset of ASCII. */
#ifndef TEXT_LOAD_H
#define TEXT_LOAD_H

#include <clq.h>
#include <stdio.h>

/* Yields a string without a byte order mark. The caller frees *text, even after a failure. */
int text_load(FILE *file, char **text, struct clq_error *err);

#endif
