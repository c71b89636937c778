/* The entry point and the Device vtable: one device, with a memory space of its own. */
#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const singa_host *host;

/* The memory is the heap, but a handle, like a GPU's, is no address: its bits are flipped. */
void *address_of(singa_buffer buffer)
{
    return (char *)~(uintptr_t)buffer.handle + buffer.offset;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    if (index != 0)
        return host->fail(SINGA_ERROR_UNSUPPORTED, "there is only device 0");
    snprintf(info->name, sizeof info->name, "Example device");
    info->speed = 1;
    return SINGA_OK;
}

static singa_status open_device(UNUSED const singa_open_options *options, void **device)
{
    *device = NULL; /* a real backend's context and default queue */
    return SINGA_OK;
}

static void close_device(UNUSED void *device)
{
}

static singa_status allocate(UNUSED void *device, size_t bytes, void **handle)
{
    size_t padded = (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
    void *memory = padded >= bytes ? aligned_alloc(SINGA_ALIGNMENT, padded) : NULL;
    if (!memory)
        return host->fail(SINGA_ERROR_MEMORY, "no room for %zu bytes", bytes);
    *handle = (void *)~(uintptr_t)memory;
    return SINGA_OK; /* NOLINT(clang-analyzer-unix.Malloc): the handle owns it */
}

static void deallocate(UNUSED void *device, void *handle)
{
    free(address_of((singa_buffer){.handle = handle}));
}

static singa_status upload(UNUSED void *device, UNUSED void *queue, singa_buffer destination,
                           const void *source, size_t bytes)
{
    memcpy(address_of(destination), source, bytes);
    return SINGA_OK;
}

static singa_status download(UNUSED void *device, UNUSED void *queue, void *destination,
                             singa_buffer source, size_t bytes)
{
    memcpy(destination, address_of(source), bytes);
    return SINGA_OK;
}

static singa_status synchronize(UNUSED void *device, UNUSED void *queue)
{
    return SINGA_OK; /* kernels have finished when `run` returns */
}

static const singa_device_vtable device_vtable = {
    .size = sizeof device_vtable,
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .alloc = allocate,
    .free = deallocate,
    .upload = upload,
    .download = download,
    .sync = synchronize,
};

const singa_plugin *singa_plugin_entry(const singa_host *core)
{
    static const singa_plugin plugin = {
        .size = sizeof plugin,
        .abi_major = SINGA_ABI_MAJOR,
        .abi_minor = 0, /* what this source knows, whichever headers it is built with */
        .name = "frozen",
        .device = &device_vtable,
        .math = &math_vtable,
    };
    host = core;
    return &plugin;
}
