#include "cli/array.h"

#include "cli/fail.h"
#include "cli/npy.h"
#include "cli/numerals.h"
#include "cli/outfile.h"
#include "cli/text/read.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static const struct array_format npy = { ".npy", npy_open, npy_read, npy_write };
static const struct array_format text = { ".txt", text_open, text_read, numerals_write };
static const struct array_format csv = { ".csv", text_open, text_read, numerals_write_csv };
static const struct array_format tsv = { ".tsv", text_open, text_read, numerals_write_tsv };

static const struct array_format *const formats[] = { &npy, &csv, &tsv, &text };

static const struct array_format *format_by_extension(const char *path)
{
	const char *extension = strrchr(path, '.');

	for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
		if (strcasecmp(extension, formats[i]->extension) == 0)
			return formats[i];
	return NULL;
}

/* Pipes have no name, and text has many. */
static const struct array_format *format_by_content(FILE *file)
{
	return ungetc(getc(file), file) == (unsigned char)NPY_MAGIC[0] ? &npy : &text;
}

static int source_examine(struct array_source *source, const char *path, struct clq_error *err)
{
	if (source->file)
		source->format =
			format_by_extension(path) == &npy ? &npy : format_by_content(source->file);
	if (!source->file || ferror(source->file))
		return fail(err, CLQ_EINVAL, "%s", strerror(errno));
	return source->format->open(source, err);
}

int array_open(struct array_source *source, const char *path, enum decimal_mark mark,
	       struct clq_error *err)
{
	bool piped = strcmp(path, "-") == 0;

	*source = (struct array_source){ .path = piped ? "standard input" : path,
					 .file = piped ? stdin : fopen(path, "rbe"),
					 .mark = mark };
	return source_examine(source, path, err) ? failure_in_file(err, source->path) : 0;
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
	free(source->text);
	source->file = NULL;
	source->text = NULL;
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
		failure_write(err, CLQ_EINVAL, "%s%s %s", err->message,
			      !i			  ? ""
			      : i + 1 < COUNT_OF(formats) ? ","
							  : " or",
			      formats[i]->extension);
	return failure_in_file(err, path);
}

const char *array_foreign_format(const char *head, size_t bytes)
{
	static const struct {
		const char *magic, *what;
	} others[] = {
		{ "PK", "a .npz, .xlsx or other zip archive; save one array with numpy.save, or a "
			"sheet as CSV" },
		{ "\xd0\xcf\x11\xe0", "an .xls or other Office file; save the sheet as CSV" },
		{ "\x80", "a Python pickle; save the array with numpy.save" },
		{ "\x1f\x8b", "compressed with gzip; unpack it first" },
		{ "\x89HDF", "an HDF5 file; save the array with numpy.save" },
		{ "MATLAB", "a MATLAB file; save the matrix with writematrix" },
	};

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (bytes >= strlen(others[i].magic) &&
		    memcmp(head, others[i].magic, strlen(others[i].magic)) == 0)
			return others[i].what;
	return NULL;
}

uint64_t array_memory_bytes(void)
{
	struct sysinfo host;

	return sysinfo(&host) ? PTRDIFF_MAX
			      : ((uint64_t)host.totalram + host.totalswap) * host.mem_unit;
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
