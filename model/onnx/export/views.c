/* The ops that make, move or rearrange values, and compute nothing. */
#include "onnx/export/translate.h"

const char *translate_copy(struct writer *writer, const struct step *step)
{
    return write_as(writer, step->inputs[0], step->outputs[0]->dtype);
}

const char *write_start(struct writer *writer, const struct step *fill, singa_dtype dtype)
{
    return size_varies(fill->start) ? write_size_as(writer, fill->start, dtype)
                                    : write_number(writer, dtype, fill->traced_start);
}

/* Counts in integers, since a Range of floats may round to another length. */
static const char *write_range(struct writer *writer, const struct step *fill)
{
    const struct value *y = fill->outputs[0];
    const char *range =
        NODE("Range", write_number(writer, SINGA_INT64, 0),
             write_size_as(writer, y->sizes[0], SINGA_INT64), write_number(writer, SINGA_INT64, 1));
    if (fill->parameters.fill.step == 1 && fill->traced_start == 0 && !size_varies(fill->start))
        return write_cast(writer, range, SINGA_INT64, y->dtype);
    range = NODE("Mul", write_cast(writer, range, SINGA_INT64, SINGA_FLOAT64),
                 write_number(writer, SINGA_FLOAT64, fill->parameters.fill.step));
    range = NODE("Add", range, write_start(writer, fill, SINGA_FLOAT64));
    return write_cast(writer, range, SINGA_FLOAT64, y->dtype);
}

const char *translate_fill(struct writer *writer, const struct step *step)
{
    const struct value *y = step->outputs[0];
    if (step->parameters.fill.step != 0)
        return write_range(writer, step);
    if (y->shape.rank == 0)
        return write_start(writer, step, y->dtype);
    const char *shape = write_sizes(writer, y->sizes, y->shape.rank);
    if (size_varies(step->start))
        return NODE("Expand", write_start(writer, step, y->dtype), shape);
    return write_filled(writer, y->dtype, shape, step->traced_start);
}

/* A fixed list serves where it can: 0 keeps a size of x, and one -1 takes what is left. */
const char *write_reshape(struct writer *writer, const char *x, const struct value *from,
                          const struct value *to)
{
    if (same_sizes(from, to))
        return x;
    int rank = to->shape.rank;
    struct size sizes[SINGA_MAX_RANK] = {0};
    bool is_empty = false;
    int unknown_count = 0;
    int unknown = 0;
    for (int axis = 0; axis < rank; axis++) {
        const struct size *size = &to->sizes[axis];
        is_empty = is_empty || to->shape.sizes[axis] == 0;
        if (!size_varies(*size) || axis >= from->shape.rank ||
            !sizes_equal(size, &from->sizes[axis], 1))
            sizes[axis] = *size;
        if (size_varies(sizes[axis])) {
            unknown = axis;
            unknown_count++;
        }
    }
    if (unknown_count == 1)
        sizes[unknown] = (struct size){{-1}};
    const char *y = NODE("Reshape", x, write_sizes(writer, is_empty ? to->sizes : sizes, rank));
    if (is_empty)
        add_integer(writer, "allowzero", 1);
    return y;
}

const char *translate_reshape(struct writer *writer, const struct step *step)
{
    const struct value *x = behind(step->inputs[0], SINGA_OP_RESHAPE);
    return write_reshape(writer, x->name, x, step->outputs[0]);
}

const char *translate_permute(struct writer *writer, const struct step *step)
{
    int rank = step->outputs[0]->shape.rank;
    int64_t order[SINGA_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        order[axis] = step->parameters.view.order.axes[axis];
    if (rank < 2)
        return operand(step, 0);
    const char *y = NODE("Transpose", operand(step, 0));
    add_integers(writer, "perm", order, rank);
    return y;
}

const char *translate_slice(struct writer *writer, const struct step *step)
{
    const singa_view_parameters *slice = &step->parameters.view;
    if (same_sizes(step->inputs[0], step->outputs[0]))
        return operand(step, 0);
    /* A step that takes one element may be large enough to overflow. */
    const struct size *length = &step->outputs[0]->sizes[slice->axis];
    int64_t stride = size_is(*length, 1) ? 1 : slice->step;
    struct size stop = step->start;
    for (int term = 0; term < TERM_COUNT; term++)
        stop.terms[term] += length->terms[term] * stride;
    return NODE("Slice", operand(step, 0), write_sizes(writer, &step->start, 1),
                write_sizes(writer, &stop, 1), INTEGERS(slice->axis), INTEGERS(stride));
}

const char *translate_expand(struct writer *writer, const struct step *step)
{
    const struct value *y = step->outputs[0];
    if (same_sizes(step->inputs[0], y))
        return operand(step, 0);
    return NODE("Expand", operand(step, 0), write_sizes(writer, y->sizes, y->shape.rank));
}

const char *translate_concat(struct writer *writer, const struct step *step)
{
    int64_t axis = step->parameters.concat.axis;
    const char *parts[MAX_STEP_INPUTS + 1] = {operand(step, 0)};
    int count = 0;
    for (int slot = 0; slot < MAX_STEP_INPUTS && step->inputs[slot]; slot++)
        if (!size_is(step->inputs[slot]->sizes[axis], 0))
            parts[count++] = operand(step, slot);
    if (count < 2)
        return parts[0];
    const char *y = write_node(writer, "Concat", parts);
    add_integer(writer, "axis", axis);
    return y;
}
