/* A scope's life, and the stack of tensors that it owns. */
#include "scope/scope.h"
#include "device/device.h"
#include "dispatch/launch.h"
#include "graph/graph.h"

#include <stdlib.h>

/* Takes over the reference to the device. */
static void attach_device(singa_scope *scope, struct device *device)
{
    scope->device = device;
    scope->fault = device ? block_acquire(&scope->failure, device, sizeof(int32_t)) : NULL;
    if (!scope->fault || !clear_fault(scope)) {
        block_release(device, scope->fault);
        device_release(device);
        scope->fault = NULL;
        scope->device = NULL;
    }
}

singa_scope *singa_scope_create(const char *backend)
{
    singa_scope *scope = calloc(1, sizeof *scope);
    if (scope) {
        scope->observed = true;
        attach_device(scope, device_select(&scope->failure, backend));
    }
    return scope;
}

singa_scope *singa_scope_enter(singa_scope *scope, const singa_tensor *tensor)
{
    if (scope_failed(scope) || !tensor || tensor->view.storage->device == scope->device)
        return scope;
    singa_scope *entered = calloc(1, sizeof *entered);
    if (entered)
        attach_device(entered, device_retain(tensor->view.storage->device));
    return entered;
}

singa_status singa_scope_leave(singa_scope *scope, singa_scope *entered)
{
    if (entered != scope) {
        if (singa_sync(entered) != SINGA_OK)
            singa_fail(scope, singa_scope_status(entered), "%s", singa_scope_error(entered));
        singa_scope_destroy(entered);
    }
    return singa_scope_status(scope);
}

void singa_scope_destroy(singa_scope *scope)
{
    if (!scope)
        return;
    singa_scope_reset(scope);
    profile_forget(scope);
    singa_release(scope->random_state);
    block_release(scope->device, scope->arena);
    block_release(scope->device, scope->fault);
    device_release(scope->device);
    free(scope->tensors);
    free(scope);
}

void singa_scope_reset(singa_scope *scope)
{
    if (!scope)
        return;
    singa_scope_unwind(scope, 0, NULL);
    recording_destroy(scope->recording);
    scope->recording = NULL;
    singa_scope_clear_error(scope);
}

singa_tensor *scope_adopt(singa_scope *scope, singa_tensor *tensor)
{
    singa_tensor **tensors = NULL;
    if (tensor && !scope_failed(scope))
        tensors = grow_array(&scope->failure, scope->tensors, scope->tensor_count,
                             &scope->tensor_capacity, sizeof *tensors);
    if (!tensors) {
        singa_release(tensor);
        return NULL;
    }
    scope->tensors = tensors;
    scope->tensors[scope->tensor_count++] = tensor;
    return tensor;
}

singa_tensor *singa_scope_hold(singa_scope *scope, singa_tensor *tensor)
{
    return scope_adopt(scope, singa_retain(tensor));
}

singa_mark singa_scope_mark(const singa_scope *scope)
{
    return scope ? scope->tensor_count : 0;
}

singa_tensor *singa_scope_unwind(singa_scope *scope, singa_mark mark, singa_tensor *keep)
{
    if (!scope)
        return NULL;
    singa_retain(keep);
    while (scope->tensor_count > mark)
        singa_release(scope->tensors[--scope->tensor_count]);
    return scope_adopt(scope, keep);
}

bool singa_scope_set_observed(singa_scope *scope, bool observed)
{
    if (!scope)
        return false;
    bool previous = scope->observed;
    scope->observed = observed;
    return previous;
}

void singa_scope_set_tracer(singa_scope *scope, singa_tracer tracer, void *user)
{
    if (scope) {
        scope->tracer = tracer;
        scope->tracer_user = user;
    }
}

bool singa_scope_set_strict(singa_scope *scope, bool strict)
{
    if (!scope)
        return false;
    bool previous = scope->strict;
    scope->strict = strict;
    return previous;
}

const char *singa_scope_backend(const singa_scope *scope)
{
    return scope && scope->device ? scope->device->plugin->name : "";
}

const char *singa_scope_device(const singa_scope *scope)
{
    return scope && scope->device ? scope->device->info.name : "";
}

int singa_scope_threads(const singa_scope *scope)
{
    return scope && scope->device ? scope->device->threads : 0;
}

int64_t singa_scope_statistic(const singa_scope *scope, singa_statistic statistic)
{
    if (!scope || !scope->device || (size_t)statistic >= STATISTIC_COUNT)
        return 0;
    return scope->device->statistics[statistic];
}

void singa_scope_trim(singa_scope *scope)
{
    if (!scope || !scope->device)
        return;
    block_release(scope->device, scope->arena);
    scope->arena = NULL;
    allocator_trim(scope->device);
}
