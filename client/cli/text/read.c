#include "cli/text/read.h"

#include "cli/fail.h"
#include "cli/numerals.h"
#include "cli/text/load.h"
#include "cli/text/sheet.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct place {
	struct line line;
	struct cell cell;
};

/* One pass over the rows. */
struct pass {
	struct sheet sheet;
	uint32_t dtype;
	char *next; /* where the next element goes; NULL if they are only checked */
	struct clq_error *err;

	int64_t rows;
	bool is_complex;
	enum decimal_mark mark; /* the user's, or else that of `marked` */
	struct place marked;	/* the first number with a mark */
	bool mark_is_certain;	/* some number's cannot be a thousands separator */
	bool has_other_than_halves, has_hint_of_fractions;
};

static int mark_check(struct pass *pass, const struct place *place, const struct spelling *number)
{
	char complaint[96];

	if (!number->mark)
		return 0;
	if (!pass->mark) {
		pass->mark = number->mark;
		pass->marked = *place;
	}
	pass->mark_is_certain |= !number->may_be_thousands;
	if (number->mark == pass->mark)
		return 0;
	if (pass->marked.line.number)
		snprintf(complaint, sizeof(complaint),
			 "has another decimal mark than line %zu, column %zu",
			 pass->marked.line.number, pass->marked.cell.column);
	else
		snprintf(complaint, sizeof(complaint), "has another decimal mark than --decimal");
	return cell_refuse(&place->line, &place->cell, complaint, pass->err);
}

/* Notes whether two columns of whole numbers may be one of decimal commas: 3,05 or -0,5. */
static void halves_note(struct pass *pass, const struct cell *cell)
{
	const char *at = cell->text.at;

	if (cell->column == 1)
		pass->has_hint_of_fractions |= strncmp(at, "-0,", 3) == 0 && at[3] != '0';
	else if (cell->column == 2 && at[-1] == ',' && isdigit((unsigned char)*at))
		pass->has_hint_of_fractions |= *at == '0' && isdigit((unsigned char)at[1]);
	else
		pass->has_other_than_halves = true;
}

static int number_take(struct pass *pass, const struct place *place)
{
	struct spelling number;

	if (!spelling_read(place->cell.text, pass->next != NULL, &number))
		return cell_refuse_as_number(&place->line, &place->cell, pass->err);
	if (pass->next) {
		element_store(pass->dtype, pass->next, number.value);
		pass->next += clq_dtype_size(pass->dtype);
		return 0;
	}
	pass->is_complex |= number.is_complex;
	halves_note(pass, &place->cell);
	return mark_check(pass, place, &number);
}

static int ragged_refuse(const struct pass *pass, const struct line *line, size_t last_column)
{
	return fail(pass->err, CLQ_EINVAL,
		    "line %zu ends at column %zu, but line %zu at column %zu", line->number,
		    last_column, pass->sheet.first_row.number, pass->sheet.last_column);
}

static int row_take(struct pass *pass, const struct line *line)
{
	const struct sheet *sheet = &pass->sheet;
	struct place place = { *line, cell_before(line, sheet->separator) };
	size_t last_column = 0;

	while (cell_next(&place.cell)) {
		size_t column = place.cell.column;

		if (column >= sheet->first_column && column <= sheet->last_column) {
			if (number_take(pass, &place))
				return CLQ_EINVAL;
		} else if (cell_is_empty(&place.cell)) {
			continue;
		} else if (column < sheet->first_column && !sheet->has_row_names) {
			return fail(pass->err, CLQ_EINVAL,
				    "line %zu, column %zu: the cell is empty, unlike in line %zu",
				    sheet->first_row.number, column, line->number);
		}
		last_column = column;
	}
	pass->rows++;
	return last_column == sheet->last_column ? 0 : ragged_refuse(pass, line, last_column);
}

static int pass_run(struct pass *pass, const struct array_source *source)
{
	struct line line;

	if (sheet_find(&pass->sheet, source->text, source->mark, pass->err))
		return CLQ_EINVAL;
	line = pass->sheet.first_row;
	do
		if (row_take(pass, &line))
			return CLQ_EINVAL;
	while (line_next(&line));
	return 0;
}

/* Commas go with semicolons, and points with the rest. The other may be there for thousands. */
static int ambiguity_check(const struct pass *pass)
{
	const struct sheet *sheet = &pass->sheet;
	struct cell row = { .text = sheet->first_row.text, .column = 1 };

	if (pass->mark && !pass->mark_is_certain &&
	    (pass->mark == DECIMAL_COMMA) != (sheet->separator == ';'))
		return cell_refuse(&pass->marked.line, &pass->marked.cell,
				   pass->mark == DECIMAL_COMMA
					   ? "may have decimals (say --decimal comma) or thousands "
					     "(save it without separators)"
					   : "may have decimals (say --decimal point) or thousands "
					     "(save it without separators)",
				   pass->err);
	if (sheet->separator == ',' && sheet->first_column == 1 && sheet->last_column == 2 &&
	    !pass->mark && !pass->is_complex && !pass->has_other_than_halves &&
	    (pass->has_hint_of_fractions || sheet->has_one_heading))
		return cell_refuse(
			&sheet->first_row, &row,
			"may be one number (say --decimal comma) or two (--decimal point)",
			pass->err);
	return 0;
}

/* Reads the 2x3x4 of NUMERALS_SHAPE_COMMENT. */
static int shape_read(const char *at, struct clq_tensor *layout, struct clq_error *err)
{
	int64_t shape[CLQ_MAX_RANK], count = 1;
	uint32_t rank = 0;
	char *end;

	do {
		if (rank == CLQ_MAX_RANK || !isdigit((unsigned char)*at))
			return fail(err, CLQ_EINVAL, "line 1: the shape is not 1 to %d lengths",
				    CLQ_MAX_RANK);
		shape[rank] = strtoll(at, &end, 10);
		if (__builtin_mul_overflow(count, shape[rank] ? shape[rank] : 1, &count) ||
		    count > ARRAY_MOST_ELEMENTS)
			return fail(err, CLQ_EINVAL, "line 1: the shape is impossibly large");
		rank++;
		at = end + 1;
	} while (*end == 'x');
	*layout = clq_tensor_dense(CLQ_NONE, rank, shape);
	return 0;
}

int text_open(struct array_source *source, struct clq_error *err)
{
	struct pass pass = { .err = err, .mark = source->mark };
	size_t prefix = strlen(NUMERALS_SHAPE_COMMENT);
	bool has_shape;
	int64_t columns;

	if (text_load(source->file, &source->text, err))
		return CLQ_EINVAL;
	has_shape = strncmp(source->text, NUMERALS_SHAPE_COMMENT, prefix) == 0;
	if (has_shape && shape_read(source->text + prefix, &source->layout, err))
		return CLQ_EINVAL;
	source->type = element_type_of(CLQ_F64);
	if (has_shape && !array_count(&source->layout) &&
	    !line_next(&(struct line){ .next = source->text }))
		return 0;
	if (pass_run(&pass, source) || (!source->mark && ambiguity_check(&pass)))
		return CLQ_EINVAL;
	if (pass.is_complex)
		source->type = element_type_of(CLQ_C128);
	columns = (int64_t)(pass.sheet.last_column - pass.sheet.first_column + 1);
	if (!has_shape)
		source->layout = clq_tensor_dense(CLQ_NONE, columns > 1 ? 2 : 1,
						  (int64_t[]){ pass.rows, columns });
	if (array_count(&source->layout) != (uint64_t)(pass.rows * columns))
		return fail(err, CLQ_EINVAL,
			    "the shape in line 1 has %" PRIu64 " elements, but %" PRId64 " follow",
			    array_count(&source->layout), pass.rows * columns);
	return 0;
}

int text_read(struct array_source *source, uint32_t dtype, void *data, struct clq_error *err)
{
	struct pass pass = { .dtype = dtype, .next = data, .err = err };

	return array_count(&source->layout) ? pass_run(&pass, source) : 0;
}
