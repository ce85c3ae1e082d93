/* A real or complex number on the command line. */
#ifndef CLI_SCALAR_H
#define CLI_SCALAR_H

#include <clq.h>
#include <stdbool.h>

/* Whether all of the text is one number, such as 2, 1.5-2j or (1+2i). */
bool scalar_parse(const char *text, struct clq_scalar *value);

#endif
