/* What placement and eviction need of batches, and batches of them. */
#ifndef SINGA_IO_POOL_BATCH_H
#define SINGA_IO_POOL_BATCH_H

#include "index.h"
#include "reading.h"

/* As singa_pool_end, but its errors do not name the pool. */
void batch_end(singa_scope *scope, singa_pool_batch *batch);

/* Copies an object to the other tier. The end switches the index to the copy, unless the object
 * has changed meanwhile. Unless it is forced, it takes only free room in the byte tier, and
 * returns false with no error if there is none. */
bool batch_move(singa_scope *scope, singa_pool_batch *batch, const held_object *source, int flags,
                bool is_forced);

/* Evicts older cache entries until those that remain are within the quota, or fails. Returns how
 * many it took. */
size_t evict_over_quota(singa_scope *scope, transaction *work);

/* For a full disk: sweeps the block tier, and evicts cache from it if that makes this much room. */
void evict_from_disk(singa_scope *scope, singa_pool *pool, int64_t bytes);

#endif
