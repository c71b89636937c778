/* The devices of every platform, GPUs first. */
#include "opencl.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_DEVICES = 64,
    /* A GPU's own plugin has tensor cores and tuned libraries, and should win with its 1000. */
    DISCRETE_GPU_SPEED = 500,
    /* Our kernels are not known to beat the cpu plugin's 100 on any of the rest. */
    INTEGRATED_GPU_SPEED = 90,
    OTHER_SPEED = 30
};

/* The core never lists or opens devices on two threads at once. */
static bool drivers_are_loaded;

static singa_status find_device(int32_t index, cl_device_id *device)
{
    cl_device_id devices[MOST_DEVICES];
    size_t count;
    if (singa_prim_list_devices(devices, MOST_DEVICES, &count) != SINGA_PRIM_OK)
        return opencl_host->fail(SINGA_ERROR_UNSUPPORTED, "%s", singa_prim_error());
    if (index < 0 || index >= MOST_DEVICES || (size_t)index >= count)
        return opencl_host->fail(SINGA_ERROR_UNSUPPORTED, "there are %zu OpenCL devices", count);
    *device = devices[index];
    return SINGA_OK;
}

/* A simulator may claim every type. */
static int32_t speed_of(const singa_prim_capabilities *device)
{
    if ((device->type & ~CL_DEVICE_TYPE_DEFAULT) != CL_DEVICE_TYPE_GPU)
        return OTHER_SPEED;
    return device->shares_host_memory ? INTEGRATED_GPU_SPEED : DISCRETE_GPU_SPEED;
}

singa_status opencl_find_device(int32_t index, cl_device_id *device, singa_device_info *info)
{
    singa_prim_capabilities found = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    singa_status status = find_device(index, device);
    if (status == SINGA_OK)
        status = opencl_check_prim(singa_prim_get_capabilities(*device, &found));
    *info = (singa_device_info){.size = sizeof *info};
    if (status == SINGA_OK) {
        snprintf(info->name, sizeof info->name, "%.80s (%.40s)", found.name, found.platform);
        info->memory_bytes = found.global_bytes;
        info->speed = speed_of(&found);
    }
    if (index == 0)
        remember_first_device(info);
    drivers_are_loaded = true;
    return status;
}

/* The choice of a default backend asks about device 0 alone, and so loads no driver. */
singa_status opencl_enumerate(int32_t index, singa_device_info *info)
{
    singa_device_info found;
    cl_device_id device = NULL;
    if (index != 0 || drivers_are_loaded || !recall_first_device(&found)) {
        singa_status status = opencl_find_device(index, &device, &found);
        if (status != SINGA_OK)
            return status;
    }
    memcpy(info->name, found.name, sizeof info->name);
    info->memory_bytes = found.memory_bytes;
    info->speed = found.speed;
    return SINGA_OK;
}
