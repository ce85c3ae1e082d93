#include "cli/scalar.h"

#include <stdlib.h>
#include <string.h>

static bool is_imaginary_unit(char c)
{
	return c == 'j' || c == 'J' || c == 'i';
}

/* Returns the end of the number, or NULL. */
static const char *complex_read(const char *text, struct clq_scalar *value)
{
	char *end;

	*value = (struct clq_scalar){ strtod(text, &end), 0 };
	if (end == text)
		return NULL;
	if (is_imaginary_unit(*end)) {
		*value = (struct clq_scalar){ 0, value->re };
		return end + 1;
	}
	if (*end != '+' && *end != '-')
		return end;
	value->im = strtod(end, &end);
	return is_imaginary_unit(*end) ? end + 1 : NULL;
}

bool scalar_parse(const char *text, struct clq_scalar *value)
{
	bool bracketed = *text == '('; /* as Python prints them */
	const char *end = complex_read(text + bracketed, value);

	return end && strcmp(end, bracketed ? ")" : "") == 0;
}
