/* Where in a text the numbers are, and how they are separated. */
#ifndef TEXT_SHEET_H
#define TEXT_SHEET_H

#include "cli/text/spelling.h"

struct sheet {
	char separator;
	struct line
		above; /* the last line before the first row; its number is 0 if there is none */
	struct line first_row;
	/* The numbers' columns, from 1. Those outside them are empty, or hold the rows' names. */
	size_t first_column, last_column;
	bool has_row_names;
	bool has_one_heading; /* the line above the first row is a single cell */
};

/* Fails if there are no numbers, or if a line above them may be a damaged row. */
int sheet_find(struct sheet *sheet, const char *text, enum decimal_mark mark,
	       struct clq_error *err);

/* Fails with the place of a cell, its text and then the complaint. */
int cell_refuse(const struct line *line, const struct cell *cell, const char *complaint,
		struct clq_error *err);

/* Fails with the reason why the cell is no number. */
int cell_refuse_as_number(const struct line *line, const struct cell *cell, struct clq_error *err);

#endif
