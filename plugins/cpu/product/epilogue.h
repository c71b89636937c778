/* Where the sums of a product or a convolution go, and what is done to them on the way. */
#ifndef SINGA_CPU_EPILOGUE_H
#define SINGA_CPU_EPILOGUE_H

#include "base/loops.h"
#include "simd.h"

#define set_activation ISA(set_activation)
#define finish_values ISA(finish_values)
#define finish_parts ISA(finish_parts)
#define finish_transposed ISA(finish_transposed)

/* Element (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct matrix {
    const float *data;
    int64_t row_stride;
    int64_t column_stride;
} matrix;

/* y = GATE(activation((r + bias) + residual), gate), leaving out the parts whose data is NULL.
 * y may alias residual. Any strides work, but only column strides of 1 are fast. */
typedef struct product_output {
    matrix y;
    matrix bias;
    matrix residual;
    matrix gate;
    bool relu;
    function_loop *activation; /* any other, which needs adjacent columns in y, and no gate */
} product_output;

static inline matrix matrix_from(matrix m, int64_t row, int64_t column)
{
    if (m.data)
        m.data += row * m.row_stride + column * m.column_stride;
    return m;
}

static inline product_output output_from(product_output output, int64_t row, int64_t column)
{
    output.y = matrix_from(output.y, row, column);
    output.bias = matrix_from(output.bias, row, column);
    output.residual = matrix_from(output.residual, row, column);
    output.gate = matrix_from(output.gate, row, column);
    return output;
}

/* Gives the output the addresses of a run's y and epilogue operands. */
static inline product_output output_bound(product_output output, const singa_arguments *arguments)
{
    output.y.data = output_address(arguments, 0);
    output.bias.data = input_address(arguments, SINGA_INPUT_BIAS);
    output.residual.data = input_address(arguments, SINGA_INPUT_RESIDUAL);
    output.gate.data = input_address(arguments, SINGA_INPUT_GATE);
    return output;
}

static inline float *matrix_element(const matrix *m, int64_t row, int64_t column)
{
    return (float *)m->data + row * m->row_stride + column * m->column_stride;
}

static inline bool has_adjacent_columns(const product_output *output)
{
    return output->y.column_stride == 1 &&
           (!output->bias.data || output->bias.column_stride == 1) &&
           (!output->residual.data || output->residual.column_stride == 1) &&
           (!output->gate.data || output->gate.column_stride == 1);
}

/* Gives the output the request's activation. Fails for one that it cannot apply. */
bool set_activation(const cpu_device *device, const singa_request *request, product_output *output);

/* Stores `count` sums in a row of y from column `first` on, with all but `activation` applied. */
void finish_values(const product_output *output, int64_t row, int64_t first, const float *values,
                   int64_t count);

/* The same for a whole block, whose r(i, j) is sums[j * stride + i]. The rows of `sums` are padded
 * to whole vectors. */
void finish_transposed(const product_output *output, int64_t rows, int64_t columns,
                       const float *sums, int64_t stride);

/* Finishes a whole row, activation included, whose sums are in `parts` that lie `step` apart and
 * are added in order. */
void finish_parts(const product_output *output, int64_t row, int64_t columns, const float *sums,
                  int parts, int64_t step);

/* Follows the stores. It is the loop of POINTWISE, so fusing changes no bit. */
static inline void activate_row(const product_output *output, int64_t row, int64_t columns)
{
    float *y = matrix_element(&output->y, row, 0);
    if (output->activation)
        output->activation(y, y, y, y, columns);
}

#endif
