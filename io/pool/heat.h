/* Counters and hints in a file that every process maps. It is never synced, and no content that it
 * may have can cost an object. */
#ifndef SINGA_IO_POOL_HEAT_H
#define SINGA_IO_POOL_HEAT_H

#include "pool.h"

typedef struct heat_file {
    _Atomic uint64_t hits[2];
    _Atomic uint64_t misses;
    _Atomic uint64_t moves_to[2];
    _Atomic uint64_t evictions;
    _Atomic uint64_t traffic;    /* the bytes of all hits, which is the clock by which heat fades */
    _Atomic int64_t next_offset; /* where a search for free room starts */
    _Atomic uint64_t pause;      /* how many chances of a promotion to let pass */
    _Atomic uint64_t last_commit;
    _Atomic uint64_t slots[];
} heat_file;

void heat_open(singa_scope *scope, singa_pool *pool);
void heat_close(singa_pool *pool);

double heat_of(const singa_pool *pool, const char *name);
void heat_count_hit(singa_pool *pool, const singa_pool_object *object);

/* A commit that is known to be durable, or 0. It shows up an index that has gone back in time. */
uint64_t heat_last_commit(const singa_pool *pool);
void heat_note_commit(singa_pool *pool, uint64_t serial);

#endif
