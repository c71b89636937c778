/* Arithmetic on shapes and strides. */
#include "tensor/tensor.h"

#include <string.h>

/* Leaves room to turn a count into bytes, and to add two such sizes, without overflow. */
#define MOST_ELEMENTS (INT64_C(1) << 58)

int64_t shape_count(const singa_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->sizes[axis];
    return count;
}

bool shape_equal(const singa_shape *a, const singa_shape *b)
{
    return a->rank == b->rank && memcmp(a->sizes, b->sizes, a->rank * sizeof a->sizes[0]) == 0;
}

const char *shape_defect(const singa_shape *shape)
{
    if (shape->rank < 0 || shape->rank > SINGA_MAX_RANK)
        return "has a rank outside 0 to 12";
    /* Zeros are passed over, since the strides of an empty tensor must not overflow either. */
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->sizes[axis];
        if (size < 0)
            return "has a negative size";
        if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > MOST_ELEMENTS))
            return "overflows the limit of 2^58 elements";
    }
    return NULL;
}

bool shape_broadcast(singa_shape *shape, const singa_shape *other)
{
    singa_shape result = shape->rank >= other->rank ? *shape : *other;
    const singa_shape *shorter = shape->rank >= other->rank ? other : shape;
    int64_t *sizes = result.sizes + (result.rank - shorter->rank);
    for (int axis = 0; axis < shorter->rank; axis++) {
        if (sizes[axis] == 1)
            sizes[axis] = shorter->sizes[axis];
        else if (shorter->sizes[axis] != 1 && shorter->sizes[axis] != sizes[axis])
            return false;
    }
    *shape = result;
    return true;
}

/* `order` lists the axes from the outermost in. */
static struct view view_ordered(singa_dtype dtype, singa_shape shape, const int *order)
{
    struct view view = {.dtype = dtype, .shape = shape};
    int64_t stride = 1;
    for (int position = shape.rank - 1; position >= 0; position--) {
        int axis = order[position];
        view.strides[axis] = stride;
        stride *= shape.sizes[axis] ? shape.sizes[axis] : 1;
    }
    return view;
}

struct view view_row_major(singa_dtype dtype, singa_shape shape)
{
    static const int order[SINGA_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    return view_ordered(dtype, shape, order);
}

struct view view_channels_last(singa_dtype dtype, singa_shape shape)
{
    int order[SINGA_MAX_RANK] = {0};
    for (int position = 1; position < shape.rank; position++)
        order[position] = position + 1 < shape.rank ? position + 1 : 1;
    return view_ordered(dtype, shape, order);
}

struct view view_like(singa_dtype dtype, const struct view *model)
{
    /* Only the axes that the model steps along have a known order; the others stay in place. */
    int order[SINGA_MAX_RANK] = {0};
    bool ordered[SINGA_MAX_RANK] = {0};
    int rank = model->shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = axis;
        ordered[axis] = model->shape.sizes[axis] > 1 && model->strides[axis] > 0;
    }
    for (int outer = 0; outer < rank; outer++) {
        for (int inner = outer + 1; ordered[outer] && inner < rank; inner++) {
            if (ordered[inner] && model->strides[order[inner]] > model->strides[order[outer]]) {
                int axis = order[outer];
                order[outer] = order[inner];
                order[inner] = axis;
            }
        }
    }
    return view_ordered(dtype, model->shape, order);
}

bool view_expand(struct view *view, const singa_shape *shape)
{
    int added = shape->rank - view->shape.rank;
    if (added < 0)
        return false;
    int64_t strides[SINGA_MAX_RANK] = {0};
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.sizes[axis] == shape->sizes[added + axis])
            strides[added + axis] = view->strides[axis];
        else if (view->shape.sizes[axis] != 1)
            return false;
    }
    view->shape = *shape;
    memcpy(view->strides, strides, sizeof strides);
    return true;
}

/* From the innermost axis out, each new axis is cut from a run of evenly spaced elements. The run
 * takes in the next old axis when it is too short, which works only if that axis continues it. */
bool view_reshape(struct view *view, const singa_shape *shape)
{
    struct view result = view_row_major(view->dtype, *shape);
    int old_axis = shape_count(shape) ? view->shape.rank - 1 : -1;
    int64_t run_length = 1;
    int64_t run_stride = 1;
    for (int axis = shape->rank - 1; axis >= 0 && shape_count(shape); axis--) {
        int64_t size = shape->sizes[axis];
        for (; run_length % size != 0 && old_axis >= 0; old_axis--) {
            int64_t old_size = view->shape.sizes[old_axis];
            if (run_length == 1)
                run_stride = view->strides[old_axis];
            else if (old_size > 1 && view->strides[old_axis] != run_length * run_stride)
                return false;
            run_length *= old_size;
        }
        result.strides[axis] = run_stride;
        run_length /= size;
        run_stride *= size;
    }
    view->shape = *shape;
    memcpy(view->strides, result.strides, sizeof result.strides);
    return true;
}

size_t view_span(const struct view *view)
{
    int64_t last = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.sizes[axis] == 0)
            return 0;
        last += (view->shape.sizes[axis] - 1) * view->strides[axis];
    }
    return (size_t)(last + 1) * singa_dtype_size(view->dtype);
}

singa_buffer view_buffer(const struct view *view)
{
    const struct block *block = view->storage->block;
    return (singa_buffer){.handle = block ? block->handle : NULL,
                          .offset = (size_t)view->offset * singa_dtype_size(view->dtype)};
}

bool view_same_layout(const struct view *a, const struct view *b)
{
    if (!shape_equal(&a->shape, &b->shape))
        return false;
    for (int axis = 0; axis < a->shape.rank; axis++)
        if (a->shape.sizes[axis] > 1 && a->strides[axis] != b->strides[axis])
            return false;
    return true;
}

bool view_same_elements(const struct view *a, const struct view *b)
{
    if (a == b)
        return true;
    return a->storage && a->storage == b->storage && a->offset == b->offset &&
           view_same_layout(a, b);
}

bool view_overlaps(const struct view *a, const struct view *b)
{
    if (a->storage != b->storage || !view_span(a) || !view_span(b))
        return false;
    size_t a_start = view_buffer(a).offset;
    size_t b_start = view_buffer(b).offset;
    return a_start < b_start + view_span(b) && b_start < a_start + view_span(a);
}

bool view_is_broadcast(const struct view *view)
{
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.sizes[axis] > 1 && view->strides[axis] == 0)
            return true;
    return false;
}

/* It does not if each axis steps past all that the axes with smaller strides reach. */
bool view_repeats_elements(const struct view *view)
{
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.sizes[axis] <= 1)
            continue;
        int64_t reach = 0;
        for (int inner = 0; inner < view->shape.rank; inner++)
            if (inner != axis && view->strides[inner] <= view->strides[axis])
                reach += (view->shape.sizes[inner] - 1) * view->strides[inner];
        if (view->strides[axis] <= reach)
            return true;
    }
    return false;
}

bool view_is_dense(const struct view *view)
{
    struct view dense = view_like(view->dtype, view);
    return view_same_layout(view, &dense);
}

int view_innermost_axis(const struct view *view)
{
    int innermost = -1;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.sizes[axis] > 1 && view->strides[axis] > 0 &&
            (innermost < 0 || view->strides[axis] < view->strides[innermost]))
            innermost = axis;
    return innermost;
}
