/* The command reports failures as the library does; main prints them and picks the exit status. */
#ifndef CLI_FAIL_H
#define CLI_FAIL_H

#include <clq.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

enum status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_BAD_INPUT,
	STATUS_NO_DAEMON,
};

/* An argument may be err's own message. */
__attribute__((format(printf, 3, 4))) void failure_write(struct clq_error *err, int code,
							 const char *format, ...);

/* Fills *err and yields code. A macro, so that analysers see that the result is not 0. */
#define fail(err, code, ...) (failure_write(err, code, __VA_ARGS__), (code))

/* Puts the file's name before err's message, and returns its code. */
int failure_in_file(struct clq_error *err, const char *path);

enum status failure_status(int code);

#endif
