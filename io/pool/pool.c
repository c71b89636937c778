/* Opening and closing a pool, and the checks that its calls share. */
#include "pool.h"
#include "heat.h"
#include "index.h"
#include "tiers.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <xxhash.h>

void fail_to(singa_scope *scope, const char *action, int code)
{
    bool lacks_room =
        code == ENOSPC || code == EDQUOT || code == EFBIG || code == ENOMEM || code == MDB_MAP_FULL;
    singa_fail(scope, lacks_room ? SINGA_ERROR_MEMORY : SINGA_ERROR_IO, "cannot %s: %s", action,
               mdb_strerror(code));
}

singa_status pool_status(singa_scope *scope, const singa_pool *pool)
{
    return singa_fail_context(scope, "%s", pool->path);
}

uint64_t header_checksum(const pool_header *header)
{
    return XXH3_64bits(header, offsetof(pool_header, checksum));
}

uint64_t random_id(singa_scope *scope)
{
    uint64_t id = 0;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        fail_to(scope, "draw a random number", errno);
    return id;
}

int64_t object_bytes(singa_dtype dtype, singa_shape shape)
{
    int64_t bytes = (int64_t)singa_dtype_size(dtype);
    if (bytes == 0 || shape.rank < 0 || shape.rank > SINGA_MAX_RANK)
        return -1;
    bool is_empty = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.sizes[axis];
        if (size < 0 || size > MAX_BYTES / bytes)
            return -1;
        is_empty |= size == 0;
        bytes *= size == 0 ? 1 : size;
    }
    return is_empty ? 0 : bytes;
}

bool name_is_valid(singa_scope *scope, const char *name)
{
    if (!given(scope, name, "the name"))
        return false;
    size_t length = strlen(name);
    if (length == 0 || length > SINGA_POOL_MAX_NAME)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a name needs from 1 to %d bytes, not %zu",
                   SINGA_POOL_MAX_NAME, length);
    return !failed(scope);
}

bool may_change(singa_scope *scope, const singa_pool *pool)
{
    if (pool->write_refusal)
        fail_to(scope, "change it", pool->write_refusal);
    return !failed(scope);
}

bool flags_are_valid(singa_scope *scope, int flags, int allowed)
{
    if (flags & ~allowed)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the flags %#x do not apply to this call",
                   (unsigned)(flags & ~allowed));
    return !failed(scope);
}

static bool header_is_sound(const pool_header *header)
{
    return header->checksum == header_checksum(header) && header->byte_size > 0 &&
           header->byte_size <= MAX_BYTES && header->byte_size % GRAIN == 0 &&
           header->cache_quota >= 0;
}

static void read_header(singa_scope *scope, singa_pool *pool)
{
    pool_header *header = &pool->header;
    int descriptor = openat(pool->folder, HEADER_FILE, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t count = descriptor < 0 ? -1 : read(descriptor, header, sizeof *header);
    if (count < 0 && errno != ENOENT)
        fail_to(scope, "read its header", errno);
    else if (memcmp(header->magic, POOL_MAGIC, sizeof header->magic) != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "not a pool, or its header is missing or damaged");
    else if (header->version != POOL_VERSION)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "its header has format version %u, and this build reads only version %d",
                   header->version, POOL_VERSION);
    else if (count != sizeof *header || !header_is_sound(header))
        singa_fail(scope, SINGA_ERROR_FORMAT, "its header is damaged");
    if (descriptor >= 0)
        close(descriptor);
}

singa_pool *singa_pool_open(singa_scope *scope, const char *path)
{
    singa_pool *pool =
        given(scope, path, "the path") ? allocate_zeroed(scope, 1, sizeof *pool) : NULL;
    if (!pool)
        return NULL;
    pool->path = format_text(scope, "%s", path);
    pool->blocks = -1;
    pool->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (pool->folder < 0)
        fail_to(scope, "open the pool", errno);
    else if (faccessat(pool->folder, INDEX_FILE, W_OK, AT_EACCESS) != 0 &&
             (errno == EACCES || errno == EROFS))
        pool->write_refusal = errno;

    static void (*const steps[])(singa_scope *, singa_pool *) = {
        read_header, tiers_open, links_claim, heat_open, index_open, pool_survey};
    for (size_t step = 0; step < COUNT_OF(steps) && !failed(scope); step++)
        steps[step](scope, pool);
    if (singa_fail_context(scope, "%s", path) == SINGA_OK)
        return pool;
    singa_pool_close(pool);
    return NULL;
}

void singa_pool_close(singa_pool *pool)
{
    if (!pool)
        return;
    mdb_env_close(pool->index);
    heat_close(pool);
    persistent_close(pool);
    if (pool->blocks >= 0)
        close(pool->blocks);
    if (pool->folder >= 0)
        close(pool->folder);
    free(pool->path);
    free(pool);
}
