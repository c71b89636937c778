/* Tensors whose values come from elsewhere: the caller's own memory, or another device. */
#include "tensor/tensor.h"

#include <stdlib.h>

static bool check_host_memory(singa_scope *scope, const char *name)
{
    return !scope_failed(scope) &&
           (scope->device->plugin->host_memory ||
            failure_set(&scope->failure, SINGA_ERROR_UNSUPPORTED,
                        "%s: backend %s has memory of its own; copy with singa_tensor_from and "
                        "singa_read",
                        name, singa_scope_backend(scope)));
}

static bool take_strides(singa_scope *scope, struct view *view, const int64_t *strides)
{
    const int64_t farthest = INT64_C(1) << 58;
    int64_t last = 0;
    for (int axis = 0; strides && axis < view->shape.rank; axis++) {
        int64_t reach;
        if (view->shape.sizes[axis] <= 1)
            continue;
        if (strides[axis] < 0 ||
            __builtin_mul_overflow(strides[axis], view->shape.sizes[axis] - 1, &reach) ||
            reach > farthest - last)
            return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT,
                               "tensor_wrap: the stride of axis %d is negative or too large", axis);
        last += reach;
        view->strides[axis] = strides[axis];
    }
    return true;
}

static bool describe_memory(singa_scope *scope, struct view *view, singa_dtype dtype,
                            singa_shape shape, const int64_t *strides, const void *data)
{
    if (!check_layout(scope, "tensor_wrap", dtype, shape) ||
        !check_host_memory(scope, "tensor_wrap"))
        return false;
    if ((!data && shape_count(&shape)) || (uintptr_t)data % singa_dtype_size(dtype) != 0)
        return failure_set(&scope->failure, SINGA_ERROR_ARGUMENT,
                           "tensor_wrap: the data is NULL, or not aligned for %s",
                           singa_dtype_name(dtype));
    *view = view_row_major(dtype, shape);
    return take_strides(scope, view, strides);
}

singa_tensor *singa_tensor_wrap(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                const int64_t *strides, void *data, void (*release)(void *user),
                                void *user)
{
    struct view view;
    struct storage *storage = NULL;
    struct block *block = NULL;
    if (describe_memory(scope, &view, dtype, shape, strides, data)) {
        storage = malloc(sizeof *storage);
        block = malloc(sizeof *block);
        if (!storage || !block)
            failure_out_of_memory(&scope->failure);
    }
    if (!storage || !block) {
        free(storage);
        free(block);
        if (release)
            release(user);
        return NULL;
    }

    /* Kernels learn an operand's alignment from its offset, so the block starts where one of the
     * allocator's would. */
    size_t misalignment = (uintptr_t)data % SINGA_ALIGNMENT;
    *block = (struct block){.handle = data ? (char *)data - misalignment : NULL,
                            .bytes = misalignment + view_span(&view)};
    *storage = (struct storage){.references = 1,
                                .device = device_retain(scope->device),
                                .bytes = block->bytes,
                                .block = block,
                                .is_wrapped = true,
                                .is_exposed = true,
                                .release = release,
                                .release_user = user};
    view.storage = storage;
    view.offset = (int64_t)(misalignment / singa_dtype_size(dtype));
    singa_tensor *tensor = tensor_of_view(scope, &view);
    storage_release(storage);
    return tensor;
}

void *singa_tensor_data(singa_scope *scope, singa_tensor *tensor)
{
    if (!check_tensor(scope, "tensor_data", tensor) || !check_host_memory(scope, "tensor_data"))
        return NULL;
    if (scope->recording) {
        singa_fail(scope, SINGA_ERROR_STATE,
                   "tensor_data: the host cannot reach a tensor while recording");
        return NULL;
    }
    tensor->view.storage->is_exposed = true;
    singa_buffer buffer = view_buffer(&tensor->view);
    return view_span(&tensor->view) ? (char *)buffer.handle + buffer.offset : NULL;
}

static void show_move(singa_scope *scope, singa_tensor *source, singa_tensor *copy)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_COPY,
                       .parameters = "",
                       .inputs = &source,
                       .input_count = 1,
                       .outputs = &copy,
                       .output_count = 1,
                       .state = tensor_of_view(scope, &source->view)};
    scope->observed = false;
    if (call.state)
        source->observer->observe(scope, &call);
    scope->observed = true;
    singa_scope_unwind(scope, mark, NULL);
}

singa_tensor *singa_to_device(singa_scope *scope, singa_tensor *tensor)
{
    if (scope_failed(scope) || !tensor || tensor->view.storage->device == scope->device)
        return check_tensor(scope, "to_device", tensor) ? singa_scope_hold(scope, tensor) : NULL;
    struct storage *source = tensor->view.storage;
    if (scope->recording || source->pending) {
        singa_fail(scope, SINGA_ERROR_STATE,
                   "to_device: a move between devices cannot be recorded");
        return NULL;
    }

    if (!check_computed(scope, "to_device", tensor))
        return NULL;

    /* The whole span moves, gaps and all, which needs no kernel on either side. */
    struct view layout = tensor->view;
    layout.offset = 0;
    size_t bytes = view_span(&layout);
    void *staging = malloc(bytes + 1);
    singa_tensor *copy = NULL;
    if (!staging)
        failure_out_of_memory(&scope->failure);
    else if (device_download(&scope->failure, source->device, staging, view_buffer(&tensor->view),
                             bytes))
        copy = tensor_constant(scope, layout, staging);
    free(staging);
    if (copy && tensor->observer && scope->observed)
        show_move(scope, tensor, copy);
    return scope_failed(scope) ? NULL : copy;
}
