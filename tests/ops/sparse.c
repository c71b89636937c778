/* The gradients and the errors of SPARSE_MATMUL. */
#include "differences.h"
#include "refusals.h"

#include <singa/extend.h>
#include <singa/sparse.h>

enum { ROWS = 5, COLUMNS = 3 };

static singa_tensor *multiply(singa_tensor *offsets, singa_tensor *columns, singa_tensor *values,
                              singa_tensor *dense, bool transposed)
{
    singa_sparse_matmul_parameters parameters = {COLUMNS, transposed};
    singa_tensor *operands[] = {offsets, columns, values, dense};
    return singa_apply_one(scope, SINGA_OP_SPARSE_MATMUL, &parameters, sizeof parameters, operands,
                           LENGTH(operands));
}

static singa_tensor *sparse_product(const problem *drawn, singa_tensor *const *inputs)
{
    const array *offsets = drawn->details;
    return multiply(offsets->tensor, drawn->index, inputs[0], inputs[1], drawn->flag);
}

static void the_values_and_the_dense_matrix_get_their_gradients(void)
{
    for (int turn = 0; turn < 16; turn++) {
        array offsets = new_array(SINGA_SHAPE(ROWS + 1));
        int64_t longest = turn < 2 ? 0 : COLUMNS + 1;
        for (int row = 0; row < ROWS; row++)
            offsets.values[row + 1] = offsets.values[row] + (double)tap_random_between(0, longest);
        offsets.tensor = strided(SINGA_INT64, offsets.shape, offsets.values);
        singa_shape entries = SINGA_SHAPE((int64_t)offsets.values[ROWS]);
        bool transposed = turn % 2;
        check_problem(
            &(problem){.compute = sparse_product,
                       .input_count = 2,
                       .shapes = {entries, SINGA_SHAPE(transposed ? ROWS : COLUMNS, 1 + turn % 3)},
                       .flag = transposed,
                       .index = random_array(SINGA_INT64, entries, 0, COLUMNS - 1).tensor,
                       .details = &offsets});
    }
}

static void each_entry_finds_its_row_among_empty_ones(void)
{
    singa_tensor *offsets = VECTOR(SINGA_INT64, 0, 0, 2, 2, 2, 3, 3);
    singa_sparse matrix = {SINGA_SHAPE(6, 3), offsets, VECTOR(SINGA_INT64, 0, 2, 1), ZEROS(3)};
    CHECK_VALUES(singa_sparse_to_coo(scope, matrix).indices, SINGA_SHAPE(2, 3), 1, 1, 4, 0, 2, 1);
}

static void bad_matrices_are_refused(void)
{
    singa_tensor *offsets = VECTOR(SINGA_INT64, 0, 1, 2);
    singa_tensor *columns = VECTOR(SINGA_INT64, 2, 0);
    singa_tensor *dense = ZEROS(COLUMNS, 4);
    CHECK_REFUSED(multiply(offsets, columns, ZEROS(2), dense, true), "sparse_matmul", "[3, 4]",
                  "[2, 4]");
    CHECK_REFUSED(multiply(offsets, columns, ZEROS(3), dense, false), "columns", "[2]", "[3]");
    CHECK_REFUSED(multiply(ZEROS(3), columns, ZEROS(2), dense, false), "offsets", "int64");

    multiply(offsets, VECTOR(SINGA_INT64, 0, COLUMNS), ZEROS(2), dense, false);
    singa_sync(scope);
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "sparse_matmul", "column");
    multiply(VECTOR(SINGA_INT64, 0, 3, 2), columns, ZEROS(2), dense, false);
    singa_sync(scope);
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "sparse_matmul", "offsets");
}

int main(void)
{
    RUN_IN_SCOPE(the_values_and_the_dense_matrix_get_their_gradients);
    RUN_IN_SCOPE(each_entry_finds_its_row_among_empty_ones);
    RUN_IN_SCOPE(bad_matrices_are_refused);
    return tap_finish();
}
