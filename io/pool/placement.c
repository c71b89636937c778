/* Finding room in the byte tier, making room in it, and moving objects up to it. */
#include "placement.h"
#include "batch.h"
#include "heat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    /* A read costs as much as this many bytes more, so a small object is worth more for its size.
     */
    READ_OVERHEAD = 64 << 10,
    /* To move up, an object needs this much heat, and besides be worth this many times those that
     * it displaces. A scan heats all alike, and so moves nothing. */
    HEAT_TO_SPARE = 2,
    ADVANTAGE = 2,
    /* After a search that led nowhere, a chance is let pass for each so many objects searched. */
    OBJECTS_A_PAUSE = 16,
    ATTEMPTS = 8 /* others may take the room that we make, or change what we move */
};

/* ---- Free room ---- */

typedef struct gap_search {
    int descriptor;
    int64_t bytes;
    span rest;
    int64_t found; /* or -1 */
} gap_search;

static bool try_gap_before(singa_scope *scope, void *user, const record *entry)
{
    gap_search *search = user;
    span gap = {search->rest.start, entry->offset};
    search->found = bytes_claim(scope, search->descriptor, gap, search->bytes);
    search->rest.start = MAX(gap.start, entry->offset + footprint(entry->object.bytes));
    return search->found < 0 && !failed(scope);
}

static void search_from(singa_scope *scope, transaction *work, gap_search *search, int64_t offset)
{
    search->rest = (span){offset, byte_tier_end(work->pool)};
    index_visit_extents(scope, work, offset, try_gap_before, search);
    if (search->found < 0)
        search->found = bytes_claim(scope, search->descriptor, search->rest, search->bytes);
}

mapping place_in_free_room(singa_scope *scope, singa_pool *pool, int owner, record *entry)
{
    mapping room = {0};
    transaction work;
    if (!index_begin(scope, pool, INDEX_READ, &work))
        return room;
    gap_search search = {.descriptor = -1, .bytes = entry->object.bytes, .found = -1};
    if (search.bytes <= pool->header.byte_size - work.totals.bytes[SINGA_POOL_BYTE_TIER])
        search.descriptor = bytes_open(scope, pool);
    if (search.descriptor >= 0) {
        int64_t hint = pool->heat->next_offset;
        if (hint > FIRST_OFFSET && hint < byte_tier_end(pool))
            search_from(scope, &work, &search, footprint(hint));
        if (search.found < 0)
            search_from(scope, &work, &search, FIRST_OFFSET);
        if (search.found >= 0) {
            entry->object.tier = SINGA_POOL_BYTE_TIER;
            entry->offset = search.found;
            room = bytes_map_claimed(scope, pool, owner, entry);
            pool->heat->next_offset = search.found + footprint(search.bytes);
        }
        close(search.descriptor);
    }
    index_end(scope, &work);
    mapping_prepare(scope, &room);
    if (failed(scope))
        mapping_release(&room);
    return room;
}

/* ---- Making room ---- */

static double worth(double heat, int64_t bytes)
{
    return heat * (double)(footprint(bytes) + READ_OVERHEAD);
}

/* An object in the byte tier, or a part that is locked. */
typedef struct occupant {
    span place;
    double cost; /* of moving it down */
    bool is_fixed;
} occupant;

typedef struct occupant_list {
    const singa_pool *pool;
    byte_buffer items;
    size_t count;
} occupant_list;

static bool add_occupant(singa_scope *scope, occupant_list *list, occupant item)
{
    occupant *items = buffer_reserve(scope, &list->items, (list->count + 1) * sizeof item);
    if (items)
        items[list->count++] = item;
    return items;
}

static bool add_object(singa_scope *scope, void *user, const record *entry)
{
    static const double trace = 1.0 / 16; /* of heat, so that among the cold the least is copied */
    occupant_list *list = user;
    const singa_pool_object *object = &entry->object;
    return add_occupant(scope, list,
                        (occupant){{entry->offset, entry->offset + footprint(object->bytes)},
                                   worth(heat_of(list->pool, object->name) + trace, object->bytes),
                                   object->flags & SINGA_POOL_PINNED});
}

static int compare_starts(const void *first, const void *second)
{
    int64_t a = ((const occupant *)first)->place.start;
    int64_t b = ((const occupant *)second)->place.start;
    return (a > b) - (a < b);
}

/* Slides a window of this size over the occupants, which are in order. Returns the start of the
 * cheapest that costs less than the budget, or -1. */
static int64_t cheapest_window(const occupant_list *list, int64_t bytes, double budget)
{
    const occupant *items = (const occupant *)list->items.data;
    int64_t best = -1;
    int64_t start = FIRST_OFFSET;
    double cost = 0;
    size_t fixed = 0;
    size_t end = 0;
    for (size_t first = 0; start + bytes <= byte_tier_end(list->pool); first++) {
        for (; end < list->count && items[end].place.start < start + bytes; end++) {
            cost += items[end].cost;
            fixed += items[end].is_fixed;
        }
        if (fixed == 0 && cost < budget) {
            best = start;
            budget = cost;
        }
        if (first == end)
            break; /* this one is free */
        cost -= items[first].cost;
        fixed -= items[first].is_fixed;
        start = MAX(start, items[first].place.end);
    }
    return best;
}

typedef struct victim_search {
    span window;
    record_list victims;
} victim_search;

static bool add_victim(singa_scope *scope, void *user, const record *entry)
{
    victim_search *search = user;
    if (entry->offset >= search->window.end)
        return false;
    return entry->offset < search->window.start || list_append(scope, &search->victims, entry);
}

static bool choose_victims(singa_scope *scope, singa_pool *pool, int64_t bytes, double budget,
                           victim_search *search)
{
    transaction work;
    if (!index_begin(scope, pool, INDEX_READ, &work))
        return false;
    occupant_list list = {.pool = pool};
    index_visit_extents(scope, &work, 0, add_object, &list);
    span_list held = bytes_held(scope, pool);
    for (size_t index = 0; index < held.count; index++)
        add_occupant(scope, &list, (occupant){span_at(&held, index), 0, true});
    if (list.count > 0)
        qsort(list.items.data, list.count, sizeof(occupant), compare_starts);

    int64_t start = cheapest_window(&list, bytes, budget);
    search->window = (span){start, start + bytes};
    if (start >= 0)
        index_visit_extents(scope, &work, start, add_victim, search);
    else
        pool->heat->pause = list.count / OBJECTS_A_PAUSE;
    index_end(scope, &work);
    free(held.items.data);
    free(list.items.data);
    return start >= 0 && !failed(scope);
}

/* Clears a stretch of the byte tier, if that costs less than the budget. Returns whether it did. */
static bool make_room(singa_scope *scope, singa_pool *pool, int64_t bytes, double budget)
{
    victim_search search = {0};
    bool is_found = choose_victims(scope, pool, bytes, budget, &search);
    singa_pool_batch *batch = is_found ? singa_pool_begin(scope, pool) : NULL;
    record victim;
    for (size_t position = 0; batch && list_next(&search.victims, &position, &victim);) {
        held_object *held = object_peek(scope, pool, victim.object.name, SINGA_POOL_OPTIONAL);
        if (held && held->entry.id == victim.id && !(held->shown.flags & SINGA_POOL_PINNED))
            batch_move(scope, batch, held, held->shown.flags, false);
        object_release(held);
    }
    batch_end(scope, batch);
    free(search.victims.packed.data);
    return is_found && !failed(scope);
}

mapping place_by_force(singa_scope *scope, singa_pool *pool, int owner, record *entry)
{
    int64_t bytes = entry->object.bytes;
    mapping room = place_in_free_room(scope, pool, owner, entry);
    for (int attempt = 0; !room.data && attempt < ATTEMPTS; attempt++) {
        if (!make_room(scope, pool, bytes, INFINITY))
            break;
        room = place_in_free_room(scope, pool, owner, entry);
    }
    if (!room.data)
        singa_fail(scope, SINGA_ERROR_MEMORY,
                   "the byte tier, of %" PRId64 " bytes, has no room for %" PRId64
                   " in one piece beside the objects that are pinned or in use",
                   pool->header.byte_size, bytes);
    return room;
}

/* ---- Moving ---- */

static bool move(singa_scope *scope, singa_pool *pool, const held_object *held, int flags,
                 bool is_forced)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    bool has_room = batch && batch_move(scope, batch, held, flags, is_forced);
    batch_end(scope, batch);
    return has_room;
}

/* The pause keeps a long search from being paid for by every read. */
static bool is_paused(singa_pool *pool)
{
    uint64_t pause = pool->heat->pause;
    uint64_t longest = pool->header.byte_size / GRAIN / OBJECTS_A_PAUSE;
    if (pause > 0)
        pool->heat->pause = MIN(pause - 1, longest);
    return pause > 0;
}

void promote_if_hot(singa_scope *scope, singa_pool *pool, const held_object *held)
{
    const singa_pool_object *object = &held->shown;
    if (!lies_in(&held->entry, SINGA_POOL_BLOCK_TIER) || (object->flags & SINGA_POOL_PINNED) ||
        object->bytes > pool->header.byte_size || object->heat <= HEAT_TO_SPARE ||
        pool->write_refusal || is_paused(pool))
        return;
    double budget = worth(object->heat - HEAT_TO_SPARE, object->bytes) / ADVANTAGE;
    if (!move(scope, pool, held, object->flags, false) &&
        make_room(scope, pool, object->bytes, budget))
        move(scope, pool, held, object->flags, false);
    if (!failed(scope))
        return;
    singa_log_message(SINGA_LOG_INFO, "%s: \"%s\" stays in the block tier: %s", pool->path,
                      object->name, singa_scope_error(scope));
    singa_scope_clear_error(scope);
}

/* For what needs no copy: a pin, or the tier of an empty object. */
static void relabel(singa_scope *scope, singa_pool *pool, const held_object *held,
                    singa_pool_tier tier, int flags)
{
    transaction work;
    record entry;
    if (!index_begin(scope, pool, INDEX_WRITE, &work))
        return;
    if (index_find(scope, &work, held->name, &entry) && entry.id == held->entry.id) {
        totals_count(&work.totals, &entry, -1);
        entry.object.name = held->name;
        entry.object.tier = tier;
        entry.object.flags = flags;
        index_add(scope, &work, &entry);
    }
    index_end(scope, &work);
}

singa_status singa_pool_move(singa_scope *scope, singa_pool *pool, const char *name,
                             singa_pool_tier tier, bool pinned)
{
    if (!given(scope, pool, "the pool"))
        return singa_scope_status(scope);
    if (tier != SINGA_POOL_BYTE_TIER && tier != SINGA_POOL_BLOCK_TIER)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "there is no tier %d", (int)tier);
    /* Each turn but the last acts, and the next sees whether another process came between. */
    for (int attempt = 0; !failed(scope); attempt++) {
        held_object *held = object_peek(scope, pool, name, 0);
        if (!held)
            break;
        int flags = (held->shown.flags & ~SINGA_POOL_PINNED) | (pinned ? SINGA_POOL_PINNED : 0);
        bool is_done = held->shown.tier == tier && held->shown.flags == flags;
        if (!is_done && attempt == ATTEMPTS)
            singa_fail(scope, SINGA_ERROR_STATE, "\"%s\" keeps changing, and cannot be moved",
                       name);
        else if (!is_done && held->shown.tier != tier && held->shown.bytes > 0)
            move(scope, pool, held, flags, true);
        else if (!is_done)
            relabel(scope, pool, held, tier, flags);
        object_release(held);
        if (is_done)
            break;
    }
    return pool_status(scope, pool);
}
