/* REDUCE, SCAN and SORT of one long line, through the module that holds CUB's kernels. */
#include "../context.h"
#include "line.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODULE_FILE "cuda-cub.so"
#define MODULE_FUNCTIONS(X) X(singa_cub_run_1)

typedef struct cub_context {
    library_context shared;
    struct {
        MODULE_FUNCTIONS(LIBRARY_FIELD)
    } api;
} cub_context;

typedef struct line_kernel {
    staged_kernel staged;
    line described;
} line_kernel;

/* The module lies beside the plugin, wherever that has been moved to. */
static bool load_module(cub_context *library, library_reason *reason)
{
    static const char *const names[] = {MODULE_FUNCTIONS(LIBRARY_NAME) NULL};
    Dl_info plugin = {0};
    const char *slash = dladdr(&cub_library, &plugin) ? strrchr(plugin.dli_fname, '/') : NULL;
    if (!slash) {
        snprintf(reason->text, sizeof reason->text, "the plugin's own folder is unknown");
        return false;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/" MODULE_FILE, (int)(slash - plugin.dli_fname),
             plugin.dli_fname);
    return library_load(path, names, &library->api, reason);
}

/* Measuring a call starts the CUDA runtime, and finds out whether the module has code for the GPU.
 */
static bool start(library_context *context, library_reason *reason)
{
    cub_context *library = (cub_context *)context;
    if (!load_module(library, reason))
        return false;
    cub_call trial = {.op = SINGA_OP_REDUCE, .dtype = SINGA_FLOAT32, .count = SHORTEST_LINE};
    const char *error = library->api.singa_cub_run_1(&trial, &(cub_buffers){0}, NULL);
    if (error)
        snprintf(reason->text, sizeof reason->text, "the CUDA runtime gave %s", error);
    return !error;
}

static singa_status open_library(const library_device *device, void **context)
{
    return context_open(device, cub_library.name, sizeof(cub_context), context);
}

static void release(void *context, void *kernel)
{
    staged_release(context, kernel);
    free(kernel);
}

static singa_status prepare(void *context, const singa_request *request, singa_prepared *prepared)
{
    cub_context *library = context;
    line described;
    staging staged;
    const char *refusal = describe_line(request, &described, &staged);
    if (refusal)
        return context_fail(context, SINGA_ERROR_UNSUPPORTED, refusal);
    singa_status status = context_start(context, start);
    if (status != SINGA_OK)
        return status;
    cub_buffers measured = {0};
    const char *error = library->api.singa_cub_run_1(&described.call, &measured, NULL);
    if (error)
        return context_distrust(context, error);

    line_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return context_fail(context, SINGA_ERROR_MEMORY, "out of host memory");
    *kernel = (line_kernel){{.workspace_bytes = measured.workspace_bytes}, described};
    status = staged_prepare(context, &staged, &kernel->staged, "cub", prepared);
    if (status != SINGA_OK)
        release(context, kernel);
    return status;
}

static singa_status call(void *context, void *queue, const void *called,
                         const singa_arguments *arguments)
{
    const cub_context *library = context;
    const line_kernel *kernel = called;
    const line *described = &kernel->described;
    cub_buffers buffers = {.x = address_of(described->x, arguments),
                           .y = address_of(described->y, arguments),
                           .positions = address_of(described->positions, arguments),
                           .workspace = address_of(kernel->staged.workspace, arguments),
                           .workspace_bytes = kernel->staged.workspace_bytes};
    const char *error = library->api.singa_cub_run_1(&described->call, &buffers, queue);
    return error ? context_fail(context, SINGA_ERROR_BACKEND, error) : SINGA_OK;
}

static singa_status run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    return staged_run(context, queue, kernel, arguments, call);
}

static const singa_known_op ops[] = {{SINGA_OP_REDUCE, sizeof(singa_reduce_parameters)},
                                     {SINGA_OP_SCAN, sizeof(singa_scan_parameters)},
                                     {SINGA_OP_SORT, sizeof(singa_sort_parameters)}};

const nvidia_library cub_library = {
    .name = "CUB",
    .open = open_library,
    .close = context_close,
    .math = {.size = sizeof(singa_math_vtable),
             .ops = ops,
             .op_count = LENGTH(ops),
             .prepare = prepare,
             .run = run,
             .release = release},
};
