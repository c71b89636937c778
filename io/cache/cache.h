/* What a data set keeps in a pool. Every entry is named by a hash of all that it was made from, so
 * none can be stale. A cache gives no errors: one that fails warns, and the work is done anew. */
#ifndef SINGA_IO_CACHE_H
#define SINGA_IO_CACHE_H

#include "array.h"

#include <singa/io.h>

typedef struct sample_cache sample_cache;

typedef struct content_hash {
    uint64_t low;
    uint64_t high;
} content_hash;
content_hash hash_of(const void *data, size_t bytes);

/* `kind` is a short word. The library's version goes into the name, as its results may change. */
singa_cache_name cache_name(const char *kind, content_hash source);

/* NULL without a pool. Destroying takes NULL, and commits what has been offered. */
sample_cache *cache_create(singa_scope *scope, singa_pool *pool);
void cache_destroy(sample_cache *cache);

/* Entries are uint8. Threads may share the rest, each with its own scope. */

/* The entry, if it is there, whole and of that shape; or NULL. The caller releases it. */
singa_pool_object *cache_find(singa_scope *scope, sample_cache *cache, singa_cache_name name,
                              singa_shape shape);
/* Whether an entry of this size would be kept. */
bool cache_has_room(const sample_cache *cache, int64_t bytes);
/* Takes over `data`, from malloc, and commits it in the background. */
void cache_offer(sample_cache *cache, singa_cache_name name, singa_shape shape, uint8_t *data);
/* The pool's one copy of this data, which is made now if there is none; or NULL. */
singa_pool_object *cache_share(singa_scope *scope, sample_cache *cache, singa_cache_name name,
                               singa_shape shape, const void *data);

#endif
