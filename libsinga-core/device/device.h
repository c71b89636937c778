/* An open device, shared by every scope and tensor on it, and its caching allocator. */
#ifndef CORE_DEVICE_H
#define CORE_DEVICE_H

#include "device/plugin.h"

#include <singa/core.h>

#include <pthread.h>
#include <stdatomic.h>

enum { STATISTIC_COUNT = SINGA_HOST_FALLBACKS + 1 };

/* Eight sizes between one power of two and the next waste at most an eighth of a block. */
enum { SIZE_STEP_BITS = 3, SIZE_CLASS_COUNT = 64 << SIZE_STEP_BITS };

/* Many times the kernels of the largest models; beyond it, the least recently used one goes. */
enum { KERNEL_CACHE_LIMIT = 4096 };

/* The backend that a round trip through the host runs on. */
#define HOST_BACKEND "cpu"

enum fallback_policy { FALLBACK_WARN, FALLBACK_ERROR, FALLBACK_ALLOW };

struct block {
    struct block *next; /* while cached */
    void *handle;
    size_t bytes;
    int64_t serial; /* from 1. A freed block's handle may come back, standing for other memory */
};

struct kernel_cache {
    struct kernel *buckets[KERNEL_CACHE_LIMIT];
    struct kernel *newest;
    struct kernel *oldest;
    size_t count;
};

struct device {
    struct device *next;
    atomic_long references;

    const struct plugin *plugin;
    int index;
    void *handle;
    singa_device_info info;
    int threads;

    struct device *fallback;     /* in the same memory, or NULL */
    struct device *_Atomic host; /* for round trips, opened at the first one */
    enum fallback_policy fallback_policy;
    atomic_bool warned[OP_LIMIT];

    _Atomic int64_t statistics[STATISTIC_COUNT];

    pthread_mutex_t packing_lock; /* over every storage's packed copies; taken before the next */
    pthread_mutex_t lock;         /* over the two caches */
    struct block *free_blocks[SIZE_CLASS_COUNT];
    struct kernel_cache kernels;
};

/* select.c: `backend` is as for singa_scope_create. */
struct device *device_select(struct failure *failure, const char *backend);
struct device *device_host(struct failure *failure, struct device *device);

/* device.c. The registry's lock covers the plugins and the list of open devices. */
void registry_lock(void);
void registry_unlock(void);
/* With the lock held. Takes over the reference to `fallback`. */
struct device *device_open(struct failure *failure, const struct plugin *plugin, int index,
                           const singa_device_info *info, struct device *fallback);
struct device *device_retain(struct device *device);
void device_release(struct device *device);

bool device_upload(struct failure *failure, struct device *device, singa_buffer destination,
                   const void *source, size_t bytes);
bool device_download(struct failure *failure, struct device *device, void *destination,
                     singa_buffer source, size_t bytes);
bool device_sync(struct failure *failure, struct device *device);
/* Turns a slot's status into a failure that carries the plugin's reason. */
bool device_check(struct failure *failure, const struct plugin *plugin, const char *action,
                  singa_status status);

/* allocator.c. Releasing NULL does nothing. */
struct block *block_acquire(struct failure *failure, struct device *device, size_t bytes);
void block_release(struct device *device, struct block *block);
void allocator_trim(struct device *device);

/* threads.c. Returns 0 after a failure. */
int choose_thread_count(struct failure *failure);

/* cgroup.c. `root` is the folder that holds proc/ and sys/, with a slash at its end. */
long limit_by_cgroups(const char *root, long cores);

/* neighbours.c. A process that no launcher started is rank 0 of 1. */
struct neighbours {
    int rank;
    int count;
};
struct neighbours find_neighbours(void);

#endif
