#include "cli/screen.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

void screen_init(void)
{
	setlocale(LC_CTYPE, "C.UTF-8");
}

struct screen_size screen_size(int fd)
{
	struct winsize size;

	if (ioctl(fd, TIOCGWINSZ, &size))
		return (struct screen_size){ INT_MAX, INT_MAX };
	return (struct screen_size){ size.ws_col ? size.ws_col : 80,
				     size.ws_row ? size.ws_row : 24 };
}

bool screen_is_live(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

/* The columns of the character that starts text, or -1 if its first byte must be escaped. */
static int character_measure(const char *text, size_t *bytes)
{
	mbstate_t state = { 0 };
	wchar_t c;

	*bytes = mbrtowc(&c, text, strnlen(text, MB_LEN_MAX), &state);
	/* Unicode's direction overrides would reorder the rest of the line. */
	if (*bytes > MB_LEN_MAX || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069))
		return -1;
	return wcwidth(c);
}

int screen_put(FILE *out, const char *text, int columns)
{
	int used = 0;

	while (*text) {
		size_t bytes;
		int width = character_measure(text, &bytes);
		bool escape = width < 0;

		width = escape ? 4 : width;
		if (width > columns - used)
			break;
		if (out && escape)
			fprintf(out, "\\x%02x", (unsigned char)*text);
		else if (out)
			fwrite(text, 1, bytes, out);
		text += escape ? 1 : bytes;
		used += width;
	}
	return used;
}

__attribute__((format(printf, 2, 0))) static void text_format(FILE *out, const char *format,
							      va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) >= 0) {
		screen_put(out, text, INT_MAX);
		free(text);
	}
}

void screen_line(FILE *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_format(out, format, args);
	va_end(args);
	fputc('\n', out);
}

void screen_alert(FILE *out, enum alert alert, const char *format, ...)
{
	const char *refusal = getenv("NO_COLOR");
	bool coloured = screen_is_live(fileno(out)) && !(refusal && *refusal);
	va_list args;

	if (coloured)
		fprintf(out, "\033[%dm", (int)alert);
	va_start(args, format);
	text_format(out, format, args);
	va_end(args);
	fputs(coloured ? "\033[m\n" : "\n", out);
}

void screen_block(FILE *out, const char *text, int indent)
{
	while (*text) {
		size_t length = strcspn(text, "\n");

		screen_line(out, "%*s%.*s", indent, "", (int)length, text);
		text += length + (text[length] != '\0');
	}
}
