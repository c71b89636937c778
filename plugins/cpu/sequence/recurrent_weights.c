/* A recurrent layer's weights and biases, in the order of the gates' columns. */
#include "dots.h"
#include "recurrent.h"

static const float *weight_row(const recurrent_layer *layer, const singa_arguments *arguments,
                               int side, int64_t row)
{
    return input_row(layer, arguments, SINGA_RECURRENT_INPUT_WEIGHT + side, row, 0);
}

static vector bias_of(const singa_arguments *arguments, int side, cpu_range rows)
{
    const float *bias = present_address(arguments->inputs[SINGA_RECURRENT_INPUT_BIAS + side]);
    return vector_load_up_to(bias + rows.begin, length_of(rows));
}

void pack_gate_columns(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                       cpu_range columns, panel_matrix packed)
{
    for (int64_t column = columns.begin; column < columns.end; column += LANES) {
        cpu_range rows = weight_rows_of(layer, column);
        const float *sources[LANES] = {0};
        for (int64_t row = rows.begin; row < rows.end; row++)
            sources[row - rows.begin] = weight_row(layer, arguments, side, row);
        put_columns(panel_cell(packed, 0, column), sources, (int)length_of(rows),
                    depth_of(layer, side));
    }
}

void pack_gate_rows(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                    cpu_range columns, panel_matrix packed)
{
    int64_t depth = depth_of(layer, side);
    for (int64_t column = columns.begin; column < columns.end; column += LANES) {
        cpu_range rows = weight_rows_of(layer, column);
        int64_t lane = 0;
        for (; lane < length_of(rows); lane++)
            put_row(packed, column + lane, weight_row(layer, arguments, side, rows.begin + lane),
                    depth);
        for (; lane < LANES; lane++)
            for (int64_t k = 0; k < depth; k += LANES)
                vector_store(panel_cell(packed, column + lane, k), vector_splat(0));
    }
}

void pack_bias(const recurrent_layer *layer, const singa_arguments *arguments, int side,
               cpu_range columns, panel_matrix packed)
{
    for (int64_t column = columns.begin; column < columns.end; column += LANES)
        vector_store(panel_cell(packed, 0, column),
                     bias_of(arguments, side, weight_rows_of(layer, column)));
}

void multiply_by_dots(const recurrent_layer *layer, const singa_arguments *arguments, int side,
                      cpu_range columns, const float *operand, panel_matrix sums)
{
    int64_t stride = layer->strides.inputs[SINGA_RECURRENT_INPUT_WEIGHT + side][0];
    for (int64_t column = columns.begin; column < columns.end; column += LANES) {
        cpu_range rows = weight_rows_of(layer, column);
        float *target = panel_cell(sums, 0, column - columns.begin);
        dot_rows(target, weight_row(layer, arguments, side, rows.begin), stride, length_of(rows),
                 operand, depth_of(layer, side));
        vector_store(target, vector_load(target) + bias_of(arguments, side, rows));
    }
}
