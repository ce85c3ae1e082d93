/* The ways in which programs spell one real or complex number. */
#ifndef TEXT_SPELLING_H
#define TEXT_SPELLING_H

#include "cli/array.h"
#include "cli/text/split.h"

struct spelling {
	struct clq_scalar value;
	bool is_complex;
	enum decimal_mark mark; /* DECIMAL_EITHER if it has none */
	bool may_be_thousands;	/* as 1,234 and 1.234 may */
};

/* Whether all of the text is one number. Its value, the slow part, is set only if `evaluate`. */
bool spelling_read(struct piece text, bool evaluate, struct spelling *out);

/* Whether the text begins as a number in digits does. */
bool spelling_begins(struct piece text);

#endif
