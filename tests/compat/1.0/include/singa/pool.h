/* A pool of named tensors that outlives processes and crashes, on a byte tier and a block tier.
 *
 * Any number of threads and processes may use a pool at once, and a handle and its objects stay
 * good in a forked child. Errors go to the scope and name the pool. Lack of room, on a disk or
 * under the quota, is SINGA_ERROR_MEMORY. docs/pool.md has the details. */
#ifndef SINGA_POOL_H
#define SINGA_POOL_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_pool singa_pool;
typedef struct singa_pool_batch singa_pool_batch;

/* A name has from 1 to this many bytes, of any value but zero. */
#define SINGA_POOL_MAX_NAME 500

typedef enum singa_pool_tier {
    SINGA_POOL_BYTE_TIER = 0,
    SINGA_POOL_BLOCK_TIER = 1
} singa_pool_tier;

enum {
    /* For writing. The first two stay in the object's `flags`. */
    SINGA_POOL_CACHE = 1,     /* counts against the quota, and may be evicted at any time */
    SINGA_POOL_PINNED = 2,    /* stays where it is; a new object gets the byte tier, or an error */
    SINGA_POOL_IF_ABSENT = 4, /* dropped at the end, with no error, if the name is taken by then */
    /* For reading */
    SINGA_POOL_OPTIONAL = 8, /* a missing name gives NULL and no error */
    SINGA_POOL_VERIFY = 16,  /* reads all the data, and fails unless its checksum holds */
    SINGA_POOL_PEEK = 32     /* adds no heat, counts no hit and moves nothing */
};

/* Later versions may add fields. */
typedef struct singa_pool_object {
    const char *name;
    singa_dtype dtype;
    singa_shape shape;
    int64_t bytes;
    const void *data;  /* row-major, read-only, aligned to 4 KiB; NULL if empty or only listed */
    uint64_t checksum; /* XXH3, 64 bits, of the data */
    singa_pool_tier tier;
    int flags;
    double heat; /* how often the name has been read, with old reads counting less */
} singa_pool_object;

/* ---- Pools ---- */

typedef struct singa_pool_create_options {
    size_t size;
    int64_t byte_size;     /* of the byte tier */
    int64_t cache_quota;   /* over both tiers; -1 for 16 byte_size, or half the free disk if less */
    const char *byte_path; /* a new file for the byte tier; NULL for one in the pool's folder */
    const char *block_path; /* a new folder for the block tier, likewise */
    int mode;               /* of the files; 0660 shares the pool with a group */
    bool may_exist;         /* open a pool that is there already, as it is */
} singa_pool_create_options;
#define SINGA_POOL_CREATE_DEFAULTS                                                                 \
    SINGA_LITERAL(singa_pool_create_options, sizeof(singa_pool_create_options), INT64_C(1) << 30,  \
                  -1, NULL, NULL, 0600, false)

/* A pool is a folder, new or empty, and appears whole or not at all. `options` may be NULL. Closing
 * takes NULL, and must follow the end of the handle's batches; objects and tensors outlive it. */
SINGA_API singa_pool *singa_pool_create(singa_scope *scope, const char *path,
                                        const singa_pool_create_options *options);
SINGA_API singa_pool *singa_pool_open(singa_scope *scope, const char *path);
SINGA_API void singa_pool_close(singa_pool *pool);

/* ---- Writing ---- */

/* A batch serves one thread at a time. Its end must always be called, and takes NULL: it makes all
 * the changes durable and visible at once or, if the scope has an error, none of them. Until then
 * nothing is synced, and no other writer waits. Of two changes to a name, the later one holds. */
SINGA_API singa_pool_batch *singa_pool_begin(singa_scope *scope, singa_pool *pool);
SINGA_API singa_status singa_pool_end(singa_scope *scope, singa_pool_batch *batch);

/* Room in the pool itself, which the caller fills, all of it, before the end. Its pages are already
 * mapped in. It will replace any object of that name. NULL only after an error. */
SINGA_API void *singa_pool_reserve(singa_scope *scope, singa_pool_batch *batch, const char *name,
                                   singa_dtype dtype, singa_shape shape, int flags);
/* Reserves, and reads the tensor into that room. */
SINGA_API singa_status singa_pool_put(singa_scope *scope, singa_pool_batch *batch, const char *name,
                                      singa_tensor *tensor, int flags);
/* A name that is missing at the end is no error. */
SINGA_API singa_status singa_pool_remove(singa_scope *scope, singa_pool_batch *batch,
                                         const char *name);

/* Moves an object now, unless it is in that tier, and pins or unpins it. */
SINGA_API singa_status singa_pool_move(singa_scope *scope, singa_pool *pool, const char *name,
                                       singa_pool_tier tier, bool pinned);

/* ---- Reading ---- */

/* Maps an object, in either tier, with no copy. It keeps its bytes until it is released, even if it
 * is replaced, moved or removed. Releasing takes NULL. */
SINGA_API singa_pool_object *singa_pool_get(singa_scope *scope, singa_pool *pool, const char *name,
                                            int flags);
SINGA_API void singa_pool_release(singa_pool_object *object);

/* Several objects as they were at one instant. After an error all of `objects` are NULL. */
SINGA_API singa_status singa_pool_get_many(singa_scope *scope, singa_pool *pool,
                                           const char *const *names, size_t count, int flags,
                                           singa_pool_object **objects);

/* Takes over the object, even when it fails. In host memory there is no copy, and a write to the
 * tensor goes to private pages, never to the pool. Any other device gets a copy. */
SINGA_API singa_tensor *singa_pool_tensor(singa_scope *scope, singa_pool_object *object);

/* ---- Looking after a pool ---- */

/* The object is valid for the length of the call, which may use the pool. */
typedef void (*singa_pool_visitor)(void *user, const singa_pool_object *object);

/* The objects whose names start with `prefix`, at one instant, in the order of their bytes. */
SINGA_API singa_status singa_pool_list(singa_scope *scope, singa_pool *pool, const char *prefix,
                                       singa_pool_visitor visit, void *user);

/* Reads the index and every object. It shows each damaged object to `visit`, which may be NULL, and
 * then fails with SINGA_ERROR_FORMAT, naming the first. */
SINGA_API singa_status singa_pool_check(singa_scope *scope, singa_pool *pool,
                                        singa_pool_visitor visit, void *user);

/* Pairs are by singa_pool_tier. Hits and the counts after them are of all processes since the pool
 * was made; a power cut may lose the latest. The caller sets `size`. */
typedef struct singa_pool_usage {
    size_t size;
    uint64_t identity; /* drawn at random when the pool was made */
    int64_t byte_size;
    int64_t cache_quota;
    bool flushes_cache_lines; /* the byte tier is persistent memory */
    int64_t objects[2];
    int64_t bytes[2];    /* each object rounded up to 4 KiB */
    int64_t cache_bytes; /* likewise */
    int64_t held_bytes;  /* of the byte tier: being written, or gone and still mapped */
    int64_t hits[2];
    int64_t misses;
    int64_t moves_to[2];
    int64_t evictions;
} singa_pool_usage;
SINGA_API singa_status singa_pool_get_usage(singa_scope *scope, singa_pool *pool,
                                            singa_pool_usage *usage);

SINGA_END_DECLARATIONS

#endif
