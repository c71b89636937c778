/* MATMUL: y = a b, with an epilogue. */
#include "ops/op.h"

static bool check_matmul(struct call *call)
{
    const singa_tensor *a = call->inputs[0];
    const singa_tensor *b = call->inputs[1];
    int rank = rank_of(a);
    if (rank < 2 || rank_of(b) != rank || size_of(a, rank - 1) != size_of(b, rank - 2))
        return call_fail(call,
                         "cannot multiply %s by %s; the first needs as many columns as the second "
                         "has rows",
                         SHAPE_TEXT(a), SHAPE_TEXT(b));
    singa_shape shape = shape_of(a);
    shape.sizes[rank - 1] = size_of(b, rank - 1);
    singa_shape b_shape = shape;
    b_shape.sizes[rank - 2] = size_of(b, rank - 2);
    return expect_float(call, a, "the first operand") &&
           expect_operand(call, b, "the second operand", dtype_of(a), b_shape) &&
           expect_operand(call, call->inputs[SINGA_INPUT_BIAS], "the bias", dtype_of(a), shape) &&
           expect_output(call, 0, dtype_of(a), shape, ROW_MAJOR) && expect_epilogue(call);
}

/* Reached with an epilogue that the plugin declines, or with nothing to add up. */
static void decompose_matmul(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *a = call->inputs[0];
    singa_tensor *product =
        singa_tensor_count(a) == 0
            ? singa_zeros(scope, dtype_of(a), shape_of(call->outputs[0]))
            : apply_into(scope, SINGA_OP_MATMUL, NULL, INPUTS(a, call->inputs[1]), NULL);
    finish_with_epilogue(call, product, call->inputs[SINGA_INPUT_BIAS]);
}

const struct op_definition op_matmul = {
    .name = "matmul",
    .parameter_size = sizeof(singa_matmul_parameters),
    .input_count = SINGA_INPUT_GATE + 1,
    .output_count = 1,
    .optional_inputs = SLOT(SINGA_INPUT_BIAS) | RESIDUAL_AND_GATE,
    .aliasing_inputs = SLOT(SINGA_INPUT_RESIDUAL),
    .base = true,
    .has_epilogue = true,
    .check = check_matmul,
    .decompose = decompose_matmul,
};

/* x [..., K] by matrix [K, N]. The leading axes become rows: one large product is faster than many
 * small ones, and gives the matrix's gradient without a sum over the batch. */
static singa_tensor *multiply_rows(singa_scope *scope, singa_tensor *x, singa_tensor *matrix,
                                   singa_tensor *bias)
{
    if (!matrix)
        return NULL;
    singa_shape shape = shape_of(x);
    int64_t depth = shape.sizes[--shape.rank];
    int64_t rows = shape_count(&shape);
    int64_t columns = shape.sizes[shape.rank++] = size_of(matrix, 1);

    if (shape.rank != 2)
        x = singa_reshape(scope, x, SINGA_SHAPE(rows, depth));
    if (bias)
        bias = singa_expand(scope, bias, SINGA_SHAPE(rows, columns));
    singa_tensor *y = apply_into(scope, SINGA_OP_MATMUL, NULL, INPUTS(x, matrix, bias), NULL);
    return shape.rank == 2 ? y : singa_reshape(scope, y, shape);
}

static singa_tensor *expand_batch(singa_scope *scope, singa_tensor *x, singa_shape batch)
{
    batch.sizes[batch.rank++] = size_of(x, rank_of(x) - 2);
    batch.sizes[batch.rank++] = size_of(x, rank_of(x) - 1);
    return singa_expand(scope, x, batch);
}

static singa_tensor *multiply_batches(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    if (!a)
        return NULL;
    singa_shape batch = shape_of(a);
    singa_shape other = shape_of(b);
    batch.rank -= 2;
    other.rank -= 2;
    if (!shape_broadcast(&batch, &other))
        return refuse(scope, "matmul: the leading axes of %s and %s do not broadcast",
                      SHAPE_TEXT(a), SHAPE_TEXT(b));
    a = expand_batch(scope, a, batch);
    b = expand_batch(scope, b, batch);
    return apply_into(scope, SINGA_OP_MATMUL, NULL, INPUTS(a, b), NULL);
}

singa_tensor *singa_matmul(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    if (!check_tensor(scope, "matmul", a) || !check_tensor(scope, "matmul", b))
        return NULL;
    if (rank_of(a) == 0 || rank_of(b) == 0 ||
        singa_tensor_size(a, -1) != singa_tensor_size(b, rank_of(b) == 1 ? 0 : -2))
        return refuse(scope,
                      "matmul: cannot multiply %s by %s; the first needs as many columns as the "
                      "second has rows",
                      SHAPE_TEXT(a), SHAPE_TEXT(b));
    a = autocast(scope, a);
    b = autocast(scope, b);
    if (!a || !b)
        return NULL;
    if (rank_of(b) == 1)
        return singa_squeeze(scope, multiply_rows(scope, a, singa_unsqueeze(scope, b, 1), NULL),
                             -1);
    if (rank_of(b) == 2)
        return multiply_rows(scope, a, b, NULL);
    if (rank_of(a) == 1)
        return singa_squeeze(scope, multiply_batches(scope, singa_unsqueeze(scope, a, 0), b), -2);
    return multiply_batches(scope, a, b);
}

singa_tensor *singa_linear(singa_scope *scope, singa_tensor *x, singa_tensor *weight,
                           singa_tensor *bias)
{
    if (!check_tensor(scope, "linear", x) || !check_tensor(scope, "linear", weight))
        return NULL;
    if (rank_of(x) == 0 || rank_of(weight) != 2 || singa_tensor_size(x, -1) != size_of(weight, 1))
        return refuse(scope,
                      "linear: the input %s does not fit the weight %s; they must be [..., in] and "
                      "[out, in]",
                      SHAPE_TEXT(x), SHAPE_TEXT(weight));
    if (bias && (rank_of(bias) != 1 || size_of(bias, 0) != size_of(weight, 0)))
        return refuse(scope,
                      "linear: the bias %s does not fit the weight %s; they must be [out] and "
                      "[out, in]",
                      SHAPE_TEXT(bias), SHAPE_TEXT(weight));
    x = autocast(scope, x);
    bias = autocast(scope, bias);
    return multiply_rows(scope, x, singa_transpose(scope, autocast(scope, weight), 0, 1), bias);
}
