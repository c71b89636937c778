/* Convolution and attention, with their gradients, through cuDNN's graph API. */
#include "backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Earlier versions have known faults in attention. Before the second, its gradient is right only
 * for whole blocks of keys. */
enum { FIRST_ATTENTION_VERSION = 91300, FIRST_RAGGED_VERSION = 91501, BLOCK_KEYS = 128 };

typedef struct graph_kernel {
    staged_kernel staged;
    graph described;
    const plan *runs; /* `own`, or the `gradient` of the forward kernel, which outlives this one */
    plan own;
    /* An attention that keeps state plans its gradient at once, since it has promised one. */
    attention chosen;
    plan gradient;
} graph_kernel;

static bool is_out_of_memory(cudnnStatus_t status)
{
    return status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
           status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
}

/* Some engines load the cuBLASLt of cuDNN's own CUDA, and abort the process if that fails. Once it
 * is loaded, they find it by its name, wherever it came from. */
static bool load_cublaslt(const cudnn_context *library, library_reason *reason)
{
    char file[sizeof "libcublasLt.so." + 20];
    snprintf(file, sizeof file, "libcublasLt.so.%zu", library->api.cudnnGetCudartVersion() / 1000);
    return library_load(file, (const char *const[]){NULL}, NULL, reason);
}

static bool start(library_context *context, library_reason *reason)
{
    cudnn_context *library = (cudnn_context *)context;
    if (!cudnn_load(library, reason) || !load_cublaslt(library, reason))
        return false;
    attempt trying = {.library = library};
    if (succeeds(&trying, "cudnnCreate", library->api.cudnnCreate(&library->handle)))
        return true;
    library->handle = NULL;
    *reason = trying.reason;
    return false;
}

static singa_status open_library(const library_device *device, void **context)
{
    const char *tune = getenv("SINGA_CUDA_TUNE");
    bool tunes = tune && strcmp(tune, "1") == 0;
    if (tune && *tune && !tunes && strcmp(tune, "0") != 0)
        return device->host->fail(SINGA_ERROR_ARGUMENT, "SINGA_CUDA_TUNE is '%s', not 0 or 1",
                                  tune);
    singa_status status = context_open(device, cudnn_library.name, sizeof(cudnn_context), context);
    if (status == SINGA_OK)
        ((cudnn_context *)*context)->tunes = tunes;
    return status;
}

static void close_library(void *context)
{
    cudnn_context *library = context;
    attempt trying = {.library = library};
    if (library->handle &&
        !succeeds(&trying, "cudnnDestroy", library->api.cudnnDestroy(library->handle)))
        library->shared.device.host->log(SINGA_LOG_WARNING, "%s", trying.reason.text);
    context_close(context);
}

/* An engine may fork onto streams that the handle owns, which would then be capturing too. So the
 * capturing thread keeps the handle throughout. */
static void take_handle(void *context)
{
    pthread_mutex_lock(&((library_context *)context)->lock);
}

static void leave_handle(void *context)
{
    pthread_mutex_unlock(&((library_context *)context)->lock);
}

static bool use_own_stream(attempt *trying)
{
    const cudnn_context *library = trying->library;
    return !library->handle ||
           succeeds(trying, "cudnnSetStream",
                    library->api.cudnnSetStream(library->handle, library->shared.device.stream));
}

/* The capture's stream is about to be destroyed, and the handle must not be left with it. */
static void end_capture(void *context)
{
    const cudnn_context *library = context;
    attempt trying = {.library = library};
    if (!use_own_stream(&trying))
        library->shared.device.host->log(SINGA_LOG_WARNING, "%s", trying.reason.text);
    leave_handle(context);
}

static singa_status plan_graph(cudnn_context *library, const graph *described, plan *made)
{
    attempt trying = {.library = library};
    take_handle(library);
    destroy_plan(library, made);
    if (use_own_stream(&trying))
        make_plan(&trying, described, made);
    leave_handle(library);
    if (!trying.status)
        return SINGA_OK;
    if (is_out_of_memory(trying.status))
        return context_fail(&library->shared, SINGA_ERROR_MEMORY, trying.reason.text);
    if (CUDNN_STATUS_CATEGORY(trying.status) == CUDNN_STATUS_NOT_SUPPORTED)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED, trying.reason.text);
    return context_distrust(&library->shared, trying.reason.text);
}

static singa_status start_unless(cudnn_context *library, const char *refusal)
{
    return refusal ? context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED, refusal)
                   : context_start(&library->shared, start);
}

static singa_status prepare_convolution(cudnn_context *library, const singa_request *request,
                                        graph_kernel *kernel, staging *staged)
{
    singa_status status = SINGA_ERROR_UNSUPPORTED;
    for (division way = 0; status == SINGA_ERROR_UNSUPPORTED && way < DIVISION_COUNT; way++) {
        status =
            start_unless(library, describe_convolution(request, way, &kernel->described, staged));
        if (status == SINGA_OK)
            status = plan_graph(library, &kernel->described, &kernel->own);
    }
    return status;
}

static singa_status prepare_attention(cudnn_context *library, const singa_request *request,
                                      graph_kernel *kernel, staging *staged)
{
    int capability = library->shared.device.compute_capability;
    singa_status status =
        start_unless(library, choose_attention(request, capability, &kernel->chosen));
    if (status != SINGA_OK)
        return status;
    if (library->version < FIRST_ATTENTION_VERSION)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED,
                            "attention needs version 9.13 or later");
    if (library->version < FIRST_RAGGED_VERSION && request->keep_state &&
        request->inputs[ATTENTION_K]->shape[2] % BLOCK_KEYS)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED,
                            "before version 9.15.1, the gradient needs a multiple of 128 keys");
    if (request->keep_state) {
        describe_attention_gradient(&kernel->chosen, NULL, &kernel->described, staged);
        status = plan_graph(library, &kernel->described, &kernel->gradient);
    }
    describe_attention(&kernel->chosen, request, &kernel->described, staged);
    return status == SINGA_OK ? plan_graph(library, &kernel->described, &kernel->own) : status;
}

static singa_status prepare_attention_gradient(cudnn_context *library, const singa_request *request,
                                               graph_kernel *kernel, staging *staged)
{
    const graph_kernel *forward = request->forward;
    if (!forward || !forward->gradient.execution)
        return context_fail(&library->shared, SINGA_ERROR_UNSUPPORTED,
                            "the gradient needs the state that its own attention saves");
    describe_attention_gradient(&forward->chosen, request, &kernel->described, staged);
    kernel->runs = &forward->gradient;
    return SINGA_OK;
}

static void release(void *context, void *released)
{
    graph_kernel *kernel = released;
    staged_release(context, &kernel->staged);
    /* Destroying a plan may unload its code, which must not happen in the middle of a capture. */
    take_handle(context);
    destroy_plan(context, &kernel->own);
    destroy_plan(context, &kernel->gradient);
    leave_handle(context);
    free(kernel);
}

static singa_status prepare(void *context, const singa_request *request, singa_prepared *prepared)
{
    graph_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return context_fail(context, SINGA_ERROR_MEMORY, "out of host memory");
    kernel->runs = &kernel->own;

    staging staged;
    singa_status status = SINGA_OK;
    if (request->op == SINGA_OP_ATTENTION)
        status = prepare_attention(context, request, kernel, &staged);
    else if (request->op == SINGA_OP_ATTENTION_GRADIENT)
        status = prepare_attention_gradient(context, request, kernel, &staged);
    else
        status = prepare_convolution(context, request, kernel, &staged);
    if (status == SINGA_OK) {
        char name[sizeof prepared->implementation];
        snprintf(name, sizeof name, "cudnn-engine%" PRId64, kernel->runs->engine);
        kernel->staged.workspace_bytes = kernel->runs->workspace_bytes;
        status = staged_prepare(context, &staged, &kernel->staged, name, prepared);
    }
    if (status == SINGA_OK)
        prepared->state_bytes = kernel->chosen.state_bytes;
    else
        release(context, kernel);
    return status;
}

static singa_status call(void *context, void *queue, const void *called,
                         const singa_arguments *arguments)
{
    const graph_kernel *kernel = called;
    void *addresses[1 + MOST_TENSORS];
    for (int number = 1; number <= kernel->described.tensor_count; number++)
        addresses[number] = address_of(kernel->described.tensors[number].place, arguments);

    attempt trying = {.library = context};
    take_handle(context);
    execute_plan(&trying, kernel->runs->execution, &kernel->described, addresses,
                 address_of(kernel->staged.workspace, arguments), queue);
    leave_handle(context);
    if (!trying.status)
        return SINGA_OK;
    return context_fail(context,
                        is_out_of_memory(trying.status) ? SINGA_ERROR_MEMORY : SINGA_ERROR_BACKEND,
                        trying.reason.text);
}

static singa_status run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    return staged_run(context, queue, kernel, arguments, call);
}

static const singa_known_op ops[] = {
    {SINGA_OP_CONV, sizeof(singa_conv_parameters)},
    {SINGA_OP_CONV_INPUT_GRADIENT, sizeof(singa_conv_parameters)},
    {SINGA_OP_CONV_WEIGHT_GRADIENT, sizeof(singa_conv_parameters)},
    {SINGA_OP_ATTENTION, sizeof(singa_attention_parameters)},
    {SINGA_OP_ATTENTION_GRADIENT, sizeof(singa_attention_parameters)},
};

const nvidia_library cudnn_library = {
    .name = "cuDNN",
    .open = open_library,
    .close = close_library,
    .math = {.size = sizeof(singa_math_vtable),
             .ops = ops,
             .op_count = LENGTH(ops),
             .prepare = prepare,
             .run = run,
             .release = release},
    .before_capture = take_handle,
    .after_capture = end_capture,
};
