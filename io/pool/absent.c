/* Without LMDB or xxHash there is no pool, and every call says what to install. */
#include "array.h"

#include <singa/pool.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static singa_status refuse(singa_scope *scope)
{
    return singa_fail(
        scope, SINGA_ERROR_UNSUPPORTED,
        "this build has no pool; install liblmdb-dev and libxxhash-dev, and build again");
}

singa_pool *singa_pool_create(singa_scope *scope, const char *path,
                              const singa_pool_create_options *options)
{
    refuse(scope);
    return NULL;
}

singa_pool *singa_pool_open(singa_scope *scope, const char *path)
{
    refuse(scope);
    return NULL;
}

void singa_pool_close(singa_pool *pool)
{
}

singa_pool_batch *singa_pool_begin(singa_scope *scope, singa_pool *pool)
{
    refuse(scope);
    return NULL;
}

singa_status singa_pool_end(singa_scope *scope, singa_pool_batch *batch)
{
    return singa_scope_status(scope);
}

void *singa_pool_reserve(singa_scope *scope, singa_pool_batch *batch, const char *name,
                         singa_dtype dtype, singa_shape shape, int flags)
{
    refuse(scope);
    return NULL;
}

singa_status singa_pool_put(singa_scope *scope, singa_pool_batch *batch, const char *name,
                            singa_tensor *tensor, int flags)
{
    return refuse(scope);
}

singa_status singa_pool_remove(singa_scope *scope, singa_pool_batch *batch, const char *name)
{
    return refuse(scope);
}

singa_status singa_pool_move(singa_scope *scope, singa_pool *pool, const char *name,
                             singa_pool_tier tier, bool pinned)
{
    return refuse(scope);
}

singa_pool_object *singa_pool_get(singa_scope *scope, singa_pool *pool, const char *name, int flags)
{
    refuse(scope);
    return NULL;
}

void singa_pool_release(singa_pool_object *object)
{
}

singa_status singa_pool_get_many(singa_scope *scope, singa_pool *pool, const char *const *names,
                                 size_t count, int flags, singa_pool_object **objects)
{
    for (size_t index = 0; objects && index < count; index++)
        objects[index] = NULL;
    return refuse(scope);
}

singa_tensor *singa_pool_tensor(singa_scope *scope, singa_pool_object *object)
{
    refuse(scope);
    return NULL;
}

singa_status singa_pool_list(singa_scope *scope, singa_pool *pool, const char *prefix,
                             singa_pool_visitor visit, void *user)
{
    return refuse(scope);
}

singa_status singa_pool_check(singa_scope *scope, singa_pool *pool, singa_pool_visitor visit,
                              void *user)
{
    return refuse(scope);
}

singa_status singa_pool_get_usage(singa_scope *scope, singa_pool *pool, singa_pool_usage *usage)
{
    return refuse(scope);
}

/* NOLINTEND(misc-unused-parameters) */
