/* The files of the two tiers.
 *
 * Whoever maps part of the byte tier first locks that range: a reader on a file description for
 * that object, and a writer on one for its batch, the "owner". Room is free when the index has no
 * object there and nobody has a lock on it. */
#ifndef SINGA_IO_POOL_TIERS_H
#define SINGA_IO_POOL_TIERS_H

#include "pool.h"

/* It starts as zeros, and stays so for an empty object. */
typedef struct mapping {
    uint8_t *data;
    void *pages;
    size_t page_bytes;
    bool has_descriptor; /* only where the mapping does not keep the lock by itself */
    int descriptor;
} mapping;
void mapping_release(mapping *map);

void tiers_open(singa_scope *scope, singa_pool *pool);

/* Gives a file real blocks up to this size, since a write to a mapped hole on a full disk is a
 * SIGBUS. Returns 0 or an errno. */
int reserve_blocks(int descriptor, int64_t bytes);

/* Needs the transaction that found the record. The pages are private, so no write reaches a file.
 */
mapping map_for_reading(singa_scope *scope, const singa_pool *pool, const record *entry);

/* These fault the pages in, to read or to write, which shows what would be a SIGBUS. */
bool mapping_is_readable(const mapping *map);
void mapping_prepare(singa_scope *scope, const mapping *map);

/* ---- The byte tier ---- */

typedef struct span {
    int64_t start;
    int64_t end;
} span;

typedef struct span_list {
    byte_buffer items;
    size_t count;
} span_list;

static inline span span_at(const span_list *list, size_t index)
{
    return ((const span *)list->items.data)[index];
}

/* A new description, or -1 after an error. */
int bytes_open(singa_scope *scope, const singa_pool *pool);

/* Locks the first room of this size in a gap of the index, and returns its offset; or -1. It must
 * be on a new description, to which the owner's own locks are as anyone's. */
int64_t bytes_claim(singa_scope *scope, int descriptor, span gap, int64_t bytes);
/* Has the owner share the lock on what was claimed, and maps that for writing. */
mapping bytes_map_claimed(singa_scope *scope, const singa_pool *pool, int owner,
                          const record *entry);
/* Drops the owner's locks, even if a forked child has the description too. */
void bytes_unlock(int owner);

/* The locked parts of the tier, in no order. The caller frees the items. */
span_list bytes_held(singa_scope *scope, const singa_pool *pool);

void bytes_sync(singa_scope *scope, int descriptor, span written);

/* ---- The block tier ---- */

/* Makes the file of a record. A lock of the owner keeps it from being swept. */
mapping block_create(singa_scope *scope, const singa_pool *pool, int owner, const record *entry);
void block_start_writing(const singa_pool *pool, uint64_t id);
void block_sync(singa_scope *scope, const mapping *map);
void blocks_sync_names(singa_scope *scope, const singa_pool *pool);
void block_remove(const singa_pool *pool, uint64_t id);

/* Removes the files that neither have these ids, which it sorts, nor are being written. It needs
 * the transaction that gave the ids. */
void blocks_sweep(singa_scope *scope, const singa_pool *pool, uint64_t *ids, size_t count);

#endif
