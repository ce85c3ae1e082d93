#include "worker/cl/build_log.h"

#include "common/base/arith.h"
#include "common/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LOG_BYTES (16 << 10)

static const char whole_source[] = "<kernel>:";
static const char directive[] = "#line ";

/* Writes FILE:LINE for that line of the source, counted from 1. */
static void place_write(FILE *out, const char *source, unsigned long wanted)
{
	const char *file = whole_source;
	size_t file_bytes = strcspn(file, ":");
	unsigned long line = 1;

	for (const char *next; wanted > 1 && (next = strchr(source, '\n')); wanted--) {
		char *rest;

		line++;
		if (strncmp(source, directive, strlen(directive)) == 0) {
			line = strtoul(source + strlen(directive), &rest, 10);
			if (strncmp(rest, " \"", 2) == 0) {
				file = rest + 2;
				file_bytes = strcspn(file, "\"\n");
			}
		}
		source = next + 1;
	}
	fprintf(out, "%.*s:%lu", (int)MIN(file_bytes, MAX_LOG_BYTES), file, line);
}

char *build_log_relocate(const char *log, const char *source)
{
	struct text_stream out;

	if (!text_stream_open(&out))
		return NULL;
	for (const char *found; (found = strstr(log, whole_source));) {
		char *rest = (char *)found + strlen(whole_source);
		bool has_line = isdigit((unsigned char)*rest);

		fwrite(log, 1, (size_t)((has_line ? found : rest) - log), out.file);
		if (has_line)
			place_write(out.file, source, strtoul(rest, &rest, 10));
		log = rest;
	}
	fputs(log, out.file);
	return text_stream_close(&out);
}

char *build_log_read(cl_program built, cl_device_id device)
{
	size_t log_bytes = 0, source_bytes = 0;
	char *log, *source, *shown = NULL;

	clGetProgramBuildInfo(built, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &log_bytes);
	clGetProgramInfo(built, CL_PROGRAM_SOURCE, 0, NULL, &source_bytes);
	log = calloc(log_bytes + 1, 1);
	source = calloc(source_bytes + 1, 1);
	if (log && source) {
		clGetProgramBuildInfo(built, device, CL_PROGRAM_BUILD_LOG, log_bytes, log, NULL);
		clGetProgramInfo(built, CL_PROGRAM_SOURCE, source_bytes, source, NULL);
		log[MIN(log_bytes, MAX_LOG_BYTES)] = '\0';
		shown = build_log_relocate(log, source);
	}
	free(log);
	free(source);
	for (char *c = shown; c && *c; c++)
		if ((*c < ' ' || *c > '~') && *c != '\n' && *c != '\t')
			*c = '?';
	if (shown)
		shown[strnlen(shown, MAX_LOG_BYTES)] = '\0';
	return shown;
}
