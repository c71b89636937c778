/* The plugin's entry, its device, and its table of ops. */
#include "onednn.h"

#include <oneapi/dnnl/dnnl_debug.h>

#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Below the cpu plugin's 100: it trains no faster on the processors that it has been timed on. */
enum { SPEED = 90 };

const singa_host *onednn_host;

static const struct {
    singa_known_op known;
    void (*build)(kernel *built);
} ops[] = {
    {{SINGA_OP_POINTWISE, sizeof(singa_pointwise_parameters)}, build_pointwise},
    {{SINGA_OP_MATMUL, sizeof(singa_matmul_parameters)}, build_matmul},
    {{SINGA_OP_CONV, sizeof(singa_conv_parameters)}, build_conv},
    {{SINGA_OP_CONV_INPUT_GRADIENT, sizeof(singa_conv_parameters)}, build_conv_input_gradient},
    {{SINGA_OP_CONV_WEIGHT_GRADIENT, sizeof(singa_conv_parameters)}, build_conv_weight_gradient},
    {{SINGA_OP_POOL, sizeof(singa_pool_parameters)}, build_pool},
    {{SINGA_OP_POOL_GRADIENT, sizeof(singa_pool_parameters)}, build_pool_gradient},
    {{SINGA_OP_BATCH_NORM, sizeof(singa_batch_norm_parameters)}, build_batch_norm},
    {{SINGA_OP_BATCH_NORM_GRADIENT, sizeof(singa_batch_norm_parameters)},
     build_batch_norm_gradient},
    {{SINGA_OP_SOFTMAX, sizeof(singa_softmax_parameters)}, build_softmax},
    {{SINGA_OP_SOFTMAX_GRADIENT, sizeof(singa_softmax_parameters)}, build_softmax_gradient},
    {{SINGA_OP_LAYER_NORM, sizeof(singa_layer_norm_parameters)}, build_layer_norm},
    {{SINGA_OP_LAYER_NORM_GRADIENT, sizeof(singa_layer_norm_parameters)},
     build_layer_norm_gradient},
    {{SINGA_OP_RECURRENT, sizeof(singa_recurrent_parameters)}, build_recurrent},
    {{SINGA_OP_RECURRENT_GRADIENT, sizeof(singa_recurrent_parameters)}, build_recurrent_gradient},
    {{SINGA_OP_RESPONSE_NORM, sizeof(singa_response_norm_parameters)}, build_response_norm},
    {{SINGA_OP_RESPONSE_NORM_GRADIENT, sizeof(singa_response_norm_parameters)},
     build_response_norm_gradient},
};

singa_status report_failure(dnnl_status_t status, const char *action)
{
    return onednn_host->fail(status == dnnl_out_of_memory ? SINGA_ERROR_MEMORY
                                                          : SINGA_ERROR_BACKEND,
                             "oneDNN could not %s: %s", action, dnnl_status2str(status));
}

/* A second runtime would ignore our thread count, and its spinning threads would fight the cpu
 * plugin's. Calls of GNU's interface reach ours, which LLVM's runtime also offers; calls of the
 * interface of LLVM and Intel need not. */
static bool uses_our_threads(void)
{
    const dnnl_version_t *version = dnnl_version();
    if (version->cpu_runtime != DNNL_RUNTIME_OMP)
        return false;
    Dl_info file;
    void *library = dladdr(version, &file) ? dlopen(file.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    if (!library)
        return true;
    void *theirs = dlsym(library, "__kmpc_fork_call");
    dlclose(library);
    return !theirs || dlsym(RTLD_DEFAULT, "__kmpc_fork_call") == theirs;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    if (index != 0)
        return onednn_host->fail(SINGA_ERROR_UNSUPPORTED, "the onednn plugin has only device 0");
    if (!uses_our_threads())
        return onednn_host->fail(SINGA_ERROR_UNSUPPORTED,
                                 "this build of oneDNN does not use the OpenMP runtime that singa "
                                 "was built with");
    const dnnl_version_t *version = dnnl_version();
    snprintf(info->name, sizeof info->name, "CPU (oneDNN %d.%d.%d)", version->major, version->minor,
             version->patch);
    long pages = sysconf(_SC_PHYS_PAGES);
    info->memory_bytes = pages > 0 ? (uint64_t)pages * sysconf(_SC_PAGESIZE) : 0;
    info->speed = SPEED;
    return SINGA_OK;
}

static singa_status read_acceptance(acceptance *result)
{
    static const char *const names[] = {[ACCEPT_FASTEST] = "fastest",
                                        [ACCEPT_OPTIMIZED] = "optimized",
                                        [ACCEPT_REFERENCE] = "reference"};
    const char *text = getenv("SINGA_ONEDNN_ACCEPT");
    if (!text || !*text)
        text = names[ACCEPT_FASTEST];
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcmp(text, names[index]) == 0) {
            *result = (acceptance)index;
            return SINGA_OK;
        }
    }
    return onednn_host->fail(SINGA_ERROR_ARGUMENT,
                             "SINGA_ONEDNN_ACCEPT is \"%s\"; use fastest, optimized or reference",
                             text);
}

static bool has_isa(dnnl_cpu_isa_t isa)
{
    return (dnnl_get_effective_cpu_isa() & isa) == isa;
}

static singa_status open_device(const singa_open_options *options, void **result)
{
    onednn_device settings = {
        .threads = options->threads,
        /* On plain AVX-512 oneDNN only emulates it. */
        .has_bfloat16 = has_isa(dnnl_cpu_isa_avx512_core_bf16),
        .has_avx512 = has_isa(dnnl_cpu_isa_avx512_core),
        .lacks_fma = has_isa(dnnl_cpu_isa_sse41) && !has_isa(dnnl_cpu_isa_avx2),
        .stops_at_avx2 = has_isa(dnnl_cpu_isa_avx2) && !has_isa(dnnl_cpu_isa_avx512_core)};
    /* A primitive's threads wait for each other, so it must get all that it was made for. */
    if (settings.threads > omp_get_thread_limit())
        settings.threads = omp_get_thread_limit();
    singa_status status = read_acceptance(&settings.accepts);
    if (status != SINGA_OK)
        return status;
    onednn_device *device = malloc(sizeof *device);
    if (!device)
        return onednn_host->fail(SINGA_ERROR_MEMORY, "no memory for a device");
    *device = settings;
    dnnl_status_t created = dnnl_engine_create(&device->engine, dnnl_cpu, 0);
    if (created != dnnl_success) {
        free(device);
        return report_failure(created, "start");
    }
    *result = device;
    return SINGA_OK;
}

static void close_device(void *device)
{
    dnnl_engine_destroy(((onednn_device *)device)->engine);
    free(device);
}

/* oneDNN's generated code keeps many offsets in 32 bits. */
static void require_usable(kernel *built, const singa_operand *const *operands, int count)
{
    const onednn_device *device = built->device;
    bool takes_bfloat16 = device->has_bfloat16 || device->accepts == ACCEPT_REFERENCE;
    for (int slot = 0; slot < count; slot++) {
        const singa_operand *operand = operands[slot];
        if (!operand)
            continue;
        require(built,
                operand->dtype == SINGA_FLOAT32 ||
                    (operand->dtype == SINGA_BFLOAT16 && takes_bfloat16),
                "an operand is neither float32, nor bfloat16 on a processor that has it");
        require(built, span_bytes(operand) <= INT32_MAX, "an operand spans 2 GiB or more");
    }
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    kernel *built = malloc(sizeof *built);
    if (!built)
        return onednn_host->fail(SINGA_ERROR_MEMORY, "no memory for a kernel");
    *built = (kernel){.device = device, .request = request, .prepared = prepared};
    require_usable(built, request->inputs, request->input_count);
    require_usable(built, request->outputs, request->output_count);

    team_settings callers = team_begin(device);
    for (size_t index = 0; index < COUNT_OF(ops); index++)
        if (ops[index].known.op == request->op && built->status == SINGA_OK)
            ops[index].build(built);
    team_end(callers);

    singa_status status = built->status;
    if (status == SINGA_OK)
        kernel_finish(built);
    else
        kernel_destroy(built);
    return status;
}

static void release(void *device, void *built)
{
    (void)device;
    kernel_destroy(built);
}

static const void *extension(const char *name)
{
    static const singa_packing_extension packing = {.size = sizeof packing, .pack = kernel_pack};
    return strcmp(name, SINGA_PACKING_EXTENSION) == 0 ? &packing : NULL;
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static singa_known_op known[COUNT_OF(ops)];
    static const singa_device_vtable device = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
    static const singa_math_vtable math = {.size = sizeof math,
                                           .ops = known,
                                           .op_count = COUNT_OF(known),
                                           .prepare = prepare,
                                           .run = kernel_run,
                                           .release = release};
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "onednn",
                                        .device = &device,
                                        .math = &math,
                                        .fallback = "cpu",
                                        .extension = extension};
    onednn_host = host;
    for (size_t index = 0; index < COUNT_OF(ops); index++)
        known[index] = ops[index].known;
    return &plugin;
}
