/* Where objects lie: heat, size, pins and the cache's quota. */
#include "common.h"

#include <string.h>

static void fill(singa_pool *pool, const char *prefix, int count, int64_t bytes, int flags)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    for (int index = 0; index < count; index++)
        write_object(scope, batch, text_of("%s%d", prefix, index).text, 1, bytes, flags);
    singa_pool_end(scope, batch);
}

static void read_often(singa_pool *pool, const char *name, int times)
{
    for (; times > 0; times--) {
        singa_pool_object *object = singa_pool_get(scope, pool, name, 0);
        CHECK_EQUAL(version_of(object), 1);
        singa_pool_release(object);
    }
}

static void hot_objects_move_up_and_the_coldest_down(void)
{
    singa_pool *pool = fresh_pool(4 * PAGE, -1);
    fill(pool, "", 5, PAGE, 0);
    CHECK_EQUAL(stored_tier(pool, "4"), BLOCK_TIER);
    read_often(pool, "0", 2);
    read_often(pool, "1", 2);
    read_often(pool, "3", 2);
    read_often(pool, "4", 10);
    singa_pool_get(scope, pool, "none", SINGA_POOL_OPTIONAL);
    singa_pool_close(pool);

    pool = singa_pool_open(scope, "pool");
    CHECK_EQUAL(stored_tier(pool, "4"), BYTE_TIER);
    CHECK_EQUAL(stored_tier(pool, "2"), BLOCK_TIER);
    CHECK_EQUAL(stored_version(pool, "2"), 1);
    singa_pool_usage usage = usage_of(pool);
    CHECK_EQUAL(usage.hits[BLOCK_TIER], 3);
    CHECK_EQUAL(usage.hits[BYTE_TIER], 13);
    CHECK_EQUAL(usage.misses, 1);
    CHECK(usage.moves_to[BYTE_TIER] == 1 && usage.moves_to[BLOCK_TIER] == 1);
    CHECK(usage.bytes[BYTE_TIER] == 4 * PAGE && usage.bytes[BLOCK_TIER] == PAGE);
    singa_pool_close(pool);
}

static void a_large_object_needs_more_heat_than_a_small_one(void)
{
    singa_pool *pool = fresh_pool(8 * PAGE, -1);
    fill(pool, "", 9, PAGE, 0);
    commit_object(pool, "large", 1, 7 * PAGE, 0);
    for (int index = 0; index < 8; index++)
        read_often(pool, text_of("%d", index).text, 2);
    read_often(pool, "large", 8);
    read_often(pool, "8", 8);
    CHECK_EQUAL(stored_tier(pool, "large"), BLOCK_TIER);
    CHECK_EQUAL(stored_tier(pool, "8"), BYTE_TIER);
    read_often(pool, "large", 100);
    CHECK_EQUAL(stored_tier(pool, "large"), BYTE_TIER);
    singa_pool_close(pool);
}

static void old_heat_fades(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    fill(pool, "", 2, PAGE, 0);
    read_often(pool, "0", 300);
    read_often(pool, "1", 50);
    CHECK_EQUAL(stored_tier(pool, "1"), BYTE_TIER);
    singa_pool_close(pool);
}

static void pinned_and_mapped_objects_stay(void)
{
    singa_pool *pool = fresh_pool(2 * PAGE, -1);
    fill(pool, "", 4, PAGE, 0);
    singa_pool_move(scope, pool, "0", BYTE_TIER, true);
    singa_pool_move(scope, pool, "3", BLOCK_TIER, true);
    singa_pool_object *held = singa_pool_get(scope, pool, "1", SINGA_POOL_PEEK);
    read_often(pool, "2", 10);
    CHECK_EQUAL(stored_tier(pool, "2"), BLOCK_TIER);
    singa_pool_release(held);
    read_often(pool, "3", 10);
    CHECK_EQUAL(stored_tier(pool, "3"), BLOCK_TIER);

    commit_object(pool, "new", 1, 2 * PAGE, SINGA_POOL_PINNED);
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "\"new\": the byte tier, of 8192 bytes, has no room");
    singa_pool_move(scope, pool, "0", BYTE_TIER, false);
    commit_object(pool, "new", 1, 2 * PAGE, SINGA_POOL_PINNED);
    CHECK_EQUAL(stored_tier(pool, "new"), BYTE_TIER);
    CHECK_EQUAL(stored_version(pool, "0") + stored_version(pool, "1"), 2);
    singa_pool_close(pool);
}

static void scans_of_ten_times_the_byte_tier_do_not_thrash(void)
{
    enum { FITTING = 8, OBJECTS = 10 * FITTING };
    int epochs = by_depth(8, 20, 200);
    for (int is_shuffled = 0; is_shuffled <= 1; is_shuffled++) {
        singa_pool *pool = fresh_pool(FITTING * PAGE, -1);
        fill(pool, "", OBJECTS, PAGE, SINGA_POOL_CACHE);
        int order[OBJECTS] = {0};
        for (int epoch = 0; epoch < epochs; epoch++) {
            for (int index = 0; index < OBJECTS; index++) {
                int other = is_shuffled ? (int)tap_random_between(0, index) : index;
                order[index] = order[other];
                order[other] = index;
            }
            for (int index = 0; index < OBJECTS; index++)
                read_often(pool, text_of("%d", order[index]).text, 1);
        }
        /* Promoting on every read would move 90%, and hit nothing in order. */
        singa_pool_usage usage = usage_of(pool);
        tap_note("%d of %d reads moved an object", (int)usage.moves_to[BYTE_TIER],
                 epochs * OBJECTS);
        CHECK(usage.moves_to[BYTE_TIER] <= epochs * OBJECTS / 100);
        CHECK(usage.hits[BYTE_TIER] >= epochs * FITTING * 9 / 10);
        singa_pool_close(pool);
    }
}

static void the_quota_evicts_cold_cache_entries_and_nothing_else(void)
{
    singa_pool *pool = fresh_pool(4 * PAGE, 4 * PAGE);
    commit_object(pool, "pinned", 1, PAGE, SINGA_POOL_CACHE | SINGA_POOL_PINNED);
    commit_object(pool, "hot", 1, PAGE, SINGA_POOL_CACHE);
    read_often(pool, "hot", 2);
    fill(pool, "durable", 6, PAGE, 0);
    for (int index = 0; index < 10; index++) {
        commit_object(pool, text_of("%d", index).text, 1, PAGE, SINGA_POOL_CACHE);
        CHECK_EQUAL(stored_version(pool, text_of("%d", index).text), 1);
        CHECK(usage_of(pool).cache_bytes <= 4 * PAGE);
    }
    CHECK_EQUAL(stored_version(pool, "0"), 0);
    CHECK_EQUAL(usage_of(pool).evictions, 8);

    fill(pool, "more", 5, PAGE, SINGA_POOL_CACHE);
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "cache quota of 16384 bytes");
    fill(pool, "more", 4, PAGE, SINGA_POOL_CACHE);
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "pinned entries");
    CHECK_EQUAL(stored_version(pool, "hot") + stored_version(pool, "pinned"), 2);
    for (int index = 0; index < 6; index++)
        CHECK_EQUAL(stored_version(pool, text_of("durable%d", index).text), 1);
    CHECK_EQUAL(count_files("pool/blocks"), usage_of(pool).objects[BLOCK_TIER]);
    singa_pool_close(pool);
}

/* Heat fades only with hits, and a data set that is not cached yet has none. */
static void a_new_data_set_displaces_the_last_however_hot_it_was(void)
{
    enum { ENTRIES = 8 };
    singa_pool *pool = fresh_pool(ENTRIES * PAGE, ENTRIES * PAGE);
    fill(pool, "old", ENTRIES, PAGE, SINGA_POOL_CACHE);
    for (int index = 0; index < ENTRIES; index++)
        read_often(pool, text_of("old%d", index).text, 2 + index);
    singa_pool_close(pool);

    pool = singa_pool_open(scope, "pool");
    for (int index = 2; index < ENTRIES; index++)
        commit_object(pool, text_of("new%d", index).text, 1, PAGE, SINGA_POOL_CACHE);
    for (int index = 2; index < ENTRIES; index++)
        CHECK_EQUAL(stored_version(pool, text_of("new%d", index).text), 1);
    CHECK_EQUAL(stored_version(pool, text_of("old%d", ENTRIES - 1).text), 1);
    singa_pool_close(pool);
}

/* The long names give the index several levels, and the large batches long free lists. */
static void a_random_history_agrees_with_a_table(void)
{
    enum { MOST_NAMES = 3000 };
    int names = by_depth(60, 150, MOST_NAMES);
    static int64_t versions[MOST_NAMES];
    memset(versions, 0, sizeof versions);
    singa_pool *pool = fresh_pool(names * PAGE, -1);
    for (int step = 1; step <= by_depth(10, 25, 300) && !tap_is_failing(); step++) {
        singa_pool_batch *batch = singa_pool_begin(scope, pool);
        int64_t removals = tap_random_between(0, 9);
        for (int64_t count = tap_random_between(1, step % 5 ? 8 : names); count > 0; count--) {
            int index = (int)tap_random_between(0, names - 1);
            short_text name = text_of("%*d", index % 300, index);
            versions[index] = tap_random_between(0, 9) < removals ? 0 : step;
            if (versions[index] > 0)
                write_object(scope, batch, name.text, step, 8 * tap_random_between(2, 1500), 0);
            else
                singa_pool_remove(scope, batch, name.text);
        }
        singa_pool_end(scope, batch);
        for (int index = 0; index < names; index++) {
            short_text name = text_of("%*d", index % 300, index);
            CHECK_EQUAL(stored_version(pool, name.text), versions[index]);
            if (versions[index] > 0 && tap_random_between(0, names / 4) == 0)
                singa_pool_move(scope, pool, name.text, tap_random() % 2, false);
        }
        singa_pool_check(scope, pool, NULL, NULL);
        CHECK_OK(scope);
    }
    singa_pool_close(pool);
}

void run_placement_tests(void)
{
    RUN(hot_objects_move_up_and_the_coldest_down);
    RUN(a_large_object_needs_more_heat_than_a_small_one);
    RUN(old_heat_fades);
    RUN(pinned_and_mapped_objects_stay);
    RUN(scans_of_ten_times_the_byte_tier_do_not_thrash);
    RUN(the_quota_evicts_cold_cache_entries_and_nothing_else);
    RUN(a_new_data_set_displaces_the_last_however_hot_it_was);
    RUN(a_random_history_agrees_with_a_table);
}
