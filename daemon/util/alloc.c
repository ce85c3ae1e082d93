#include "util/alloc.h"

#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void *alloc_check(void *memory)
{
	if (!memory) {
		log_line("out of memory");
		abort();
	}
	return memory;
}

void *alloc_zeroed(size_t bytes)
{
	return alloc_check(calloc(1, bytes));
}

char *alloc_printf(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return alloc_check(length < 0 ? NULL : text);
}
