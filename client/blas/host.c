#include "blas/host.h"

#include "blas/products.h"
#include "blas/symbol.h"
#include "common/os/clock.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAME_BYTES 32
/* No list is longer than GEMM's, with the hidden lengths of its two letters. */
#define MOST_ARGUMENTS (BLAS_MOST_PARAMETERS + 2)

/* Every Fortran argument is one word, and a routine ignores those that it does not expect. */
typedef void fortran_routine(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			     uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
			     uintptr_t, uintptr_t, uintptr_t);
typedef void error_handler(const char *routine, const int *place, size_t routine_length);

/* This reference also makes the linker export the handler of a program that has its own. */
CLQ_API __attribute__((weak)) error_handler xerbla_;

static const char *const dtype_letters[BLAS_DTYPE_LIMIT] = {
	[CLQ_F32] = "s", [CLQ_F64] = "d", [CLQ_C64] = "c", [CLQ_C128] = "z"
};

/* The symbol of a Fortran routine in the entry's family of names. */
static const char *fortran_name(const struct blas_entry *entry, const char *letter,
				const char *routine, char name[NAME_BYTES])
{
	snprintf(name, NAME_BYTES, "%s%s%s_%s", entry->names.prefix, letter, routine,
		 entry->names.suffix);
	return name;
}

/* No lock guards the search: it takes the loader's, which a caller may hold already. */
bool host_find(struct blas_entry *entry, const void *caller)
{
	char name[NAME_BYTES];
	void *found;

	if (entry->host || entry->host_in_fortran)
		return true;
	fortran_name(entry, dtype_letters[entry->dtype], entry->routine->name, name);
	if ((found = symbol_find_loaded(entry->symbol, caller)))
		entry->host = found;
	else if (entry->is_cblas && (found = symbol_find_loaded(name, caller)))
		entry->host_in_fortran = found;
	if (found)
		return true;
	if ((found = symbol_find_installed(entry->symbol)))
		entry->host = found;
	else if (entry->is_cblas && (found = symbol_find_installed(name)))
		entry->host_in_fortran = found;
	return found;
}

void *host_sibling(const struct blas_entry *entry, const struct blas_routine *routine)
{
	char name[NAME_BYTES];

	return symbol_find_loaded(
		fortran_name(entry, dtype_letters[entry->dtype], routine->name, name),
		entry->host ? entry->host : entry->host_in_fortran);
}

void host_call(void *function, const struct blas_call *call)
{
	const struct blas_parameter *parameters = call->entry->routine->parameters;
	union {
		int32_t narrow;
		int64_t wide;
	} integers[BLAS_MOST_PARAMETERS];
	uintptr_t words[MOST_ARGUMENTS];
	int i;

	for (i = 0; parameters[i].name; i++) {
		const void *field = (const char *)call + parameters[i].offset;

		if (parameters[i].kind == BLAS_INTEGER) {
			call_set_integer(call, &integers[i], 0, *(const int64_t *)field);
			field = &integers[i];
		} else if (parameters[i].kind > BLAS_INTEGER) {
			field = *(void *const *)field;
		}
		words[i] = (uintptr_t)field;
	}
	for (; i < MOST_ARGUMENTS; i++)
		words[i] = 1;
	((fortran_routine *)function)(words[0], words[1], words[2], words[3], words[4], words[5],
				      words[6], words[7], words[8], words[9], words[10], words[11],
				      words[12], words[13], words[14]);
}

/* Squares the matrix that fills the first bytes of the memory, and adds that to the next. */
static double product_time_s(void *gemm, const struct blas_entry *like, char *memory, size_t bytes)
{
	const int64_t n = HOST_PROBE_ORDER;
	struct blas_entry entry = { .routine = &routine_gemm,
				    .dtype = like->dtype,
				    .names = like->names };
	struct blas_call call = { .entry = &entry,
				  .op_a = 'N',
				  .op_b = 'N',
				  .m = n,
				  .n = n,
				  .k = n,
				  .lda = n,
				  .ldb = n,
				  .ldc = n,
				  .alpha = memory,
				  .beta = memory,
				  .a = memory,
				  .b = memory,
				  .c = memory + bytes };
	uint64_t start_ns = clock_now_ns();

	host_call(gemm, &call);
	return (double)(clock_now_ns() - start_ns) / NS_PER_S;
}

double host_probe(const struct blas_call *call)
{
	const struct blas_entry *entry = call->entry;
	const size_t n = HOST_PROBE_ORDER, bytes = n * n * clq_dtype_size(entry->dtype);
	char *memory = malloc(2 * bytes);
	void *gemm = host_sibling(entry, &routine_gemm);
	double rate = 0;

	if (gemm && memory) {
		/* These bytes make ordinary numbers of either precision. */
		memset(memory, 0x3f, 2 * bytes);
		/* The first call wakes the host's threads, and sets up their memory. */
		product_time_s(gemm, entry, memory, bytes);
		rate = call_work(call, (double)(n * n * n), 0).flops /
		       product_time_s(gemm, entry, memory, bytes);
	}
	free(memory);
	return rate;
}

void host_reject(const struct blas_call *call, int place)
{
	const struct blas_entry *entry = call->entry;
	error_handler *handler = xerbla_ ? xerbla_ : symbol_find_loaded("xerbla_", NULL);
	char title[NAME_BYTES];

	snprintf(title, sizeof(title), "%s%-5s", dtype_letters[entry->dtype], entry->routine->name);
	for (char *at = title; *at; at++)
		*at = capital_of(*at);
	if (!handler) {
		fprintf(stderr, "libclq-blas: argument %d of %.*s has an illegal value\n", place,
			(int)strcspn(title, " "), title);
		exit(EXIT_FAILURE);
	}
	if (call->info)
		call_set_integer(call, call->info, 0, -place);
	handler(title, &place, strlen(title));
}
