/* The entry point and the Device vtable: one device, with a memory space of its own. */
#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const singa_host *example_host;

/* This device's memory is the heap, but its handles, like a GPU's, are of no use as addresses:
 * each is an address with its bits flipped. */
static void *flip(const void *pointer)
{
    return (void *)~(uintptr_t)pointer;
}

char *address_of(singa_buffer buffer)
{
    return (char *)flip(buffer.handle) + buffer.offset;
}

static singa_status enumerate(int32_t index, singa_device_info *info)
{
    if (index != 0)
        return example_host->fail(SINGA_ERROR_UNSUPPORTED, "there is only device 0");
    snprintf(info->name, sizeof info->name, "Example device");
    info->speed = 1;
    return SINGA_OK;
}

/* A real backend would create its context and default queue here. */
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

static singa_status allocate(void *device, size_t bytes, void **handle)
{
    (void)device;
    size_t padded = (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
    void *memory = padded >= bytes ? aligned_alloc(SINGA_ALIGNMENT, padded) : NULL;
    if (!memory)
        return example_host->fail(SINGA_ERROR_MEMORY, "no room for %zu bytes", bytes);
    *handle = flip(memory);
    return SINGA_OK; /* NOLINT(clang-analyzer-unix.Malloc): the handle owns it */
}

static void deallocate(void *device, void *handle)
{
    (void)device;
    free(flip(handle));
}

static singa_status upload(void *device, void *queue, singa_buffer destination, const void *source,
                           size_t bytes)
{
    (void)device;
    (void)queue;
    memcpy(address_of(destination), source, bytes);
    return SINGA_OK;
}

static singa_status download(void *device, void *queue, void *destination, singa_buffer source,
                             size_t bytes)
{
    (void)device;
    (void)queue;
    memcpy(destination, address_of(source), bytes);
    return SINGA_OK;
}

/* Kernels finish before `run` returns, so there is nothing to wait for. */
static singa_status synchronize(void *device, void *queue)
{
    (void)device;
    (void)queue;
    return SINGA_OK;
}

static const singa_device_vtable example_device = {
    .size = sizeof(singa_device_vtable),
    .enumerate = enumerate,
    .open = open_device,
    .close = close_device,
    .alloc = allocate,
    .free = deallocate,
    .upload = upload,
    .download = download,
    .sync = synchronize,
};

const singa_plugin *singa_plugin_entry(const singa_host *host)
{
    static const singa_plugin plugin = {
        .size = sizeof(singa_plugin),
        .abi_major = SINGA_ABI_MAJOR,
        .abi_minor = SINGA_ABI_MINOR,
        .name = "example",
        .device = &example_device,
        .math = &example_math,
    };
    example_host = host;
    return &plugin;
}
