/* Layout tests, views, and the merging of axes. */
#include "arrays.h"

#include <string.h>

array array_of_operand(const singa_operand *operand)
{
    array x = {
        .place.alignment = operand->alignment, .dtype = operand->dtype, .rank = operand->rank};
    memcpy(x.shape, operand->shape, sizeof x.shape);
    memcpy(x.strides, operand->strides, sizeof x.strides);
    return x;
}

int64_t array_count(const array *x)
{
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++)
        count *= x->shape[axis];
    return count;
}

uint32_t array_alignment(const array *x)
{
    return 1U << __builtin_ctzll(x->place.offset | x->place.alignment | SINGA_ALIGNMENT);
}

/* Lists the axes in `mask` that are longer than 1, the fastest first. Returns how many. */
static int order_axes(const array *x, uint32_t mask, axis_order order,
                      int ordered[static SINGA_MAX_RANK])
{
    int count = 0;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        if (x->shape[axis] == 1 || !(mask >> axis & 1))
            continue;
        int position = count++;
        while (order == MEMORY_ORDER && position > 0 &&
               x->strides[ordered[position - 1]] > x->strides[axis]) {
            ordered[position] = ordered[position - 1];
            position--;
        }
        ordered[position] = axis;
    }
    return count;
}

static bool is_packed(const array *x, axis_order order)
{
    int ordered[SINGA_MAX_RANK];
    int count = order_axes(x, EVERY_AXIS, order, ordered);
    int64_t stride = 1;
    for (int position = 0; position < count; position++) {
        if (x->strides[ordered[position]] != stride)
            return false;
        stride *= x->shape[ordered[position]];
    }
    return true;
}

bool array_is_row_major(const array *x)
{
    return is_packed(x, ROW_MAJOR_ORDER);
}

bool array_is_dense(const array *x)
{
    return is_packed(x, MEMORY_ORDER);
}

bool arrays_match(const array *a, const array *b)
{
    size_t bytes = a->rank * sizeof a->shape[0];
    return a->rank == b->rank && memcmp(a->shape, b->shape, bytes) == 0 &&
           memcmp(a->strides, b->strides, bytes) == 0;
}

bool arrays_alias(const array *a, const array *b)
{
    return a->place.area == b->place.area && a->place.slot == b->place.slot &&
           a->place.offset == b->place.offset && a->dtype == b->dtype && arrays_match(a, b);
}

static void set_axis(array *x, int axis, int64_t size, int64_t stride)
{
    x->shape[axis] = size;
    x->strides[axis] = size == 1 ? 0 : stride;
}

array array_row_major(place start, singa_dtype dtype, int rank, const int64_t *shape)
{
    array result = {.place = start, .dtype = dtype, .rank = rank};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        set_axis(&result, axis, shape[axis], stride);
        stride *= shape[axis];
    }
    return result;
}

array array_slice(const array *x, int axis, int64_t first, int64_t count)
{
    array result = *x;
    result.place.offset += first * x->strides[axis] * singa_dtype_size(x->dtype);
    set_axis(&result, axis, count, x->strides[axis]);
    return result;
}

array array_select(const array *x, int axis, int64_t index)
{
    array result = array_slice(x, axis, index, 1);
    result.rank--;
    for (int later = axis; later < result.rank; later++)
        set_axis(&result, later, x->shape[later + 1], x->strides[later + 1]);
    return result;
}

array array_transpose(const array *x, int axis, int other_axis)
{
    array result = *x;
    set_axis(&result, axis, x->shape[other_axis], x->strides[other_axis]);
    set_axis(&result, other_axis, x->shape[axis], x->strides[axis]);
    return result;
}

array array_repeat(const array *x, int axis, int64_t count)
{
    array result = *x;
    result.rank++;
    set_axis(&result, axis, count, 0);
    for (int later = axis; later < x->rank; later++)
        set_axis(&result, later + 1, x->shape[later], x->strides[later]);
    return result;
}

bool array_flatten(const array *x, int axis, int count, array *result)
{
    axes merged;
    strides merged_strides;
    uint32_t mask = ((1U << count) - 1) << axis;
    if (!merge_axes(&x, 1, mask, ROW_MAJOR_ORDER, &merged, &merged_strides) || merged.rank > 1)
        return false;
    array flat = *x;
    for (int dropped = 1; dropped < count; dropped++)
        flat = array_select(&flat, axis, 0);
    set_axis(&flat, axis, merged.sizes[0].value, merged_strides.of[0]);
    *result = flat;
    return true;
}

/* Granlund and Montgomery's method: n / value = (n + (n * multiplier >> 32)) >> shift. */
divisor divisor_of(int64_t value)
{
    if (value > INT32_MAX)
        return (divisor){.value = value, .shift = 31};
    uint32_t shift = 0;
    while (INT64_C(1) << shift < value)
        shift++;
    uint64_t excess = (UINT64_C(1) << shift) - value;
    return (divisor){value, (uint32_t)((excess << 32) / value + 1), shift};
}

bool merge_axes(const array *const *arrays, int count, uint32_t mask, axis_order order,
                axes *merged, strides *merged_strides)
{
    int ordered[SINGA_MAX_RANK];
    int axis_count = order_axes(arrays[0], mask, order, ordered);
    memset(merged_strides, 0, count * sizeof *merged_strides);
    *merged = (axes){0};
    for (int axis = 0; axis < MOST_AXES; axis++)
        merged->sizes[axis] = divisor_of(1);

    int64_t last = -1;
    for (int position = 0; position < axis_count; position++) {
        int axis = ordered[position];
        bool continues = last >= 0;
        for (int index = 0; continues && index < count; index++)
            continues =
                !arrays[index] || arrays[index]->strides[axis] ==
                                      merged_strides[index].of[last] * merged->sizes[last].value;
        if (!continues && ++last == MOST_AXES)
            return false;
        for (int index = 0; !continues && index < count; index++)
            merged_strides[index].of[last] = arrays[index] ? arrays[index]->strides[axis] : 0;
        merged->sizes[last] = divisor_of(merged->sizes[last].value * arrays[0]->shape[axis]);
    }
    merged->rank = larger(last + 1, 1);
    return true;
}

int64_t axes_count(const axes *merged)
{
    int64_t count = 1;
    for (int axis = 0; axis < merged->rank; axis++)
        count *= merged->sizes[axis].value;
    return count;
}
