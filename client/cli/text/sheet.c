#include "cli/text/sheet.h"

#include "cli/fail.h"

#include <ctype.h>
#include <string.h>

#define MOST_SHOWN_BYTES 40

/* If several of them make numbers of a line, the first is meant. */
static const char separators[] = { ',', ';', '\t', BLANKS };

/* What a line holds, if it is cut at one separator. */
struct census {
	size_t cells, numbers, words, missing, quoted;
	size_t first_filled, last_filled; /* columns */
	struct cell first_cell, first_word;
	bool counts_up; /* from the second on, its cells are 0, 1, 2 and so on */
};

int cell_refuse(const struct line *line, const struct cell *cell, const char *complaint,
		struct clq_error *err)
{
	ptrdiff_t length = cell->text.end - cell->text.at;
	bool cut = length > MOST_SHOWN_BYTES;

	return fail(err, CLQ_EINVAL, "line %zu, column %zu: \"%.*s%s\" %s", line->number,
		    cell->column, cut ? MOST_SHOWN_BYTES : (int)length, cell->text.at,
		    cut ? "..." : "", complaint);
}

static bool has_groups(struct piece text)
{
	size_t breaks = 0;

	for (const char *at = text.at + (*text.at == '-'); at < text.end; at++) {
		if (!isdigit((unsigned char)*at) && !strchr(".,' \xc2\xa0\xe2\x80\xaf", *at))
			return false;
		breaks += text.end - at > 3 && !isdigit((unsigned char)*at) &&
			  strspn(at + 1, "0123456789") == 3;
	}
	return breaks > 0;
}

int cell_refuse_as_number(const struct line *line, const struct cell *cell, struct clq_error *err)
{
	if (cell_is_empty(cell))
		return fail(err, CLQ_EINVAL, "line %zu, column %zu: the cell is empty",
			    line->number, cell->column);
	if (cell_is_missing(cell))
		return cell_refuse(line, cell, "is a missing value; write nan if that is meant",
				   err);
	if (has_groups(cell->text))
		return cell_refuse(line, cell, "has thousands separators; save it without them",
				   err);
	return cell_refuse(line, cell, "is not a number", err);
}

static bool cell_spells(const struct cell *cell, size_t number)
{
	char text[24];
	int length = snprintf(text, sizeof(text), "%zu", number);

	return cell->text.at && cell->text.end - cell->text.at == length &&
	       memcmp(cell->text.at, text, (size_t)length) == 0;
}

static struct census census_take(const struct line *line, char separator)
{
	struct cell cell = cell_before(line, separator);
	struct census census = { .counts_up = true };
	struct spelling spelling;

	while (line->number && cell_next(&cell)) {
		if (++census.cells == 1)
			census.first_cell = cell;
		else
			census.counts_up = census.counts_up && cell_spells(&cell, cell.column - 2);
		if (cell_is_empty(&cell))
			continue;
		census.first_filled = census.first_filled ? census.first_filled : cell.column;
		census.last_filled = cell.column;
		census.missing += cell_is_missing(&cell);
		census.quoted += cell.quoted;
		if (spelling_read(cell.text, false, &spelling))
			census.numbers++;
		else if (census.words++ == 0)
			census.first_word = cell;
	}
	return census;
}

static bool lacks_first_heading(const struct census *header, const struct census *row)
{
	return header->cells == row->cells && header->first_filled == 2 && row->first_filled == 1 &&
	       header->last_filled == row->last_filled;
}

/* R and pandas leave the heading of that column empty. R's write.table leaves it out. */
static bool names_rows(const struct census *header, const struct census *row)
{
	bool is_zero = cell_spells(&row->first_cell, 0);
	bool is_name = row->first_word.column == 1 || cell_spells(&row->first_cell, 1);
	bool only_name_is_quoted = row->first_cell.quoted && row->quoted == 1;

	if (lacks_first_heading(header, row))
		return header->numbers ? header->counts_up && is_zero
				       : is_zero || is_name || only_name_is_quoted;
	return header->cells && header->cells + 1 == row->cells && is_name && only_name_is_quoted &&
	       header->quoted == header->cells && !header->numbers;
}

/* Whether it is the header that pandas gives to columns without names. */
static bool numbers_columns(const struct line *line, const struct census *census, char separator)
{
	struct line below = *line;
	struct census row;

	if (census->first_filled != 2 || !census->counts_up || !line_next(&below))
		return false;
	row = census_take(&below, separator);
	return names_rows(census, &row);
}

/* Fills in the sheet if the line is a row of numbers when it is cut at that separator. */
static bool row_try(struct sheet *sheet, const struct line *above, const struct line *line,
		    char separator, enum decimal_mark mark)
{
	struct census row = census_take(line, separator), header = census_take(above, separator);
	bool named = names_rows(&header, &row);
	size_t names_in_words = named && row.words && row.first_word.column == 1;

	if (!row.numbers || row.words > names_in_words || (named && row.last_filled < 2) ||
	    numbers_columns(line, &row, separator))
		return false;
	/* A tab beside a lone number stands for an empty cell. */
	if (row.cells == 1 && memchr(line->text.at, '\t', (size_t)(line->text.end - line->text.at)))
		return false;
	/* Where commas are decimal marks, they separate cells only with the help of quotes. */
	if (mark == DECIMAL_COMMA && separator == ',' && !row.quoted)
		return false;
	*sheet = (struct sheet){ .separator = separator,
				 .above = *above,
				 .first_row = *line,
				 .first_column = named ? 2 : row.first_filled,
				 .last_column = row.last_filled,
				 .has_row_names = named,
				 .has_one_heading = header.cells == 1 };
	return true;
}

static bool first_row_find(struct sheet *sheet, const char *text, enum decimal_mark mark)
{
	struct line above = { 0 }, line = { .next = text };
	size_t most_cells = 0;

	for (; line_next(&line); above = line)
		for (size_t i = 0; i < sizeof(separators); i++)
			if (row_try(sheet, &above, &line, separators[i], mark))
				return true;
	/* There is none. The message is best with the separator that cuts the last line most. */
	*sheet = (struct sheet){ .separator = ',', .first_row = { .number = SIZE_MAX } };
	for (size_t i = 0; i < sizeof(separators); i++) {
		struct census last = census_take(&above, separators[i]);

		if (last.cells + last.numbers > most_cells) {
			most_cells = last.cells + last.numbers;
			sheet->separator = separators[i];
			sheet->first_column = 1;
			sheet->last_column = last.last_filled;
		}
	}
	return false;
}

/* A title or a header is skipped, so it must not look like a row with a fault in it. */
static bool may_be_row(const struct sheet *sheet, const struct census *line)
{
	if (!line->words)
		return !line->numbers;
	if (line->first_word.column != line->first_filled || spelling_begins(line->first_word.text))
		return true;
	if (line->words == line->missing)
		return true;
	return (line->numbers && line->last_filled == sheet->last_column) ||
	       (line->numbers > 1 && sheet->separator != BLANKS);
}

static int heading_check(const struct sheet *sheet, const struct line *line, struct clq_error *err)
{
	struct census census = census_take(line, sheet->separator);
	struct cell first = cell_before(line, sheet->separator);

	if (!may_be_row(sheet, &census))
		return 0;
	cell_next(&first);
	cell_refuse_as_number(line, census.words ? &census.first_word : &first, err);
	return fail(err, CLQ_EINVAL, "%s (if the line is a title or header, put # before it)",
		    err->message);
}

/* A header tells that a column at the edge was meant to have numbers, or perhaps was not. */
static int edges_check(const struct sheet *sheet, struct clq_error *err)
{
	struct census header = census_take(&sheet->above, sheet->separator);
	struct census row = census_take(&sheet->first_row, sheet->separator);
	struct cell empty = { .column = header.first_filled };

	if (!sheet->has_row_names && lacks_first_heading(&header, &row))
		return cell_refuse(&sheet->first_row, &row.first_cell,
				   "has no heading and may be the row's name; name the column or "
				   "remove it",
				   err);
	if (header.cells != row.cells || header.words < 2)
		return 0;
	if (header.last_filled > row.last_filled)
		empty.column = row.last_filled + 1;
	else if (header.first_filled >= row.first_filled)
		return 0;
	return cell_refuse_as_number(&sheet->first_row, &empty, err);
}

int sheet_find(struct sheet *sheet, const char *text, enum decimal_mark mark, struct clq_error *err)
{
	bool found = first_row_find(sheet, text, mark);
	struct line line = { .next = text };

	while (line_next(&line) && line.number < sheet->first_row.number)
		if (heading_check(sheet, &line, err))
			return CLQ_EINVAL;
	return found ? edges_check(sheet, err)
		     : fail(err, CLQ_EINVAL, "it holds no row of numbers");
}
