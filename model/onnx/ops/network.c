/* The tables of the networks' ops, and what their families share. */
#include "onnx/ops/network.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct onnx_op *const onnx_network_tables[] = {
    onnx_attention_ops,
    onnx_box_ops,
    onnx_conv_ops,
    onnx_dropout_ops,
    onnx_linear_attention_ops,
    onnx_norm_ops,
    onnx_pool_ops,
    onnx_product_ops,
    onnx_recurrent_ops,
    onnx_resize_ops,
    onnx_sample_ops,
    onnx_softmax_ops,
    NULL,
};

__attribute__((format(printf, 2, 0))) static void report(singa_scope *scope, const char *format,
                                                         va_list arguments)
{
    char message[4 * sizeof(singa_shape_text)];
    vsnprintf(message, sizeof message, format, arguments);
    singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s", message);
}

singa_tensor *invalid(singa_scope *scope, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(scope, format, arguments);
    va_end(arguments);
    return NULL;
}

bool require(singa_scope *scope, bool condition, const char *format, ...)
{
    if (condition)
        return !failed(scope);
    va_list arguments;
    va_start(arguments, format);
    report(scope, format, arguments);
    va_end(arguments);
    return false;
}

bool require_rank(singa_scope *scope, const singa_tensor *x, const char *role, int least, int most)
{
    int rank = singa_tensor_rank(x);
    if (rank < least || rank > most)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s has the shape %s, but needs %s%d axes", role,
                   SHAPE_TEXT(x),
                   least == most  ? ""
                   : rank < least ? "at least "
                                  : "at most ",
                   rank < least ? least : most);
    return !failed(scope);
}

bool require_shape(singa_scope *scope, const singa_tensor *x, const char *role, singa_shape shape)
{
    if (x && !same_shape(singa_tensor_shape(x), shape))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s has the shape %s, but must be %s", role,
                   SHAPE_TEXT(x), singa_format_shape(shape).text);
    return !failed(scope);
}

singa_tensor *float_input(struct onnx_call *call, size_t index)
{
    singa_tensor *x = onnx_input(call, index);
    if (singa_dtype_is_float(singa_tensor_dtype(x)))
        return x;
    singa_fail(call->scope, SINGA_ERROR_UNSUPPORTED,
               "input %zu is %s, but only floats are supported", index,
               singa_dtype_name(singa_tensor_dtype(x)));
    return NULL;
}

singa_tensor *widened(singa_scope *scope, singa_tensor *x)
{
    if (!x || singa_tensor_dtype(x) == SINGA_FLOAT64)
        return x;
    return singa_cast(scope, x, SINGA_FLOAT32);
}

singa_tensor *cast_like(singa_scope *scope, singa_tensor *y, const singa_tensor *x)
{
    return singa_cast(scope, y, singa_tensor_dtype(x));
}

int64_t cells_between(const singa_tensor *x, int first, int stop)
{
    int64_t cells = 1;
    for (int axis = first; axis < stop; axis++)
        cells *= singa_tensor_size(x, axis);
    return cells;
}

singa_axes axes_between(int first, int stop)
{
    singa_axes axes = {0};
    for (int axis = first; axis < stop; axis++)
        axes.axes[axes.count++] = axis;
    return axes;
}

singa_tensor *along_axis(singa_scope *scope, singa_tensor *vector, const singa_tensor *x, int axis)
{
    while (++axis < singa_tensor_rank(x))
        vector = singa_unsqueeze(scope, vector, -1);
    return vector;
}

singa_tensor *counting(singa_scope *scope, int64_t count)
{
    return singa_arange(scope, SINGA_INT64, 0, (double)count, 1);
}

int place_among(const char *text, const char *choices)
{
    for (int place = 0; *choices; place++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && strncmp(text, choices, length) == 0)
            return place;
        choices += length + (choices[length] == '|');
    }
    return -1;
}
