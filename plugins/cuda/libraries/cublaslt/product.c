/* Derives cuBLASLt's matrices and epilogue from a MATMUL. Calls no library. */
#include "product.h"

/* A launch grid's third side, along which kernels lay out a batch, ends here. */
enum { MOST_BATCH = 65535 };

static int64_t batch_count_of(const singa_operand *layout)
{
    return element_count(layout) / layout->shape[layout->rank - 2] /
           layout->shape[layout->rank - 1];
}

/* The one stride that walks all the leading axes, or -1. */
static int64_t batch_stride_of(const singa_operand *layout)
{
    int64_t stride = 0;
    int64_t count = 1;
    for (int axis = layout->rank - 3; axis >= 0; axis--) {
        if (count == 1)
            stride = layout->strides[axis];
        else if (layout->shape[axis] > 1 && layout->strides[axis] != stride * count)
            return -1;
        count *= layout->shape[axis];
    }
    return stride;
}

/* Fails unless the operand's columns are adjacent elements, and do not overlap. */
static bool as_column_major(view operand, matrix *result)
{
    const singa_operand *layout = &operand.layout;
    const int64_t *shape = &layout->shape[layout->rank - 2];
    const int64_t *strides = &layout->strides[layout->rank - 2];
    int64_t leading = shape[1] == 1 ? shape[0] : strides[1];
    int64_t batch_stride = batch_stride_of(layout);
    if ((shape[0] > 1 && strides[0] != 1) || leading < shape[0] || leading > INT32_MAX ||
        batch_stride < 0)
        return false;
    uint64_t steps = (uint64_t)(strides[1] | batch_stride) * singa_dtype_size(layout->dtype);
    *result = (matrix){.place = operand.place,
                       .dtype = layout->dtype,
                       .rows = shape[0],
                       .columns = shape[1],
                       .leading = leading,
                       .batch_stride = batch_stride,
                       .alignment = 1U << __builtin_ctzll(steps | layout->alignment)};
    return true;
}

static bool as_factor(view operand, matrix *result)
{
    if (as_column_major(operand, result))
        return true;
    bool fits = as_column_major(transposed(operand), result);
    result->transposed = true;
    return fits;
}

static matrix factor_of(view operand, staging *staged)
{
    matrix result = {0};
    if (!as_factor(operand, &result))
        as_factor(stage_input(staged, operand, dense_layout(&operand.layout, NULL)), &result);
    return result;
}

/* Epilogue kernels read the bias by vectors, and the heuristic has no preference for that. */
static bool is_bias_vector(view bias)
{
    const singa_operand *layout = &bias.layout;
    int rows = layout->rank - 2;
    return is_present(&bias) && layout->alignment >= VECTOR_BYTES &&
           element_span(layout) == layout->shape[rows] &&
           (layout->shape[rows] == 1 || layout->strides[rows] == 1);
}

static view oriented(view operand, bool swapped)
{
    return swapped ? transposed(operand) : operand;
}

/* Moves from `rest` to the product what cuBLASLt does as <singa/opset.h> asks. That leaves out its
 * ReLU, which is max(x, 0) and need not keep a NaN. Its GELU is the tanh form, of no stated
 * accuracy, and so serves only for 16 bits. */
static void fuse_epilogue(epilogue *rest, bool swapped, product *described)
{
    /* It adds C before the bias. A plan fuses a float32 residual only on the promise that no bit
     * changes, so that one waits for the second pass. */
    bool is_rounded = is_narrow(described->matrices[MATRIX_D].dtype);
    bool residual_waits = is_present(&rest->bias) && !is_rounded;
    if (is_bias_vector(oriented(rest->bias, swapped))) {
        described->bias = rest->bias.place;
        rest->bias = (view){0};
    }
    if (is_present(&rest->residual) && !residual_waits &&
        as_column_major(oriented(rest->residual, swapped), &described->matrices[MATRIX_C])) {
        if (rest->residual.layout.alias >= 0)
            described->matrices[MATRIX_C] = described->matrices[MATRIX_D];
        described->accumulates = true;
        rest->residual = (view){0};
    }
    if (rest->activation == SINGA_FN_GELU_TANH && is_rounded && !is_present(&rest->bias) &&
        !is_present(&rest->residual)) {
        described->has_gelu = true;
        rest->activation = SINGA_FN_NONE;
    }
}

static bool sizes_fit(const singa_operand *layout)
{
    return layout->shape[layout->rank - 1] <= INT32_MAX &&
           layout->shape[layout->rank - 2] <= INT32_MAX && batch_count_of(layout) <= MOST_BATCH;
}

const char *describe_product(const singa_request *request, division way, product *described,
                             staging *staged)
{
    const singa_matmul_parameters *parameters = request->parameters;
    view y = output_view(request, 0);
    singa_dtype dtype = y.layout.dtype;
    if (!singa_dtype_is_float(dtype))
        return "the dtype is no float that it knows";
    if (!sizes_fit(request->inputs[0]) || !sizes_fit(request->inputs[1]))
        return "a side has 2^31 elements or more, or the batch more than 65535 matrices";
    *staged = (staging){0};
    *described = (product){.batch_count = (int32_t)batch_count_of(&y.layout),
                           .allow_tf32 = request->allow_tf32 && dtype == SINGA_FLOAT32};

    view result = y;
    if (way == INTO_SCRATCH) {
        singa_operand unrounded = dense_layout(&y.layout, NULL);
        unrounded.dtype = singa_dtype_arithmetic(dtype);
        result = scratch_view(staged, unrounded);
    }
    /* A row-major y is the column-major y^T = b^T a^T. */
    matrix *matrices = described->matrices;
    bool swapped = as_column_major(transposed(result), &matrices[MATRIX_D]);
    if (!swapped && !as_column_major(result, &matrices[MATRIX_D]))
        return "the result is no strided batch of matrices";
    matrices[MATRIX_A] = factor_of(oriented(input_view(request, swapped), swapped), staged);
    matrices[MATRIX_B] = factor_of(oriented(input_view(request, !swapped), swapped), staged);
    matrices[MATRIX_C] = matrices[MATRIX_D];

    epilogue rest = epilogue_of(request, parameters->activation);
    if (way == INTO_OUTPUT) {
        fuse_epilogue(&rest, swapped, described);
        if (!can_finish(&rest, result))
            return "the epilogue needs the unrounded result";
    }
    stage_epilogue(staged, &rest, result, y);
    return NULL;
}
