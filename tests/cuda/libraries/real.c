/* What the real cuBLASLt, the real module of CUB's kernels and the loader do without a GPU. */
#include "../../../plugins/cuda/libraries/cub/calls.h"
#include "../../../plugins/cuda/libraries/cublaslt/descriptors.h"
#include "requests.h"

#include "config.h"

#include <dlfcn.h>
#include <string.h>

static bool has_driver(void)
{
    bool found = dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
    if (found)
        tap_skip("this machine has a CUDA driver");
    return found;
}

static void loading_names_what_is_missing(void)
{
    double (*table[2])(double) = {0};
    library_reason reason;
    CHECK(!library_load("libabsent.so.1", (const char *[]){NULL}, table, &reason));
    CHECK_CONTAINS(reason.text, "libabsent.so.1: cannot open");
    CHECK(!library_load("libm.so.6", (const char *[]){"sqrt", "absent", NULL}, table, &reason));
    CHECK_CONTAINS(reason.text, "libm.so.6 is too old: it lacks absent");
    if (CHECK(library_load("libm.so.6", (const char *[]){"sqrt", "cbrt", NULL}, table, &reason)))
        CHECK_NEAR(table[0](64) - table[1](64), 4, 1e-12);
}

static void no_two_libraries_list_one_op(void)
{
    int owners[SINGA_OP_MAP] = {0};
    for (const nvidia_library *const *library = nvidia_libraries; *library; library++)
        for (size_t row = 0; row < (*library)->math.op_count; row++)
            CHECK_EQUAL(owners[(*library)->math.ops[row].op]++, 0);
    CHECK_EQUAL(owners[SINGA_OP_MATMUL], 1);
}

static void check_warns_once(const nvidia_library *library, const offer *call, const char *cause)
{
    client user;
    if (!CHECK_EQUAL(open_client(&user, library, 90), SINGA_OK))
        return;
    for (int turn = 0; turn < 2; turn++)
        CHECK_CONTAINS(outcome_of(&user, call), cause);
    CHECK_EQUAL(warning_count, 1);
    CHECK_CONTAINS(last_warning, "cannot be used");
    CHECK_CONTAINS(last_warning, cause);
    close_client(&user);
}

static void a_missing_module_warns_once_and_declines(void)
{
    offer call = matmul_offer(SINGA_FLOAT32, 1, 1 << 20, 1);
    call.op = SINGA_OP_REDUCE;
    check_warns_once(&cub_library, &call, "cuda-cub.so: cannot open");
}

static bool load_or_skip(cublaslt_api *api)
{
    static library_reason reason;
    if (cublaslt_load(api, &reason))
        return true;
    if (CHECK_CONTAINS(reason.text, "cannot open"))
        tap_skip(reason.text);
    return false;
}

static void cublaslt_accepts_the_descriptors(void)
{
    cublaslt_api api;
    if (!load_or_skip(&api))
        return;
    for (int turn = 0; turn < 4 * 8; turn++) {
        offer call = matmul_offer(turn / 8, 33, 17, 9);
        call.allow_tf32 = turn & 1;
        call.parameters.matmul.activation = turn & 1 ? SINGA_FN_GELU_TANH : SINGA_FN_NONE;
        if (turn & 2)
            add_bias(&call);
        if (turn & 4)
            add_residual(&call, turn & 1);
        product described;
        staging staged;
        product_descriptors made = {0};
        if (CHECK(!describe_product(request_of(&call), INTO_OUTPUT, &described, &staged) ||
                  !describe_product(request_of(&call), INTO_SCRATCH, &described, &staged)))
            CHECK_EQUAL(create_product_descriptors(&api, &described, &made), CUBLAS_STATUS_SUCCESS);
        destroy_product_descriptors(&api, &made);
    }
}

static void cublaslt_without_a_driver_warns_once_and_declines(void)
{
    cublaslt_api api;
    offer call = matmul_offer(SINGA_FLOAT32, 2, 3, 4);
    if (!has_driver() && load_or_skip(&api))
        check_warns_once(&cublaslt_library, &call, "gave CUBLAS_STATUS_");
}

static void cub_without_a_driver_names_the_error(void)
{
#ifndef HAVE_CUB
    tap_skip("this build leaves out CUB's kernels");
    return;
#endif
    __typeof__(singa_cub_run_1) *run = NULL;
    library_reason reason;
    if (has_driver() ||
        !CHECK_THAT(library_load(BUILD_FOLDER "/plugins/.libs/cuda-cub.so",
                                 (const char *[]){"singa_cub_run_1", NULL}, &run, &reason),
                    "%s", reason.text))
        return;
    static const singa_op ops[] = {SINGA_OP_REDUCE, SINGA_OP_SCAN, SINGA_OP_SORT};
    for (size_t index = 0; index < LENGTH(ops); index++) {
        cub_call call = {ops[index], SINGA_INT64, .count = 1 << 20};
        const char *error = run(&call, &(cub_buffers){0}, NULL);
        CHECK_CONTAINS(error ? error : "success", "cudaError");
    }
}

int main(void)
{
    ignore_leaks();
    RUN(loading_names_what_is_missing);
    RUN(no_two_libraries_list_one_op);
    RUN(a_missing_module_warns_once_and_declines);
    RUN(cublaslt_accepts_the_descriptors);
    RUN(cublaslt_without_a_driver_warns_once_and_declines);
    RUN(cub_without_a_driver_names_the_error);
    return tap_finish();
}
