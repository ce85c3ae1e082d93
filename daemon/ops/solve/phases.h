/* The phases that factoring and solving are made of, on matrices in the device's arrays. */
#ifndef OPS_SOLVE_PHASES_H
#define OPS_SOLVE_PHASES_H

#include "common/shapes/system.h"
#include "ops/solve/kernels.h"

/* These follow the product's arrays. */
enum solve_array {
	ARRAY_INPUT = PRODUCT_ARRAYS, /* the latest upload */
	ARRAY_OUTPUT,		      /* the next download */
	ARRAY_FACTORS,		      /* a slab of A's columns, row-major */
	ARRAY_SIDES,		      /* a slab of B's, likewise */
	ARRAY_PIVOTS,
	ARRAY_INFO,
	ARRAY_NORMS,
};

/* No block is this deep, so a product is one segment, and leaves its sums unfinished. */
#define WHOLE_SEGMENT 16384

struct range {
	int64_t begin, end;
};

static inline int64_t range_length(struct range range)
{
	return range.end - range.begin;
}

/*
 * A part of each matrix of the panel's batch. Rows and columns keep the numbers that they have in
 * the whole matrix, so `origin`, the place of element (0, 0), may wrap around.
 */
struct matrix {
	uint8_t array;
	uint32_t origin, down, across;
	uint32_t batch[PRODUCT_BATCH_AXES];
	bool conjugate; /* it is to be read so */
};

static inline uint32_t place_of(const struct matrix *matrix, int64_t row, int64_t column)
{
	return matrix->origin + (uint32_t)row * matrix->down + (uint32_t)column * matrix->across;
}

/* One panel, while its phases are being appended. */
struct stage {
	const struct plan *plan;
	struct panel *panel;
	struct system system;
	int64_t block; /* the columns in one, and so the depth of the largest updates */
};

/* The elements from one line of a working copy to the next, and the most for up to that length. */
int64_t line_pitch(int64_t length);
int64_t line_room(int64_t length);

/* Lays out that part row by row, each of `down` elements. */
struct matrix matrix_dense(const struct stage *stage, uint8_t array, struct range rows,
			   struct range columns, int64_t down);
struct matrix matrix_transposed(struct matrix matrix);

/* Appends the transfer of that part of a slot, which is the last use of a download's array. */
struct matrix stage_upload(struct stage *stage, enum wire_slot slot, struct range rows,
			   struct range columns);
void stage_download(struct stage *stage, enum wire_slot slot, enum rows_task copy,
		    const struct matrix *from, struct range rows, struct range columns);

/* Transfers all of a slot of pivots, info or norms, which lies in row-major order on the device. */
void stage_transfer_whole(struct stage *stage, enum phase_kind kind, enum wire_slot slot,
			  uint8_t array);

/* Does one of the tasks that treat each element alike. */
void stage_map(struct stage *stage, enum rows_task task, const struct matrix *from,
	       const struct matrix *to, struct range rows, struct range columns);

/* Writes the norms of the columns, over so many rows, to that row of the norms. */
void stage_measure(struct stage *stage, const struct matrix *from, int64_t rows,
		   struct range columns, int64_t norms_row);

/* Swaps each of these rows with its pivot's. `backward` undoes that. */
void stage_swap(struct stage *stage, const struct matrix *matrix, struct range rows,
		struct range columns, bool backward);

/* Factors a leaf, from the diagonal down, and swaps its rows in all of these columns. */
void stage_factor(struct stage *stage, const struct matrix *matrix, struct range leaf,
		  struct range columns);

struct triangle {
	struct matrix matrix;
	bool upper, unit;
};

/* Solves in place with that part of the triangle's diagonal. */
void stage_substitute(struct stage *stage, const struct triangle *triangle, const struct matrix *x,
		      struct range rows, struct range columns);

/* c[rows, columns] -= a[rows, depth] b[depth, columns] */
void stage_update(struct stage *stage, const struct matrix *a, const struct matrix *b,
		  const struct matrix *c, struct range rows, struct range depth,
		  struct range columns);

#endif
