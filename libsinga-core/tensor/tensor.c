/* The lives of storages and tensors, and what a caller may ask of them. */
#include "tensor/tensor.h"
#include "dispatch/launch.h"
#include "graph/graph.h"

#include <stdlib.h>

struct storage *storage_retain(struct storage *storage)
{
    atomic_fetch_add(&storage->references, 1);
    return storage;
}

void storage_release(struct storage *storage)
{
    if (atomic_fetch_sub(&storage->references, 1) != 1)
        return;
    kernel_release(storage->saved_by);
    packed_copies_free(storage);
    if (storage->is_wrapped)
        free(storage->block);
    else
        block_release(storage->device, storage->block);
    if (storage->release)
        storage->release(storage->release_user);
    device_release(storage->device);
    free(storage);
}

bool storage_allocate(struct failure *failure, struct storage *storage)
{
    if (storage->bytes) {
        storage->block = block_acquire(failure, storage->device, storage->bytes);
        if (!storage->block)
            return false;
    }
    storage->pending = false;
    return true;
}

singa_tensor *tensor_of_view(singa_scope *scope, const struct view *view)
{
    singa_tensor *tensor = malloc(sizeof *tensor);
    if (!tensor) {
        failure_out_of_memory(&scope->failure);
        return NULL;
    }
    *tensor = (singa_tensor){.references = 1, .view = *view};
    storage_retain(view->storage);
    return scope_adopt(scope, tensor);
}

static singa_tensor *create(singa_scope *scope, struct view layout, struct recording *recording)
{
    if (scope_failed(scope))
        return NULL;
    struct storage *storage = malloc(sizeof *storage);
    if (!storage) {
        failure_out_of_memory(&scope->failure);
        return NULL;
    }
    *storage = (struct storage){
        .references = 1, .device = device_retain(scope->device), .bytes = view_span(&layout)};
    layout.storage = storage;
    bool placed = recording ? recording_add_pending(&scope->failure, recording, storage)
                            : storage_allocate(&scope->failure, storage);
    singa_tensor *tensor = placed ? tensor_of_view(scope, &layout) : NULL;
    storage_release(storage);
    return tensor;
}

singa_tensor *tensor_create(singa_scope *scope, struct view layout)
{
    return create(scope, layout, scope->recording);
}

singa_tensor *tensor_constant(singa_scope *scope, struct view layout, const void *data)
{
    singa_tensor *tensor = create(scope, layout, NULL);
    if (!tensor || !device_upload(&scope->failure, scope->device, view_buffer(&tensor->view), data,
                                  view_span(&layout)))
        return NULL;
    return tensor;
}

singa_tensor *singa_retain(singa_tensor *tensor)
{
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void singa_release(singa_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1)
        return;
    singa_tensor_set_note(tensor, NULL, NULL);
    storage_release(tensor->view.storage);
    free(tensor);
}

bool check_tensor(singa_scope *scope, const char *name, const singa_tensor *tensor)
{
    if (scope_failed(scope))
        return false;
    if (!tensor) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: a tensor argument is NULL", name);
        return false;
    }
    const struct storage *storage = tensor->view.storage;
    if (storage->device != scope->device)
        return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT,
                           "%s: the tensor %s is on %s:%d, but the scope is on %s:%d", name,
                           SHAPE_TEXT(tensor), storage->device->plugin->name,
                           storage->device->index, scope->device->plugin->name,
                           scope->device->index);
    if (storage->pending && (!storage->recording || storage->recording != scope->recording))
        return failure_set(&scope->failure, SINGA_ERROR_STATE,
                           "%s: the tensor %s has no memory: it comes from a recording that has "
                           "not become a plan",
                           name, SHAPE_TEXT(tensor));
    if (storage->contents == CONTENTS_ABANDONED)
        return failure_set(&scope->failure, SINGA_ERROR_STATE,
                           "%s: the tensor %s was never computed: it was retained in a recording "
                           "that was not replayed, such as a trace of a model; make it beforehand",
                           name, SHAPE_TEXT(tensor));
    return true;
}

bool check_computed(singa_scope *scope, const char *name, const singa_tensor *tensor)
{
    return !storage_lacks_values(tensor->view.storage) ||
           failure_set(&scope->failure, SINGA_ERROR_STATE,
                       "%s: the tensor %s was never computed: it is a result of a plan that has "
                       "not been replayed",
                       name, SHAPE_TEXT(tensor));
}

bool check_writable(singa_scope *scope, const char *name, const singa_tensor *tensor)
{
    if (!check_tensor(scope, name, tensor))
        return false;
    /* Kernels and plans hold a literal's value, and would never see a new one. */
    if (tensor->view.storage->is_literal)
        return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT,
                           "%s: singa_scalar makes a constant; use singa_full for a value that "
                           "changes",
                           name);
    if (view_span(&tensor->view) && view_repeats_elements(&tensor->view))
        return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT,
                           "%s: cannot write to the broadcast view %s, whose elements overlap; "
                           "clone it first",
                           name, SHAPE_TEXT(tensor));
    return true;
}

bool check_layout(singa_scope *scope, const char *name, singa_dtype dtype, singa_shape shape)
{
    if (scope_failed(scope))
        return false;
    if (!singa_dtype_size(dtype))
        return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT, "%s: %d is not a dtype", name,
                           (int)dtype);
    const char *defect = shape_defect(&shape);
    return !defect || failure_set(&scope->failure, SINGA_ERROR_ARGUMENT, "%s: the shape %s %s",
                                  name, singa_format_shape(shape).text, defect);
}

singa_dtype singa_tensor_dtype(const singa_tensor *tensor)
{
    return tensor ? tensor->view.dtype : SINGA_FLOAT32;
}

int singa_tensor_rank(const singa_tensor *tensor)
{
    return tensor ? tensor->view.shape.rank : 0;
}

singa_shape singa_tensor_shape(const singa_tensor *tensor)
{
    return tensor ? tensor->view.shape : SINGA_SCALAR_SHAPE;
}

static bool has_axis(const singa_tensor *tensor, int *axis)
{
    int rank = singa_tensor_rank(tensor);
    if (*axis < 0)
        *axis += rank;
    return *axis >= 0 && *axis < rank;
}

int64_t singa_tensor_size(const singa_tensor *tensor, int axis)
{
    return has_axis(tensor, &axis) ? tensor->view.shape.sizes[axis] : 0;
}

int64_t singa_tensor_stride(const singa_tensor *tensor, int axis)
{
    return has_axis(tensor, &axis) ? tensor->view.strides[axis] : 0;
}

int64_t singa_tensor_count(const singa_tensor *tensor)
{
    return tensor ? shape_count(&tensor->view.shape) : 1;
}

uint64_t singa_tensor_version(const singa_tensor *tensor)
{
    return tensor ? tensor->view.storage->version : 0;
}

bool singa_tensor_is_exclusive(const singa_tensor *tensor)
{
    if (!tensor || tensor->references != 1)
        return false;
    const struct storage *storage = tensor->view.storage;
    long owners = storage->references - (storage->recording != NULL);
    return owners == 1 && !storage->is_literal && !storage->is_wrapped &&
           view_is_dense(&tensor->view) && view_span(&tensor->view) == storage->bytes;
}

void singa_tensor_set_note(singa_tensor *tensor, const singa_observer *observer, void *note)
{
    if (!tensor) {
        if (observer)
            observer->release(note);
        return;
    }
    const singa_observer *old_observer = tensor->observer;
    void *old_note = tensor->note;
    tensor->observer = observer;
    tensor->note = note;
    if (old_observer)
        old_observer->release(old_note);
}

void *singa_tensor_note(const singa_tensor *tensor, const singa_observer *observer)
{
    return tensor && tensor->observer == observer ? tensor->note : NULL;
}
