/* Objects that are mapped. */
#ifndef SINGA_IO_POOL_READING_H
#define SINGA_IO_POOL_READING_H

#include "tiers.h"

typedef struct held_object {
    singa_pool_object shown; /* first, since callers hold its address */
    record entry;
    mapping map;
    char name[];
} held_object;

/* As singa_pool_get, but it only peeks, and its errors do not name the pool. */
held_object *object_peek(singa_scope *scope, singa_pool *pool, const char *name, int flags);
void object_release(held_object *held);

#endif
