/* What is left of a recording: kernels with their arguments ready. */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H

#include "dispatch/launch.h"
#include "graph/graph.h"

/* A storage that outlives a replay: an input, some state, or a result. */
struct kept_storage {
    struct storage *storage;
    bool written;
    bool is_result;
};

struct singa_plan {
    struct device *device;
    bool poison;
    size_t recorded_kernels;

    struct step *steps;
    size_t step_count;
    singa_hook *hooks;     /* NULL, or one for each step, which counts where that has no kernel */
    singa_buffer *buffers; /* every step's inputs and outputs */
    struct kept_storage *kept;
    size_t kept_count;

    struct arena_layout arena;
    singa_buffer **arena_buffers; /* the ones to point at the arena */
    size_t arena_buffer_count;
    int64_t arena_serial; /* of the block where they point now */

    bool can_capture;
    bool can_fault;
    int64_t fault_serial; /* of the scope where the plan last ran, kernel by kernel */
    void *graph;          /* the steps as one launch, bound to that word and that arena */
};

/* capture.c. Replays the plan as one launch if it can, and returns whether that settled it. */
bool replay_captured(singa_scope *scope, singa_plan *plan);
void capture_forget(singa_plan *plan);

#endif
