/* Work on a long text in pieces: taken in order, worked on side by side, and delivered in order.
 * So the result is that of one thread, and only a piece for each thread is in memory. */
#ifndef SINGA_IO_SPARSE_RELAY_H
#define SINGA_IO_SPARSE_RELAY_H

#include <stdbool.h>
#include <stddef.h>

/* Beyond this many, threads only wait for the two steps that go in order. */
enum { RELAY_MOST_THREADS = 16 };

/* Each step gets `user` and its thread's piece. A take may run beside a delivery. */
typedef struct relay_steps {
    bool (*take)(void *user, void *piece); /* false at the end */
    void (*work)(void *user, void *piece);
    bool (*deliver)(void *user, void *piece); /* false to stop */
} relay_steps;

/* `pieces` has one of `piece_bytes` for each of the threads, of which the caller's is one. */
void relay_run(const relay_steps *steps, void *user, void *pieces, size_t piece_bytes, int threads);

#endif
