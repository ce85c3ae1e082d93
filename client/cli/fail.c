#include "cli/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PATH_BYTES 200

void failure_write(struct clq_error *err, int code, const char *format, ...)
{
	va_list args;
	char *message;

	va_start(args, format);
	if (vasprintf(&message, format, args) < 0)
		message = NULL;
	va_end(args);
	err->code = code;
	snprintf(err->message, sizeof(err->message), "%s", message ? message : "out of memory");
	free(message);
}

int failure_in_file(struct clq_error *err, const char *path)
{
	size_t length = strlen(path);
	size_t cut = length > MOST_PATH_BYTES ? length - MOST_PATH_BYTES : 0;

	/* A long path must not crowd out the cause. */
	failure_write(err, err->code, "%s%s: %s", cut ? "..." : "", path + cut, err->message);
	return err->code;
}

enum status failure_status(int code)
{
	switch (code) {
	case 0:
		return STATUS_DONE;
	case CLQ_EINVAL:
	case CLQ_ERANGE:
	case CLQ_ENOTFOUND:
		return STATUS_BAD_INPUT;
	case CLQ_ENODAEMON:
		return STATUS_NO_DAEMON;
	default:
		return STATUS_FAILED;
	}
}
