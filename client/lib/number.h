/*
 * Arithmetic for checking results. long double is more precise than any dtype and does not
 * overflow where they do. The functions are our own because the library does not link libm.
 */
#ifndef LIB_NUMBER_H
#define LIB_NUMBER_H

#include <clq.h>
#include <math.h>
#include <stdbool.h>

/* For inner loops: passing long doubles through memory makes them three times slower. */
#define NUMBER_INLINE static inline __attribute__((always_inline))

struct number {
	long double re, im;
};

/* What arithmetic in a dtype can and cannot hold. */
struct precision {
	long double unit;  /* the largest relative error of one rounding */
	long double least; /* the absolute error near 0, where a device may flush to zero */
	long double most;
};

/* Of values stored as the dtype, and of the arithmetic that a device does on them. */
struct precision precision_stored(uint32_t dtype);
struct precision precision_computed(uint32_t dtype);

float number_from_half(uint16_t bits);

/* A double holds any element exactly, indices included. */
NUMBER_INLINE struct number number_load(uint32_t dtype, const void *base, int64_t at)
{
	const float *singles = base;
	const double *doubles = base;
	double re, im = 0;

	if (dtype == CLQ_F32) {
		re = singles[at];
	} else if (dtype == CLQ_F64) {
		re = doubles[at];
	} else if (dtype == CLQ_C64) {
		re = singles[2 * at];
		im = singles[2 * at + 1];
	} else if (dtype == CLQ_C128) {
		re = doubles[2 * at];
		im = doubles[2 * at + 1];
	} else if (dtype == CLQ_F16) {
		re = number_from_half(((const uint16_t *)base)[at]);
	} else {
		re = (double)((const int64_t *)base)[at];
	}
	return (struct number){ re, im };
}

static inline long double real_abs(long double x)
{
	return __builtin_fabsl(x);
}

/* |re| + |im|: at least the modulus, and it bounds the terms of a product's components. */
static inline long double number_size(struct number z)
{
	return real_abs(z.re) + real_abs(z.im);
}

static inline long double number_norm(struct number z)
{
	return z.re * z.re + z.im * z.im;
}

static inline struct number number_add(struct number a, struct number b)
{
	return (struct number){ a.re + b.re, a.im + b.im };
}

static inline struct number number_subtract(struct number a, struct number b)
{
	return (struct number){ a.re - b.re, a.im - b.im };
}

static inline struct number number_multiply(struct number a, struct number b)
{
	return (struct number){ a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re };
}

/* Both are good to a few roundings of a double. The root is of a finite x >= 0. */
long double real_root(long double x);
struct number number_exp(struct number z);

#endif
