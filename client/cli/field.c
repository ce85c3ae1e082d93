#include "cli/field.h"

#include "cli/screen.h"

#include <limits.h>
#include <stdlib.h>

const char *field_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

double field_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

json_t *field_of_text(const char *text)
{
	json_t *string = json_string(text);
	char *escaped;
	size_t bytes;
	FILE *out;

	if (string || !(out = open_memstream(&escaped, &bytes)))
		return string;
	screen_put(out, text, INT_MAX);
	fclose(out);
	string = json_string(escaped);
	free(escaped);
	return string;
}

void print_json(const json_t *value)
{
	json_dumpf(value, stdout, PRINT_JSON_FLAGS | JSON_INDENT(2));
	putchar('\n');
}
