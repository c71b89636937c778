/* Sequences: lists of tensors, which these ops copy and never change. */
#include "onnx/ops/tensor.h"

/* So that a view of one element cannot ask for all the host's memory. */
enum { MOST_PARTS = 1 << 20 };

static singa_tensor *give(struct onnx_call *call, singa_tensor *const *tensors, size_t count)
{
    if (!failed(call->scope))
        onnx_set_sequence(call, 0, (struct onnx_sequence){count, tensors});
    return NULL;
}

static singa_tensor *run_construct(singa_scope *scope, struct onnx_call *call)
{
    (void)scope;
    return give(call, onnx_inputs(call), call->node->input_count);
}

static singa_tensor *run_length(singa_scope *scope, struct onnx_call *call)
{
    (void)scope;
    int64_t count = (int64_t)onnx_input_sequence(call, 0).count;
    onnx_set_integers(call, 0, SINGA_SCALAR_SHAPE, &count);
    return NULL;
}

/* From that input, or else `last`, which is the greatest allowed. */
static size_t position_in(struct onnx_call *call, struct onnx_sequence sequence, size_t input,
                          int64_t last)
{
    int64_t given = onnx_input_integer(call, input, last);
    int64_t position = given < 0 ? given + (int64_t)sequence.count : given;
    if (position < 0 || position > last)
        invalid(call->scope, "position %" PRId64 " is outside a sequence of %zu tensors", given,
                sequence.count);
    return (size_t)position;
}

static singa_tensor *run_at(singa_scope *scope, struct onnx_call *call)
{
    struct onnx_sequence sequence = onnx_input_sequence(call, 0);
    size_t position = position_in(call, sequence, 1, (int64_t)sequence.count - 1);
    return failed(scope) ? NULL : sequence.tensors[position];
}

static singa_tensor *run_insert(singa_scope *scope, struct onnx_call *call)
{
    struct onnx_sequence old = onnx_input_sequence(call, 0);
    size_t position = position_in(call, old, 2, (int64_t)old.count);
    singa_tensor **tensors = onnx_scratch(call, old.count + 1, sizeof *tensors);
    if (failed(scope))
        return NULL;
    for (size_t index = 0; index < old.count; index++)
        tensors[index + (index >= position)] = old.tensors[index];
    tensors[position] = onnx_input(call, 1);
    return give(call, tensors, old.count + 1);
}

static singa_tensor *run_erase(singa_scope *scope, struct onnx_call *call)
{
    struct onnx_sequence old = onnx_input_sequence(call, 0);
    size_t position = position_in(call, old, 1, (int64_t)old.count - 1);
    singa_tensor **tensors = onnx_scratch(call, old.count, sizeof *tensors);
    if (failed(scope))
        return NULL;
    for (size_t index = 0; index + 1 < old.count; index++)
        tensors[index] = old.tensors[index + (index >= position)];
    return give(call, tensors, old.count - 1);
}

static singa_tensor *run_join(singa_scope *scope, struct onnx_call *call)
{
    struct onnx_sequence sequence = onnx_input_sequence(call, 0);
    if (sequence.count == 0)
        return invalid(scope, "the sequence is empty");
    bool stacks = onnx_integer(call->node, "new_axis", 0);
    int rank = singa_tensor_rank(sequence.tensors[0]) + stacks;
    int axis = onnx_axis(scope, onnx_integer(call->node, "axis", 0), rank);
    return (stacks ? singa_stack : singa_concat)(scope, sequence.tensors, sequence.count, axis);
}

static singa_tensor *split_by_sizes(singa_scope *scope, struct onnx_call *call, singa_tensor *x,
                                    int axis)
{
    struct onnx_integers sizes = onnx_input_integers(call, 1);
    singa_tensor **parts = onnx_scratch(call, sizes.count, sizeof *parts);
    singa_split(scope, x, axis, sizes.values, sizes.count, parts);
    return give(call, parts, sizes.count);
}

static singa_tensor *run_split(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int axis = axis_of(call, x, 0);
    if (singa_tensor_rank(onnx_input(call, 1)) > 0)
        return split_by_sizes(scope, call, x, axis);

    int64_t size = singa_tensor_size(x, axis);
    int64_t step = onnx_input_integer(call, 1, 1);
    if (step < 1 || size / step > MOST_PARTS)
        return invalid(scope, "axis %d of %s does not make at most %d parts of size %" PRId64, axis,
                       SHAPE_TEXT(x), MOST_PARTS, step);
    int64_t count = size / step + (size % step != 0);
    bool keeps_axis = onnx_has_input(call, 1) || onnx_integer(call->node, "keepdims", 1);
    singa_tensor **parts = onnx_scratch(call, (size_t)count, sizeof *parts);
    for (int64_t index = 0; parts && index < count; index++)
        parts[index] = keeps_axis ? singa_slice(scope, x, axis, index * step, (index + 1) * step, 1)
                                  : singa_select(scope, x, axis, index);
    return give(call, parts, (size_t)count);
}

#define SEQUENCES .since = 11, .uses_sequences = true

const struct onnx_op onnx_sequence_ops[] = {
    {"ConcatFromSequence", run_join, "p", SEQUENCES,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER, .is_required = true}, {FLAG("new_axis")})},
    {"SequenceAt", run_at, "px", SEQUENCES},
    {"SequenceConstruct", run_construct, "p*", SEQUENCES},
    {"SequenceEmpty", run_construct, "", SEQUENCES,
     .rules = ONNX_RULES({"dtype", ONNX_INTEGER, .is_type = true})},
    {"SequenceErase", run_erase, "pX", SEQUENCES},
    {"SequenceInsert", run_insert, "ppX", SEQUENCES},
    {"SequenceLength", run_length, "x", SEQUENCES},
    {"SplitToSequence", run_split, "pX", SEQUENCES,
     .rules = ONNX_RULES({"axis", ONNX_INTEGER}, {FLAG("keepdims")})},
    {0},
};
