/* MATMUL. */
#include "trial.h"

/* Multiplications in one product. The larger passes several cache blocks along some axis. */
enum { SMALL_WORK = 60000, LARGE_WORK = 6000000 };

/* Rows, depth and columns that all span several tiles, or that are all round. */
static singa_shape draw_even_extents(conform_trial *trial, int64_t batch)
{
    enum { TILE = 16, SHORTEST = 4 * TILE, LONGEST = 17 * TILE };
    int64_t budget = trial->large ? LARGE_WORK : SMALL_WORK;
    singa_shape drawn = {.rank = 3};
    int64_t work = 0;
    do {
        for (int axis = 0; axis < 3; axis++) {
            int64_t size =
                trial->large ? draw_between(trial, SHORTEST, LONGEST) : draw_width(trial, LONGEST);
            drawn.sizes[axis] = trial->large && trial->plain ? size - size % TILE : size;
        }
        work = batch * count_of(drawn);
    } while (work > budget || (trial->large && work < budget / 2));
    return drawn;
}

/* Rows, depth and columns, with the longest no more than the largest cache block a few times. */
static singa_shape draw_extents(conform_trial *trial, int64_t batch)
{
    enum { LONGEST = 2500, MOST_ELEMENTS = 200000 };
    if (trial->plain || (trial->large && one_in(trial, 2)))
        return draw_even_extents(trial, batch);
    for (;;) {
        singa_shape drawn = draw_sizes(trial, 3, (trial->large ? LARGE_WORK : SMALL_WORK) / batch);
        bool fits = true;
        for (int axis = 0; axis < 3; axis++)
            fits &= drawn.sizes[axis] <= LONGEST &&
                    batch * count_of(drawn) / drawn.sizes[axis] <= MOST_ELEMENTS;
        if (!fits)
            continue;
        if (trial->empty)
            drawn.sizes[draw_axis(trial, drawn)] = 0;
        return drawn;
    }
}

static form draw_matrix(conform_trial *trial, form batch, const char *name, int64_t rows,
                        int64_t columns)
{
    batch.name = name;
    batch.order = one_in(trial, 2) ? TRANSPOSED : ROW_MAJOR;
    if (one_in(trial, 4))
        batch.broadcast = (1U << batch.shape.rank) - 1;
    batch.shape.sizes[batch.shape.rank++] = rows;
    batch.shape.sizes[batch.shape.rank++] = columns;
    return batch;
}

/* A row most often, as in a linear layer; otherwise a column or a whole matrix. */
static operand *draw_bias(conform_trial *trial, form result)
{
    uint32_t last = 1U << (result.shape.rank - 1);
    const uint32_t broadcasts[] = {~last, ~last, ~last, ~(last >> 1), 0};
    result.name = "bias";
    result.broadcast = trial->plain ? ~last : DRAW_FROM(trial, broadcasts);
    result.distinct = true;
    return draw_input(trial, result);
}

void draw_tf32(conform_trial *trial, request *call)
{
    call->allows_tf32 = call->outputs[0]->form.dtype == SINGA_FLOAT32 && one_in(trial, 8);
    if (call->allows_tf32)
        describe(trial, "; TF32 is allowed");
}

number total_of_products(const request *call, sum products)
{
    /* Hardware may cut each factor short, and not round it. */
    const double tf32_epsilon = 0x1p-10;
    if (call->allows_tf32)
        products.inherited += 2 * tf32_epsilon * products.magnitude;
    return total_of(products, call->outputs[0]->form.dtype);
}

void check_matmul(conform_trial *trial)
{
    form batch = {.dtype = draw_float_dtype(trial)};
    batch.shape.rank = one_in(trial, 3) ? (int)draw_between(trial, 1, 2) : 0;
    for (int axis = 0; axis < batch.shape.rank; axis++)
        batch.shape.sizes[axis] = draw_size(trial, 4);
    singa_shape extents = draw_extents(trial, count_of(batch.shape));
    int64_t rows = extents.sizes[0];
    int64_t depth = extents.sizes[1];
    int64_t columns = extents.sizes[2];

    describe(trial, "matmul");
    singa_matmul_parameters parameters = {0};
    request call = {REQUEST(SINGA_OP_MATMUL, parameters)};
    operand *a = call.inputs[0] = draw_input(trial, draw_matrix(trial, batch, "a", rows, depth));
    operand *b = call.inputs[1] = draw_input(trial, draw_matrix(trial, batch, "b", depth, columns));
    sprinkle(trial, one_in(trial, 2) ? a : b);
    form result = draw_matrix(trial, batch, "y", rows, columns);
    result.broadcast = 0;
    result.order = unusual(trial, 6) ? TRANSPOSED : ROW_MAJOR;
    operand *bias = epilogue_has_bias(trial) ? draw_bias(trial, result) : NULL;
    call.inputs[SINGA_INPUT_BIAS] = bias;
    parameters.activation = draw_epilogue(trial, &call, result);

    draw_tf32(trial, &call);

    sum *sums = allocate(trial, count_of(result.shape), sizeof *sums);
    for (int64_t row = 0; row < count_of(batch.shape) * rows; row++) {
        for (int64_t inner = 0; inner < depth; inner++) {
            double left = a->values[row * depth + inner].real;
            const number *right = &b->values[(row / rows * depth + inner) * columns];
            for (int64_t column = 0; column < columns; column++)
                add_term(&sums[row * columns + column], left * right[column].real);
        }
    }
    for (int64_t position = 0; position < call.outputs[0]->count; position++)
        expect_epilogue(&call, parameters.activation, position,
                        total_of_products(&call, sums[position]),
                        bias ? &bias->values[position] : NULL);
    submit(trial, &call);
}
