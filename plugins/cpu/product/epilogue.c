/* The epilogue of sums that are not in a register tile. */
#include "epilogue.h"

enum {
    /* Fewer values are stored sooner one by one. Only AVX-512 has a fast masked store. */
    FEWEST_LANES = LANES == 16 ? 3 : LANES,
    STACKED_COLUMNS = 128 /* at a time, on the stack */
};

bool set_activation(const cpu_device *device, const singa_request *request, product_output *output)
{
    singa_function function = *(const singa_function *)request->parameters;
    output->relu = function == SINGA_FN_RELU;
    if (function == SINGA_FN_NONE || output->relu)
        return true;
    output->activation = device->isa->loops->functions[function];
    return output->activation && output->y.column_stride == 1 && !request->inputs[SINGA_INPUT_GATE];
}

/* `count` adjacent columns, from 1 to LANES. */
ALWAYS_INLINE void finish_vector(const product_output *output, int64_t column, vector value,
                                 int64_t count)
{
    if (output->bias.data)
        value += vector_load_up_to(output->bias.data + column, count);
    if (output->residual.data)
        value += vector_load_up_to(output->residual.data + column, count);
    if (output->relu)
        value = vector_relu(value);
    if (output->gate.data)
        value = vector_gate(value, vector_load_up_to(output->gate.data + column, count));
    vector_store_up_to((float *)output->y.data + column, value, count);
}

ALWAYS_INLINE void finish_one(const product_output *output, int64_t row, int64_t column,
                              float value)
{
    if (output->bias.data)
        value += *matrix_element(&output->bias, row, column);
    if (output->residual.data)
        value += *matrix_element(&output->residual, row, column);
    if (output->relu && value < 0)
        value = 0;
    if (output->gate.data && *matrix_element(&output->gate, row, column) <= 0)
        value = 0;
    *matrix_element(&output->y, row, column) = value;
}

void finish_values(const product_output *output, int64_t row, int64_t first, const float *values,
                   int64_t count)
{
    int64_t index = 0;
    if (count >= FEWEST_LANES && has_adjacent_columns(output)) {
        /* A copy, which the compiler knows that no store can change. */
        const product_output line = output_from(*output, row, first);
        for (; index + LANES <= count; index += LANES)
            finish_vector(&line, index, vector_load(values + index), LANES);
        if (count - index >= FEWEST_LANES) {
            finish_vector(&line, index, vector_load_partial(values + index, (int)(count - index)),
                          count - index);
            return;
        }
    }
    for (; index < count; index++)
        finish_one(output, row, first + index, values[index]);
}

void finish_parts(const product_output *output, int64_t row, int64_t columns, const float *sums,
                  int parts, int64_t step)
{
    for (int64_t first = 0; first < columns; first += STACKED_COLUMNS) {
        int64_t count = smaller(STACKED_COLUMNS, columns - first);
        float values[STACKED_COLUMNS];
        for (int64_t column = 0; column < count; column += LANES) {
            const float *source = sums + first + column;
            vector total = vector_load_up_to(source, count - column);
            for (int part = 1; part < parts; part++)
                total += vector_load_up_to(source + part * step, count - column);
            vector_store(values + column, total);
        }
        finish_values(output, row, first, values, count);
    }
    activate_row(output, row, columns);
}

void finish_transposed(const product_output *output, int64_t rows, int64_t columns,
                       const float *sums, int64_t stride)
{
    for (int64_t first = 0; first < columns; first += STACKED_COLUMNS) {
        int64_t count = smaller(STACKED_COLUMNS, columns - first);
        for (int64_t row = 0; row < rows; row += LANES) {
            float values[LANES][STACKED_COLUMNS];
            for (int64_t column = 0; column < count; column += LANES) {
                vector square[LANES];
                UNROLL
                for (int lane = 0; lane < LANES; lane++)
                    square[lane] = vector_load(
                        sums + smaller(first + column + lane, columns - 1) * stride + row);
                vector_transpose(square);
                UNROLL
                for (int lane = 0; lane < LANES; lane++)
                    vector_store(&values[lane][column], square[lane]);
            }
            for (int lane = 0; lane < LANES && row + lane < rows; lane++)
                finish_values(output, row + lane, first, values[lane], count);
        }
    }
}
