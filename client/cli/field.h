/* Reading and printing JSON. */
#ifndef CLI_FIELD_H
#define CLI_FIELD_H

#include <jansson.h>

/* Fields of a report. A missing one is "" or 0, so that an older daemon does no harm. */
const char *field_text(const json_t *object, const char *key);
double field_number(const json_t *object, const char *key);

/* A JSON string of text that may not be valid UTF-8. */
json_t *field_of_text(const char *text);

/* In ASCII, so that nothing in it can steer a terminal. */
#define PRINT_JSON_FLAGS (JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))
void print_json(const json_t *value);

#endif
