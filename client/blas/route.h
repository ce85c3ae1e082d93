/* Decides who does a call: the daemon or the host's BLAS. */
#ifndef BLAS_ROUTE_H
#define BLAS_ROUTE_H

#include "blas/call.h"

/* The call has been checked, and C is not empty. Aborts if neither can do it. */
void route_gemm(const struct blas_call *call);

#endif
