/* What the parts of the pool share.
 *
 * The index alone says what exists. Whatever else a process has, it has through a lock that the
 * kernel releases when the process dies, so there is no recovery step and no process id. */
#ifndef SINGA_IO_POOL_H
#define SINGA_IO_POOL_H

#include "array.h"

#include <singa/pool.h>

#include <fcntl.h>

#define HEADER_FILE "header"
#define INDEX_FILE "index"
#define BYTE_FILE "bytes"
#define BLOCK_FOLDER "blocks"
#define HEAT_FILE "heat"
#define POOL_MAGIC "singapl\n"

enum {
    POOL_VERSION = 1,
    GRAIN = 4096,         /* objects start and end on these */
    FIRST_OFFSET = GRAIN, /* the byte tier's file starts with a copy of the header */
    KEPT_FLAGS = SINGA_POOL_CACHE | SINGA_POOL_PINNED
};

/* Of an object and of the byte tier: more than can be mapped, and far from any overflow. */
#define MAX_BYTES (INT64_C(1) << 50)

/* Written once, when the pool is made. */
typedef struct pool_header {
    char magic[8];
    uint32_t version;
    uint32_t mode;
    uint64_t identity;
    int64_t byte_size;
    int64_t cache_quota;
    uint64_t checksum; /* of the fields above */
} pool_header;

/* Nothing here changes while the handle is open. */
struct singa_pool {
    char *path;
    pool_header header;
    int write_refusal; /* an errno if the pool can only be read, or 0 */
    int folder;
    int blocks;
    struct MDB_env *index;
    struct heat_file *heat;
    size_t heat_slots;
    uint64_t opening_serial; /* of the last commit before it was opened */
    bool keeps_descriptors;  /* of held objects, for their locks */
    /* These are zero unless the byte tier is persistent memory. */
    struct pmem2_map *persistent;
    void (*flush_lines)(const void *data, size_t bytes);
    int line_map_flags;
};

/* An object as the index knows it. */
typedef struct record {
    singa_pool_object object; /* without data or heat */
    uint64_t id;              /* new with each copy; names the file in the block tier */
    int64_t offset;           /* in the byte tier's file */
    uint64_t serial;          /* of the commit that first wrote it */
} record;

static inline int64_t footprint(int64_t bytes)
{
    return (bytes + GRAIN - 1) / GRAIN * GRAIN;
}

static inline int64_t byte_tier_end(const singa_pool *pool)
{
    return FIRST_OFFSET + pool->header.byte_size;
}

static inline int open_flags(const singa_pool *pool)
{
    return (pool->write_refusal ? O_RDONLY : O_RDWR) | O_CLOEXEC;
}

/* An empty object has no place in either tier. */
static inline bool lies_in(const record *entry, singa_pool_tier tier)
{
    return entry->object.tier == tier && entry->object.bytes > 0;
}

uint64_t header_checksum(const pool_header *header);
uint64_t random_id(singa_scope *scope);

/* -1 unless the dtype and shape are those of an object. */
int64_t object_bytes(singa_dtype dtype, singa_shape shape);
bool name_is_valid(singa_scope *scope, const char *name);
bool may_change(singa_scope *scope, const singa_pool *pool);
bool flags_are_valid(singa_scope *scope, int flags, int allowed);

/* "cannot ACTION: " and the reason for `code`, an errno or one of LMDB's. */
void fail_to(singa_scope *scope, const char *action, int code);
/* Ends a public call that began without an error, by putting the pool's path before any. */
singa_status pool_status(singa_scope *scope, const singa_pool *pool);

/* Fails if another folder has the same tier, and else makes this one its home. */
void links_claim(singa_scope *scope, singa_pool *pool);

/* Reads every record, and removes the block files that dead writers have left. */
void pool_survey(singa_scope *scope, singa_pool *pool);

/* Sets the pool's flush_lines if the byte tier's file allows it. */
void persistent_open(singa_pool *pool, int descriptor);
void persistent_close(singa_pool *pool);

#endif
