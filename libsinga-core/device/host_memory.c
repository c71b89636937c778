/* The memory slots that a plugin inherits when it computes in host memory. */
#include "device/plugin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* With overcommit the kernel would grant such a block, and kill the process on first use. */
static bool exceeds_machine(size_t bytes)
{
    struct sysinfo machine;
    return sysinfo(&machine) == 0 &&
           bytes / machine.mem_unit > (uint64_t)machine.totalram + machine.totalswap;
}

static singa_status host_alloc(void *device, size_t bytes, void **handle)
{
    (void)device;
    bool huge = bytes >= HUGE_PAGE_BYTES;
    if (huge && exceeds_machine(bytes))
        return SINGA_ERROR_MEMORY;
    if (posix_memalign(handle, huge ? HUGE_PAGE_BYTES : SINGA_ALIGNMENT, bytes) != 0)
        return SINGA_ERROR_MEMORY;
    /* Only advice: it spares page faults and TLB misses where the system allows it. */
    if (huge)
        madvise(*handle, bytes - bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return SINGA_OK;
}

static void host_free(void *device, void *handle)
{
    (void)device;
    free(handle);
}

static singa_status host_upload(void *device, void *queue, singa_buffer destination,
                                const void *source, size_t bytes)
{
    (void)device;
    (void)queue;
    memmove((char *)destination.handle + destination.offset, source, bytes);
    return SINGA_OK;
}

static singa_status host_download(void *device, void *queue, void *destination, singa_buffer source,
                                  size_t bytes)
{
    (void)device;
    (void)queue;
    memmove(destination, (const char *)source.handle + source.offset, bytes);
    return SINGA_OK;
}

static singa_status host_sync(void *device, void *queue)
{
    (void)device;
    (void)queue;
    return SINGA_OK;
}

void host_memory_inherit(singa_device_vtable *vtable)
{
    vtable->alloc = host_alloc;
    vtable->free = host_free;
    vtable->upload = host_upload;
    vtable->download = host_download;
    vtable->sync = host_sync;
}
