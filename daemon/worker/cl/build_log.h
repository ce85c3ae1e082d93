/* What a driver's compiler has said, in printable ASCII. */
#ifndef WORKER_CL_BUILD_LOG_H
#define WORKER_CL_BUILD_LOG_H

#include "worker/cl/opencl.h"

/* The caller frees what these return, which is NULL if memory is short. */

char *build_log_read(cl_program built, cl_device_id device);

/*
 * NVIDIA's messages ignore #line, and count the lines of the whole source. This gives them the
 * files and lines that other compilers would.
 */
char *build_log_relocate(const char *log, const char *source);

#endif
