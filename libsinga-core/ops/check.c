/* The argument checks that ops share, worded once. */
#include "ops/op.h"

void call_set_error(const struct call *call, const char *format, ...)
{
    if (scope_failed(call->scope))
        return;
    va_list arguments;
    va_start(arguments, format);
    failure_format_list(&call->scope->failure, SINGA_ERROR_ARGUMENT, format, arguments);
    va_end(arguments);
    singa_fail_context(call->scope, "%s", call->name);
}

singa_tensor *refuse(singa_scope *scope, const char *format, ...)
{
    if (scope) {
        va_list arguments;
        va_start(arguments, format);
        failure_format_list(&scope->failure, SINGA_ERROR_ARGUMENT, format, arguments);
        va_end(arguments);
    }
    return NULL;
}

bool expect_rank(const struct call *call, const singa_tensor *tensor, const char *role, int rank)
{
    return !tensor || rank_of(tensor) == rank ||
           call_fail(call, "%s must have %d axes, but has the shape %s", role, rank,
                     SHAPE_TEXT(tensor));
}

bool expect_float(const struct call *call, const singa_tensor *tensor, const char *role)
{
    return !tensor || singa_dtype_is_float(dtype_of(tensor)) ||
           call_fail(call, "%s %s is %s, but must hold floats; cast it first", role,
                     SHAPE_TEXT(tensor), singa_dtype_name(dtype_of(tensor)));
}

bool expect_operand(const struct call *call, const singa_tensor *tensor, const char *role,
                    singa_dtype dtype, singa_shape shape)
{
    if (!tensor)
        return true;
    if (!shape_equal(&tensor->view.shape, &shape))
        return call_fail(call, "%s has the shape %s, but must have %s", role, SHAPE_TEXT(tensor),
                         singa_format_shape(shape).text);
    return dtype_of(tensor) == dtype ||
           call_fail(call, "%s is %s, but must be %s; cast it first", role,
                     singa_dtype_name(dtype_of(tensor)), singa_dtype_name(dtype));
}

bool expect_axis(const struct call *call, const singa_tensor *tensor, int axis)
{
    return (axis >= 0 && axis < rank_of(tensor)) ||
           call_fail(call, "the shape %s has no axis %d", SHAPE_TEXT(tensor), axis);
}

bool check_axis(singa_scope *scope, const char *name, const singa_tensor *tensor, int *axis)
{
    if (!check_tensor(scope, name, tensor))
        return false;
    if (*axis < -rank_of(tensor) || *axis >= rank_of(tensor)) {
        refuse(scope, "%s: the shape %s has no axis %d", name, SHAPE_TEXT(tensor), *axis);
        return false;
    }
    if (*axis < 0)
        *axis += rank_of(tensor);
    return true;
}

static bool provide_output(struct call *call, int slot, const struct view *layout)
{
    if (call->outputs[slot])
        return expect_operand(call, call->outputs[slot], "the output", layout->dtype,
                              layout->shape);
    call->outputs[slot] = tensor_create(call->scope, *layout);
    if (!call->outputs[slot])
        singa_fail_context(call->scope, "%s", call->name);
    return call->outputs[slot] != NULL;
}

bool expect_output(struct call *call, int slot, singa_dtype dtype, singa_shape shape,
                   enum arrangement arrangement)
{
    if (!check_layout(call->scope, call->name, dtype, shape))
        return false;
    struct view layout =
        (arrangement == CHANNELS_LAST ? view_channels_last : view_row_major)(dtype, shape);
    return provide_output(call, slot, &layout);
}

bool expect_output_like(struct call *call, int slot, singa_dtype dtype, const struct view *model)
{
    struct view layout = view_like(dtype, model);
    return provide_output(call, slot, &layout);
}

bool expect_per_channel(const struct call *call, const singa_tensor *x, int slot, const char *role)
{
    return expect_operand(call, call->inputs[slot], role, singa_dtype_arithmetic(dtype_of(x)),
                          SINGA_SHAPE(size_of(x, 1)));
}
