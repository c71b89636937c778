/* Evicting cache entries: the coldest go first, and among equals the oldest. But those written
 * since the handle was opened go last, or a data set in its first epoch, which has no heat yet,
 * would evict only itself. */
#include "batch.h"
#include "heat.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>

/* Choosing reads the whole index, so it frees this share of the quota more than it must. */
enum { SPARE_SHARE = 16 };

typedef struct candidate {
    bool is_recent;
    double heat;
    uint64_t serial;
    size_t position; /* in the list of records */
} candidate;

typedef struct candidate_list {
    const transaction *work;
    bool is_for_disk;
    record_list records;
    byte_buffer items;
    size_t count;
    int64_t bytes;
} candidate_list;

static bool add_candidate(singa_scope *scope, void *user, const record *entry)
{
    candidate_list *list = user;
    if (entry->object.flags != SINGA_POOL_CACHE || entry->serial == list->work->serial ||
        (list->is_for_disk && !lies_in(entry, SINGA_POOL_BLOCK_TIER)))
        return true;
    candidate *items = buffer_reserve(scope, &list->items, (list->count + 1) * sizeof *items);
    if (!items)
        return false;
    const singa_pool *pool = list->work->pool;
    items[list->count++] =
        (candidate){entry->serial > pool->opening_serial, heat_of(pool, entry->object.name),
                    entry->serial, list->records.end};
    list->bytes += footprint(entry->object.bytes);
    return list_append(scope, &list->records, entry);
}

static int compare_candidates(const void *first, const void *second)
{
    const candidate *a = first;
    const candidate *b = second;
    if (a->is_recent != b->is_recent)
        return a->is_recent - b->is_recent;
    if (a->heat != b->heat)
        return a->heat < b->heat ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

/* Returns how many entries it took to free `bytes`, or to try. */
static size_t evict(singa_scope *scope, transaction *work, int64_t bytes, bool is_for_disk)
{
    candidate_list list = {.work = work, .is_for_disk = is_for_disk};
    index_visit_names(scope, work, "", add_candidate, &list);
    candidate *items = (candidate *)list.items.data;
    if (list.count > 0)
        qsort(items, list.count, sizeof *items, compare_candidates);
    if (is_for_disk && list.bytes < bytes)
        bytes = 0; /* emptying the cache would not help */
    size_t count = 0;
    record entry;
    while (bytes > 0 && count < list.count && !failed(scope) &&
           list_next(&list.records, &items[count].position, &entry)) {
        index_delete(scope, work, entry.object.name);
        bytes -= footprint(entry.object.bytes);
        count++;
    }
    free(list.records.packed.data);
    free(items);
    return count;
}

size_t evict_over_quota(singa_scope *scope, transaction *work)
{
    int64_t quota = work->pool->header.cache_quota;
    int64_t excess = work->totals.cache_bytes - quota;
    if (excess <= 0)
        return 0;
    size_t count = evict(scope, work, excess + quota / SPARE_SHARE, false);
    if (work->totals.cache_bytes > quota)
        singa_fail(scope, SINGA_ERROR_MEMORY,
                   "pinned entries leave too little of the cache quota of %" PRId64 " bytes",
                   quota);
    return count;
}

void evict_from_disk(singa_scope *scope, singa_pool *pool, int64_t bytes)
{
    pool_survey(scope, pool);
    struct statvfs disk;
    if (fstatvfs(pool->blocks, &disk) != 0)
        return;
    int64_t lacking = footprint(bytes) - (int64_t)(disk.f_bavail * disk.f_frsize);
    transaction work;
    if (lacking <= 0 || !index_begin(scope, pool, INDEX_WRITE, &work))
        return;
    size_t count = evict(scope, &work, lacking, true);
    index_end(scope, &work);
    if (!failed(scope))
        pool->heat->evictions += count;
}
