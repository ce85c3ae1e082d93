/* One call of a BLAS or LAPACK routine, whichever name it came by. */
#ifndef BLAS_CALL_H
#define BLAS_CALL_H

#include "blas/parameters.h"
#include "blas/rates.h"

#include <clq.h>
#include <stdbool.h>

#define BLAS_DTYPE_LIMIT (CLQ_C128 + 1)

/* CBLAS's layouts. */
enum {
	BLAS_ROW_MAJOR = 101,
	BLAS_COLUMN_MAJOR = 102
};

/* A family of names: PREFIXdgemm_SUFFIX and PREFIXcblas_dgemmSUFFIX. */
struct blas_names {
	const char *prefix, *suffix;
	size_t integer_bytes;
};

/* One exported function. */
struct blas_entry {
	const char *symbol;
	const struct blas_routine *routine;
	uint32_t dtype;
	struct blas_names names;
	bool is_cblas;
	/* The function that this one hides, or else its Fortran form. See host_find. */
	void *_Atomic host, *_Atomic host_in_fortran;
};

/* The arguments, under the names that parameters.h gives them. Those that a routine lacks are 0. */
struct blas_call {
	struct blas_entry *entry;
	int layout;
	bool was_row_major;
	/* Capital letters, as in Fortran. A value that CBLAS does not define is '?'. */
	char op_a, op_b, side, triangle, diagonal;
	int64_t m, n, k, nrhs, lda, ldb, ldc, lwork;
	void *alpha, *beta, *a, *b, *c, *pivots, *work, *info;
};

/* A job failed, as the error says, and the host has done what was left of the call. */
#define BLAS_HOST_FINISHED 1

/* All that differs from routine to routine. Only `transpose` sees a row-major call. */
struct blas_routine {
	const char *name;			 /* without the dtype's letter */
	const struct blas_parameter *parameters; /* in Fortran's order, then one without a name */
	/* Restates the call for its matrices' transposes. Routines with no CBLAS form lack it. */
	void (*transpose)(struct blas_call *call);
	/* The first field that the reference implementation would refuse, or NULL. */
	const void *(*bad_field)(const struct blas_call *call);
	/* Measures a valid call. Returns false if the call changes no matrix. */
	bool (*measure)(const struct blas_call *call, struct work *work);
	/*
	 * Has the daemon do such a call. After a failure, the caller's data are as they were,
	 * unless it returns BLAS_HOST_FINISHED.
	 */
	int (*run)(const struct blas_call *call, struct clq_error *err);
	struct history *histories; /* one for each dtype */
};

/* The parameter that a field of struct blas_call holds, for the lists in parameters.h. */
#define BLAS_PARAMETER(kind, name, ...)                                                            \
	{                                                                                          \
#name, BLAS_##kind, offsetof(struct blas_call, name)                               \
	}
#define BLAS_ROUTINE(routine)                                                                      \
	.name = #routine, .histories = (struct history[BLAS_DTYPE_LIMIT]){ 0 },                    \
	.parameters = (const struct blas_parameter[])                                              \
	{                                                                                          \
		PARAMETERS_##routine(BLAS_PARAMETER, 0),                                           \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}

/*
 * Fills in a call from the address of each argument, in column-major order if its layout is valid.
 * The call may keep those addresses.
 */
void call_read(struct blas_call *call, struct blas_entry *entry, int layout,
	       void *const *arguments);

/* The place of the first bad argument in Fortran's order, 0 for a bad layout, or -1 for none. */
int call_bad_place(const struct blas_call *call);

/* Writes the function's name and the call's sizes. */
void call_describe(const struct blas_call *call, char *text, size_t bytes);

/* Sets what a LAPACK routine reports beside its matrices, where the call has such arguments. */
void call_set_info(const struct blas_call *call, int64_t info);

/* Elements of an array of the caller's integers, which have 32 or 64 bits. */
int64_t call_integer(const struct blas_call *call, const void *array, int64_t index);
void call_set_integer(const struct blas_call *call, void *array, int64_t index, int64_t value);

/* The value of alpha or beta. Where the routine declares it real, use call_real. */
struct clq_scalar call_scalar(const struct blas_call *call, const void *value);
struct clq_scalar call_real(const struct blas_call *call, const void *value);

static inline bool call_is_complex(const struct blas_call *call)
{
	return call->entry->dtype == CLQ_C64 || call->entry->dtype == CLQ_C128;
}

static inline bool call_is_double(const struct blas_call *call)
{
	return call->entry->dtype == CLQ_F64 || call->entry->dtype == CLQ_C128;
}

static inline bool scalar_is(struct clq_scalar scalar, double real)
{
	return scalar.re == real && scalar.im == 0;
}

/* The work of so many multiplications with their additions, on so many elements copied. */
struct work call_work(const struct blas_call *call, double multiplications, double elements);

/* toupper would ask the program's locale. */
static inline char capital_of(char letter)
{
	return (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
}

/* A condition on one field of a call. A list of them ends with one that has no field. */
struct blas_check {
	const void *field;
	bool holds;
};

static inline const void *first_failure(const struct blas_check *checks)
{
	while (checks->holds)
		checks++;
	return checks->field;
}

static inline bool letter_is_in(char letter, const char *letters)
{
	for (; *letters; letters++)
		if (letter == *letters)
			return true;
	return false;
}

static inline bool rows_fit(int64_t rows, int64_t ld)
{
	return ld >= 1 && ld >= rows;
}

/* Exchanges the two letters of the pair, and leaves any other as it is. */
static inline void letter_flip(char *letter, const char pair[2])
{
	if (*letter == pair[0] || *letter == pair[1])
		*letter = pair[*letter == pair[0]];
}

#endif
