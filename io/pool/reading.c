/* Reading: an object is looked up and mapped, with no copy and no write to the index. */
#include "reading.h"
#include "cache/hash.h"
#include "heat.h"
#include "index.h"
#include "placement.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void object_release(held_object *held)
{
    if (held)
        mapping_release(&held->map);
    free(held);
}

void singa_pool_release(singa_pool_object *object)
{
    object_release((held_object *)object);
}

static singa_pool_object *hold(singa_scope *scope, transaction *work, const char *name, int flags)
{
    singa_pool *pool = work->pool;
    record entry;
    if (!name_is_valid(scope, name))
        return NULL;
    if (!index_find(scope, work, name, &entry)) {
        if (!(flags & SINGA_POOL_PEEK))
            pool->heat->misses++;
        if (!(flags & SINGA_POOL_OPTIONAL))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "it has no object named \"%s\"", name);
        return NULL;
    }
    size_t name_bytes = strlen(name) + 1;
    held_object *held = allocate_zeroed(scope, 1, sizeof *held + name_bytes);
    if (!held)
        return NULL;
    held->entry = entry;
    held->entry.object.name = memcpy(held->name, name, name_bytes);
    held->map = map_for_reading(scope, pool, &held->entry);
    held->shown = held->entry.object;
    held->shown.data = held->map.data;
    if (!(flags & SINGA_POOL_PEEK))
        heat_count_hit(pool, &held->shown);
    held->shown.heat = heat_of(pool, name);
    return &held->shown;
}

static void verify(singa_scope *scope, const singa_pool_object *object)
{
    if (!mapping_is_readable(&((const held_object *)object)->map))
        singa_fail(scope, SINGA_ERROR_FORMAT, "\"%s\" is damaged: its medium cannot read it",
                   object->name);
    else if (XXH3_64bits(object->data, object->bytes) != object->checksum)
        singa_fail(scope, SINGA_ERROR_FORMAT, "\"%s\" is damaged: its checksum does not match",
                   object->name);
}

/* `objects` start as NULL. */
static void hold_all(singa_scope *scope, singa_pool *pool, const char *const *names, size_t count,
                     int flags, singa_pool_object **objects)
{
    transaction work;
    if (!index_begin(scope, pool, INDEX_READ, &work))
        return;
    for (size_t index = 0; index < count; index++)
        objects[index] = hold(scope, &work, names[index], flags);
    index_end(scope, &work);

    for (size_t index = 0; index < count && !failed(scope); index++) {
        if (objects[index] && (flags & SINGA_POOL_VERIFY))
            verify(scope, objects[index]);
        if (objects[index] && !(flags & SINGA_POOL_PEEK) && !failed(scope))
            promote_if_hot(scope, pool, (held_object *)objects[index]);
    }
    for (size_t index = 0; index < count && failed(scope); index++) {
        singa_pool_release(objects[index]);
        objects[index] = NULL;
    }
}

held_object *object_peek(singa_scope *scope, singa_pool *pool, const char *name, int flags)
{
    singa_pool_object *object = NULL;
    hold_all(scope, pool, &name, 1, flags | SINGA_POOL_PEEK, &object);
    return (held_object *)object;
}

singa_status singa_pool_get_many(singa_scope *scope, singa_pool *pool, const char *const *names,
                                 size_t count, int flags, singa_pool_object **objects)
{
    for (size_t index = 0; objects && index < count; index++)
        objects[index] = NULL;
    if (!given(scope, pool, "the pool") || count == 0 ||
        !given(scope, names, "the list of names") || !given(scope, objects, "the list of objects"))
        return singa_scope_status(scope);
    if (flags_are_valid(scope, flags, SINGA_POOL_OPTIONAL | SINGA_POOL_VERIFY | SINGA_POOL_PEEK))
        hold_all(scope, pool, names, count, flags, objects);
    return pool_status(scope, pool);
}

singa_pool_object *singa_pool_get(singa_scope *scope, singa_pool *pool, const char *name, int flags)
{
    singa_pool_object *object;
    singa_pool_get_many(scope, pool, &name, 1, flags, &object);
    return object;
}

/* ---- Tensors ---- */

static void release_wrapped(void *object)
{
    singa_pool_release(object);
}

static bool can_wrap(singa_scope *scope)
{
    singa_mark mark = singa_scope_mark(scope);
    bool can = singa_tensor_wrap(scope, SINGA_UINT8, SINGA_SHAPE(0), NULL, NULL, NULL, NULL);
    singa_scope_clear_error(scope);
    singa_scope_unwind(scope, mark, NULL);
    return can;
}

singa_tensor *singa_pool_tensor(singa_scope *scope, singa_pool_object *object)
{
    singa_tensor *copy = NULL;
    if (given(scope, object, "the object")) {
        const mapping *map = &((held_object *)object)->map;
        /* Ops may write to any tensor, and must not die of it. */
        if (map->data && can_wrap(scope) &&
            mprotect(map->pages, map->page_bytes, PROT_READ | PROT_WRITE) == 0)
            return singa_tensor_wrap(scope, object->dtype, object->shape, NULL, map->data,
                                     release_wrapped, object);
        copy = singa_tensor_from(scope, object->dtype, object->shape, object->data);
    }
    singa_pool_release(object);
    return copy;
}
