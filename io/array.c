/* Host memory, and row-major arrays in it. */
#include "array.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool given(singa_scope *scope, const void *argument, const char *what)
{
    if (!argument)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s is NULL", what);
    return argument && !failed(scope);
}

void *allocate_zeroed(singa_scope *scope, size_t count, size_t size)
{
    if (failed(scope))
        return NULL;
    void *memory = count && size ? calloc(count, size) : calloc(1, 1);
    if (!memory)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory for %.0f bytes",
                   (double)count * (double)size);
    return memory;
}

char *format_text(singa_scope *scope, const char *format, ...)
{
    if (failed(scope))
        return NULL;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        text = NULL;
    }
    va_end(arguments);
    return text;
}

void *buffer_reserve(singa_scope *scope, byte_buffer *buffer, size_t bytes)
{
    if (failed(scope))
        return NULL;
    if (buffer->data && bytes <= buffer->capacity)
        return buffer->data;
    /* Growing by a share keeps many small steps linear in all. */
    size_t capacity = MAX(MAX(bytes, 1), buffer->capacity + buffer->capacity / 2);
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory for %zu bytes", capacity);
        return NULL;
    }
    *buffer = (byte_buffer){data, capacity};
    return data;
}

int64_t shape_count(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

singa_shape shape_without_first(singa_shape shape)
{
    singa_shape rest = {.rank = shape.rank - 1};
    for (int axis = 0; axis < rest.rank; axis++)
        rest.sizes[axis] = shape.sizes[axis + 1];
    return rest;
}

host_array array_create(singa_scope *scope, singa_dtype dtype, singa_shape shape)
{
    void *data = allocate_zeroed(scope, shape_count(shape), singa_dtype_size(dtype));
    return (host_array){dtype, shape, data};
}

host_array array_from_tensor(singa_scope *scope, singa_tensor *tensor)
{
    if (!given(scope, tensor, "the tensor"))
        return (host_array){0};
    host_array array = array_create(scope, singa_tensor_dtype(tensor), singa_tensor_shape(tensor));
    if (singa_read(scope, tensor, array.data, array_bytes(&array)) != SINGA_OK) {
        free(array.data);
        array.data = NULL;
    }
    return array;
}

size_t array_bytes(const host_array *array)
{
    return shape_count(array->shape) * singa_dtype_size(array->dtype);
}

/* A 16-bit float: a sign, then the exponent, then `fraction_bits` of fraction. */
static double short_float(uint16_t bits, int fraction_bits)
{
    int greatest_exponent = 0x7fff >> fraction_bits;
    int exponent = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int shift = greatest_exponent / 2 + fraction_bits;
    double magnitude;
    if (exponent == greatest_exponent)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - shift);
    else
        magnitude = ldexp(fraction + (1 << fraction_bits), exponent - shift);
    return bits >> 15 ? -magnitude : magnitude;
}

double array_value(const host_array *array, int64_t index)
{
    switch (array->dtype) {
    case SINGA_FLOAT32:
        return ((const float *)array->data)[index];
    case SINGA_FLOAT64:
        return ((const double *)array->data)[index];
    case SINGA_FLOAT16:
        return short_float(((const uint16_t *)array->data)[index], 10);
    case SINGA_BFLOAT16:
        return short_float(((const uint16_t *)array->data)[index], 7);
    case SINGA_INT32:
        return ((const int32_t *)array->data)[index];
    case SINGA_INT64:
        return (double)((const int64_t *)array->data)[index];
    case SINGA_UINT8:
    case SINGA_BOOL:
        break;
    }
    return ((const uint8_t *)array->data)[index];
}

void array_convert(singa_scope *scope, host_array *array, singa_dtype dtype)
{
    if (array->dtype == dtype)
        return;
    host_array converted = array_create(scope, dtype, array->shape);
    if (!converted.data)
        return;
    int64_t count = shape_count(array->shape);
    for (int64_t index = 0; index < count; index++) {
        if (dtype == SINGA_FLOAT32)
            ((float *)converted.data)[index] = (float)array_value(array, index);
        else
            ((int64_t *)converted.data)[index] = (int64_t)array_value(array, index);
    }
    free(array->data);
    *array = converted;
}

void array_to_int32(singa_scope *scope, host_array *array)
{
    host_array converted = array_create(scope, SINGA_INT32, array->shape);
    if (!converted.data)
        return;
    int64_t count = shape_count(array->shape);
    for (int64_t index = 0; index < count; index++) {
        double value = array_value(array, index);
        if (value < INT32_MIN || value > INT32_MAX) {
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "%.0f does not fit in int32, the format's widest integer", value);
            break;
        }
        ((int32_t *)converted.data)[index] = (int32_t)value;
    }
    free(array->data);
    *array = converted;
}

host_array array_gather(singa_scope *scope, const host_array *array, const int64_t *strides)
{
    const singa_shape shape = array->shape;
    host_array reordered = array_create(scope, array->dtype, shape);
    size_t size = singa_dtype_size(array->dtype);
    int64_t count = reordered.data ? shape_count(shape) : 0;
    int64_t position[SINGA_MAX_RANK] = {0};
    int64_t from = 0;
    for (int64_t to = 0; to < count; to++) {
        memcpy((char *)reordered.data + to * size, (char *)array->data + from * size, size);
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            from += strides[axis];
            if (++position[axis] < shape.sizes[axis])
                break;
            from -= strides[axis] * shape.sizes[axis];
            position[axis] = 0;
        }
    }
    return reordered;
}

void array_from_column_major(singa_scope *scope, host_array *array)
{
    int64_t strides[SINGA_MAX_RANK] = {1};
    for (int axis = 1; axis < array->shape.rank; axis++)
        strides[axis] = strides[axis - 1] * array->shape.sizes[axis - 1];
    host_array reordered = array_gather(scope, array, strides);
    if (!reordered.data)
        return;
    free(array->data);
    *array = reordered;
}
