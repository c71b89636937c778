/* Batches: objects are written in place and made durable, and only then does the index change. */
#include "batch.h"
#include "cache/hash.h"
#include "heat.h"
#include "placement.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

typedef enum change_kind { WRITE, WRITE_IF_ABSENT, MOVE, REMOVE } change_kind;

typedef struct change {
    change_kind kind;
    record entry; /* owns its name */
    mapping room;
    uint64_t source_id; /* of a move, with the flags that it had then */
    int source_flags;
    bool is_applied;
} change;

struct singa_pool_batch {
    singa_pool *pool;
    pid_t process; /* a forked child must not remove its parent's files */
    byte_buffer changes;
    size_t count;
    int64_t cache_bytes;
    int64_t refused_bytes; /* the least that the byte tier has had no room for */
    uint64_t next_id;      /* in a run, so that the kernel merges their locks */
    /* Owns the batch's locks. A sync reports no failure from before it was opened. */
    int byte_file;
};

static change *changes_of(const singa_pool_batch *batch)
{
    return (change *)batch->changes.data;
}

singa_pool_batch *singa_pool_begin(singa_scope *scope, singa_pool *pool)
{
    singa_pool_batch *batch =
        given(scope, pool, "the pool") ? allocate_zeroed(scope, 1, sizeof *batch) : NULL;
    if (!batch)
        return NULL;
    *batch = (singa_pool_batch){
        .pool = pool, .process = getpid(), .refused_bytes = INT64_MAX, .next_id = random_id(scope)};
    batch->byte_file = may_change(scope, pool) ? bytes_open(scope, pool) : -1;
    if (pool_status(scope, pool) == SINGA_OK)
        return batch;
    free(batch);
    return NULL;
}

/* ---- Adding changes ---- */

static void release_change(const singa_pool_batch *batch, change *item, bool keeps_file)
{
    if (!keeps_file && item->room.data && item->entry.object.tier == SINGA_POOL_BLOCK_TIER)
        block_remove(batch->pool, item->entry.id);
    mapping_release(&item->room);
    free((char *)item->entry.object.name);
}

/* Takes over the change, whose name it copies. */
static void append(singa_scope *scope, singa_pool_batch *batch, change item)
{
    item.entry.object.name = format_text(scope, "%s", item.entry.object.name);
    change *changes = buffer_reserve(scope, &batch->changes, (batch->count + 1) * sizeof item);
    if (changes)
        changes[batch->count++] = item;
    else
        release_change(batch, &item, false);
}

static mapping room_in_blocks(singa_scope *scope, const singa_pool_batch *batch, record *entry)
{
    if (failed(scope))
        return (mapping){0};
    entry->object.tier = SINGA_POOL_BLOCK_TIER;
    entry->offset = 0;
    mapping room = block_create(scope, batch->pool, batch->byte_file, entry);
    if (singa_scope_status(scope) != SINGA_ERROR_MEMORY)
        return room;
    singa_scope_clear_error(scope);
    evict_from_disk(scope, batch->pool, entry->object.bytes);
    return block_create(scope, batch->pool, batch->byte_file, entry);
}

static mapping room_for(singa_scope *scope, singa_pool_batch *batch, record *entry)
{
    int64_t bytes = entry->object.bytes;
    if (bytes == 0)
        return (mapping){0};
    if (entry->object.flags & SINGA_POOL_PINNED)
        return place_by_force(scope, batch->pool, batch->byte_file, entry);
    mapping room = {0};
    if (bytes < batch->refused_bytes)
        room = place_in_free_room(scope, batch->pool, batch->byte_file, entry);
    if (room.data)
        return room;
    batch->refused_bytes = MIN(batch->refused_bytes, bytes);
    return room_in_blocks(scope, batch, entry);
}

static void *reserve(singa_scope *scope, singa_pool_batch *batch, singa_pool_object object)
{
    if (!name_is_valid(scope, object.name) ||
        !flags_are_valid(scope, object.flags, KEPT_FLAGS | SINGA_POOL_IF_ABSENT))
        return NULL;
    change item = {.kind = object.flags & SINGA_POOL_IF_ABSENT ? WRITE_IF_ABSENT : WRITE};
    object.flags &= KEPT_FLAGS;
    object.bytes = object_bytes(object.dtype, object.shape);
    int64_t cached = object.flags & SINGA_POOL_CACHE ? footprint(object.bytes) : 0;
    int64_t quota = batch->pool->header.cache_quota;
    if (object.bytes < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "its dtype or shape is invalid, or over 2^50 bytes");
    else if (cached > quota - batch->cache_bytes)
        singa_fail(scope, SINGA_ERROR_MEMORY,
                   "its batch alone would pass the cache quota of %" PRId64 " bytes", quota);

    item.entry = (record){.object = object, .id = batch->next_id++};
    if (!failed(scope))
        item.room = room_for(scope, batch, &item.entry);
    append(scope, batch, item);
    if (singa_fail_context(scope, "\"%s\"", object.name) != SINGA_OK)
        return NULL;
    batch->cache_bytes += cached;
    return item.room.data ? (void *)item.room.data : batch;
}

void *singa_pool_reserve(singa_scope *scope, singa_pool_batch *batch, const char *name,
                         singa_dtype dtype, singa_shape shape, int flags)
{
    if (!given(scope, batch, "the batch"))
        return NULL;
    singa_pool_object object = {.name = name, .dtype = dtype, .shape = shape, .flags = flags};
    void *room = reserve(scope, batch, object);
    pool_status(scope, batch->pool);
    return room;
}

singa_status singa_pool_put(singa_scope *scope, singa_pool_batch *batch, const char *name,
                            singa_tensor *tensor, int flags)
{
    if (!given(scope, tensor, "the tensor"))
        return singa_scope_status(scope);
    void *room = singa_pool_reserve(scope, batch, name, singa_tensor_dtype(tensor),
                                    singa_tensor_shape(tensor), flags);
    if (!room)
        return singa_scope_status(scope);
    change *item = &changes_of(batch)[batch->count - 1];
    singa_scope *entered = singa_scope_enter(scope, tensor);
    singa_read(entered, tensor, room, item->entry.object.bytes);
    if (singa_scope_leave(scope, entered) != SINGA_OK) {
        release_change(batch, item, false); /* the caller may clear the error, and commit */
        batch->count--;
    }
    return pool_status(scope, batch->pool);
}

singa_status singa_pool_remove(singa_scope *scope, singa_pool_batch *batch, const char *name)
{
    if (!given(scope, batch, "the batch"))
        return singa_scope_status(scope);
    if (name_is_valid(scope, name))
        append(scope, batch, (change){.kind = REMOVE, .entry.object.name = name});
    return pool_status(scope, batch->pool);
}

/* The copy keeps the source's checksum, so a move cannot hide damage. */
bool batch_move(singa_scope *scope, singa_pool_batch *batch, const held_object *source, int flags,
                bool is_forced)
{
    change item = {.kind = MOVE,
                   .entry = source->entry,
                   .source_id = source->entry.id,
                   .source_flags = source->entry.object.flags};
    item.entry.id = batch->next_id++;
    item.entry.object.flags = flags;
    if (source->entry.object.tier == SINGA_POOL_BYTE_TIER)
        item.room = room_in_blocks(scope, batch, &item.entry);
    else if (is_forced)
        item.room = place_by_force(scope, batch->pool, batch->byte_file, &item.entry);
    else
        item.room = place_in_free_room(scope, batch->pool, batch->byte_file, &item.entry);
    if (!item.room.data)
        return false;
    memcpy(item.room.data, source->map.data, item.entry.object.bytes);
    append(scope, batch, item);
    return !failed(scope);
}

/* ---- Committing ---- */

static void make_durable(singa_scope *scope, singa_pool_batch *batch)
{
    const singa_pool *pool = batch->pool;
    change *changes = changes_of(batch);
    span written = {INT64_MAX, 0};
    size_t files = 0;
    for (size_t index = 0; index < batch->count; index++) {
        change *item = &changes[index];
        singa_pool_object *object = &item->entry.object;
        if (item->kind != MOVE)
            object->checksum = XXH3_64bits(item->room.data, object->bytes);
        if (lies_in(&item->entry, SINGA_POOL_BLOCK_TIER)) {
            block_start_writing(pool, item->entry.id);
            files++;
        } else if (object->bytes > 0 && pool->flush_lines) {
            pool->flush_lines(item->room.data, object->bytes);
        } else if (object->bytes > 0) {
            written.start = MIN(written.start, item->entry.offset);
            written.end = MAX(written.end, item->entry.offset + object->bytes);
        }
    }
    if (written.end > 0)
        bytes_sync(scope, batch->byte_file, written);
    for (size_t index = 0; index < batch->count; index++)
        if (lies_in(&changes[index].entry, SINGA_POOL_BLOCK_TIER))
            block_sync(scope, &changes[index].room);
    if (files > 0)
        blocks_sync_names(scope, pool);
}

static bool apply(singa_scope *scope, transaction *work, change *item)
{
    const char *name = item->entry.object.name;
    record now;
    bool exists = index_find(scope, work, name, &now);
    if (item->kind == WRITE_IF_ABSENT && exists)
        return false;
    if (item->kind == MOVE &&
        (!exists || now.id != item->source_id || now.object.flags != item->source_flags))
        return false;
    index_delete(scope, work, name);
    if (item->kind != MOVE)
        item->entry.serial = work->serial;
    if (item->kind != REMOVE)
        index_add(scope, work, &item->entry);
    return true;
}

/* Returns whether the index may have changed. */
static bool commit(singa_scope *scope, singa_pool_batch *batch)
{
    transaction work;
    if (!index_begin(scope, batch->pool, INDEX_WRITE, &work))
        return false;
    change *changes = changes_of(batch);
    bool adds = false;
    for (size_t index = 0; index < batch->count && !failed(scope); index++) {
        changes[index].is_applied = apply(scope, &work, &changes[index]);
        adds |= changes[index].kind != REMOVE;
    }
    if (adds)
        index_keep_slack(scope, &work);
    size_t evicted = evict_over_quota(scope, &work);
    bool is_tried = !failed(scope);
    index_end(scope, &work);
    if (failed(scope))
        return is_tried;

    batch->pool->heat->evictions += evicted;
    for (size_t index = 0; index < batch->count; index++)
        if (changes[index].kind == MOVE && changes[index].is_applied)
            batch->pool->heat->moves_to[changes[index].entry.object.tier]++;
    return true;
}

void batch_end(singa_scope *scope, singa_pool_batch *batch)
{
    if (!batch)
        return;
    bool is_ours = batch->process == getpid();
    if (!is_ours)
        singa_fail(scope, SINGA_ERROR_STATE, "only the process that began a batch can commit it");
    bool may_be_indexed = false;
    if (batch->count > 0 && !failed(scope)) {
        make_durable(scope, batch);
        may_be_indexed = commit(scope, batch);
    }
    /* A commit that failed may still be on the disk, so its files are left to a sweep. */
    for (size_t index = 0; index < batch->count; index++) {
        change *item = &changes_of(batch)[index];
        release_change(batch, item, !is_ours || (may_be_indexed && item->is_applied));
    }
    if (is_ours)
        bytes_unlock(batch->byte_file);
    close(batch->byte_file);
    free(batch->changes.data);
    free(batch);
}

singa_status singa_pool_end(singa_scope *scope, singa_pool_batch *batch)
{
    const singa_pool *pool = batch && !failed(scope) ? batch->pool : NULL;
    batch_end(scope, batch);
    return pool ? pool_status(scope, pool) : singa_scope_status(scope);
}
