/* Fuzzes a pool's header, counters and index, and then uses the pool. The checksums are mended
 * first, so that the checks behind them are reached. */
#include "small_pages.h"

#if HAVE_POOL
#include "pool/heat.h"

#include <glob.h>
#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

enum { TIER_BYTES = 4 * GRAIN, OBJECT_BYTES = 2 * GRAIN };

/* The index follows this. Every object is zeros, so neither tier's content is in the input. */
typedef struct preamble {
    pool_header header;
    uint8_t counters[sizeof(heat_file)];
    uint64_t block_id;
} preamble;

/* Of an extent, a name or the totals. The free list's keys are small numbers. */
static bool is_record_key(uint8_t first)
{
    return first == 'e' || first == 'n' || first == 't';
}

static void seal_page(uint8_t *page, uint64_t identity)
{
    page_header header;
    memcpy(&header, page, sizeof header);
    if (header.kind != LEAF_PAGE || header.slots_end >= SMALLEST_PAGE)
        return;
    for (size_t slot = sizeof header; slot < header.slots_end; slot += sizeof(uint16_t)) {
        uint16_t start;
        node_header node;
        uint64_t seal;
        memcpy(&start, page + slot, sizeof start);
        if (start + sizeof node > SMALLEST_PAGE)
            return;
        memcpy(&node, page + start, sizeof node);
        uint8_t *key = page + start + sizeof node;
        if (start + sizeof node + node.key_bytes + node.size > SMALLEST_PAGE ||
            node.key_bytes == 0 || node.size < sizeof seal || !is_record_key(key[0]))
            return;
        uint8_t *value = key + node.key_bytes;
        seal = XXH3_64bits_withSeed(value, node.size - sizeof seal,
                                    XXH3_64bits_withSeed(key, node.key_bytes, identity));
        memcpy(value + node.size - sizeof seal, &seal, sizeof seal);
    }
}

static void write_pool(preamble start, blob index)
{
    start.header.checksum = XXH3_64bits(&start.header, offsetof(pool_header, checksum));
    for (size_t end = SMALLEST_PAGE; end <= index.size; end += SMALLEST_PAGE)
        seal_page(index.data + end - SMALLEST_PAGE, start.header.identity);
    blob tier = zero_blob(FIRST_OFFSET + TIER_BYTES);
    memcpy(tier.data, &start.header, sizeof start.header);
    char block[64];
    snprintf(block, sizeof block, "pool/" BLOCK_FOLDER "/%016" PRIx64, start.block_id);
    fuzz_file(block, (blob){tier.data + FIRST_OFFSET, OBJECT_BYTES});
    fuzz_file("pool/" HEADER_FILE, (blob){tier.data, sizeof start.header});
    fuzz_file("pool/" BYTE_FILE, tier);
    fuzz_file("pool/" HEAT_FILE, (blob){start.counters, sizeof start.counters});
    fuzz_file("pool/" INDEX_FILE, index);
}

static void put(singa_scope *scope, singa_pool *pool, const char *name, singa_shape shape,
                int flags)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    void *room = singa_pool_reserve(scope, batch, name, SINGA_UINT8, shape, flags);
    if (room)
        memset(room, 0, shape.sizes[0] * shape.sizes[1]);
    singa_pool_end(scope, batch);
}

typedef struct reading {
    singa_scope *scope;
    singa_pool *pool;
} reading;

static void read_object(void *user, const singa_pool_object *listed)
{
    const reading *from = user;
    singa_scope *scope = from->scope;
    singa_pool_object *object = singa_pool_get(scope, from->pool, listed->name, 0);
    if (object)
        fuzz_values(scope, singa_pool_tensor(scope, object));
    fuzz_accepted(scope);
}

static void change(singa_scope *scope, singa_pool *pool)
{
    put(scope, pool, "new", SINGA_SHAPE(1, GRAIN), SINGA_POOL_CACHE);
    fuzz_accepted(scope);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_remove(scope, batch, "a");
    singa_pool_end(scope, batch);
    singa_pool_move(scope, pool, "d", SINGA_POOL_BYTE_TIER, true);
    fuzz_accepted(scope);
}

static bool run(singa_scope *scope, blob input)
{
    preamble start;
    if (input.size < sizeof start)
        return false;
    memcpy(&start, input.data, sizeof start);
    write_pool(start, (blob){input.data + sizeof start, input.size - sizeof start});
    singa_pool *pool = singa_pool_open(scope, fuzz_path("pool"));
    if (!pool)
        return false;
    singa_pool_check(scope, pool, NULL, NULL);
    bool is_sound = fuzz_accepted(scope);
    singa_pool_list(scope, pool, "", read_object, &(reading){scope, pool});
    singa_pool_get_usage(scope, pool, &(singa_pool_usage){.size = sizeof(singa_pool_usage)});
    change(scope, pool);
    /* Using a pool that passed its check must not damage it. */
    if (is_sound)
        FUZZ_REQUIRE(singa_pool_check(scope, pool, NULL, NULL) == SINGA_OK);
    singa_pool_close(pool);
    return is_sound;
}

static MDB_txn *begin(const char *path, unsigned flags, MDB_dbi *table)
{
    MDB_env *environment;
    MDB_txn *transaction;
    FUZZ_REQUIRE(mdb_env_create(&environment) == 0);
    FUZZ_REQUIRE(mdb_env_set_mapsize(environment, TIER_BYTES) == 0);
    FUZZ_REQUIRE(mdb_env_open(environment, path, MDB_NOSUBDIR | MDB_NOLOCK | flags, 0600) == 0);
    FUZZ_REQUIRE(mdb_txn_begin(environment, NULL, flags, &transaction) == 0);
    FUZZ_REQUIRE(mdb_dbi_open(transaction, NULL, 0, table) == 0);
    return transaction;
}

static void commit(MDB_txn *transaction)
{
    MDB_env *environment = mdb_txn_env(transaction);
    FUZZ_REQUIRE(mdb_txn_commit(transaction) == 0);
    mdb_env_close(environment);
}

/* Gives a new pool's index small pages. Its one record is the totals. */
static void shrink_index(const char *path)
{
    MDB_dbi table;
    MDB_val key = {1, "t"};
    MDB_val value;
    MDB_txn *transaction = begin(path, MDB_RDONLY, &table);
    FUZZ_REQUIRE(mdb_get(transaction, table, &key, &value) == 0);
    value.mv_data = blob_of(value.mv_data, value.mv_size).data;
    commit(transaction);
    transaction = begin(write_file(path, empty_database(MDB_INTEGERKEY | MDB_NOSUBDIR)), 0, &table);
    FUZZ_REQUIRE(mdb_put(transaction, table, &key, &value, 0) == 0);
    commit(transaction);
}

static blob pool_as_input(void)
{
    preamble start;
    memcpy(&start.header, read_file(fuzz_path("pool/" HEADER_FILE)).data, sizeof start.header);
    memcpy(start.counters, read_file(fuzz_path("pool/" HEAT_FILE)).data, sizeof start.counters);
    glob_t blocks = {0};
    bool has_block = glob(fuzz_path("pool/" BLOCK_FOLDER "/*"), 0, NULL, &blocks) == 0;
    start.block_id = has_block ? strtoull(basename(blocks.gl_pathv[0]), NULL, 16) : 0;
    globfree(&blocks);
    return concatenate(blob_of(&start, sizeof start), read_file(fuzz_path("pool/" INDEX_FILE)));
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = TIER_BYTES;
    options.cache_quota = OBJECT_BYTES;
    singa_pool_close(singa_pool_create(scope, fuzz_path("pool"), &options));
    shrink_index(fuzz_path("pool/" INDEX_FILE));
    singa_pool *pool = singa_pool_open(scope, fuzz_path("pool"));
    put(scope, pool, "a", SINGA_SHAPE(3, 5), SINGA_POOL_PINNED);
    FUZZ_REQUIRE(singa_scope_status(scope) == SINGA_OK);
    add(pool_as_input());
    put(scope, pool, "b", SINGA_SHAPE(2, GRAIN), SINGA_POOL_CACHE);
    put(scope, pool, "c", SINGA_SHAPE(0, 7), 0);
    put(scope, pool, "d", SINGA_SHAPE(1, OBJECT_BYTES), 0);
    singa_pool_move(scope, pool, "d", SINGA_POOL_BLOCK_TIER, false);
    add(pool_as_input());
    singa_pool_close(pool);
}

const fuzz_target pool_target = {.name = "pool", .run = run, .seed = seed, .longest = 12288};
#else
const fuzz_target pool_target = {.name = "pool",
                                 .absent = "the pool needs liblmdb-dev and libxxhash-dev"};
#endif
