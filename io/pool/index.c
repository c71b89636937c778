/* The index's records and transactions.
 *
 * LMDB's own locks go by process id, and break when a process forks, opens a file twice or lives in
 * another pid namespace. So it runs without them, under locks on open file descriptions. */
#include "index.h"
#include "heat.h"
#include "records/lmdb_file.h"
#include "tiers.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { EXTENT_KEY = 'e', NAME_KEY = 'n', TOTALS_KEY = 't' }; /* a key's first byte */
enum { GATE_BYTE, USE_BYTE };     /* the bytes of the index's file that are locked */
enum { SLACK_BYTES = 128 << 10 }; /* for a few removals, each of which copies a few pages */

/* The sizes follow, and then the name with its zero. */
typedef struct packed_record {
    uint64_t id;
    int64_t offset;
    uint64_t serial;
    uint64_t checksum;
    uint16_t dtype;
    uint16_t rank;
    uint16_t tier;
    uint16_t flags;
} packed_record;

enum {
    MAX_PACKED_BYTES =
        sizeof(packed_record) + SINGA_MAX_RANK * sizeof(int64_t) + SINGA_POOL_MAX_NAME + 1
};

typedef struct index_key {
    size_t size;
    uint8_t bytes[1 + SINGA_POOL_MAX_NAME];
} index_key;

/* ---- Records ---- */

static size_t pack(const record *entry, uint8_t *bytes)
{
    const singa_pool_object *object = &entry->object;
    packed_record head = {entry->id,     entry->offset,      entry->serial, object->checksum,
                          object->dtype, object->shape.rank, object->tier,  object->flags};
    uint8_t *end = mempcpy(bytes, &head, sizeof head);
    end = mempcpy(end, object->shape.sizes, head.rank * sizeof(int64_t));
    end = mempcpy(end, object->name, strlen(object->name) + 1);
    return end - bytes;
}

/* Returns how many bytes it took, or 0 if they are no record. */
static size_t unpack(const uint8_t *bytes, size_t available, record *entry)
{
    packed_record head;
    if (available < sizeof head)
        return 0;
    memcpy(&head, bytes, sizeof head);
    size_t name_start = sizeof head + head.rank * sizeof(int64_t);
    if (head.rank > SINGA_MAX_RANK || name_start >= available)
        return 0;
    *entry = (record){.id = head.id, .offset = head.offset, .serial = head.serial};
    singa_pool_object *object = &entry->object;
    *object = (singa_pool_object){.name = (const char *)bytes + name_start,
                                  .dtype = head.dtype,
                                  .shape.rank = head.rank,
                                  .checksum = head.checksum,
                                  .tier = head.tier,
                                  .flags = head.flags};
    memcpy(object->shape.sizes, bytes + sizeof head, head.rank * sizeof(int64_t));
    object->bytes = object_bytes(object->dtype, object->shape);
    size_t length = strnlen(object->name, available - name_start);
    bool is_sound = length <= SINGA_POOL_MAX_NAME && name_start + length < available &&
                    object->bytes >= 0 && head.tier <= SINGA_POOL_BLOCK_TIER;
    return is_sound ? name_start + length + 1 : 0;
}

uint64_t record_digest(const record *entry)
{
    uint8_t packed[MAX_PACKED_BYTES];
    return XXH3_64bits(packed, pack(entry, packed));
}

bool list_append(singa_scope *scope, void *list, const record *entry)
{
    record_list *records = list;
    uint8_t *bytes = buffer_reserve(scope, &records->packed, records->end + MAX_PACKED_BYTES);
    if (bytes)
        records->end += pack(entry, bytes + records->end);
    return bytes;
}

bool list_next(const record_list *list, size_t *position, record *entry)
{
    if (*position == list->end)
        return false;
    size_t bytes = unpack(list->packed.data + *position, list->end - *position, entry);
    *position += bytes;
    return bytes > 0;
}

void totals_count(index_totals *totals, const record *entry, int sign)
{
    int64_t bytes = sign * footprint(entry->object.bytes);
    totals->objects[entry->object.tier] += sign;
    totals->bytes[entry->object.tier] += bytes;
    if (entry->object.flags & SINGA_POOL_CACHE)
        totals->cache_bytes += bytes;
}

/* ---- Keys and values ---- */

static index_key key_of(uint8_t kind, const void *rest, size_t bytes)
{
    index_key key = {1 + bytes, {kind}};
    memcpy(key.bytes + 1, rest, bytes);
    return key;
}

static index_key name_key(const char *name)
{
    return key_of(NAME_KEY, name, strlen(name));
}

static index_key extent_key(int64_t offset)
{
    uint64_t sorting = htobe64(offset);
    return key_of(EXTENT_KEY, &sorting, sizeof sorting);
}

static void fail_damaged(singa_scope *scope)
{
    singa_fail(scope, SINGA_ERROR_FORMAT,
               "its index has a damaged or missing record, or belongs to another pool");
}

/* Each value ends with this, which ties it to its key and its pool. */
static uint64_t seal_of(const transaction *work, MDB_val key, const void *value, size_t bytes)
{
    uint64_t seed = XXH3_64bits_withSeed(key.mv_data, key.mv_size, work->pool->header.identity);
    return XXH3_64bits_withSeed(value, bytes, seed);
}

static void store(singa_scope *scope, transaction *work, index_key key, const void *data,
                  size_t bytes)
{
    if (failed(scope))
        return;
    MDB_val place = {key.size, key.bytes};
    uint64_t seal = seal_of(work, place, data, bytes);
    MDB_val value = {bytes + sizeof seal, NULL};
    int code = mdb_put(work->handle, work->table, &place, &value, MDB_RESERVE);
    if (code == 0)
        memcpy(mempcpy(value.mv_data, data, bytes), &seal, sizeof seal);
    else
        fail_to(scope, "write its index", code);
}

static void erase(singa_scope *scope, transaction *work, index_key key)
{
    int code = mdb_del(work->handle, work->table, &(MDB_val){key.size, key.bytes}, NULL);
    if (code != 0)
        fail_to(scope, "write its index", code);
}

static bool unseal(singa_scope *scope, const transaction *work, MDB_val key, MDB_val *value)
{
    uint64_t seal;
    if (value->mv_size >= sizeof seal) {
        value->mv_size -= sizeof seal;
        memcpy(&seal, (const uint8_t *)value->mv_data + value->mv_size, sizeof seal);
        if (seal == seal_of(work, key, value->mv_data, value->mv_size))
            return true;
    }
    fail_damaged(scope);
    return false;
}

static bool fetch(singa_scope *scope, transaction *work, index_key key, MDB_val *value)
{
    MDB_val place = {key.size, key.bytes};
    int code = failed(scope) ? MDB_NOTFOUND : mdb_get(work->handle, work->table, &place, value);
    if (code != 0 && code != MDB_NOTFOUND)
        fail_to(scope, "read its index", code);
    return code == 0 && unseal(scope, work, place, value);
}

static bool belongs_under(const record *entry, MDB_val key)
{
    bool is_extent = *(const uint8_t *)key.mv_data == EXTENT_KEY;
    index_key own = is_extent ? extent_key(entry->offset) : name_key(entry->object.name);
    return own.size == key.mv_size && memcmp(own.bytes, key.mv_data, own.size) == 0;
}

static bool read_record(singa_scope *scope, const transaction *work, MDB_val key, MDB_val value,
                        record *entry)
{
    bool is_sound = unpack(value.mv_data, value.mv_size, entry) > 0 && belongs_under(entry, key);
    if (is_sound && lies_in(entry, SINGA_POOL_BYTE_TIER))
        is_sound = entry->offset >= FIRST_OFFSET && entry->offset % GRAIN == 0 &&
                   entry->offset <= byte_tier_end(work->pool) - entry->object.bytes;
    if (!is_sound)
        fail_damaged(scope);
    return is_sound;
}

/* ---- Finding and changing ---- */

bool index_find(singa_scope *scope, transaction *work, const char *name, record *found)
{
    index_key key = name_key(name);
    MDB_val value;
    return fetch(scope, work, key, &value) &&
           read_record(scope, work, (MDB_val){key.size, key.bytes}, value, found);
}

void index_add(singa_scope *scope, transaction *work, const record *entry)
{
    uint8_t packed[MAX_PACKED_BYTES];
    size_t bytes = pack(entry, packed);
    store(scope, work, name_key(entry->object.name), packed, bytes);
    if (lies_in(entry, SINGA_POOL_BYTE_TIER))
        store(scope, work, extent_key(entry->offset), packed, bytes);
    totals_count(&work->totals, entry, 1);
}

void index_delete(singa_scope *scope, transaction *work, const char *name)
{
    record entry;
    if (!index_find(scope, work, name, &entry))
        return;
    totals_count(&work->totals, &entry, -1);
    erase(scope, work, name_key(name));
    if (lies_in(&entry, SINGA_POOL_BYTE_TIER)) {
        erase(scope, work, extent_key(entry.offset));
        if (entry.offset < work->pool->heat->next_offset)
            work->pool->heat->next_offset = entry.offset;
    } else if (lies_in(&entry, SINGA_POOL_BLOCK_TIER)) {
        uint64_t *ids =
            buffer_reserve(scope, &work->dead_files, (work->dead_count + 1) * sizeof *ids);
        if (ids)
            ids[work->dead_count++] = entry.id;
    }
}

/* Visits the keys from `first` on that share its first `shared` bytes. */
static void visit_keys(singa_scope *scope, transaction *work, index_key first, size_t shared,
                       record_visitor visit, void *user)
{
    if (failed(scope))
        return;
    MDB_cursor *cursor = NULL;
    MDB_val key = {first.size, first.bytes};
    MDB_val value;
    int code = mdb_cursor_open(work->handle, work->table, &cursor);
    if (code == 0)
        code = mdb_cursor_get(cursor, &key, &value, MDB_SET_RANGE);
    /* Extents sort first and the totals last, so there is a key to step back from. */
    if (code == 0 && first.bytes[0] == EXTENT_KEY) {
        code = mdb_cursor_get(cursor, &key, &value, MDB_PREV);
        if (code == MDB_NOTFOUND)
            code = mdb_cursor_get(cursor, &key, &value, MDB_FIRST);
    }
    record entry;
    while (code == 0 && key.mv_size >= shared && memcmp(key.mv_data, first.bytes, shared) == 0 &&
           unseal(scope, work, key, &value) && read_record(scope, work, key, value, &entry) &&
           visit(scope, user, &entry))
        code = mdb_cursor_get(cursor, &key, &value, MDB_NEXT);
    if (code != 0 && code != MDB_NOTFOUND)
        fail_to(scope, "read its index", code);
    mdb_cursor_close(cursor);
}

void index_visit_names(singa_scope *scope, transaction *work, const char *prefix,
                       record_visitor visit, void *user)
{
    if (strlen(prefix) > SINGA_POOL_MAX_NAME)
        return;
    index_key first = name_key(prefix);
    visit_keys(scope, work, first, first.size, visit, user);
}

void index_visit_extents(singa_scope *scope, transaction *work, int64_t offset,
                         record_visitor visit, void *user)
{
    visit_keys(scope, work, extent_key(offset), 1, visit, user);
}

/* ---- Locks ---- */

/* Forking waits for it, so that a child inherits no lock and no transaction half done. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void take_turn(void)
{
    pthread_mutex_lock(&turn);
}

static void end_turn(void)
{
    pthread_mutex_unlock(&turn);
}

static void guard_forks(void)
{
    pthread_atfork(take_turn, end_turn, end_turn);
}

static bool wait_for_byte(int descriptor, short type, off_t byte)
{
    struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};
    while (fcntl(descriptor, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static void unlock_index(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
    end_turn();
}

/* A waiting writer keeps the gate shut, or a stream of readers would starve it. */
static int lock_index(singa_scope *scope, const singa_pool *pool, bool writes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    take_turn();
    short type = writes ? F_WRLCK : F_RDLCK;
    int descriptor = openat(pool->folder, INDEX_FILE, open_flags(pool));
    if (descriptor >= 0 && wait_for_byte(descriptor, type, GATE_BYTE) &&
        wait_for_byte(descriptor, type, USE_BYTE) && wait_for_byte(descriptor, F_UNLCK, GATE_BYTE))
        return descriptor;
    fail_to(scope, descriptor < 0 ? "open its index" : "lock its index", errno);
    unlock_index(descriptor);
    return -1;
}

/* ---- Transactions ---- */

static void open_environment(singa_scope *scope, const char *path, singa_pool *pool)
{
    int descriptor;
    unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | (pool->write_refusal ? MDB_RDONLY : 0);
    int code = mdb_env_create(&pool->index);
    if (code == 0)
        code = mdb_env_set_mapsize(pool->index, MAX_INDEX_BYTES);
    if (code == 0)
        code = mdb_env_open(pool->index, path, flags, pool->header.mode);
    if (code == 0)
        code = mdb_env_get_fd(pool->index, &descriptor);
    if (code == 0)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    else
        fail_to(scope, "open its index, which takes 16 GiB of address space", code);
}

static void start(singa_scope *scope, transaction *work)
{
    if (failed(scope))
        return;
    int code = mdb_txn_begin(work->pool->index, NULL, work->writes ? 0 : MDB_RDONLY, &work->handle);
    if (code == 0)
        code = mdb_dbi_open(work->handle, NULL, 0, &work->table);
    if (code == 0)
        work->serial = mdb_txn_id(work->handle);
    else
        fail_to(scope, "read its index", code);
}

/* Returns whether it has committed. */
static bool finish(singa_scope *scope, transaction *work)
{
    if (work->writes)
        store(scope, work, key_of(TOTALS_KEY, "", 0), &work->totals, sizeof work->totals);
    if (!work->writes || failed(scope)) {
        mdb_txn_abort(work->handle);
        return false;
    }
    int code = mdb_txn_commit(work->handle);
    if (code != 0)
        fail_to(scope, "write its index", code);
    return code == 0;
}

void index_create(singa_scope *scope, const char *path, const pool_header *header)
{
    if (failed(scope))
        return;
    singa_pool pool = {.header = *header};
    transaction work = {.pool = &pool, .writes = true};
    open_environment(scope, path, &pool);
    if (!failed(scope) && chmod(path, header->mode) != 0)
        fail_to(scope, "set its index's permissions", errno);
    start(scope, &work);
    finish(scope, &work);
    mdb_env_close(pool.index);
}

void index_open(singa_scope *scope, singa_pool *pool)
{
    int lock = lock_index(scope, pool, false);
    if (lock < 0)
        return;
    lmdb_check_pages(scope, lock, true);
    char *path = format_text(scope, "%s/" INDEX_FILE, pool->path);
    if (path)
        open_environment(scope, path, pool);
    free(path);
    unlock_index(lock);
}

bool index_begin(singa_scope *scope, singa_pool *pool, index_use use, transaction *work)
{
    *work = (transaction){.pool = pool, .writes = use == INDEX_WRITE};
    if (work->writes)
        may_change(scope, pool);
    work->lock = failed(scope) ? -1 : lock_index(scope, pool, work->writes);
    if (work->lock < 0)
        return false;
    if (use == INDEX_CHECK)
        lmdb_check_pages(scope, work->lock, true);
    start(scope, work);
    MDB_val value;
    if (fetch(scope, work, key_of(TOTALS_KEY, "", 0), &value) &&
        value.mv_size == sizeof work->totals)
        memcpy(&work->totals, value.mv_data, sizeof work->totals);
    else
        fail_damaged(scope);
    if (!failed(scope) && work->serial < heat_last_commit(pool))
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its index is damaged, or an old copy: it lacks the latest commit");
    if (!failed(scope))
        return true;
    index_end(scope, work);
    return false;
}

void index_end(singa_scope *scope, transaction *work)
{
    bool has_committed = finish(scope, work);
    if (has_committed)
        heat_note_commit(work->pool, work->serial);
    unlock_index(work->lock);
    const uint64_t *ids = (const uint64_t *)work->dead_files.data;
    for (size_t index = 0; has_committed && index < work->dead_count; index++)
        block_remove(work->pool, ids[index]);
    free(work->dead_files.data);
}

void index_keep_slack(singa_scope *scope, transaction *work)
{
    struct stat status;
    if (fstat(work->lock, &status) == 0 &&
        fallocate(work->lock, FALLOC_FL_KEEP_SIZE, status.st_size, SLACK_BYTES) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        fail_to(scope, "grow its index", errno);
}
