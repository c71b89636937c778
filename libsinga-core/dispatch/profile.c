/* A scope's record of which kernels ran, where, and for how long. */
#include "dispatch/launch.h"

#include <stdlib.h>
#include <time.h>

struct profile_entry {
    struct kernel *kernel; /* keeps the row's text alive */
    singa_profile_row row;
};

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static struct profile_entry *add_entry(singa_scope *scope, struct kernel *kernel)
{
    struct profile_entry **entries =
        grow_array(&scope->failure, scope->profile, scope->profile_count, &scope->profile_capacity,
                   sizeof *entries);
    if (!entries)
        return NULL;
    scope->profile = entries;
    struct profile_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        failure_out_of_memory(&scope->failure);
        return NULL;
    }
    entry->kernel = kernel_retain(kernel);
    entry->row = (singa_profile_row){.op = singa_op_name(kernel->op),
                                     .plugin = kernel->device->plugin->name,
                                     .implementation = kernel->prepared.implementation,
                                     .operands = kernel->description};
    entries[scope->profile_count++] = entry;
    return entry;
}

static bool add_time(singa_scope *scope, struct kernel *kernel, double seconds)
{
    struct profile_entry *entry = NULL;
    for (size_t index = 0; !entry && index < scope->profile_count; index++)
        if (scope->profile[index]->kernel == kernel)
            entry = scope->profile[index];
    if (!entry)
        entry = add_entry(scope, kernel);
    if (!entry)
        return false;
    entry->row.calls++;
    entry->row.seconds += seconds;
    return true;
}

static bool has_timer(const singa_scope *scope, const struct kernel *kernel)
{
    return kernel->device == scope->device && scope->device->plugin->timer.start;
}

bool profile_start(singa_scope *scope, const struct kernel *kernel, struct stopwatch *stopwatch)
{
    struct device *device = scope->device;
    if (has_timer(scope, kernel))
        return device_check(&scope->failure, device->plugin, "starting a timer",
                            device->plugin->timer.start(device->handle, NULL, &stopwatch->timer));
    bool idle = device_sync(&scope->failure, device);
    stopwatch->start = seconds_now();
    return idle;
}

bool profile_stop(singa_scope *scope, struct kernel *kernel, const struct stopwatch *stopwatch)
{
    struct device *device = scope->device;
    double seconds = 0;
    if (has_timer(scope, kernel)) {
        device_check(&scope->failure, device->plugin, "stopping a timer",
                     device->plugin->timer.stop(device->handle, NULL, stopwatch->timer, &seconds));
    } else {
        device_sync(&scope->failure, device);
        seconds = seconds_now() - stopwatch->start;
    }
    return !scope_failed(scope) && add_time(scope, kernel, seconds);
}

void profile_forget(singa_scope *scope)
{
    for (size_t index = 0; index < scope->profile_count; index++) {
        kernel_release(scope->profile[index]->kernel);
        free(scope->profile[index]);
    }
    free(scope->profile);
    scope->profile = NULL;
    scope->profile_count = 0;
    scope->profile_capacity = 0;
}

void singa_profile_start(singa_scope *scope)
{
    if (scope) {
        profile_forget(scope);
        scope->profiling = true;
    }
}

void singa_profile_stop(singa_scope *scope)
{
    if (scope)
        scope->profiling = false;
}

const singa_profile_row *singa_profile_at(const singa_scope *scope, size_t index)
{
    return scope && index < scope->profile_count ? &scope->profile[index]->row : NULL;
}
