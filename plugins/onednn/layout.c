/* Questions about an operand's strides, and other views of the same elements. */
#include "onednn.h"

size_t span_bytes(const singa_operand *form)
{
    return (size_t)element_span(form) * singa_dtype_size(form->dtype);
}

singa_operand row_major(singa_operand form)
{
    int64_t span = 1;
    for (int axis = form.rank - 1; axis >= 0; axis--) {
        form.strides[axis] = span;
        span *= form.shape[axis];
    }
    return form;
}

singa_operand channels_last(singa_operand form)
{
    form = row_major(form);
    for (int axis = 2; axis < form.rank; axis++)
        form.strides[axis] *= form.shape[1];
    form.strides[1] = 1;
    return form;
}

singa_operand distinct_part(singa_operand form)
{
    for (int axis = 0; axis < form.rank; axis++)
        if (form.strides[axis] == 0)
            form.shape[axis] = 1;
    return form;
}

bool is_broadcast(const singa_operand *form)
{
    singa_operand distinct = distinct_part(*form);
    return element_count(&distinct) != element_count(form);
}

singa_operand swap_axes(singa_operand form, int first, int second)
{
    singa_operand swapped = form;
    swapped.shape[first] = form.shape[second];
    swapped.shape[second] = form.shape[first];
    swapped.strides[first] = form.strides[second];
    swapped.strides[second] = form.strides[first];
    return swapped;
}

singa_operand split_axis(singa_operand form, int axis, int64_t outer_size)
{
    for (int later = form.rank++; later > axis; later--) {
        form.shape[later] = form.shape[later - 1];
        form.strides[later] = form.strides[later - 1];
    }
    form.shape[axis] = outer_size;
    form.shape[axis + 1] /= outer_size;
    form.strides[axis] *= form.shape[axis + 1];
    return form;
}

singa_operand flattened(singa_operand form)
{
    form.shape[0] = element_count(&form);
    form.strides[0] = 1;
    form.rank = 1;
    return form;
}

void complete_strides(const singa_operand *form, int64_t strides[SINGA_MAX_RANK])
{
    int64_t whole = 1;
    for (int axis = 0; axis < form->rank; axis++)
        if (form->shape[axis] > 1 && form->shape[axis] * form->strides[axis] > whole)
            whole = form->shape[axis] * form->strides[axis];
    singa_operand usual = is_row_major(form) ? row_major(*form) : *form;
    for (int axis = 0; axis < form->rank; axis++)
        strides[axis] = usual.strides[axis] || form->shape[axis] > 1 ? usual.strides[axis] : whole;
}

void set_window(problem *posed, const singa_window *window)
{
    for (int side = 0; side < 2; side++) {
        posed->kernel[side] = window->kernel[side];
        posed->stride[side] = window->stride[side];
        posed->gap[side] = window->dilation[side] - 1;
        posed->pad_before[side] = window->pad_before[side];
        posed->pad_after[side] = window->pad_after[side];
    }
}
