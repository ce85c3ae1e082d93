/* Quantities as people read them. */
#ifndef CLI_PHRASE_H
#define CLI_PHRASE_H

struct phrase {
	char text[48];
};
struct phrase phrase_duration(double seconds);			/* "850 ms", "3 min 20 s" */
struct phrase phrase_rate(double per_second, const char *unit); /* "1.25 TFLOP/s" */
struct phrase phrase_bar(double fraction, int columns);		/* "####......" */

#endif
