/* A storage medium that forgets what was not flushed.
 *
 * It stands in for the calls that flush: fsync, fdatasync, msync, a write to an O_DSYNC descriptor
 * and libpmem2's persist function. It knows nothing of the pool's formats. */
#ifndef SINGA_TESTS_POOL_MEDIUM_H
#define SINGA_TESTS_POOL_MEDIUM_H

#include <stdbool.h>

/* Flushes reach the real disk only if this is set. Tests of logic need not wait for it. */
extern bool medium_syncs;

/* `call` is "fsync", "fdatasync", "msync", "pwrite" or "persist". */
typedef enum flush_fate { FLUSH_WORKS, FLUSH_IS_LOST, FLUSH_FAILS } flush_fate;
typedef flush_fate (*flush_observer)(const char *call, const char *path);

/* Watches a folder that is empty so far. `observe` runs before each flush takes effect. */
void medium_start(const char *folder, flush_observer observe);
void medium_stop(void);

/* Writes what a power cut now could leave. Each unflushed sector, cache line's word, file size and
 * folder entry survives with this chance, in percent. */
void medium_cut(const char *copy, int survival);

#endif
