/* SPARSE_MATMUL: a matrix in compressed rows, or its transpose, times a dense one. */
#include "ops/op.h"

enum { OFFSETS, COLUMNS, VALUES, DENSE };

static bool check_sparse_matmul(struct call *call)
{
    const singa_sparse_matmul_parameters *sparse = &call->parameters.sparse_matmul;
    const singa_tensor *offsets = call->inputs[OFFSETS];
    const singa_tensor *values = call->inputs[VALUES];
    const singa_tensor *dense = call->inputs[DENSE];
    if (!expect_rank(call, offsets, "the offsets", 1) ||
        !expect_rank(call, values, "the values", 1) ||
        !expect_rank(call, dense, "the dense matrix", 2) ||
        !expect_float(call, values, "the values") ||
        !expect_operand(call, offsets, "the offsets", SINGA_INT64, shape_of(offsets)) ||
        !expect_operand(call, call->inputs[COLUMNS], "the columns", SINGA_INT64, shape_of(values)))
        return false;
    singa_shape matrix = SINGA_SHAPE(size_of(offsets, 0) - 1, sparse->column_count);
    if (matrix.sizes[0] < 0 || matrix.sizes[1] < 0)
        return call_fail(call, "there is no sparse matrix %s", singa_format_shape(matrix).text);
    int inner = sparse->transposed ? 0 : 1;
    return expect_operand(call, dense, "the dense matrix", dtype_of(values),
                          SINGA_SHAPE(matrix.sizes[inner], size_of(dense, 1))) &&
           expect_output(call, 0, dtype_of(values),
                         SINGA_SHAPE(matrix.sizes[1 - inner], size_of(dense, 1)), ROW_MAJOR);
}

/* Faults, by an index of 1 into one element, unless the offsets rise from 0 to `count`. Gives 0. */
static singa_tensor *zero_if_valid(singa_scope *scope, singa_tensor *offsets, int64_t count)
{
    singa_tensor *first = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(1));
    singa_tensor *last = singa_full(scope, SINGA_INT64, SINGA_SHAPE(1), (double)count);
    singa_tensor *lower[] = {first, offsets, last, singa_slice(scope, offsets, 0, 0, 1, 1)};
    singa_tensor *upper[] = {offsets, last, singa_slice(scope, offsets, 0, -1, INT64_MAX, 1),
                             first};
    singa_tensor *below = singa_concat(scope, lower, COUNT_OF(lower), 0);
    singa_tensor *falls = singa_gt(scope, below, singa_concat(scope, upper, COUNT_OF(upper), 0));
    singa_tensor *any = singa_max(scope, falls, SINGA_ALL_AXES, true);
    return singa_gather(scope, first, 0, singa_cast(scope, any, SINGA_INT64));
}

/* Each row after the first adds one to the entries from its offset on. */
singa_tensor *rows_of_entries(singa_scope *scope, singa_tensor *offsets, int64_t count)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *starts = singa_slice(scope, offsets, 0, 1, -1, 1);
    singa_tensor *steps = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(count + 1));
    steps = singa_scatter_add(scope, steps, 0, starts, singa_scalar(scope, 1));
    singa_tensor *rows = singa_cumsum(scope, singa_slice(scope, steps, 0, 0, count, 1), 0);
    return singa_scope_unwind(scope, mark,
                              singa_add(scope, rows, zero_if_valid(scope, offsets, count)));
}

static void decompose_sparse_matmul(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *values = call->inputs[VALUES];
    singa_tensor *rows = rows_of_entries(scope, call->inputs[OFFSETS], size_of(values, 0));
    bool transposed = call->parameters.sparse_matmul.transposed;
    singa_tensor *from = transposed ? rows : call->inputs[COLUMNS];
    singa_tensor *to = transposed ? call->inputs[COLUMNS] : rows;

    singa_tensor *terms = singa_index_select(scope, call->inputs[DENSE], 0, from);
    terms = singa_mul(scope, terms, singa_unsqueeze(scope, values, 1));
    singa_tensor *index =
        singa_expand(scope, singa_unsqueeze(scope, to, 1), singa_tensor_shape(terms));
    singa_tensor *zeros = singa_zeros(scope, dtype_of(values), shape_of(call->outputs[0]));
    singa_assign(scope, call->outputs[0], singa_scatter_add(scope, zeros, 0, index, terms));
}

const struct op_definition op_sparse_matmul = {
    .name = "sparse_matmul",
    .parameter_size = sizeof(singa_sparse_matmul_parameters),
    .input_count = DENSE + 1,
    .output_count = 1,
    .fault = "a column is outside the matrix, or the row offsets do not rise from 0 to the number "
             "of values",
    .check = check_sparse_matmul,
    .decompose = decompose_sparse_matmul,
};
