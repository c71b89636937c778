/* What the layer asks of cuBLASLt, and how it takes failure, on the stand-in. */
#include "../../../plugins/cuda/libraries/cublaslt/product.h"
#include "standins.h"

#include <cublasLt.h>

static standin *state;
static client user;

static product describe(const offer *call)
{
    product described = {0};
    staging staged;
    CHECK(!describe_product(request_of(call), INTO_OUTPUT, &described, &staged));
    return described;
}

static void check_matrix(matrix actual, int slot, bool is_transposed, int64_t rows, int64_t columns,
                         int64_t leading)
{
    CHECK_EQUAL(actual.place.slot, slot);
    CHECK_EQUAL(actual.transposed, is_transposed);
    CHECK_EQUAL(actual.rows, rows);
    CHECK_EQUAL(actual.columns, columns);
    CHECK_EQUAL(actual.leading, leading);
}

static void a_linear_layer_is_its_transpose_in_column_major(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 5, 7, 3);
    call.inputs[1].strides[0] = 1;
    call.inputs[1].strides[1] = 9;
    product described = describe(&call);
    check_matrix(described.matrices[MATRIX_A], 1, true, 7, 3, 9);
    check_matrix(described.matrices[MATRIX_B], 0, false, 7, 5, 7);
    check_matrix(described.matrices[MATRIX_D], 0, false, 3, 5, 3);
}

static void alignment_holds_for_every_column(void)
{
    offer call = matmul_offer(SINGA_BFLOAT16, 8, 12, 64);
    call.inputs[1].alignment = 32;
    product described = describe(&call);
    CHECK_EQUAL(described.matrices[MATRIX_A].alignment, 32);
    CHECK_EQUAL(described.matrices[MATRIX_B].alignment, 8);
    CHECK_EQUAL(described.matrices[MATRIX_D].alignment, 128);
}

static void epilogues_fuse_where_that_is_exact(void)
{
    offer call = matmul_offer(SINGA_BFLOAT16, 9, 11, 13);
    add_bias(&call);
    add_residual(&call, true);
    CHECK_TAKEN(&user, &call, "cublaslt");
    call.parameters.matmul.activation = SINGA_FN_GELU_TANH;
    CHECK_TAKEN(&user, &call, "cublaslt");
    call.parameters.matmul.activation = SINGA_FN_GELU;
    CHECK_TAKEN(&user, &call, "cublaslt+pointwise");
    call.parameters.matmul.activation = SINGA_FN_RELU;
    CHECK_TAKEN(&user, &call, "cublaslt+pointwise");
    CHECK(describe(&call).accumulates);

    call = matmul_offer(SINGA_FLOAT32, 9, 11, 13);
    call.parameters.matmul.activation = SINGA_FN_GELU_TANH;
    call.allow_tf32 = true;
    CHECK_TAKEN(&user, &call, "cublaslt-tf32+pointwise");
}

static void a_wide_residual_is_added_after_the_bias(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 9, 11, 13);
    add_residual(&call, false);
    CHECK_TAKEN(&user, &call, "cublaslt");
    add_bias(&call);
    CHECK_TAKEN(&user, &call, "cublaslt+pointwise");
    CHECK(describe(&call).bias.area == IN_INPUTS && !describe(&call).accumulates);
}

static void a_missing_kernel_moves_the_epilogue_apart(void)
{
    offer call = matmul_offer(SINGA_FLOAT64, 9, 11, 13);
    add_bias(&call);
    CHECK_TAKEN(&user, &call, "cublaslt+pointwise");
    CHECK_EQUAL(warning_count, 0);
}

static void only_a_factor_without_a_leading_dimension_is_copied(void)
{
    offer call = matmul_offer(SINGA_FLOAT16, 9, 11, 13);
    call.inputs[0].strides[0] = 31;
    call.inputs[0].alignment = 2;
    CHECK_TAKEN(&user, &call, "cublaslt");
    call.inputs[0].strides[1] = 2;
    CHECK_TAKEN(&user, &call, "cublaslt+copy");
}

static void sizes_past_32_bits_are_declined(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 2, INT64_C(1) << 31, 2);
    CHECK_CONTAINS(outcome_of(&user, &call), "2^31");
}

static void threads_share_a_kernel_with_a_bias(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 16, 40, 16);
    add_bias(&call);
    check_threads(&user, state, &call);
}

static void every_failure_is_named_and_leaks_nothing(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 3, 40, 5);
    add_bias(&call);
    add_residual(&call, false);
    CHECK(check_every_failure(&cublaslt_library, state, &call, CUBLAS_STATUS_ALLOC_FAILED,
                              "CUBLAS_STATUS_ALLOC_FAILED") &
          1U << SINGA_ERROR_MEMORY);
    CHECK_EQUAL(check_every_failure(&cublaslt_library, state, &call, CUBLAS_STATUS_INVALID_VALUE,
                                    "CUBLAS_STATUS_INVALID_VALUE"),
                1U << SINGA_OK | 1U << SINGA_ERROR_UNSUPPORTED);
}

static void opening_starts_nothing(void)
{
    CHECK_EQUAL(state->calls, 0);
}

int main(void)
{
    state = use_standin("libcublasLt.so");
    if (open_client(&user, &cublaslt_library, 90) != SINGA_OK)
        return 1;
    RUN(opening_starts_nothing);
    RUN(a_linear_layer_is_its_transpose_in_column_major);
    RUN(alignment_holds_for_every_column);
    RUN(epilogues_fuse_where_that_is_exact);
    RUN(a_wide_residual_is_added_after_the_bias);
    RUN(a_missing_kernel_moves_the_epilogue_apart);
    RUN(only_a_factor_without_a_leading_dimension_is_copied);
    RUN(sizes_past_32_bits_are_declined);
    RUN(threads_share_a_kernel_with_a_bias);
    close_client(&user);
    RUN(every_failure_is_named_and_leaks_nothing);
    return tap_finish();
}
