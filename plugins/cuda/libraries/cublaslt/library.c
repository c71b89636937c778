/* MATMUL through cuBLASLt. Its handle holds no stream or workspace, so all threads share one. */
#include "../context.h"
#include "descriptors.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct cublaslt_context {
    library_context shared;
    cublaslt_api api;
    cublasLtHandle_t handle;
} cublaslt_context;

typedef struct product_kernel {
    staged_kernel staged;
    product described;
    product_descriptors descriptors;
    cublasLtMatmulAlgo_t algorithm;
    pthread_mutex_t bias_lock; /* since each run writes its bias's address into a descriptor */
} product_kernel;

static library_reason explain(const cublaslt_context *library, const char *step,
                              cublasStatus_t status)
{
    library_reason reason;
    snprintf(reason.text, sizeof reason.text, "%s gave %s", step,
             library->api.cublasLtGetStatusName(status));
    return reason;
}

static singa_status check_preparation(const cublaslt_context *library, const char *step,
                                      cublasStatus_t status)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return SINGA_OK;
    library_reason reason = explain(library, step, status);
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
        return context_fail(&library->shared, SINGA_ERROR_MEMORY, reason.text);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED, reason.text);
    return context_distrust(&library->shared, reason.text);
}

static bool start(library_context *context, library_reason *reason)
{
    cublaslt_context *library = (cublaslt_context *)context;
    if (!cublaslt_load(&library->api, reason))
        return false;
    cublasStatus_t status = library->api.cublasLtCreate(&library->handle);
    if (status)
        *reason = explain(library, "cublasLtCreate", status);
    return !status;
}

static singa_status open_library(const library_device *device, void **context)
{
    return context_open(device, cublaslt_library.name, sizeof(cublaslt_context), context);
}

static void close_library(void *context)
{
    cublaslt_context *library = context;
    cublasStatus_t status = library->shared.state == STARTED
                                ? library->api.cublasLtDestroy(library->handle)
                                : CUBLAS_STATUS_SUCCESS;
    if (status)
        library->shared.device.host->log(SINGA_LOG_WARNING, "%s",
                                         explain(library, "cublasLtDestroy", status).text);
    context_close(context);
}

static singa_status choose_algorithm(const cublaslt_context *library, product_kernel *kernel)
{
    const cublaslt_api *api = &library->api;
    product_descriptors *made = &kernel->descriptors;
    destroy_product_descriptors(api, made);
    cublasStatus_t status = create_product_descriptors(api, &kernel->described, made);
    if (status)
        return check_preparation(library, "describing a product", status);

    cublasLtMatmulHeuristicResult_t best = {0};
    int count = 0;
    status = api->cublasLtMatmulAlgoGetHeuristic(
        library->handle, made->operation, made->layouts[MATRIX_A], made->layouts[MATRIX_B],
        made->layouts[MATRIX_C], made->layouts[MATRIX_D], made->preference, 1, &best, &count);
    if (!status)
        status = count ? best.state : CUBLAS_STATUS_NOT_SUPPORTED;
    kernel->algorithm = best.algo;
    kernel->staged.workspace_bytes = best.workspaceSize;
    return check_preparation(library, "cublasLtMatmulAlgoGetHeuristic", status);
}

static singa_status prepare_divided(cublaslt_context *library, const singa_request *request,
                                    division way, product_kernel *kernel, staging *staged)
{
    const char *refusal = describe_product(request, way, &kernel->described, staged);
    if (refusal)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED, refusal);
    singa_status status = context_start(&library->shared, start);
    return status == SINGA_OK ? choose_algorithm(library, kernel) : status;
}

static void release(void *context, void *released)
{
    cublaslt_context *library = context;
    product_kernel *kernel = released;
    staged_release(&library->shared, &kernel->staged);
    destroy_product_descriptors(&library->api, &kernel->descriptors);
    pthread_mutex_destroy(&kernel->bias_lock);
    free(kernel);
}

static singa_status prepare(void *context, const singa_request *request, singa_prepared *prepared)
{
    cublaslt_context *library = context;
    product_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return context_fail(context, SINGA_ERROR_MEMORY, "out of host memory");
    *kernel = (product_kernel){.bias_lock = PTHREAD_MUTEX_INITIALIZER};

    staging staged;
    singa_status status = SINGA_ERROR_UNSUPPORTED;
    for (division way = 0; status == SINGA_ERROR_UNSUPPORTED && way < DIVISION_COUNT; way++)
        status = prepare_divided(library, request, way, kernel, &staged);
    if (status == SINGA_OK)
        status =
            staged_prepare(context, &staged, &kernel->staged,
                           kernel->described.allow_tf32 ? "cublaslt-tf32" : "cublaslt", prepared);
    if (status != SINGA_OK)
        release(context, kernel);
    return status;
}

static cublasStatus_t multiply(const cublaslt_context *library, void *queue,
                               const product_kernel *kernel, const singa_arguments *arguments)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    const matrix *matrices = kernel->described.matrices;
    bool is_double = matrices[MATRIX_A].dtype == SINGA_FLOAT64;
    const void *zero = is_double ? (const void *)&doubles[0] : &floats[0];
    const void *one = is_double ? (const void *)&doubles[1] : &floats[1];

    void *addresses[MATRIX_COUNT];
    for (int index = 0; index < MATRIX_COUNT; index++)
        addresses[index] = address_of(matrices[index].place, arguments);
    const cublasLtMatrixLayout_t *layouts = kernel->descriptors.layouts;
    return library->api.cublasLtMatmul(
        library->handle, kernel->descriptors.operation, one, addresses[MATRIX_A], layouts[MATRIX_A],
        addresses[MATRIX_B], layouts[MATRIX_B], kernel->described.accumulates ? one : zero,
        addresses[MATRIX_C], layouts[MATRIX_C], addresses[MATRIX_D], layouts[MATRIX_D],
        &kernel->algorithm, address_of(kernel->staged.workspace, arguments),
        kernel->staged.workspace_bytes, queue);
}

static singa_status call(void *context, void *queue, const void *called,
                         const singa_arguments *arguments)
{
    const cublaslt_context *library = context;
    product_kernel *kernel = (product_kernel *)called;
    const void *bias = address_of(kernel->described.bias, arguments);
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    pthread_mutex_lock(&kernel->bias_lock);
    if (bias)
        status = set_product_bias(&library->api, &kernel->descriptors, bias);
    if (!status)
        status = multiply(library, queue, kernel, arguments);
    pthread_mutex_unlock(&kernel->bias_lock);
    if (!status)
        return SINGA_OK;
    return context_fail(
        context, status == CUBLAS_STATUS_ALLOC_FAILED ? SINGA_ERROR_MEMORY : SINGA_ERROR_BACKEND,
        explain(library, "cublasLtMatmul", status).text);
}

static singa_status run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    return staged_run(context, queue, kernel, arguments, call);
}

static const singa_known_op ops[] = {{SINGA_OP_MATMUL, sizeof(singa_matmul_parameters)}};

const nvidia_library cublaslt_library = {
    .name = "cuBLASLt",
    .open = open_library,
    .close = close_library,
    .math = {.size = sizeof(singa_math_vtable),
             .ops = ops,
             .op_count = LENGTH(ops),
             .prepare = prepare,
             .run = run,
             .release = release},
};
