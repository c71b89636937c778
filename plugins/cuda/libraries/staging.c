/* Derives layouts, scratch and the steps around a library's call. Calls no library. */
#include "staging.h"

#include <string.h>

view input_view(const singa_request *request, int slot)
{
    if (slot >= request->input_count || !request->inputs[slot])
        return (view){0};
    return (view){*request->inputs[slot], {IN_INPUTS, slot, 0}};
}

view output_view(const singa_request *request, int slot)
{
    return (view){*request->outputs[slot], {IN_OUTPUTS, slot, 0}};
}

singa_operand dense_layout(const singa_operand *like, const int *order)
{
    singa_operand layout = *like;
    int64_t stride = 1;
    for (int position = like->rank - 1; position >= 0; position--) {
        int axis = order ? order[position] : position;
        layout.strides[axis] = like->shape[axis] == 1 ? 0 : stride;
        stride *= like->shape[axis];
    }
    return layout;
}

bool same_strides(const singa_operand *a, const singa_operand *b)
{
    return memcmp(a->strides, b->strides, a->rank * sizeof a->strides[0]) == 0;
}

view transposed(view matrices)
{
    view result = matrices;
    int last = matrices.layout.rank - 1;
    for (int side = 0; side < 2 && is_present(&matrices); side++) {
        result.layout.shape[last - side] = matrices.layout.shape[last - 1 + side];
        result.layout.strides[last - side] = matrices.layout.strides[last - 1 + side];
    }
    return result;
}

place reserve_scratch(staging *staged, size_t bytes)
{
    if (bytes == 0)
        return (place){NOWHERE, 0, 0};
    place start = {IN_SCRATCH, 0, staged->scratch_bytes};
    staged->scratch_bytes += (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
    return start;
}

view scratch_view(staging *staged, singa_operand layout)
{
    layout.alignment = SINGA_ALIGNMENT;
    layout.alias = -1;
    size_t bytes = (size_t)element_span(&layout) * singa_dtype_size(layout.dtype);
    return (view){layout, reserve_scratch(staged, bytes)};
}

static aid *add_aid(staging *staged, view source, view destination, bool follows)
{
    aid *added = &staged->aids[staged->aid_count++];
    source.layout.alias = -1;
    *added = (aid){.op = SINGA_OP_COPY,
                   .input_count = 1,
                   .inputs = {source},
                   .output = destination,
                   .follows = follows};
    return added;
}

void stage_copy(staging *staged, view source, view destination)
{
    add_aid(staged, source, destination, false);
}

bool serves_as(const singa_operand *given, const singa_operand *wanted)
{
    return given->dtype == wanted->dtype && given->alignment >= VECTOR_BYTES &&
           same_strides(given, wanted);
}

view stage_input(staging *staged, view input, singa_operand layout)
{
    if (serves_as(&input.layout, &layout))
        return input;
    view copy = scratch_view(staged, layout);
    stage_copy(staged, input, copy);
    return copy;
}

view stage_output(staging *staged, view output, singa_operand layout)
{
    if (serves_as(&output.layout, &layout))
        return output;
    view copy = scratch_view(staged, layout);
    add_aid(staged, copy, output, true);
    return copy;
}

epilogue epilogue_of(const singa_request *request, singa_function activation)
{
    return (epilogue){input_view(request, SINGA_INPUT_BIAS),
                      input_view(request, SINGA_INPUT_RESIDUAL), activation,
                      input_view(request, SINGA_INPUT_GATE)};
}

bool overwrites_residual(const epilogue *rest, view result)
{
    return is_present(&rest->residual) && rest->residual.layout.alias >= 0 &&
           result.place.area == IN_OUTPUTS;
}

bool can_finish(const epilogue *rest, view result)
{
    if (overwrites_residual(rest, result))
        return false;
    /* RELU and GATE only choose, so they may follow the rounding to 16 bits. */
    bool only_chooses = !is_present(&rest->bias) && !is_present(&rest->residual) &&
                        (rest->activation == SINGA_FN_NONE || rest->activation == SINGA_FN_RELU);
    return only_chooses || !is_narrow(result.layout.dtype);
}

/* Returns the number of the new value. */
static int add_instruction(aid *pass, singa_function function, int a, int b)
{
    singa_pointwise_parameters *program = &pass->program;
    program->instructions[program->count] =
        (singa_instruction){.function = function,
                            .dtype = singa_dtype_arithmetic(pass->output.layout.dtype),
                            .arguments = {a, b}};
    return (int)program->count++;
}

static int combine(aid *pass, singa_function function, int value, const view *operand)
{
    if (!is_present(operand))
        return value;
    pass->inputs[pass->input_count] = *operand;
    int loaded = add_instruction(pass, SINGA_FN_LOAD, pass->input_count++, 0);
    return add_instruction(pass, function, value, loaded);
}

void stage_epilogue(staging *staged, const epilogue *rest, view result, view y)
{
    bool in_place = result.place.area == IN_OUTPUTS;
    bool is_empty = !is_present(&rest->bias) && !is_present(&rest->residual) && !rest->activation &&
                    !is_present(&rest->gate);
    if (is_empty && in_place)
        return;
    aid *pass = add_aid(staged, result, y, true);
    if (is_empty)
        return;
    pass->op = SINGA_OP_POINTWISE;
    pass->inputs[0].layout.alias = in_place ? 0 : -1;
    int value = add_instruction(pass, SINGA_FN_LOAD, 0, 0);
    value = combine(pass, SINGA_FN_ADD, value, &rest->bias);
    value = combine(pass, SINGA_FN_ADD, value, &rest->residual);
    if (rest->activation)
        value = add_instruction(pass, rest->activation, value, 0);
    combine(pass, SINGA_FN_GATE, value, &rest->gate);
}
