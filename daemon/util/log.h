#ifndef UTIL_LOG_H
#define UTIL_LOG_H

/* Writes exactly one line to standard error, whatever the arguments hold. */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);

#endif
