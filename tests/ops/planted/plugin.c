/* A plugin with one kernel, a float32 copy, which has the flaw that PLANTED_FLAW names. */
#include <singa/plugin.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    snprintf(info->name, sizeof info->name, "planted");
    return index == 0 ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    static int only_device;
    (void)options;
    *device = &only_device;
    return SINGA_OK;
}

static void close_device(void *device)
{
    (void)device;
}

/* The kernel is the layouts of x and y. */
static singa_status prepare(void *device, const singa_request *request, singa_prepared *prepared)
{
    (void)device;
    if (request->inputs[0]->dtype != SINGA_FLOAT32 || request->outputs[0]->dtype != SINGA_FLOAT32)
        return SINGA_ERROR_UNSUPPORTED;
    singa_operand *layouts = malloc(2 * sizeof *layouts);
    if (!layouts)
        return SINGA_ERROR_MEMORY;
    layouts[0] = *request->inputs[0];
    layouts[1] = *request->outputs[0];
    prepared->kernel = layouts;
    snprintf(prepared->implementation, sizeof prepared->implementation, "planted");
    return SINGA_OK;
}

static float *element(singa_buffer buffer, const singa_operand *layout, int64_t position)
{
    float *found = (float *)((char *)buffer.handle + buffer.offset);
    for (int axis = layout->rank - 1; axis >= 0; axis--) {
        found += position % layout->shape[axis] * layout->strides[axis];
        position /= layout->shape[axis];
    }
    return found;
}

static bool has_flaw(const char *name)
{
    const char *flaw = getenv("PLANTED_FLAW");
    return flaw && strcmp(flaw, name) == 0;
}

static singa_status run(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments)
{
    (void)device;
    (void)queue;
    const singa_operand *layouts = kernel;
    int64_t count = 1;
    for (int axis = 0; axis < layouts->rank; axis++)
        count *= layouts->shape[axis];
    float *first_x = element(arguments->inputs[0], &layouts[0], 0);
    float *first_y = element(arguments->outputs[0], &layouts[1], 0);
    int64_t copied = count - has_flaw("unwritten element");
    for (int64_t position = 0; position < copied; position++)
        *element(arguments->outputs[0], &layouts[1], position) =
            *element(arguments->inputs[0], &layouts[0], position);

    if (has_flaw("last bit"))
        *first_y = nextafterf(*first_y, 0);
    if (has_flaw("overrun"))
        first_y[-1] = first_x[-1];
    if (has_flaw("changed input"))
        *first_x = 0.25F;
    return SINGA_OK;
}

static void release(void *device, void *kernel)
{
    (void)device;
    free(kernel);
}

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static const singa_known_op ops[] = {{SINGA_OP_COPY, 0}};
    static const singa_device_vtable device = {
        .size = sizeof device, .enumerate = enumerate, .open = open_device, .close = close_device};
    static const singa_math_vtable math = {sizeof math, ops, 1, prepare, run, release};
    static const singa_plugin plugin = {sizeof plugin, SINGA_ABI_MAJOR, SINGA_ABI_MINOR,
                                        "planted",     &device,         .math = &math};
    (void)host;
    return &plugin;
}
