#include "cli/table.h"

#include "cli/screen.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#define GAP 2

void table_add(struct table *table, const char *format, ...)
{
	va_list args;

	if (table->cell_count == table->capacity) {
		char **grown = reallocarray(table->cells, 2 * table->capacity + 64, sizeof(*grown));

		if (!grown)
			abort();
		table->cells = grown;
		table->capacity = 2 * table->capacity + 64;
	}
	va_start(args, format);
	if (vasprintf(&table->cells[table->cell_count++], format, args) < 0)
		abort();
	va_end(args);
}

/* A column with no text in any row has width 0, and is left out. */
static void widths_measure(const struct table *table, int *widths)
{
	for (size_t i = 0; i < table->cell_count; i++) {
		size_t column = i % table->column_count;
		int width = screen_put(NULL, table->cells[i], INT_MAX);
		int title = screen_put(NULL, table->columns[column].title, INT_MAX);

		if (width && width < title)
			width = title;
		widths[column] = width > widths[column] ? width : widths[column];
	}
}

static int slack_of(const struct table *table, const int *widths, size_t column)
{
	int least = table->columns[column].least;

	return least && widths[column] > least ? widths[column] - least : 0;
}

/* Drops columns only while cutting text would not be enough. Returns false when it is done. */
static bool widths_shrink(const struct table *table, int *widths, int room)
{
	size_t widest = 0, spare = 0;
	int total = -GAP, slack = 0, most_expendable = 0;

	for (size_t i = 0; i < table->column_count; i++) {
		if (!widths[i])
			continue;
		total += widths[i] + GAP;
		slack += slack_of(table, widths, i);
		if (slack_of(table, widths, i) > slack_of(table, widths, widest))
			widest = i;
		if (table->columns[i].expendable > most_expendable) {
			most_expendable = table->columns[i].expendable;
			spare = i;
		}
	}
	if (total <= room || (!slack && !most_expendable))
		return false;
	if (total - slack > room && most_expendable)
		widths[spare] = 0;
	else
		widths[widest]--;
	return true;
}

/* cells is NULL for the titles. */
static void row_print(const struct table *table, char *const *cells, const int *widths, FILE *out)
{
	int owed = 0; /* blanks, held back so that no line ends in them */

	for (size_t i = 0; i < table->column_count; i++) {
		const char *text = cells ? cells[i] : table->columns[i].title;
		int width = screen_put(NULL, text, INT_MAX), blanks = widths[i] - width;

		if (!widths[i])
			continue;
		if (blanks > 0 && table->columns[i].numeric) {
			owed += blanks;
			blanks = 0;
		}
		if (width) {
			fprintf(out, "%*s", owed, "");
			owed = 0;
		}
		if (blanks < 0) {
			blanks = widths[i] - 1 - screen_put(out, text, widths[i] - 1);
			fputc('~', out);
		} else {
			screen_put(out, text, INT_MAX);
		}
		owed += blanks + GAP;
	}
	fputc('\n', out);
}

void table_finish(struct table *table, FILE *out, int width)
{
	int widths[TABLE_MOST_COLUMNS] = { 0 };

	widths_measure(table, widths);
	while (widths_shrink(table, widths, width))
		;
	row_print(table, NULL, widths, out);
	for (size_t i = 0; i + table->column_count <= table->cell_count; i += table->column_count)
		row_print(table, table->cells + i, widths, out);
	for (size_t i = 0; i < table->cell_count; i++)
		free(table->cells[i]);
	free(table->cells);
}
