/* A host-memory plugin for tests, with every extension. It knows float32 MATMUL of matrices, whose
 * second operand it packs, and GATHER of vectors; the cpu plugin does the rest. */
#ifndef SINGA_TESTS_EXTENDED_H
#define SINGA_TESTS_EXTENDED_H

#include <stdatomic.h>
#include <stdbool.h>

/* What its timer always reads. */
#define EXTENDED_SECONDS 0.25

typedef struct extended {
    bool fails_to_capture;
    bool fails_to_pack;
    int packed_input;

    atomic_int packs;
    atomic_int direct_runs;
    int tf32_requests;
    int captures;
    int launches;
    int live_graphs;
    int live_timers;
} extended;

#endif
