/* COPY: changes of dtype and of layout. */
#include "ops/op.h"

static bool check_copy(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const struct view *model = call->output_layout ? call->output_layout : &x->view;
    singa_dtype dtype = call->outputs[0] ? dtype_of(call->outputs[0]) : model->dtype;
    return expect_output_like(call, 0, dtype, model);
}

static void lower_copy(struct call *call)
{
    const struct view *x = &call->inputs[0]->view;
    if (x->storage->is_literal)
        fill_tensor(call->scope, call->outputs[0], x->storage->literal);
    else
        call_resolve(call);
}

const struct op_definition op_copy = {
    .name = "copy",
    .input_count = 1,
    .output_count = 1,
    .base = true,
    .check = check_copy,
    .lower = lower_copy,
};

singa_tensor *singa_clone(singa_scope *scope, singa_tensor *x)
{
    return apply_into(scope, SINGA_OP_COPY, NULL, INPUTS(x), NULL);
}

singa_tensor *singa_cast(singa_scope *scope, singa_tensor *x, singa_dtype dtype)
{
    if (!check_tensor(scope, "cast", x) || !check_layout(scope, "cast", dtype, shape_of(x)))
        return NULL;
    /* A literal has no dtype of its own until it is cast. */
    if (dtype == dtype_of(x) && !x->view.storage->is_literal)
        return singa_scope_hold(scope, x);
    return apply_copy(scope, x, view_like(dtype, &x->view));
}

static singa_tensor *arranged(singa_scope *scope, singa_tensor *x, struct view layout)
{
    if (view_same_layout(&x->view, &layout))
        return singa_scope_hold(scope, x);
    return apply_copy(scope, x, layout);
}

singa_tensor *singa_contiguous(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "contiguous", x))
        return NULL;
    return arranged(scope, x, view_row_major(dtype_of(x), shape_of(x)));
}

singa_tensor *singa_channels_last(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "channels_last", x))
        return NULL;
    return arranged(scope, x, view_channels_last(dtype_of(x), shape_of(x)));
}

singa_status singa_assign(singa_scope *scope, singa_tensor *destination, singa_tensor *source)
{
    if (!check_writable(scope, "assign", destination) || !check_tensor(scope, "assign", source))
        return singa_scope_status(scope);
    struct view expanded = source->view;
    if (!view_expand(&expanded, &destination->view.shape))
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "assign: the source %s does not broadcast to the destination %s",
                          SHAPE_TEXT(source), SHAPE_TEXT(destination));
    singa_mark mark = singa_scope_mark(scope);
    if (!shape_equal(&source->view.shape, &destination->view.shape))
        source = singa_expand(scope, source, shape_of(destination));
    apply_into(scope, SINGA_OP_COPY, NULL, INPUTS(source), destination);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_dtype singa_set_autocast(singa_scope *scope, singa_dtype dtype)
{
    if (!scope)
        return SINGA_FLOAT32;
    singa_dtype previous = scope->autocast;
    if (singa_dtype_arithmetic(dtype) == SINGA_FLOAT32)
        scope->autocast = dtype;
    else
        refuse(scope, "set_autocast: the dtype is %s, but must be float32, float16 or bfloat16",
               singa_dtype_name(dtype));
    return previous;
}

bool singa_set_tf32(singa_scope *scope, bool allowed)
{
    if (!scope)
        return false;
    bool previous = scope->allow_tf32;
    scope->allow_tf32 = allowed;
    return previous;
}

singa_tensor *autocast(singa_scope *scope, singa_tensor *x)
{
    if (!x || scope_failed(scope) || scope->autocast == SINGA_FLOAT32 ||
        singa_dtype_arithmetic(dtype_of(x)) != SINGA_FLOAT32)
        return x;
    return singa_cast(scope, x, scope->autocast);
}
