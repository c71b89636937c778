/* Running a prepared kernel, whether eagerly or in a plan. */
#ifndef CORE_LAUNCH_H
#define CORE_LAUNCH_H

#include "dispatch/kernel.h"

/* A kernel with its arguments, but for the fault word and the packed input. */
struct step {
    struct kernel *kernel;
    singa_arguments arguments;
    struct storage *packed_source; /* if its packed form may be kept, or else NULL */
};

bool launch(singa_scope *scope, const struct step *step);
/* Hands the step to a queue of the scope's own device, and does nothing else. */
bool launch_on(singa_scope *scope, void *queue, const struct step *step);

/* Whether the kernel runs on the host, on copies of the device's operands. */
bool is_round_trip(const struct device *device, const struct kernel *kernel);
/* The scratch that `launch` needs in the device's memory. */
size_t launch_scratch_bytes(const struct device *device, const struct kernel *kernel);

static inline size_t align_bytes(size_t bytes)
{
    return (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
}

/* Notes that a kernel which can set the fault word has been queued. */
bool expect_fault(singa_scope *scope);
bool check_fault(singa_scope *scope);
bool clear_fault(singa_scope *scope);

/* packing.c. Gives the kernel's packed input: a kept copy, or else a new one after its own scratch
 * unless it can do without. */
bool pack_input(struct failure *failure, void *queue, const struct step *step,
                singa_buffer *packed);
void packed_copies_free(struct storage *storage);

/* guard.c. The room to leave on each side of scratch or saved state: 0 unless the scope is strict.
 * A guarded launch poisons both with their guards, and fails if the kernel changes a guard. */
size_t guard_bytes(const singa_scope *scope, size_t bytes);
bool launch_guarded(singa_scope *scope, const struct step *step, size_t scratch_bytes,
                    size_t saved_bytes);

/* profile.c */
struct stopwatch {
    void *timer; /* the device's own, if it has any */
    double start;
};
bool profile_start(singa_scope *scope, const struct kernel *kernel, struct stopwatch *stopwatch);
/* Follows every successful start, and adds the time to the kernel's row. */
bool profile_stop(singa_scope *scope, struct kernel *kernel, const struct stopwatch *stopwatch);
void profile_forget(singa_scope *scope);

#endif
