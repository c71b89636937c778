/* CONCAT: copies side by side into one tensor. */
#include "ops/op.h"

#include <string.h>

static bool check_concat(struct call *call)
{
    singa_concat_parameters *concat = &call->parameters.concat;
    if (call->input_count < 1 || call->input_count > SINGA_MAX_CONCAT_INPUTS)
        return call_fail(call, "one call joins 1 to %d tensors", SINGA_MAX_CONCAT_INPUTS);
    const singa_tensor *first = call->inputs[0];
    if (concat->axis < 0 || concat->axis >= rank_of(first))
        return call_fail(call, "the shape %s has no axis %" PRId64, SHAPE_TEXT(first),
                         concat->axis);

    struct view joined = first->view;
    int64_t *length = &joined.shape.sizes[concat->axis];
    *length = 0;
    int64_t longest = 1;
    joined.strides[concat->axis] = 0;
    for (int slot = 0; slot < call->input_count; slot++) {
        const singa_tensor *input = call->inputs[slot];
        singa_shape shape = shape_of(first);
        shape.sizes[concat->axis] = singa_tensor_size(input, (int)concat->axis);
        if (!shape_equal(&shape, &input->view.shape))
            return call_fail(call, "the shapes %s and %s differ elsewhere than on axis %" PRId64,
                             SHAPE_TEXT(first), SHAPE_TEXT(input), concat->axis);
        if (!expect_operand(call, input, "an input", joined.dtype, shape))
            return false;
        /* An axis of size 1 says nothing of where it lies in memory, so the longest decides. */
        if (shape.sizes[concat->axis] > longest) {
            longest = shape.sizes[concat->axis];
            memcpy(joined.strides, input->view.strides, sizeof joined.strides);
        }
        concat->starts[slot] = *length;
        *length += shape.sizes[concat->axis];
        if (!check_layout(call->scope, call->name, joined.dtype, joined.shape))
            return false;
    }
    return expect_output_like(call, 0, joined.dtype, &joined);
}

static void lower_concat(struct call *call)
{
    const singa_concat_parameters *concat = &call->parameters.concat;
    int axis = (int)concat->axis;
    for (int slot = 0; slot < call->input_count; slot++) {
        int64_t start = concat->starts[slot];
        int64_t stop = start + size_of(call->inputs[slot], axis);
        singa_assign(call->scope, singa_slice(call->scope, call->outputs[0], axis, start, stop, 1),
                     call->inputs[slot]);
    }
}

const struct op_definition op_concat = {
    .name = "concat",
    .parameter_size = sizeof(singa_concat_parameters),
    .input_count = ANY_COUNT,
    .output_count = 1,
    .check = check_concat,
    .lower = lower_concat,
};

/* More tensors than one call takes are joined in groups first. */
static singa_tensor *join(singa_scope *scope, singa_tensor *const *tensors, size_t count, int axis,
                          singa_dtype dtype)
{
    if (count == 1)
        return singa_cast(scope, tensors[0], dtype);
    singa_mark mark = singa_scope_mark(scope);
    size_t group = (count + SINGA_MAX_CONCAT_INPUTS - 1) / SINGA_MAX_CONCAT_INPUTS;
    singa_tensor *parts[SINGA_MAX_CONCAT_INPUTS];
    int part_count = 0;
    for (size_t start = 0; start < count; start += group)
        parts[part_count++] = join(scope, tensors + start,
                                   count - start < group ? count - start : group, axis, dtype);
    singa_concat_parameters concat = {.axis = axis};
    return singa_scope_unwind(scope, mark,
                              apply_into(scope, SINGA_OP_CONCAT, &concat, parts, part_count, NULL));
}

singa_tensor *singa_concat(singa_scope *scope, singa_tensor *const *tensors, size_t count, int axis)
{
    if (!tensors || count == 0)
        return refuse(scope, "concat: there are no tensors to join");
    for (size_t index = 0; index < count; index++)
        if (!check_tensor(scope, "concat", tensors[index]))
            return NULL;
    if (!check_axis(scope, "concat", tensors[0], &axis))
        return NULL;
    if (count == 1)
        return singa_clone(scope, tensors[0]);
    return join(scope, tensors, count, axis, promote_dtypes(tensors, count));
}
