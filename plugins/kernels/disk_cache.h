/* Compiled kernels, kept between runs under $XDG_CACHE_HOME/singa, or else ~/.cache/singa.
 * A cache is only ever a shortcut: whatever goes wrong with it is a miss, and never an error.
 * $SINGA_CACHE_MB bounds it (256 by default; 0 turns it off). Safe across threads and processes. */
#ifndef SINGA_DISK_CACHE_H
#define SINGA_DISK_CACHE_H

#include <stdbool.h>
#include <stddef.h>

/* Everything that the result depends on: device, driver, options and sources. */
typedef struct disk_cache_key {
    const char *const *parts;
    size_t count;
} disk_cache_key;

/* Whether a store would be tried, for callers to whom getting the bytes is itself costly. */
bool disk_cache_is_usable(void);

/* The bytes stored under the key, which the caller frees, or NULL. */
void *disk_cache_load(disk_cache_key key, size_t *size);

/* Replaces the entry in one step, and drops the least recently used ones past the bound. */
void disk_cache_store(disk_cache_key key, const void *bytes, size_t size);

#endif
