/* Where a step's operands will be at run time, and how they are laid out. */
#ifndef KERNELS_ARRAYS_H
#define KERNELS_ARRAYS_H

#include "../common/counts.h"

#include <singa/plugin.h>

typedef enum area { NOWHERE, IN_INPUT, IN_OUTPUT, IN_SCRATCH, IN_STATE, IN_FAULT } area;

/* A member of singa_arguments, and an offset from it. A zeroed place is an absent operand. */
typedef struct place {
    area area;
    int slot;
    size_t offset;      /* in bytes */
    uint32_t alignment; /* of offset 0 */
} place;

/* As in singa_operand, strides count elements, and an axis of size 1 has the stride 0. */
typedef struct array {
    place place;
    singa_dtype dtype;
    int rank;
    int64_t shape[SINGA_MAX_RANK];
    int64_t strides[SINGA_MAX_RANK];
} array;

/* Its place is NOWHERE, but has the operand's alignment. */
array array_of_operand(const singa_operand *operand);

int64_t array_count(const array *x);
uint32_t array_alignment(const array *x); /* of the first element, in bytes */
bool array_is_row_major(const array *x);
bool array_is_dense(const array *x); /* without gaps or repeats, in some order of axes */
bool arrays_match(const array *a, const array *b); /* in shape and strides */
bool arrays_alias(const array *a, const array *b); /* the very same elements */

/* Views. None checks its arguments. */
array array_row_major(place start, singa_dtype dtype, int rank, const int64_t *shape);
array array_slice(const array *x, int axis, int64_t first, int64_t count);
array array_select(const array *x, int axis, int64_t index); /* drops the axis */
array array_transpose(const array *x, int axis, int other_axis);
array array_repeat(const array *x, int axis, int64_t count); /* a new axis, with the stride 0 */
/* Makes one axis of the `count` from `axis` on. Returns false if their strides do not allow it. */
bool array_flatten(const array *x, int axis, int count, array *result);

/* The structs of dialect/axes.cl, for kernels that take any strides. */

/* With more, a pointwise program would pass the 1024 bytes of arguments that OpenCL promises. */
enum { MOST_AXES = 6 };

/* Divides numbers below 2^31 with a multiplication. */
typedef struct divisor {
    int64_t value;
    uint32_t multiplier;
    uint32_t shift;
} divisor;
divisor divisor_of(int64_t value);

/* Axis 0 changes fastest. The rank is at least 1. */
typedef struct axes {
    divisor sizes[MOST_AXES];
    int64_t rank;
} axes;

typedef struct strides {
    int64_t of[MOST_AXES];
} strides;

#define EVERY_AXIS UINT32_MAX
typedef enum axis_order { ROW_MAJOR_ORDER, MEMORY_ORDER /* of the first array */ } axis_order;

/* Takes the axes in `mask` of arrays that agree in those sizes, and merges the ones that every
 * array allows. Gives each array's strides, or zeros for a NULL one, which the first may not be.
 * Returns false if more than MOST_AXES remain. */
bool merge_axes(const array *const *arrays, int count, uint32_t mask, axis_order order,
                axes *merged, strides *merged_strides);
int64_t axes_count(const axes *merged);

#endif
