#include "cli/array.h"

#include "cli/fail.h"
#include "cli/npy.h"
#include "cli/numerals.h"
#include "cli/outfile.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct array_format npy = { ".npy", npy_open, npy_read, npy_write };
static const struct array_format text = { ".txt", NULL, NULL, numerals_write };

static const struct array_format *const formats[] = { &npy, &text };

static const struct array_format *format_by_extension(const char *path)
{
	const char *extension = strrchr(path, '.');

	for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
		if (strcasecmp(extension, formats[i]->extension) == 0)
			return formats[i];
	return NULL;
}

int array_open(struct array_source *source, const char *path, struct clq_error *err)
{
	bool piped = strcmp(path, "-") == 0;

	*source = (struct array_source){ .path = piped ? "standard input" : path,
					 .format = format_by_extension(path),
					 .file = piped ? stdin : fopen(path, "rbe") };
	if (!source->format || !source->format->open)
		source->format = &npy;
	if (!source->file)
		failure_write(err, CLQ_EINVAL, "%s", strerror(errno));
	else if (source->format->open(source, err) == 0)
		return 0;
	return failure_in_file(err, source->path);
}

int array_read(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err)
{
	if (source->format->read(source, dtype, data, err))
		return failure_in_file(err, source->path);
	return 0;
}

void array_close(struct array_source *source)
{
	if (source->file && source->file != stdin)
		fclose(source->file);
	source->file = NULL;
}

int array_output_format(const char *path, const struct array_format **format, struct clq_error *err)
{
	if (!path || (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))) {
		*format = &text;
		return 0;
	}
	*format = format_by_extension(path);
	if (!*format && outfile_is_stream(path))
		*format = &npy;
	if (*format)
		return 0;
	failure_write(err, CLQ_EINVAL, "the output's name must end in");
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		failure_write(err, CLQ_EINVAL, "%s%s %s", err->message, i ? " or" : "",
			      formats[i]->extension);
	return failure_in_file(err, path);
}

uint64_t array_count(const struct clq_tensor *tensor)
{
	uint64_t count = 1;

	for (uint32_t axis = 0; axis < tensor->rank; axis++)
		count *= (uint64_t)tensor->shape[axis];
	return count;
}

struct clq_tensor array_column_major(uint32_t dtype, uint32_t rank, const int64_t *shape)
{
	struct clq_tensor tensor = clq_tensor_dense(dtype, rank, shape);
	int64_t stride = 1;

	for (uint32_t axis = 0; axis < rank; axis++) {
		tensor.strides[axis] = stride;
		stride *= shape[axis] ? shape[axis] : 1;
	}
	return tensor;
}
