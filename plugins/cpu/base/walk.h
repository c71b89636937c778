/* Walks the elements of several operands together, in blocks of rows and columns. */
#ifndef SINGA_CPU_WALK_H
#define SINGA_CPU_WALK_H

#include "convert.h"

enum { WALK_OPERANDS = SINGA_MAX_PROGRAM_INPUTS + 1 };

/* Axis 0 is the innermost, and gives a block its columns; axis 1 gives it its rows. There are
 * always those two, if need be of size 1. */
typedef struct walk {
    int rank;
    int operand_count;
    int64_t count;
    singa_dtype dtypes[WALK_OPERANDS];
    struct walk_axis {
        int64_t size;
        int64_t strides[WALK_OPERANDS];
    } axes[SINGA_MAX_RANK];
} walk;

#define EVERY_AXIS UINT32_MAX

/* Walks the first operand's shape on the axes whose bits are set, in the order of its memory or in
 * row-major order. Axes that every operand steps through as one are merged. */
typedef enum walk_order { MEMORY_ORDER, ROW_MAJOR_ORDER } walk_order;
walk walk_plan(const singa_operand *const *operands, int count, uint32_t axes, walk_order order);

/* Moves to axis 1 an axis along which the operand is consecutive, so that blocks can be transposed.
 * Returns whether they need to be. */
bool walk_prefer_rows(walk *plan, int operand);

typedef struct walk_block {
    int64_t rows;
    int64_t columns;
    int64_t offsets[WALK_OPERANDS]; /* of the block's first element in each operand */
    int64_t position;               /* of that element in the walk */
    int64_t end;
    int64_t index[SINGA_MAX_RANK];
} walk_block;

/* for (walk_block block = walk_start(plan, range); walk_next(plan, &block, limit);) covers the
 * range in blocks of at most `limit` elements. walk_next_row gives only one row at a time. */
walk_block walk_start(const walk *plan, cpu_range range);
bool walk_next(const walk *plan, walk_block *block, int64_t limit);
bool walk_next_row(const walk *plan, walk_block *block, int64_t limit);

/* The block's part of an operand that starts at `data`. */
static inline strided walk_matrix(const walk *plan, const walk_block *block, int operand,
                                  const void *data)
{
    singa_dtype dtype = plan->dtypes[operand];
    return (strided){element_at(data, dtype, block->offsets[operand]), dtype,
                     plan->axes[1].strides[operand], plan->axes[0].strides[operand]};
}

/* What the task of a base op is given. */
typedef struct base_job {
    const void *kernel;
    const singa_arguments *arguments;
} base_job;

/* One slice's part of scratch memory, when each has `bytes`. */
static inline void *slice_scratch(const singa_arguments *arguments, int slice, int64_t bytes)
{
    return (char *)present_address(arguments->scratch) + slice * bytes;
}

#endif
