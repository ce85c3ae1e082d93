#include "cli/screen.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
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

void screen_line(FILE *out, const char *format, ...)
{
	va_list args;
	char *line;

	va_start(args, format);
	if (vasprintf(&line, format, args) >= 0) {
		screen_put(out, line, INT_MAX);
		free(line);
	}
	va_end(args);
	fputc('\n', out);
}

void screen_block(FILE *out, const char *text, int indent)
{
	while (*text) {
		size_t length = strcspn(text, "\n");

		screen_line(out, "%*s%.*s", indent, "", (int)length, text);
		text += length + (text[length] != '\0');
	}
}

/* The decimals that give three significant digits. */
static int decimals_for(double value)
{
	return value < 9.995 ? 2 : value < 99.95;
}

struct phrase phrase_duration(double seconds)
{
	double whole = round(seconds), ms = seconds * 1e3;
	struct phrase out = { "-" };

	if (!(seconds >= 0 && seconds < 1e9))
		return out;
	if (ms < 999.5)
		snprintf(out.text, sizeof(out.text), "%.*f ms", decimals_for(ms), ms);
	else if (whole < 60)
		snprintf(out.text, sizeof(out.text), "%.1f s", seconds);
	else if (whole < 3600)
		snprintf(out.text, sizeof(out.text), "%.0f min %.0f s", floor(whole / 60),
			 fmod(whole, 60));
	else
		snprintf(out.text, sizeof(out.text), "%.0f h %.0f min", floor(whole / 3600),
			 floor(fmod(whole, 3600) / 60));
	return out;
}

struct phrase phrase_rate(double per_second, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P" };
	struct phrase out = { "-" };
	size_t prefix = 0;

	if (!(per_second > 0 && per_second < 1e18))
		return out;
	for (; per_second >= 999.5 && prefix < 5; prefix++)
		per_second /= 1000;
	snprintf(out.text, sizeof(out.text), "%.*f %s%s/s", decimals_for(per_second), per_second,
		 prefixes[prefix], unit);
	return out;
}

struct phrase phrase_bar(double fraction, int columns)
{
	struct phrase out = { "" };

	columns = columns < (int)sizeof(out.text) ? columns : (int)sizeof(out.text) - 1;
	for (int i = 0; i < columns; i++)
		out.text[i] = i + 0.5 <= fraction * columns ? '#' : '.';
	return out;
}
