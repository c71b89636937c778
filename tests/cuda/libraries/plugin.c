/* The backend "layer": the layer over NVIDIA's libraries as a plugin in host memory, so that the
 * core can drive it on the stand-ins. What it declines goes to cpu. */
#include "../../../plugins/cuda/libraries/context.h"
#include "lender.h"

#include "config.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_LIBRARIES = 3, MOST_OPS = 16, HOPPER = 90 };

typedef struct layer {
    library_device lent;
    void *contexts[MOST_LIBRARIES];
} layer;

typedef struct routed_kernel {
    int library;
    void *kernel;
} routed_kernel;

/* With CUB even where the build leaves out its kernels, since the stand-in needs none. */
static const nvidia_library *const libraries[MOST_LIBRARIES + 1] = {
    &cublaslt_library,
    &cub_library,
#ifdef HAVE_CUDNN
    &cudnn_library,
#endif
};

static const singa_host *host;
static singa_known_op ops[MOST_OPS];
static int owners[MOST_OPS];

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    snprintf(info->name, sizeof info->name, "stand-ins");
    return index == 0 ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static void close_device(void *device)
{
    layer *closed = device;
    for (int index = 0; libraries[index] && closed->contexts[index]; index++)
        libraries[index]->close(closed->contexts[index]);
    close_lender(&closed->lent);
    free(closed);
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    (void)options;
    layer *opened = calloc(1, sizeof *opened);
    if (!opened || !open_lender(host, HOPPER, &opened->lent)) {
        free(opened);
        return host->fail(SINGA_ERROR_BACKEND, "the cpu plugin would not open");
    }
    singa_status status = SINGA_OK;
    for (int index = 0; status == SINGA_OK && libraries[index]; index++)
        status = libraries[index]->open(&opened->lent, &opened->contexts[index]);
    if (status == SINGA_OK)
        *device = opened;
    else
        close_device(opened);
    return status;
}

static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    int row = 0;
    while (ops[row].op != request->op)
        row++;
    routed_kernel *routed = malloc(sizeof *routed);
    if (!routed)
        return SINGA_ERROR_MEMORY;
    singa_request passed = *request;
    passed.forward = request->forward ? ((const routed_kernel *)request->forward)->kernel : NULL;
    singa_status status = libraries[owners[row]]->math.prepare(
        ((layer *)device)->contexts[owners[row]], &passed, prepared);
    if (status == SINGA_ERROR_UNSUPPORTED)
        host->log(SINGA_LOG_WARNING, "%s declined op %d", libraries[owners[row]]->name,
                  (int)request->op);
    *routed = (routed_kernel){owners[row], prepared->kernel};
    if (status == SINGA_OK)
        prepared->kernel = routed;
    else
        free(routed);
    return status;
}

static singa_status run(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    const layer *owner = device;
    const routed_kernel *routed = kernel;
    (void)queue;
    return libraries[routed->library]->math.run(owner->contexts[routed->library],
                                                owner->lent.stream, routed->kernel, arguments);
}

static void release(void *device, void *kernel)
{
    routed_kernel *routed = kernel;
    libraries[routed->library]->math.release(((layer *)device)->contexts[routed->library],
                                             routed->kernel);
    free(routed);
}

const singa_plugin *singa_plugin_entry(const singa_host *given)
{
    static const singa_device_vtable device = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
    static singa_math_vtable math = {
        .size = sizeof math, .ops = ops, .prepare = prepare, .run = run, .release = release};
    static const singa_plugin plugin = {.size = sizeof plugin,
                                        .abi_major = SINGA_ABI_MAJOR,
                                        .abi_minor = SINGA_ABI_MINOR,
                                        .name = "layer",
                                        .device = &device,
                                        .math = &math,
                                        .fallback = "cpu"};
    host = given;
    for (int index = 0; libraries[index]; index++) {
        for (size_t row = 0; row < libraries[index]->math.op_count; row++) {
            owners[math.op_count] = index;
            ops[math.op_count++] = libraries[index]->math.ops[row];
        }
    }
    return &plugin;
}
