/* Takes the sums at Winograd's points back to squares of outputs, and stores those. */
#include "winograd_axis.h"

/* The transforms turn infinities into NaN, and may overflow where the definition does not. */
static float by_definition(const square_operands *operands, square output, int64_t column)
{
    const square_grid *grid = operands->grid;
    const weight_source *source = operands->filters;
    const float *filter = operands->weights + source->first + column * source->column_stride;
    float sum = 0;
    for (int tap = 0; tap < TAPS * TAPS; tap++) {
        int64_t y = grid->height.origin + output.row + tap / TAPS;
        int64_t x = grid->width.origin + output.column + tap % TAPS;
        bool inside = y >= 0 && y < grid->height.size && x >= 0 && x < grid->width.size;
        int64_t pixel = (output.image * grid->height.size + y) * grid->width.size + x;
        const float *weight =
            filter + tap / TAPS * source->tap_strides[0] + tap % TAPS * source->tap_strides[1];
        /* Stopping at NaN keeps a network that has diverged from crawling. */
        for (int64_t channel = 0; channel < source->channels && !isnan(sum); channel++)
            sum += (inside ? operands->pixels[pixel * source->channels + channel] : 0) *
                   weight[channel * source->channel_stride];
    }
    return sum;
}

/* Mends and stores a row of a square, of which some output is not finite. */
static __attribute__((noinline, cold)) void finish_slowly(const square_operands *operands,
                                                          square at, int64_t column, int64_t lanes,
                                                          float values[LARGE_SIDE][LANES])
{
    const square_grid *grid = operands->grid;
    for (int place = 0; place < grid->side && at.column < grid->width.outputs; place++) {
        for (int64_t lane = 0; lane < lanes; lane++)
            if (!isfinite(values[place][lane]))
                values[place][lane] = by_definition(operands, at, column + lane);
        finish_values(&operands->output, output_pixel(grid, at), column, values[place], lanes);
        at.column++;
    }
}

/* One vector of a square's outputs. The compiler knows that no store changes these copies. */
typedef struct output_vector {
    product_output output;
    square at;
    int64_t column;
    int64_t offset; /* of its first value in y, the residual and the gate */
    int64_t line_stride;
    int64_t rows;
} output_vector;

ALWAYS_INLINE void finish_line(const product_output *output, int64_t offset, vector bias,
                               vector *values, int64_t count, int64_t lanes)
{
    int64_t pitch = output->y.row_stride;
    if (output->bias.data)
        EACH_BELOW (place, count, LARGE_SIDE)
            values[place] += bias;
    if (output->residual.data)
        EACH_BELOW (place, count, LARGE_SIDE)
            values[place] +=
                vector_load_up_to(output->residual.data + offset + place * pitch, lanes);
    if (output->relu)
        EACH_BELOW (place, count, LARGE_SIDE)
            values[place] = vector_relu(values[place]);
    if (output->gate.data)
        EACH_BELOW (place, count, LARGE_SIDE)
            values[place] =
                vector_gate(values[place],
                            vector_load_up_to(output->gate.data + offset + place * pitch, lanes));
    EACH_BELOW (place, count, LARGE_SIDE)
        vector_store_up_to((float *)output->y.data + offset + place * pitch, values[place], lanes);
}

ALWAYS_INLINE vector load_bias(const matrix *bias, int64_t column, int64_t lanes)
{
    if (!bias->data)
        return vector_splat(0);
    if (bias->column_stride == 1)
        return vector_load_up_to(bias->data + column, lanes);
    float values[LANES] = {0};
    for (int64_t lane = 0; lane < lanes; lane++)
        values[lane] = *matrix_element(bias, 0, column + lane);
    return vector_load(values);
}

/* `count` of the square's columns lie in the image. */
ALWAYS_INLINE void finish_vector(const square_operands *operands, const output_vector *target,
                                 float *sums, int64_t point_stride, int side, int64_t count,
                                 int64_t lanes)
{
    const int span = side + TAPS - 1;
    vector m[MOST_POINTS];
    EACH_PLACE (row, span) {
        EACH_PLACE (place, span) {
            m[row * span + place] = vector_load(sums);
            sums = next_plane(sums, point_stride);
        }
        gather_sums(m + row * span, 1, side);
    }
    vector total = vector_splat(0);
    EACH_PLACE (place, side) {
        gather_sums(m + place, span, side);
        vector column_total = m[place];
        EACH_PLACE (row, side - 1)
            column_total += m[(row + 1) * span + place];
        total += column_total;
    }
    if (__builtin_expect(vector_any(vector_is_nan(total * 0)), 0)) {
        float values[LARGE_SIDE][LARGE_SIDE][LANES];
        EACH_PLACE (row, side)
            EACH_PLACE (place, side)
                vector_store(values[row][place], m[row * span + place]);
        for (square at = target->at; at.row < target->at.row + smaller(side, target->rows);
             at.row++)
            finish_slowly(operands, at, target->column, lanes, values[at.row - target->at.row]);
        return;
    }
    vector bias = load_bias(&target->output.bias, target->column, lanes);
    EACH_PLACE (row, side)
        if (row < target->rows)
            finish_line(&target->output, target->offset + row * target->line_stride, bias,
                        m + row * span, smaller(side, count), lanes);
}

static void activate_square(const square_operands *operands, square at, cpu_range columns)
{
    const square_grid *grid = operands->grid;
    product_output output = output_from(operands->output, output_pixel(grid, at), columns.begin);
    for (int64_t row = 0; row < smaller(grid->side, grid->height.outputs - at.row); row++)
        for (int64_t place = 0; place < smaller(grid->side, grid->width.outputs - at.column);
             place++)
            activate_row(&output, row * grid->width.outputs + place, columns.end - columns.begin);
}

ALWAYS_INLINE void finish_all(const square_operands *operands, planes sums, cpu_range squares,
                              cpu_range columns, int side)
{
    const square_grid grid = *operands->grid;
    int64_t pitch = operands->output.y.row_stride;
    output_vector target = {.output = operands->output,
                            .at = square_at(&grid, squares.begin),
                            .line_stride = grid.width.outputs * pitch};
    for (int64_t index = 0; index < squares.end - squares.begin; index++) {
        int64_t count = grid.width.outputs - target.at.column;
        target.rows = grid.height.outputs - target.at.row;
        for (int64_t column = columns.begin; column < columns.end; column += LANES) {
            float *first =
                sums.data + index * RUN + channel_offset(sums.run_stride, column - columns.begin);
            int64_t lanes = smaller(LANES, columns.end - column);
            target.column = column;
            target.offset = output_pixel(&grid, target.at) * pitch + column;
            if (count >= side && lanes == LANES)
                finish_vector(operands, &target, first, sums.point_stride, side, side, LANES);
            else
                finish_vector(operands, &target, first, sums.point_stride, side, count, lanes);
        }
        if (target.output.activation)
            activate_square(operands, target.at, columns);
        target.at = square_after(&grid, target.at);
    }
}

void finish_squares(const square_operands *operands, planes sums, cpu_range squares,
                    cpu_range columns)
{
    if (operands->grid->side == SMALL_SIDE)
        finish_all(operands, sums, squares, columns, SMALL_SIDE);
    else
        finish_all(operands, sums, squares, columns, LARGE_SIDE);
}
