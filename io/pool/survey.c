/* Looking at a whole pool: sweeping, listing, checking and measuring it. */
#include "heat.h"
#include "index.h"
#include "reading.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* ---- The index against itself ---- */

typedef struct survey {
    index_totals totals;
    byte_buffer block_ids;
    size_t block_count;
    uint64_t unmatched; /* the digests of the byte tier by name, less the same by offset */
    int64_t end;        /* of the last extent */
    bool overlaps;
} survey;

static bool count_name(singa_scope *scope, void *user, const record *entry)
{
    survey *state = user;
    totals_count(&state->totals, entry, 1);
    if (lies_in(entry, SINGA_POOL_BYTE_TIER))
        state->unmatched += record_digest(entry);
    if (!lies_in(entry, SINGA_POOL_BLOCK_TIER))
        return true;
    uint64_t *ids =
        buffer_reserve(scope, &state->block_ids, (state->block_count + 1) * sizeof *ids);
    if (ids)
        ids[state->block_count++] = entry->id;
    return ids;
}

static bool count_extent(singa_scope *scope, void *user, const record *entry)
{
    (void)scope;
    survey *state = user;
    state->unmatched -= record_digest(entry);
    state->overlaps |= entry->offset < state->end;
    state->end = entry->offset + footprint(entry->object.bytes);
    return true;
}

/* Nothing is swept on the word of an index that has lost a record. */
static void survey_index(singa_scope *scope, transaction *work)
{
    survey state = {0};
    index_visit_names(scope, work, "", count_name, &state);
    index_visit_extents(scope, work, 0, count_extent, &state);
    if (state.unmatched != 0 || state.overlaps ||
        memcmp(&state.totals, &work->totals, sizeof state.totals) != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "its index is damaged: its records do not add up");
    if (!failed(scope) && !work->pool->write_refusal)
        blocks_sweep(scope, work->pool, (uint64_t *)state.block_ids.data, state.block_count);
    free(state.block_ids.data);
}

void pool_survey(singa_scope *scope, singa_pool *pool)
{
    transaction work;
    if (!index_begin(scope, pool, INDEX_READ, &work))
        return;
    survey_index(scope, &work);
    index_end(scope, &work);
}

/* ---- Listing and checking ---- */

static void show(const singa_pool *pool, record *entry, singa_pool_visitor visit, void *user)
{
    entry->object.heat = heat_of(pool, entry->object.name);
    if (visit)
        visit(user, &entry->object);
}

singa_status singa_pool_list(singa_scope *scope, singa_pool *pool, const char *prefix,
                             singa_pool_visitor visit, void *user)
{
    if (!given(scope, pool, "the pool") || !given(scope, prefix, "the prefix"))
        return singa_scope_status(scope);
    record_list list = {0};
    transaction work;
    if (index_begin(scope, pool, INDEX_READ, &work)) {
        index_visit_names(scope, &work, prefix, list_append, &list);
        index_end(scope, &work);
    }
    record entry;
    if (pool_status(scope, pool) == SINGA_OK)
        for (size_t position = 0; list_next(&list, &position, &entry);)
            show(pool, &entry, visit, user);
    free(list.packed.data);
    return singa_scope_status(scope);
}

singa_status singa_pool_check(singa_scope *scope, singa_pool *pool, singa_pool_visitor visit,
                              void *user)
{
    if (!given(scope, pool, "the pool"))
        return singa_scope_status(scope);
    record_list list = {0};
    transaction work;
    if (index_begin(scope, pool, INDEX_CHECK, &work)) {
        survey_index(scope, &work);
        index_visit_names(scope, &work, "", list_append, &list);
        index_end(scope, &work);
    }
    char *first = NULL;
    size_t damaged = 0;
    record entry;
    for (size_t position = 0; !failed(scope) && list_next(&list, &position, &entry);) {
        object_release(
            object_peek(scope, pool, entry.object.name, SINGA_POOL_OPTIONAL | SINGA_POOL_VERIFY));
        if (singa_scope_status(scope) != SINGA_ERROR_FORMAT)
            continue;
        if (damaged++ == 0)
            first = strdup(singa_scope_error(scope));
        singa_scope_clear_error(scope);
        show(pool, &entry, visit, user);
    }
    const char *reason = first ? first : "an object is damaged";
    if (damaged == 1)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s", reason);
    else if (damaged > 1)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s; %zu objects are damaged in all", reason,
                   damaged);
    free(first);
    free(list.packed.data);
    return pool_status(scope, pool);
}

/* ---- Measuring ---- */

typedef struct overlap {
    span held;
    int64_t bytes; /* of it that objects cover */
} overlap;

static bool add_overlap(singa_scope *scope, void *user, const record *entry)
{
    (void)scope;
    overlap *sum = user;
    int64_t end = MIN(entry->offset + footprint(entry->object.bytes), sum->held.end);
    sum->bytes += MAX(end - MAX(entry->offset, sum->held.start), 0);
    return end < sum->held.end;
}

static int64_t unindexed_bytes(singa_scope *scope, transaction *work)
{
    span_list held = bytes_held(scope, work->pool);
    int64_t bytes = 0;
    for (size_t index = 0; index < held.count; index++) {
        overlap sum = {.held = span_at(&held, index)};
        index_visit_extents(scope, work, sum.held.start, add_overlap, &sum);
        bytes += sum.held.end - sum.held.start - sum.bytes;
    }
    free(held.items.data);
    return bytes;
}

singa_status singa_pool_get_usage(singa_scope *scope, singa_pool *pool, singa_pool_usage *usage)
{
    if (!given(scope, pool, "the pool") || !given(scope, usage, "the usage"))
        return singa_scope_status(scope);
    if (usage->size < sizeof usage->size)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the usage's size is not set");
    transaction work;
    if (!index_begin(scope, pool, INDEX_READ, &work))
        return pool_status(scope, pool);
    const heat_file *heat = pool->heat;
    singa_pool_usage found = {.size = usage->size,
                              .identity = pool->header.identity,
                              .byte_size = pool->header.byte_size,
                              .cache_quota = pool->header.cache_quota,
                              .flushes_cache_lines = pool->flush_lines != NULL,
                              .cache_bytes = work.totals.cache_bytes,
                              .held_bytes = unindexed_bytes(scope, &work),
                              .misses = (int64_t)heat->misses,
                              .evictions = (int64_t)heat->evictions};
    for (int tier = SINGA_POOL_BYTE_TIER; tier <= SINGA_POOL_BLOCK_TIER; tier++) {
        found.objects[tier] = work.totals.objects[tier];
        found.bytes[tier] = work.totals.bytes[tier];
        found.hits[tier] = (int64_t)heat->hits[tier];
        found.moves_to[tier] = (int64_t)heat->moves_to[tier];
    }
    index_end(scope, &work);
    memcpy(usage, &found, MIN(usage->size, sizeof found));
    return pool_status(scope, pool);
}
