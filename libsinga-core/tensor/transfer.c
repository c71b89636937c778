/* Moves values between the host and tensors. */
#include "dispatch/launch.h"
#include "tensor/tensor.h"

#include <singa/ops.h>

#include <math.h>

singa_tensor *singa_tensor_from(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                const void *data)
{
    if (!check_layout(scope, "tensor_from", dtype, shape))
        return NULL;
    if (!data && shape_count(&shape)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "tensor_from: the data is NULL");
        return NULL;
    }
    singa_tensor *tensor = tensor_constant(scope, view_row_major(dtype, shape), data);
    /* The plan may overwrite the result, and every replay must start from the caller's values. */
    return scope->recording ? singa_clone(scope, tensor) : tensor;
}

static bool check_transfer(singa_scope *scope, const char *name, const singa_tensor *tensor,
                           const void *data, size_t bytes)
{
    if (!check_tensor(scope, name, tensor))
        return false;
    if (scope->recording)
        return failure_set(&scope->failure, SINGA_ERROR_STATE,
                           "%s: the host cannot reach a tensor while recording; do it between "
                           "replays",
                           name);
    size_t expected = (size_t)singa_tensor_count(tensor) * singa_dtype_size(tensor->view.dtype);
    if (bytes != expected)
        return failure_set(
            &scope->failure, SINGA_ERROR_ARGUMENT, "%s: the %s tensor %s holds %zu bytes, not %zu",
            name, singa_dtype_name(tensor->view.dtype), SHAPE_TEXT(tensor), expected, bytes);
    return data || !bytes ||
           failure_set(&scope->failure, SINGA_ERROR_ARGUMENT, "%s: the data is NULL", name);
}

static bool is_row_major(const singa_tensor *tensor)
{
    struct view row_major = view_row_major(tensor->view.dtype, tensor->view.shape);
    return view_same_layout(&tensor->view, &row_major);
}

singa_status singa_read(singa_scope *scope, singa_tensor *tensor, void *data, size_t bytes)
{
    if (!check_transfer(scope, "read", tensor, data, bytes) ||
        !check_computed(scope, "read", tensor))
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    if (!is_row_major(tensor))
        tensor = singa_contiguous(scope, singa_detach(scope, tensor));
    if (tensor && check_fault(scope))
        device_download(&scope->failure, scope->device, data, view_buffer(&tensor->view), bytes);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_write(singa_scope *scope, singa_tensor *tensor, const void *data, size_t bytes)
{
    if (!check_transfer(scope, "write", tensor, data, bytes) ||
        !check_writable(scope, "write", tensor))
        return singa_scope_status(scope);
    if (is_row_major(tensor)) {
        storage_note_write(tensor->view.storage);
        device_upload(&scope->failure, scope->device, view_buffer(&tensor->view), data, bytes);
        return singa_scope_status(scope);
    }
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *values = singa_tensor_from(scope, tensor->view.dtype, tensor->view.shape, data);
    singa_assign(scope, singa_detach(scope, tensor), values);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

/* The dtypes that losses and counts have are read as they are, which allocates nothing. */
double singa_item(singa_scope *scope, singa_tensor *tensor)
{
    if (!check_tensor(scope, "item", tensor))
        return NAN;
    if (singa_tensor_count(tensor) != 1) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "item: the tensor %s must have exactly one element",
                   SHAPE_TEXT(tensor));
        return NAN;
    }
    singa_mark mark = singa_scope_mark(scope);
    singa_dtype dtype = singa_dtype_arithmetic(tensor->view.dtype);
    if (dtype != tensor->view.dtype)
        tensor = singa_cast(scope, singa_detach(scope, tensor), dtype);
    union {
        float float32;
        double float64;
        int64_t int64;
    } value = {.int64 = 0};
    size_t bytes = singa_dtype_size(dtype);
    if (check_transfer(scope, "item", tensor, &value, bytes))
        singa_read(scope, tensor, &value, bytes);
    singa_scope_unwind(scope, mark, NULL);

    if (scope_failed(scope))
        return NAN;
    if (dtype == SINGA_INT64)
        return (double)value.int64;
    return dtype == SINGA_FLOAT32 ? value.float32 : value.float64;
}
