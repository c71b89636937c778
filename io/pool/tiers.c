/* Locking, mapping and syncing the files of the two tiers. */
#include "tiers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_READ 22 /* Linux 5.14 */
#define MADV_POPULATE_WRITE 23
#endif

/* Far past its end, the byte tier's file has two runs of locks, each as long as its start. */
#define PROBE_LOCKS (INT64_C(1) << 60)
#define BLOCK_LOCKS (INT64_C(1) << 61)

typedef struct block_name {
    char text[sizeof "0123456789abcdef"];
} block_name;

static block_name name_of(uint64_t id)
{
    block_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64, id);
    return name;
}

/* ---- Mappings ---- */

int reserve_blocks(int descriptor, int64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur)
        return EFBIG; /* the kernel's answer would be a fatal signal */
    int code;
    do
        code = posix_fallocate(descriptor, 0, bytes);
    while (code == EINTR);
    return code;
}

static mapping map_range(singa_scope *scope, int descriptor, int64_t offset, int64_t bytes,
                         int protection, int flags)
{
    if (failed(scope))
        return (mapping){0};
    int64_t lead = offset % sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, lead + bytes, protection, flags, descriptor, offset - lead);
    if (pages != MAP_FAILED)
        return (mapping){.data = pages + lead, .pages = pages, .page_bytes = lead + bytes};
    fail_to(scope, errno == ENOMEM ? "map one more object (see vm.max_map_count)" : "map an object",
            errno);
    return (mapping){0};
}

void mapping_release(mapping *map)
{
    if (map->pages)
        munmap(map->pages, map->page_bytes);
    if (map->has_descriptor)
        close(map->descriptor);
    *map = (mapping){0};
}

static bool would_signal(const mapping *map, int advice)
{
    return map->pages && madvise(map->pages, map->page_bytes, advice) != 0 &&
           (errno == EFAULT || errno == EHWPOISON);
}

bool mapping_is_readable(const mapping *map)
{
    return !would_signal(map, MADV_POPULATE_READ);
}

void mapping_prepare(singa_scope *scope, const mapping *map)
{
    if (would_signal(map, MADV_POPULATE_WRITE))
        singa_fail(scope, SINGA_ERROR_MEMORY, "cannot reserve room: the disk is full or failing");
}

static bool lock_range(int descriptor, short type, int64_t offset, int64_t bytes)
{
    struct flock lock = {.l_type = type, .l_start = offset, .l_len = bytes};
    return fcntl(descriptor, F_OFD_SETLK, &lock) == 0;
}

/* After an error, it says that it is. */
static bool is_locked(singa_scope *scope, int descriptor, int64_t offset)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = offset, .l_len = 1};
    if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0)
        fail_to(scope, "lock the byte tier", errno);
    return lock.l_type != F_UNLCK;
}

/* Reading a mapping past the end of its file is a SIGBUS. */
static bool reaches(int descriptor, int64_t end)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_size >= end;
}

mapping map_for_reading(singa_scope *scope, const singa_pool *pool, const record *entry)
{
    int64_t bytes = entry->object.bytes;
    if (bytes == 0 || failed(scope))
        return (mapping){0};
    bool is_block = entry->object.tier == SINGA_POOL_BLOCK_TIER;
    int64_t offset = is_block ? 0 : entry->offset;
    int descriptor = is_block ? openat(pool->blocks, name_of(entry->id).text, O_RDONLY | O_CLOEXEC)
                              : openat(pool->folder, BYTE_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT)
        fail_to(scope, "open an object's file", errno);
    else if (descriptor < 0 || !reaches(descriptor, offset + bytes))
        singa_fail(scope, SINGA_ERROR_FORMAT, "\"%s\" is damaged: its file is missing or truncated",
                   entry->object.name);
    else if (!is_block && !lock_range(descriptor, F_RDLCK, offset, footprint(bytes)))
        fail_to(scope, "lock the byte tier", errno);
    mapping map =
        map_range(scope, descriptor, offset, bytes, PROT_READ, MAP_PRIVATE | MAP_NORESERVE);
    map.descriptor = descriptor;
    map.has_descriptor = map.pages && !is_block && pool->keeps_descriptors;
    if (descriptor >= 0 && !map.has_descriptor)
        close(descriptor);
    return map;
}

static void sync_pages(singa_scope *scope, const mapping *map, const char *action)
{
    if (!failed(scope) && msync(map->pages, map->page_bytes, MS_SYNC) != 0)
        fail_to(scope, action, errno);
}

/* ---- The byte tier ---- */

int bytes_open(singa_scope *scope, const singa_pool *pool)
{
    if (failed(scope))
        return -1;
    int descriptor = openat(pool->folder, BYTE_FILE, open_flags(pool));
    if (descriptor < 0) {
        fail_to(scope, "open the byte tier's file", errno);
    } else if (!reaches(descriptor, byte_tier_end(pool))) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "the byte tier's file is truncated");
        close(descriptor);
        return -1;
    }
    return descriptor;
}

/* A mapping keeps its file description, and so the lock, which spares a descriptor for each object.
 * Not so on overlayfs, which maps another file than the one that it locks. */
static bool mappings_keep_locks(singa_scope *scope, const singa_pool *pool, int descriptor)
{
    /* Another process's lock would pass for ours, so the range is one that only we would pick. */
    int64_t spot = PROBE_LOCKS + (int64_t)(random_id(scope) % PROBE_LOCKS);
    int other = bytes_open(scope, pool);
    if (other < 0)
        return false;
    if (!lock_range(other, F_RDLCK, spot, 1))
        fail_to(scope, "lock the byte tier", errno);
    mapping map = map_range(scope, other, 0, GRAIN, PROT_READ, MAP_PRIVATE);
    close(other);
    bool is_kept = is_locked(scope, descriptor, spot);
    mapping_release(&map);
    return is_kept && !is_locked(scope, descriptor, spot); /* or a forked child has kept it */
}

void tiers_open(singa_scope *scope, singa_pool *pool)
{
    pool->blocks = openat(pool->folder, BLOCK_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (pool->blocks < 0)
        fail_to(scope, "open the block tier's folder", errno);
    int descriptor = bytes_open(scope, pool);
    if (descriptor < 0)
        return;
    pool_header copy;
    if (pread(descriptor, &copy, sizeof copy, 0) != sizeof copy ||
        memcmp(&copy, &pool->header, sizeof copy) != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "the byte tier's file has a damaged header, or belongs to another pool");
    pool->keeps_descriptors = !mappings_keep_locks(scope, pool, descriptor);
    if (!failed(scope) && !pool->write_refusal)
        persistent_open(pool, descriptor);
    close(descriptor);
}

/* Gives some lock that meets the range, from the range's start at the earliest. */
static bool find_lock(singa_scope *scope, int descriptor, span range, span *found)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = range.start, .l_len = range.end - range.start};
    if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0)
        fail_to(scope, "lock the byte tier", errno);
    found->start = MAX(lock.l_start, range.start);
    found->end = range.end; /* for a stranger's lock on the whole file */
    if (lock.l_len > 0 && lock.l_len <= MAX_BYTES)
        found->end = footprint(lock.l_start + lock.l_len);
    return lock.l_type != F_UNLCK && !failed(scope);
}

int64_t bytes_claim(singa_scope *scope, int descriptor, span gap, int64_t bytes)
{
    int64_t length = footprint(bytes);
    int64_t offset = gap.start;
    while (offset + length <= gap.end && !failed(scope)) {
        /* Once it is ours it is shared, so that readers can come as soon as it is committed. */
        if (lock_range(descriptor, F_WRLCK, offset, length) &&
            lock_range(descriptor, F_RDLCK, offset, length))
            return offset;
        span other;
        if (errno != EAGAIN && errno != EACCES)
            fail_to(scope, "lock the byte tier", errno);
        else if (find_lock(scope, descriptor, (span){offset, offset + length}, &other))
            offset = other.end;
    }
    return -1;
}

mapping bytes_map_claimed(singa_scope *scope, const singa_pool *pool, int owner,
                          const record *entry)
{
    if (!lock_range(owner, F_RDLCK, entry->offset, footprint(entry->object.bytes)))
        fail_to(scope, "lock the byte tier", errno);
    int flags = pool->flush_lines ? pool->line_map_flags : MAP_SHARED;
    return map_range(scope, owner, entry->offset, entry->object.bytes, PROT_READ | PROT_WRITE,
                     flags);
}

void bytes_unlock(int owner)
{
    lock_range(owner, F_UNLCK, 0, 0);
}

static void push(singa_scope *scope, span_list *list, span item)
{
    span *items = buffer_reserve(scope, &list->items, (list->count + 1) * sizeof item);
    if (items && item.start < item.end)
        items[list->count++] = item;
}

/* The kernel answers with any one lock in a range, which leaves a range to search on each side. */
span_list bytes_held(singa_scope *scope, const singa_pool *pool)
{
    span_list held = {0};
    int descriptor = bytes_open(scope, pool);
    if (descriptor < 0)
        return held;
    span_list unsearched = {0};
    push(scope, &unsearched, (span){FIRST_OFFSET, byte_tier_end(pool)});
    while (unsearched.count > 0) {
        span range = span_at(&unsearched, --unsearched.count);
        span lock;
        if (!find_lock(scope, descriptor, range, &lock))
            continue;
        lock.end = MIN(lock.end, range.end);
        push(scope, &held, lock);
        push(scope, &unsearched, (span){range.start, lock.start});
        push(scope, &unsearched, (span){lock.end, range.end});
    }
    free(unsearched.items.data);
    close(descriptor);
    return held;
}

/* Linux syncs a range of the file, whichever mapping dirtied it. */
void bytes_sync(singa_scope *scope, int descriptor, span written)
{
    mapping map = map_range(scope, descriptor, written.start, written.end - written.start,
                            PROT_READ, MAP_SHARED);
    sync_pages(scope, &map, "sync the byte tier");
    mapping_release(&map);
}

/* ---- The block tier ---- */

static int64_t lock_of_block(uint64_t id)
{
    return BLOCK_LOCKS + (int64_t)(id % BLOCK_LOCKS);
}

mapping block_create(singa_scope *scope, const singa_pool *pool, int owner, const record *entry)
{
    if (!lock_range(owner, F_RDLCK, lock_of_block(entry->id), 1))
        fail_to(scope, "lock a file of the block tier", errno);
    if (failed(scope))
        return (mapping){0};
    int descriptor = openat(pool->blocks, name_of(entry->id).text,
                            O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, pool->header.mode);
    if (descriptor < 0) {
        fail_to(scope, "make a file in the block tier", errno);
        return (mapping){0};
    }
    fchmod(descriptor, pool->header.mode); /* against the umask */
    int code = reserve_blocks(descriptor, entry->object.bytes);
    if (code != 0)
        fail_to(scope, "reserve room in the block tier", code);
    mapping map =
        map_range(scope, descriptor, 0, entry->object.bytes, PROT_READ | PROT_WRITE, MAP_SHARED);
    close(descriptor);
    mapping_prepare(scope, &map);
    if (failed(scope)) {
        mapping_release(&map);
        block_remove(pool, entry->id);
    }
    return map;
}

/* Only a hint: it lets the disk work on all the files of a batch at once. */
void block_start_writing(const singa_pool *pool, uint64_t id)
{
    int descriptor = openat(pool->blocks, name_of(id).text, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(descriptor);
}

void block_sync(singa_scope *scope, const mapping *map)
{
    sync_pages(scope, map, "sync the block tier");
}

void blocks_sync_names(singa_scope *scope, const singa_pool *pool)
{
    if (!failed(scope) && fsync(pool->blocks) != 0 && errno != EINVAL)
        fail_to(scope, "sync the block tier's folder", errno);
}

/* If this fails or is lost, a later sweep does it. */
void block_remove(const singa_pool *pool, uint64_t id)
{
    unlinkat(pool->blocks, name_of(id).text, 0);
}

static int compare_ids(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static void sweep_listing(singa_scope *scope, const singa_pool *pool, DIR *listing,
                          const uint64_t *ids, size_t count)
{
    int locks = bytes_open(scope, pool);
    if (locks < 0)
        return;
    for (const struct dirent *file; (file = readdir(listing));) {
        uint64_t id = strtoull(file->d_name, NULL, 16);
        bool is_ours = strcmp(file->d_name, name_of(id).text) == 0;
        bool is_indexed = count > 0 && bsearch(&id, ids, count, sizeof *ids, compare_ids);
        if (is_ours && !is_indexed && !is_locked(scope, locks, lock_of_block(id)))
            block_remove(pool, id);
    }
    close(locks);
}

void blocks_sweep(singa_scope *scope, const singa_pool *pool, uint64_t *ids, size_t count)
{
    if (count > 0)
        qsort(ids, count, sizeof *ids, compare_ids);
    int folder = openat(pool->blocks, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (listing) {
        sweep_listing(scope, pool, listing, ids, count);
        closedir(listing);
    } else if (folder >= 0) {
        close(folder);
    }
}
