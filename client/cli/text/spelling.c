#include "cli/text/spelling.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MINUS_SIGN "\xe2\x88\x92"
/* Enough for every double written out in full. */
#define MOST_DIGITS 1400

struct reader {
	struct piece rest;
	bool evaluate;
	bool commas; /* may be decimal marks */
	struct spelling *out;
};

static bool take(struct reader *reader, const char *word)
{
	const char *at = reader->rest.at;

	for (; *word; word++, at++)
		if (at == reader->rest.end ||
		    (*at != *word && tolower((unsigned char)*at) != *word))
			return false;
	reader->rest.at = at;
	return true;
}

static void spaces_take(struct reader *reader)
{
	while (take(reader, " "))
		continue;
}

static size_t digits_take(struct reader *reader)
{
	const char *start = reader->rest.at;

	while (reader->rest.at < reader->rest.end && isdigit((unsigned char)*reader->rest.at))
		reader->rest.at++;
	return (size_t)(reader->rest.at - start);
}

/* 1, -1, or 0 if there is none. */
static int sign_take(struct reader *reader)
{
	return take(reader, "-") || take(reader, MINUS_SIGN) ? -1 : take(reader, "+");
}

static bool unit_take(struct reader *reader)
{
	return take(reader, "j") || take(reader, "i");
}

static bool mark_take(struct reader *reader)
{
	enum decimal_mark mark = take(reader, ".")		       ? DECIMAL_POINT
				 : reader->commas && take(reader, ",") ? DECIMAL_COMMA
								       : DECIMAL_EITHER;

	if (!mark)
		return false;
	/* The parts of a complex number must agree. */
	if (reader->out->mark && reader->out->mark != mark) {
		reader->rest.at--;
		return false;
	}
	reader->out->mark = mark;
	return true;
}

/* Yields the exponent's digits, which are none if there is no exponent, and returns its sign. */
static int exponent_take(struct reader *reader, bool has_mark, struct piece *digits)
{
	struct reader ahead = *reader;
	bool has_letter = take(&ahead, "e") || take(&ahead, "d");
	int sign = sign_take(&ahead);
	const char *start = ahead.rest.at;
	size_t count = digits_take(&ahead);
	/* Fortran drops the letter to make room for a third digit: 0.1234-100. */
	bool is_bare = has_mark && sign && count == 3 && *start != '0' &&
		       (ahead.rest.at == ahead.rest.end || strchr(",) ", *ahead.rest.at)) &&
		       reader->out->mark == DECIMAL_POINT;

	*digits = (struct piece){ start, start };
	if (has_letter ? count : is_bare) {
		digits->end = ahead.rest.at;
		*reader = ahead;
	}
	return sign;
}

/* The command leaves LC_NUMERIC at "C", so strtod wants a point. */
static double decimal_evaluate(struct piece digits, int exponent_sign, struct piece exponent)
{
	char text[MOST_DIGITS + 4], *to = text;

	for (const char *at = digits.at; at < digits.end; at++)
		*to++ = (char)(*at == ',' ? '.' : *at);
	*to++ = 'e';
	*to++ = exponent_sign < 0 ? '-' : '+';
	*(char *)mempcpy(to, exponent.at, (size_t)(exponent.end - exponent.at)) = '\0';
	return strtod(text, NULL);
}

static bool decimal_take(struct reader *reader, double *size)
{
	struct piece digits = { reader->rest.at, NULL }, exponent;
	size_t whole = digits_take(reader);
	bool has_mark = mark_take(reader);
	size_t fraction = digits_take(reader);
	int exponent_sign;

	digits.end = reader->rest.at;
	exponent_sign = exponent_take(reader, has_mark, &exponent);
	if (whole + fraction == 0 || reader->rest.at - digits.at > MOST_DIGITS) {
		reader->rest.at = digits.at;
		return false;
	}
	reader->out->may_be_thousands = whole >= 1 && whole <= 3 && *digits.at != '0' &&
					fraction == 3 && reader->rest.at == digits.end;
	if (reader->evaluate)
		*size = decimal_evaluate(digits, exponent_sign, exponent);
	return true;
}

static bool size_take(struct reader *reader, double *size)
{
	if (decimal_take(reader, size))
		return true;
	if (take(reader, "infinity") || take(reader, "inf"))
		*size = INFINITY;
	else if (take(reader, "nan"))
		*size = NAN;
	else
		return false;
	return true;
}

static bool real_take(struct reader *reader, double *value)
{
	int sign = sign_take(reader);
	bool found = size_take(reader, value);

	*value = sign < 0 ? -*value : *value;
	return found;
}

/* What follows a real part: +2j, - 2i, +i as spreadsheets have it, +-2j as old NumPy has. */
static bool imaginary_take(struct reader *reader, double *value)
{
	int sign = sign_take(reader);

	spaces_take(reader);
	if (sign > 0 && take(reader, "-"))
		sign = -1;
	*value = 1;
	size_take(reader, value);
	*value = sign < 0 ? -*value : *value;
	return sign && unit_take(reader);
}

static bool sum_take(struct reader *reader)
{
	struct spelling *out = reader->out;

	if (!real_take(reader, &out->value.re))
		return false;
	spaces_take(reader);
	if (reader->rest.at == reader->rest.end)
		return true;
	out->is_complex = true;
	if (!unit_take(reader))
		return imaginary_take(reader, &out->value.im);
	out->value = (struct clq_scalar){ 0, out->value.re };
	return true;
}

/* Fortran's (re, im). */
static bool pair_take(struct reader *reader)
{
	reader->commas = false;
	reader->out->is_complex = true;
	if (!real_take(reader, &reader->out->value.re))
		return false;
	spaces_take(reader);
	if (!take(reader, ","))
		return false;
	spaces_take(reader);
	return real_take(reader, &reader->out->value.im);
}

static bool form_read(bool (*form)(struct reader *), struct piece text, bool evaluate,
		      struct spelling *out)
{
	struct reader reader = { text, evaluate, true, out };

	*out = (struct spelling){ 0 };
	spaces_take(&reader);
	if (!form(&reader))
		return false;
	spaces_take(&reader);
	out->may_be_thousands &= !out->is_complex;
	return reader.rest.at == reader.rest.end;
}

bool spelling_read(struct piece text, bool evaluate, struct spelling *out)
{
	if (text.end - text.at < 2 || *text.at != '(' || text.end[-1] != ')')
		return form_read(sum_take, text, evaluate, out);
	text = (struct piece){ text.at + 1, text.end - 1 };
	return form_read(pair_take, text, evaluate, out) ||
	       (form_read(sum_take, text, evaluate, out) && out->is_complex);
}

bool spelling_begins(struct piece text)
{
	struct reader reader = { .rest = text };

	while (take(&reader, "(") || take(&reader, "[") || take(&reader, "\"") ||
	       take(&reader, "$") || take(&reader, ".") || sign_take(&reader))
		continue;
	return digits_take(&reader) > 0;
}
