/* The built-in backend "none": host memory and no kernels, for work on files alone. */
#include "device/plugin.h"

#include <stdio.h>

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    snprintf(info->name, sizeof info->name, "host memory, with no kernels");
    return index == 0 ? SINGA_OK : SINGA_ERROR_UNSUPPORTED;
}

static singa_status open_device(const singa_open_options *options, void **device)
{
    (void)options;
    *device = NULL;
    return SINGA_OK;
}

static void close_device(void *device)
{
    (void)device;
}

const struct plugin *plugin_none(void)
{
    static struct plugin none = {
        .name = NO_BACKEND,
        .device = {.enumerate = enumerate, .open = open_device, .close = close_device},
    };
    if (!none.host_memory) {
        host_memory_inherit(&none.device);
        none.host_memory = true;
    }
    return &none;
}
