/* Rows of text in aligned columns, fitted to a width. */
#ifndef CLI_TABLE_H
#define CLI_TABLE_H

#include <stdbool.h>
#include <stdio.h>

#define TABLE_MOST_COLUMNS 16

struct column {
	const char *title;
	bool numeric;	/* aligned to the right */
	int expendable; /* short of room, the highest goes first; 0 stays */
	int least;	/* if not 0, its text may be cut down to this many columns */
};

struct table {
	const struct column *columns;
	size_t column_count;
	char **cells;
	size_t cell_count, capacity;
};

/* Adds the next cell, row after row. */
__attribute__((format(printf, 2, 3))) void table_add(struct table *table, const char *format, ...);

/* Prints the titles and the rows, and frees the cells. */
void table_finish(struct table *table, FILE *out, int width);

#endif
