/* The ini syntax as people type it, with no knowledge of the keys. */
#ifndef CONFIG_SYNTAX_H
#define CONFIG_SYNTAX_H

#include <clq.h>

/* A callback that fails stops the reading. It may change the text that it is given. */
struct syntax_handler {
	int (*section)(void *context, unsigned line, char *name, struct clq_error *err);
	int (*setting)(void *context, unsigned line, const char *name, const char *value,
		       struct clq_error *err);
	void *context;
};

/* On failure, *line is where. */
int syntax_read(const char *data, size_t bytes, const struct syntax_handler *handler,
		unsigned *line, struct clq_error *err);

/* Strips blanks and one pair of quotes, in place. Returns the new start. */
char *syntax_unquote(char *text);

#endif
