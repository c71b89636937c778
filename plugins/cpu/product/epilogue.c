/* The epilogue of sums that are not in a register tile. */
#include "epilogue.h"

bool set_activation(const cpu_device *device, const singa_request *request, product_output *output)
{
    singa_function function = *(const singa_function *)request->parameters;
    output->relu = function == SINGA_FN_RELU;
    if (function == SINGA_FN_NONE || output->relu)
        return true;
    output->activation = device->isa->loops->functions[function];
    return output->activation && output->y.column_stride == 1 && !request->inputs[SINGA_INPUT_GATE];
}

ALWAYS_INLINE vector load_from(const matrix *m, int64_t row, int64_t column, bool whole)
{
    const float *first = matrix_element(m, row, column);
    return whole ? vector_load(first) : vector_splat(*first);
}

/* For a whole vector of adjacent columns, or for one column. */
ALWAYS_INLINE vector finished(const product_output *output, int64_t row, int64_t column,
                              vector value, bool whole)
{
    if (output->bias.data)
        value += load_from(&output->bias, row, column, whole);
    if (output->residual.data)
        value += load_from(&output->residual, row, column, whole);
    if (output->relu)
        value = vector_relu(value);
    if (output->gate.data)
        value = vector_gate(value, load_from(&output->gate, row, column, whole));
    return value;
}

void finish_values(const product_output *output, int64_t row, int64_t first, const float *values,
                   int64_t count)
{
    int64_t index = 0;
    if (count >= LANES && has_adjacent_columns(output)) {
        /* A copy, which the compiler knows that no store can change. */
        const product_output line = output_from(*output, row, first);
        for (; index + LANES <= count; index += LANES)
            vector_store((float *)line.y.data + index,
                         finished(&line, 0, index, vector_load(values + index), true));
    }
    for (; index < count; index++)
        *matrix_element(&output->y, row, first + index) =
            finished(output, row, first + index, vector_splat(values[index]), false)[0];
}
