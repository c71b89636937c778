/* Running a prepared kernel, whether eagerly or in a plan. */
#ifndef CORE_LAUNCH_H
#define CORE_LAUNCH_H

#include "dispatch/kernel.h"

/* Fills in the arguments' fault word. */
bool launch(singa_scope *scope, struct kernel *kernel, singa_arguments *arguments);

/* Whether the kernel runs on the host, on copies of the device's operands. */
bool is_round_trip(const struct device *device, const struct kernel *kernel);
/* The scratch that `launch` needs in the device's memory. */
size_t launch_scratch_bytes(const struct device *device, const struct kernel *kernel);

static inline size_t align_bytes(size_t bytes)
{
    return (bytes + SINGA_ALIGNMENT - 1) / SINGA_ALIGNMENT * SINGA_ALIGNMENT;
}

bool check_fault(singa_scope *scope);
bool clear_fault(singa_scope *scope);

/* profile.c */
double seconds_now(void);
bool profile_add(singa_scope *scope, struct kernel *kernel, double seconds);
void profile_forget(singa_scope *scope);

#endif
