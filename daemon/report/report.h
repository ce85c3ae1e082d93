/* The answers to WIRE_QUERY. docs/protocol.md describes their fields. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "server/peer.h"

/* Returns text that the caller frees. */
typedef char *report_fn(struct daemon *daemon, const struct peer *asker);

struct report_topic {
	const char *name;
	report_fn *write;
	bool needs_devices;
};

int report_find(const char *name, const struct report_topic **topic, struct clq_error *err);

/* Only report_jobs looks at who asks. */
report_fn report_daemon, report_devices, report_jobs, report_trace, report_metrics;

/* For clqd --check: the file's settings, and what they come to on each device. */
char *report_settings(struct daemon *daemon);

/* The rest is for the reports themselves. */

/* Releases json. */
char *report_dump(json_t *json);

/* Each sets a member. Text is made clean, and NULL or a value that is not finite gives null. */
void report_put_text(json_t *object, const char *name, const char *text);
void report_put_count(json_t *object, const char *name, uint64_t count);
void report_put_real(json_t *object, const char *name, double value);
void report_put_ms(json_t *object, const char *name, uint64_t ns);

#endif
