/* The caching allocator: freed blocks wait, by size class, for the next request. */
#include "device/device.h"

#include <inttypes.h>
#include <stdlib.h>

/* Clang tells of AddressSanitizer as a feature, and GCC by a macro. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Without this, the cache would hide stale pointers and small overruns from AddressSanitizer. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
static void set_usable(const struct device *device, const struct block *block, size_t bytes)
{
    if (device->plugin->host_memory) {
        ASAN_POISON_MEMORY_REGION(block->handle, block->bytes);
        ASAN_UNPOISON_MEMORY_REGION(block->handle, bytes);
    }
}
#else
static void set_usable(const struct device *device, const struct block *block, size_t bytes)
{
    (void)device;
    (void)block;
    (void)bytes;
}
#endif

/* Rounds `*bytes` up to its class's size, which is in the same class. */
static size_t size_class(size_t *bytes)
{
    size_t last_byte = (*bytes < SINGA_ALIGNMENT ? SINGA_ALIGNMENT : *bytes) - 1;
    int shift = 63 - __builtin_clzll(last_byte) - SIZE_STEP_BITS;
    size_t steps = last_byte >> shift;
    *bytes = (steps + 1) << shift;
    return ((size_t)shift << SIZE_STEP_BITS) + steps;
}

static void empty_cache(struct device *device)
{
    for (size_t index = 0; index < SIZE_CLASS_COUNT; index++) {
        struct block *block;
        while ((block = device->free_blocks[index])) {
            device->free_blocks[index] = block->next;
            set_usable(device, block, block->bytes);
            device->plugin->device.free(device->handle, block->handle);
            free(block);
        }
    }
    device->statistics[SINGA_BYTES_CACHED] = 0;
}

/* Sizes that keep changing would otherwise fill every class with blocks that nothing asks for. */
static bool cache_is_excessive(const struct device *device)
{
    const int64_t negligible = 64 << 20;
    return device->statistics[SINGA_BYTES_CACHED] >
           2 * device->statistics[SINGA_BYTES_PEAK] + negligible;
}

static struct block *allocate(struct failure *failure, struct device *device, size_t bytes)
{
    const struct plugin *plugin = device->plugin;
    struct block *block = calloc(1, sizeof *block);
    if (!block) {
        failure_out_of_memory(failure);
        return NULL;
    }
    if (cache_is_excessive(device))
        empty_cache(device);
    singa_status status = plugin->device.alloc(device->handle, bytes, &block->handle);
    if (status == SINGA_ERROR_MEMORY) {
        empty_cache(device);
        status = plugin->device.alloc(device->handle, bytes, &block->handle);
    }
    if (status == SINGA_ERROR_MEMORY)
        failure_set(failure, status,
                    "out of memory on backend %s: %zu bytes were needed, with %" PRId64
                    " in use; try a smaller batch or model",
                    plugin->name, bytes, (int64_t)device->statistics[SINGA_BYTES_IN_USE]);
    if (!device_check(failure, plugin, "alloc", status)) {
        free(block);
        return NULL;
    }
    block->bytes = bytes;
    block->serial = ++device->statistics[SINGA_DEVICE_ALLOCATIONS];
    return block;
}

struct block *block_acquire(struct failure *failure, struct device *device, size_t bytes)
{
    _Atomic int64_t *statistics = device->statistics;
    size_t rounded = bytes;
    struct block **list = &device->free_blocks[size_class(&rounded)];

    pthread_mutex_lock(&device->lock);
    struct block *block = *list;
    if (block) {
        *list = block->next;
        statistics[SINGA_BYTES_CACHED] -= (int64_t)rounded;
    } else {
        block = allocate(failure, device, rounded);
    }
    if (block) {
        set_usable(device, block, bytes);
        statistics[SINGA_ALLOCATIONS]++;
        statistics[SINGA_BYTES_IN_USE] += (int64_t)rounded;
        if (statistics[SINGA_BYTES_IN_USE] > statistics[SINGA_BYTES_PEAK])
            statistics[SINGA_BYTES_PEAK] = statistics[SINGA_BYTES_IN_USE];
    }
    pthread_mutex_unlock(&device->lock);
    return block;
}

void block_release(struct device *device, struct block *block)
{
    if (!block)
        return;
    size_t bytes = block->bytes;
    struct block **list = &device->free_blocks[size_class(&bytes)];
    set_usable(device, block, 0);

    pthread_mutex_lock(&device->lock);
    block->next = *list;
    *list = block;
    device->statistics[SINGA_BYTES_IN_USE] -= (int64_t)bytes;
    device->statistics[SINGA_BYTES_CACHED] += (int64_t)bytes;
    pthread_mutex_unlock(&device->lock);
}

void allocator_trim(struct device *device)
{
    pthread_mutex_lock(&device->lock);
    empty_cache(device);
    device->statistics[SINGA_BYTES_PEAK] = device->statistics[SINGA_BYTES_IN_USE];
    pthread_mutex_unlock(&device->lock);
}
