/* Flushing cache lines through libpmem2, where the byte tier is persistent memory.
 *
 * On any other file it aborts when a sync fails, so it is never used there. It is loaded on demand,
 * since it brings eight libraries with it. */
#include "config.h"

#include "pool.h"

#ifdef HAVE_PMEM2

#include <dlfcn.h>
#include <libpmem2.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBRARY "libpmem2.so.1"
#define FIND(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

/* With this, a write fault makes the file's metadata durable, and only the lines are left. */
static const int synchronous = MAP_SHARED_VALIDATE | MAP_SYNC;

static bool is_direct(int descriptor, size_t page_bytes)
{
    void *page = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, synchronous, descriptor, 0);
    return page != MAP_FAILED && munmap(page, page_bytes) == 0;
}

/* The library chooses the processor's flush for a mapping of its own, so it gets one page. */
static struct pmem2_map *map_first_page(int descriptor, size_t page_bytes)
{
    struct pmem2_source *source = NULL;
    struct pmem2_config *config = NULL;
    struct pmem2_map *map = NULL;
    if (FIND(pmem2_source_from_fd)(&source, descriptor) == 0 &&
        FIND(pmem2_config_new)(&config) == 0 &&
        FIND(pmem2_config_set_length)(config, page_bytes) == 0 &&
        FIND(pmem2_config_set_required_store_granularity)(config, PMEM2_GRANULARITY_CACHE_LINE) ==
            0)
        FIND(pmem2_map_new)(&map, config, source);
    if (config)
        FIND(pmem2_config_delete)(&config);
    if (source)
        FIND(pmem2_source_delete)(&source);
    return map;
}

void persistent_open(singa_pool *pool, int descriptor)
{
    size_t page_bytes = sysconf(_SC_PAGESIZE);
    bool is_real = is_direct(descriptor, page_bytes);
    if (!is_real && !secure_getenv("PMEM2_FORCE_GRANULARITY"))
        return;
    if (!dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE)) {
        singa_log_message(SINGA_LOG_INFO, "%s: syncing pages, for lack of " LIBRARY, pool->path);
        return;
    }
    pool->persistent = map_first_page(descriptor, page_bytes);
    if (!pool->persistent)
        return;
    pool->flush_lines = FIND(pmem2_get_persist_fn)(pool->persistent);
    pool->line_map_flags = is_real ? synchronous : MAP_SHARED;
    if (!is_real)
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: PMEM2_FORCE_GRANULARITY is set, so a power cut may lose objects",
                          pool->path);
}

void persistent_close(singa_pool *pool)
{
    if (pool->persistent)
        FIND(pmem2_map_delete)(&pool->persistent);
}

#else

void persistent_open(singa_pool *pool, int descriptor)
{
    (void)pool;
    (void)descriptor;
}

void persistent_close(singa_pool *pool)
{
    (void)pool;
}

#endif
