/* Tensors from their messages, where the data is raw, typed or external. */
#include "onnx/model.h"

#include <inttypes.h>
#include <singa/onnx.h>
#include <stdlib.h>

enum { EXTERNAL = 1 }; /* a data_location */

singa_shape onnx_tensor_shape(singa_scope *scope, const Onnx__Tensor *message)
{
    singa_shape shape = onnx_shape(scope, (struct onnx_integers){message->n_dims, message->dims});
    int64_t bytes = sizeof(int64_t);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.sizes[axis];
        if (size < 0 || (size > 0 && __builtin_mul_overflow(bytes, size, &bytes))) {
            singa_fail(scope, SINGA_ERROR_FORMAT, "the shape %s is impossible",
                       singa_format_shape(shape).text);
            return SINGA_SCALAR_SHAPE;
        }
    }
    return shape;
}

static size_t count_typed(const Onnx__Tensor *message)
{
    return message->n_float_data + message->n_double_data + message->n_int64_data +
           message->n_int32_data;
}

/* The types that are narrower than 32 bits keep each value, or its bits, in an int32. */
static singa_tensor *load_narrow(singa_scope *scope, const Onnx__Tensor *message, singa_dtype dtype,
                                 singa_shape shape)
{
    size_t size = singa_dtype_size(dtype);
    void *data = allocate(scope, message->n_int32_data, size);
    for (size_t index = 0; data && index < message->n_int32_data; index++) {
        int32_t value = message->int32_data[index];
        if (dtype == SINGA_BOOL)
            value = value != 0;
        if (value < 0 || value >> (8 * size) != 0)
            singa_fail(scope, SINGA_ERROR_FORMAT, "%" PRId32 " is no %s", value,
                       singa_dtype_name(dtype));
        if (size == 1)
            ((uint8_t *)data)[index] = (uint8_t)value;
        else
            ((uint16_t *)data)[index] = (uint16_t)value;
    }
    singa_tensor *tensor = singa_tensor_from(scope, dtype, shape, data);
    free(data);
    return tensor;
}

static singa_tensor *load_typed(singa_scope *scope, const Onnx__Tensor *message, singa_dtype dtype,
                                singa_shape shape, size_t count)
{
    const void *data = message->int32_data;
    size_t given = message->n_int32_data;
    if (dtype == SINGA_FLOAT32) {
        data = message->float_data;
        given = message->n_float_data;
    } else if (dtype == SINGA_FLOAT64) {
        data = message->double_data;
        given = message->n_double_data;
    } else if (dtype == SINGA_INT64) {
        data = message->int64_data;
        given = message->n_int64_data;
    }
    if (given != count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s %s needs %zu values, but has %zu",
                   singa_dtype_name(dtype), singa_format_shape(shape).text, count, given);
    if (given != count_typed(message))
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is %s, but has values of another type",
                   singa_dtype_name(dtype));
    if (singa_dtype_size(dtype) < sizeof(int32_t))
        return load_narrow(scope, message, dtype, shape);
    return singa_tensor_from(scope, dtype, shape, data);
}

static singa_tensor *load_raw(singa_scope *scope, Onnx__Tensor *message, singa_dtype dtype,
                              singa_shape shape, size_t bytes)
{
    ProtobufCBinaryData raw = message->raw_data;
    if (raw.len != bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s %s needs %zu bytes, but has %zu",
                   singa_dtype_name(dtype), singa_format_shape(shape).text, bytes, raw.len);
    if (count_typed(message) > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has both raw and typed data");
    for (size_t index = 0; dtype == SINGA_BOOL && index < raw.len; index++)
        raw.data[index] = raw.data[index] != 0;
    return singa_tensor_from(scope, dtype, shape, raw.data);
}

singa_tensor *onnx_load_tensor(singa_scope *scope, Onnx__Tensor *message, const char *path)
{
    singa_dtype dtype = SINGA_FLOAT32;
    if (!onnx_to_dtype(message->data_type, &dtype))
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "its type, %s, is not supported",
                   onnx_type_name(message->data_type));
    if (message->has_segment)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "a tensor in segments is not supported");
    if (message->data_location != 0 && message->data_location != EXTERNAL)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "its data is in an unknown kind of place");
    singa_shape shape = onnx_tensor_shape(scope, message);
    if (failed(scope))
        return NULL;

    size_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    size_t bytes = count * singa_dtype_size(dtype);
    if (message->data_location == EXTERNAL)
        onnx_load_external(scope, message, path, bytes);
    if (message->raw_data.len > 0)
        return load_raw(scope, message, dtype, shape, bytes);
    return load_typed(scope, message, dtype, shape, count);
}

void onnx_drop_data(Onnx__Tensor *message)
{
    for (size_t index = 0; index < message->n_external_data; index++)
        onnx_free_message(message->external_data[index]);
    free((void *)message->external_data);
    free(message->segment.data);
    free(message->raw_data.data);
    free(message->float_data);
    free(message->double_data);
    free(message->int32_data);
    free(message->int64_data);
    *message = (Onnx__Tensor){
        .base = message->base,
        .name = message->name,
        .has_data_type = true,
        .data_type = message->data_type,
        .n_dims = message->n_dims,
        .dims = message->dims,
    };
}

singa_tensor *singa_load_onnx_tensor(singa_scope *scope, const char *path)
{
    if (!present(scope, path, "path"))
        return NULL;
    Onnx__Tensor *message = onnx_unpack_file(scope, &onnx__tensor__descriptor, path);
    if (message && !message->has_data_type)
        singa_fail(scope, SINGA_ERROR_FORMAT, "not an ONNX tensor: it has no type");
    singa_tensor *tensor = message ? onnx_load_tensor(scope, message, path) : NULL;
    onnx_free_message(message);
    singa_fail_context(scope, "%s", path);
    return tensor;
}
