/* Arrays in files. An input is opened first and read later, so that bad input fails early. */
#ifndef CLI_ARRAY_H
#define CLI_ARRAY_H

#include "cli/element.h"

#include <stdio.h>

#define ARRAY_MOST_ELEMENTS (INT64_C(1) << 56)

/* Of numbers in text, in the order of --decimal's words. */
enum decimal_mark {
	DECIMAL_EITHER,
	DECIMAL_POINT,
	DECIMAL_COMMA,
};

struct array_source {
	const char *path;
	FILE *file;
	const struct array_format *format;
	enum decimal_mark mark;
	char *text; /* all of the file, if it is text */
	struct element_type type;
	struct clq_tensor layout; /* dense, in the file's order; its dtype is not set */
};

/* The messages of these functions leave out the file's name. */
struct array_format {
	const char *extension;
	/* Sets type and layout. */
	int (*open)(struct array_source *source, struct clq_error *err);
	/* Stores the elements as dtype. CLQ_NONE keeps their type, in the host's byte order. */
	int (*read)(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err);
	/* Takes dense rows of that type, whatever the dtype. The caller checks for errors. */
	void (*write)(FILE *out, const struct clq_tensor *tensor, struct element_type type,
		      const void *data);
};

/* "-" is standard input. Even after a failure, the caller closes the source. */
int array_open(struct array_source *source, const char *path, enum decimal_mark mark,
	       struct clq_error *err);
int array_read(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err);
void array_close(struct array_source *source);

/* The format that -o asks for. NULL is text on standard output. */
int array_output_format(const char *path, const struct array_format **format,
			struct clq_error *err);

/* What a file that begins like this is, and what to do about it; NULL if that is unknown. */
const char *array_foreign_format(const char *head, size_t bytes);

/* The most that this machine could hold. */
uint64_t array_memory_bytes(void);

uint64_t array_count(const struct clq_tensor *tensor);

/* A dense tensor whose first axis is the fastest. */
struct clq_tensor array_column_major(uint32_t dtype, uint32_t rank, const int64_t *shape);

#endif
