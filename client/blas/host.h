/* The BLAS and LAPACK that the program would use without us. */
#ifndef BLAS_HOST_H
#define BLAS_HOST_H

#include "blas/call.h"

/*
 * Sets the entry's `host` or else its `host_in_fortran`, or returns false if the machine has no
 * such routine. caller is an address in the code that called the entry.
 */
bool host_find(struct blas_entry *entry, const void *caller);

/* Another routine's Fortran form, in the library where host_find found the entry's, or NULL. */
void *host_sibling(const struct blas_entry *entry, const struct blas_routine *routine);

/* Makes a column-major call, valid or not, through the routine's Fortran form. */
void host_call(void *function, const struct blas_call *call);

/* Times a product of HOST_PROBE_ORDER in the call's dtype. Returns flops a second, or 0. */
#define HOST_PROBE_ORDER 512
double host_probe(const struct blas_call *call);

/* Reports a bad argument to the program's xerbla_, or else to its BLAS's. */
void host_reject(const struct blas_call *call, int place);

#endif
