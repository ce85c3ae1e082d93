/* The exported functions: each routine, in each dtype, under each family of names. */
#include "blas/products.h"
#include "blas/route.h"
#include "blas/solvers.h"
#include "blas/vector_copy.h"

/* How CBLAS declares each kind of parameter. */
#define TYPE_OP(integer, real, scalar) int
#define TYPE_TRIANGLE(integer, real, scalar) int
#define TYPE_DIAGONAL(integer, real, scalar) int
#define TYPE_SIDE(integer, real, scalar) int
#define TYPE_INTEGER(integer, real, scalar) integer
#define TYPE_SCALAR(integer, real, scalar) scalar
#define TYPE_REAL(integer, real, scalar) real
#define TYPE_ARRAY(integer, real, scalar) void *

/* For the lists in parameters.h. */
#define AS_CBLAS(kind, name, ...) TYPE_##kind(__VA_ARGS__) name
#define AS_FORTRAN(kind, name, ...) TYPE_ARRAY(, , ) name
#define NAME(kind, name, ...) name
#define ADDRESS(kind, name, ...) &name

#define ENTRY(symbol, routine, dtype, prefix, suffix, integer, is_cblas)                           \
	static struct blas_entry entry = { #symbol,  &routine_##routine,                           \
					   dtype,    { #prefix, #suffix, sizeof(integer) },        \
					   is_cblas, NULL,                                         \
					   NULL }

/*
 * The letters' hidden lengths are not declared, as many callers in C leave them out. The host gets
 * four, which is the most that any routine has; the surplus does no harm.
 */
#define FORTRAN(symbol, routine, dtype, prefix, suffix, integer)                                   \
	CLQ_API void symbol(PARAMETERS_##routine(AS_FORTRAN, 0));                                  \
	void symbol(PARAMETERS_##routine(AS_FORTRAN, 0))                                           \
	{                                                                                          \
		ENTRY(symbol, routine, dtype, prefix, suffix, integer, false);                     \
		void *arguments[] = { PARAMETERS_##routine(NAME, 0) };                             \
		void (*host)(PARAMETERS_##routine(AS_FORTRAN, 0), size_t, size_t, size_t, size_t); \
		struct route route;                                                                \
                                                                                                   \
		host = route_begin(&route, &entry, BLAS_COLUMN_MAJOR, arguments,                   \
				   __builtin_return_address(0));                                   \
		if (host)                                                                          \
			host(PARAMETERS_##routine(NAME, 0), 1, 1, 1, 1);                           \
		route_end(&route);                                                                 \
	}

#define CBLAS(symbol, routine, dtype, prefix, suffix, integer, real, scalar)                       \
	CLQ_API void symbol(int layout, PARAMETERS_##routine(AS_CBLAS, integer, real, scalar));    \
	void symbol(int layout, PARAMETERS_##routine(AS_CBLAS, integer, real, scalar))             \
	{                                                                                          \
		ENTRY(symbol, routine, dtype, prefix, suffix, integer, true);                      \
		void *arguments[] = { PARAMETERS_##routine(ADDRESS, 0) };                          \
		struct route route;                                                                \
		__typeof__(&(symbol)) host = route_begin(&route, &entry, layout, arguments,        \
							 __builtin_return_address(0));             \
                                                                                                   \
		if (host)                                                                          \
			host(layout, PARAMETERS_##routine(NAME, 0));                               \
		route_end(&route);                                                                 \
	}

/* COPY goes neither to the device nor to the host's BLAS. */
#define FORTRAN_COPY(symbol, integer, element_bytes)                                               \
	CLQ_API void symbol(integer const *n, void *x, integer const *incx, void *y,               \
			    integer const *incy);                                                  \
	void symbol(integer const *n, void *x, integer const *incx, void *y, integer const *incy)  \
	{                                                                                          \
		vector_copy_make((struct vector_copy){ *n, x, *incx, y, *incy, element_bytes });   \
	}
#define COPY(routine, letter, dtype, real, scalar, prefix, suffix, integer)                        \
	FORTRAN_COPY(prefix##letter##routine##_##suffix, integer, (int64_t)clq_dtype_size(dtype))

/* A routine of LAPACK has only the Fortran form. One of BLAS has both. */
#define LAPACK(routine, letter, dtype, real, scalar, prefix, suffix, integer)                      \
	FORTRAN(prefix##letter##routine##_##suffix, routine, dtype, prefix, suffix, integer)
#define BLAS(routine, letter, dtype, real, scalar, prefix, suffix, integer)                        \
	LAPACK(routine, letter, dtype, real, scalar, prefix, suffix, integer)                      \
	CBLAS(prefix##cblas_##letter##routine##suffix, routine, dtype, prefix, suffix, integer,    \
	      real, scalar)

#define IN_COMPLEX(library, routine, ...)                                                          \
	library(routine, c, CLQ_C64, float, void *, __VA_ARGS__)                                   \
		library(routine, z, CLQ_C128, double, void *, __VA_ARGS__)
#define IN_ALL(library, routine, ...)                                                              \
	library(routine, s, CLQ_F32, float, float, __VA_ARGS__)                                    \
		library(routine, d, CLQ_F64, double, double, __VA_ARGS__)                          \
			IN_COMPLEX(library, routine, __VA_ARGS__)

/* Takes a family's prefix, its suffix and its type of integer. */
#define FAMILY(...)                                                                                \
	IN_ALL(BLAS, gemm, __VA_ARGS__)                                                            \
	IN_ALL(BLAS, syrk, __VA_ARGS__)                                                            \
	IN_COMPLEX(BLAS, herk, __VA_ARGS__)                                                        \
	IN_ALL(BLAS, trsm, __VA_ARGS__)                                                            \
	IN_ALL(LAPACK, getrf, __VA_ARGS__)                                                         \
	IN_ALL(LAPACK, getrs, __VA_ARGS__)                                                         \
	IN_ALL(LAPACK, getri, __VA_ARGS__)                                                         \
	IN_ALL(LAPACK, gesv, __VA_ARGS__)                                                          \
	IN_ALL(LAPACK, potrf, __VA_ARGS__)

FAMILY(, , int32_t)	     /* the standard names */
FAMILY(, 64_, int64_t)	     /* the wheels of NumPy 1 */
FAMILY(scipy_, , int32_t)    /* SciPy's wheels */
FAMILY(scipy_, 64_, int64_t) /* the wheels of NumPy 2 */

/* Only NumPy's wheels get COPY. Under the standard names, programs have routines of their own. */
IN_ALL(COPY, copy, , 64_, int64_t)
IN_ALL(COPY, copy, scipy_, 64_, int64_t)
