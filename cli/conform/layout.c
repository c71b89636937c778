/* Lays operands out among poison, and builds the views that a kernel is given. */
#include "trial.h"

#include <singa/ops.h>

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Elements of poison on each side. So many keep the allocation's alignment in any dtype. */
enum { GUARD = 256 };

static singa_axes tidy_nesting(axis_order order, int rank)
{
    if (order == BATCH_MAJOR)
        return SINGA_AXES(1, 0, 2);
    if (order == HEADS_INSIDE || order == HEADS_PACKED)
        return SINGA_AXES(0, 2, 1, 3);
    singa_axes nesting = {.count = rank};
    int innermost = rank - 1;
    if (order != ROW_MAJOR && rank >= 2)
        innermost = order == CHANNELS_LAST ? 1 : rank - 2;
    for (int depth = 0; depth < rank; depth++)
        nesting.axes[depth] = depth == rank - 1 ? innermost : depth + (depth >= innermost);
    return nesting;
}

static int64_t stored_size(const operand *made, int axis)
{
    return made->form.broadcast >> axis & 1 ? 1 : made->form.shape.sizes[axis];
}

/* Even an untidy trial has many tidy operands, since one odd stride is what fools a fast path. */
static void draw_layout(conform_trial *trial, operand *made)
{
    int rank = made->form.shape.rank;
    bool odd = !trial->tidy && !one_in(trial, 3);
    made->nesting = tidy_nesting(made->form.order, rank);
    if (odd && one_in(trial, 2))
        made->nesting = draw_permutation(trial, rank);
    made->offset = GUARD + (odd && one_in(trial, 2) ? draw_between(trial, 1, 9) : 0);
    for (int axis = 0; axis < rank; axis++) {
        if (odd && !made->form.distinct && one_in(trial, 3 * rank))
            made->form.broadcast |= 1U << axis;
        made->steps[axis] = odd && one_in(trial, 4 * rank) ? draw_between(trial, 2, 3) : 1;
        made->extents[axis] = stored_size(made, axis) * made->steps[axis];
        if (odd && one_in(trial, 2 * rank))
            made->extents[axis] += draw_between(trial, 1, 3);
    }
    if (made->form.order == HEADS_PACKED)
        made->extents[1] *= 3;
}

static void describe_operand(conform_trial *trial, const operand *made, const int64_t *strides)
{
    describe(trial, "; %s %s%s", made->form.name, singa_dtype_name(made->form.dtype),
             singa_format_shape(made->form.shape).text);
    for (int axis = 0; axis < made->form.shape.rank; axis++)
        describe(trial, "%s%" PRId64, axis ? "," : " by ", strides[axis]);
    if (made->offset != GUARD)
        describe(trial, " from %" PRId64, made->offset - GUARD);
}

static void find_places(conform_trial *trial, operand *made)
{
    const singa_shape *shape = &made->form.shape;
    int64_t strides[SINGA_MAX_RANK] = {0};
    int64_t span = 1;
    for (int depth = shape->rank - 1; depth >= 0; depth--) {
        int axis = made->nesting.axes[depth];
        strides[axis] = made->form.broadcast >> axis & 1 ? 0 : span * made->steps[axis];
        span *= made->extents[axis];
    }
    made->memory_count = made->offset + span + GUARD;
    describe_operand(trial, made, strides);

    made->places = allocate(trial, made->count + 1, sizeof *made->places);
    made->places[0] = made->offset;
    int64_t known = made->count > 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        for (int64_t position = known; position < known * shape->sizes[axis]; position++)
            made->places[position] = made->places[position - known] + strides[axis];
        known *= shape->sizes[axis];
    }
}

static operand *make_operand(conform_trial *trial, form wanted)
{
    operand *made = allocate(trial, 1, sizeof *made);
    made->form = wanted;
    made->count = count_of(wanted.shape);
    trial->result.is_empty |= made->count == 0;
    draw_layout(trial, made);
    find_places(trial, made);

    /* A NaN in any float. It differs between operands, or copying one guard band over another
     * would go unseen. */
    uint64_t poison = ~(uint64_t)(++trial->operand_count % 127);
    size_t bytes = memory_bytes(made);
    char *image = made->image = allocate(trial, 1, bytes);
    store_bits(image, 0, wanted.dtype, poison);
    for (size_t filled = singa_dtype_size(wanted.dtype); filled < bytes; filled *= 2)
        memcpy(image + filled, image, MIN(filled, bytes - filled));
    return made;
}

operand *draw_input(conform_trial *trial, form wanted)
{
    operand *made = make_operand(trial, wanted);
    made->values = allocate(trial, made->count, sizeof *made->values);
    double limit = singa_dtype_is_float(wanted.dtype) ? 1 : 9;
    refill(trial, made, -limit, limit);
    return made;
}

operand *draw_output(conform_trial *trial, form wanted)
{
    wanted.distinct = true;
    operand *made = make_operand(trial, wanted);
    made->expected = allocate(trial, made->count, sizeof *made->expected);
    return made;
}

operand *overwrite(conform_trial *trial, operand *input)
{
    describe(trial, "; %s is overwritten", input->form.name);
    input->expected = allocate(trial, input->count, sizeof *input->expected);
    for (int64_t position = 0; position < input->count; position++)
        input->expected[position] = input->values[position];
    return input;
}

operand *feed_back(conform_trial *trial, const operand *output)
{
    operand *made = draw_input(trial, output->form);
    for (int64_t position = 0; position < made->count; position++)
        made->values[position] = output->expected[position];
    settle(made);
    for (int64_t position = 0; position < made->count; position++) {
        number exact = output->expected[position];
        exact.error += fabs(made->values[position].real - exact.real);
        made->values[position] = exact;
    }
    return made;
}

/* Only whole, dense memories cross to the device and back, which takes no kernel. */
singa_tensor *upload(conform_trial *trial, operand *input)
{
    if (!input || input->tensor)
        return input ? input->tensor : NULL;
    singa_scope *scope = trial->scope;
    int rank = input->form.shape.rank;
    singa_shape nested = {.rank = rank};
    singa_axes depths = {.count = rank};
    for (int depth = 0; depth < rank; depth++) {
        nested.sizes[depth] = input->extents[input->nesting.axes[depth]];
        depths.axes[input->nesting.axes[depth]] = depth;
    }
    input->memory =
        singa_tensor_from(scope, input->form.dtype, SINGA_SHAPE(input->memory_count), input->image);
    singa_tensor *view =
        singa_slice(scope, input->memory, 0, input->offset, input->memory_count - GUARD, 1);
    view = singa_permute(scope, singa_reshape(scope, view, nested), depths);
    for (int axis = 0; axis < rank; axis++) {
        int64_t step = input->steps[axis];
        view = singa_slice(scope, view, axis, 0, stored_size(input, axis) * step, step);
    }
    input->tensor = singa_expand(scope, view, input->form.shape);
    return input->tensor;
}
