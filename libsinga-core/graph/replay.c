/* Runs a plan: a loop over prepared kernels. */
#include "graph/plan.h"

#include <string.h>

static bool attach_arena(singa_scope *scope, singa_plan *plan)
{
    if (plan->arena.bytes == 0)
        return true;
    if (!scope->arena || scope->arena_bytes < plan->arena.bytes) {
        block_release(scope->device, scope->arena);
        scope->arena_bytes = plan->arena.bytes;
        scope->arena = block_acquire(&scope->failure, scope->device, plan->arena.bytes);
        if (!scope->arena)
            return false;
    }
    if (plan->arena_serial != scope->arena->serial) {
        capture_forget(plan);
        plan->arena_serial = scope->arena->serial;
        for (size_t index = 0; index < plan->arena_buffer_count; index++)
            plan->arena_buffers[index]->handle = scope->arena->handle;
    }
    return true;
}

/* All ones is NaN in every float type. */
static bool poison(singa_scope *scope, size_t offset, size_t bytes)
{
    unsigned char ones[16 << 10];
    memset(ones, 0xff, sizeof ones);
    for (size_t done = 0; done < bytes; done += sizeof ones) {
        singa_buffer place = {.handle = scope->arena->handle, .offset = offset + done};
        size_t length = bytes - done < sizeof ones ? bytes - done : sizeof ones;
        if (!device_upload(&scope->failure, scope->device, place, ones, length))
            return false;
    }
    return true;
}

/* Before the first step everything is dead; before any other, what the last step finished with. */
static bool poison_dead_ranges(singa_scope *scope, const singa_plan *plan, size_t position)
{
    if (position == 0)
        return poison(scope, 0, plan->arena.bytes);
    for (size_t index = 0; index < plan->arena.range_count; index++) {
        const struct arena_range *range = &plan->arena.ranges[index];
        if (range->last_node == position - 1 && !poison(scope, range->offset, range->bytes))
            return false;
    }
    return true;
}

/* `hook` is the last one that has run, or NULL. */
static bool take_step(singa_scope *scope, const singa_plan *plan, size_t position,
                      const singa_hook **hook)
{
    if (!plan->steps[position].kernel) {
        *hook = &plan->hooks[position];
        (*hook)->run(scope, (*hook)->user);
    } else if (launch(scope, &plan->steps[position]) && *hook && (*hook)->poll) {
        (*hook)->poll(scope, (*hook)->user);
    }
    return !scope_failed(scope);
}

static bool lacks_an_input(const singa_plan *plan)
{
    for (size_t index = 0; index < plan->kept_count; index++)
        if (!plan->kept[index].written && storage_lacks_values(plan->kept[index].storage))
            return true;
    return false;
}

singa_status singa_replay(singa_scope *scope, singa_plan *plan)
{
    if (scope_failed(scope))
        return singa_scope_status(scope);
    if (!plan || plan->device != scope->device)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "replay: the plan is %s",
                          plan ? "for another device" : "NULL");
    if (scope->recording)
        return singa_fail(scope, SINGA_ERROR_STATE, "replay: the scope is recording");
    if (lacks_an_input(plan))
        return singa_fail(scope, SINGA_ERROR_STATE,
                          "replay: an input was never computed: it is a result of a plan that has "
                          "not been replayed");
    if (!attach_arena(scope, plan))
        return singa_fail_context(scope, "replay");

    for (size_t index = 0; index < plan->kept_count; index++)
        if (plan->kept[index].written)
            storage_note_write(plan->kept[index].storage);
    if (replay_captured(scope, plan))
        return singa_scope_status(scope);
    const singa_hook *hook = NULL;
    for (size_t position = 0; position < plan->step_count; position++) {
        if ((plan->poison && !poison_dead_ranges(scope, plan, position)) ||
            !take_step(scope, plan, position, &hook))
            break;
    }
    return singa_scope_status(scope);
}
