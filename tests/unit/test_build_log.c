/* NVIDIA's messages, which no compiler without a GPU writes. */
#include "worker/cl/build_log.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static const char source[] = "#define A 1\n"
			     "#line 1 \"k.cl\"\n"
			     "#line 1\n"
			     "int x;\n"
			     "#line 1 \"deep/four.h\"\n"
			     "\n"
			     "#error changed\n"
			     "#line 3 \"k.cl\"\n"
			     "missing y;";

static void check(const char *log, const char *expected)
{
	char *shown = build_log_relocate(log, source);

	assert_string_equal(shown, expected);
	free(shown);
}

static void lines_of_the_whole_source_become_files_and_lines(void **state)
{
	(void)state;
	check("<kernel>:7:2: error: changed\n#error changed\n ^\n<kernel>:9:1: error: unknown\n",
	      "deep/four.h:2:2: error: changed\n#error changed\n ^\nk.cl:3:1: error: unknown\n");
	check("<kernel>:4:5: note", "k.cl:1:5: note");
	check("<kernel>:1:9: note", "<kernel>:1:9: note");
}

static void other_text_stays(void **state)
{
	(void)state;
	check("k.cl:9:1: error: <kernel>: <kernel>:", "k.cl:9:1: error: <kernel>: <kernel>:");
	check("", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_of_the_whole_source_become_files_and_lines),
		cmocka_unit_test(other_text_stays),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
