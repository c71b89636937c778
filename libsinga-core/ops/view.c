/* Views: new layouts over the same memory. They run no kernel. */
#include "ops/op.h"

static bool give_view(struct call *call, const struct view *view)
{
    if (call->outputs[0])
        return call_fail(call, "a view takes no output");
    call->outputs[0] = tensor_of_view(call->scope, view);
    return call->outputs[0] != NULL;
}

static bool check_reshape(struct call *call)
{
    singa_tensor *x = call->inputs[0];
    const singa_shape *shape = &call->parameters.view.shape;
    if (!check_layout(call->scope, call->name, dtype_of(x), *shape))
        return false;
    if (shape_count(shape) != singa_tensor_count(x))
        return call_fail(call, "%s has %" PRId64 " elements, which do not make the shape %s",
                         SHAPE_TEXT(x), singa_tensor_count(x), singa_format_shape(*shape).text);
    struct view view = x->view;
    if (!view_reshape(&view, shape)) {
        x = singa_contiguous(call->scope, x);
        if (!x)
            return false;
        view = x->view;
        view_reshape(&view, shape);
    }
    return give_view(call, &view);
}

static bool check_permute(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const singa_axes *order = &call->parameters.view.order;
    if (order->count != rank_of(x))
        return call_fail(call, "%d axes were listed for the shape %s", order->count, SHAPE_TEXT(x));
    struct view view = x->view;
    bool taken[SINGA_MAX_RANK] = {0};
    for (int position = 0; position < order->count; position++) {
        int axis = order->axes[position];
        if (!expect_axis(call, x, axis))
            return false;
        if (taken[axis])
            return call_fail(call, "axis %d is listed twice", axis);
        taken[axis] = true;
        view.shape.sizes[position] = size_of(x, axis);
        view.strides[position] = x->view.strides[axis];
    }
    return give_view(call, &view);
}

static bool check_slice(struct call *call)
{
    const singa_tensor *x = call->inputs[0];
    const singa_view_parameters *slice = &call->parameters.view;
    if (!expect_axis(call, x, slice->axis))
        return false;
    int64_t room = size_of(x, slice->axis) - (slice->start < 0 ? 0 : slice->start);
    if (slice->start < 0 || slice->length < 0 || slice->step < 1 || room < 0 ||
        (slice->length > 0 && (room == 0 || slice->length - 1 > (room - 1) / slice->step)))
        return call_fail(call,
                         "%" PRId64 " elements from %" PRId64 " in steps of %" PRId64
                         " do not lie on axis %d of %s",
                         slice->length, slice->start, slice->step, slice->axis, SHAPE_TEXT(x));
    struct view view = x->view;
    view.shape.sizes[slice->axis] = slice->length;
    if (slice->length > 0)
        view.offset += slice->start * view.strides[slice->axis];
    if (slice->length > 1)
        view.strides[slice->axis] *= slice->step;
    return give_view(call, &view);
}

static bool check_expand(struct call *call)
{
    struct view view = call->inputs[0]->view;
    const singa_shape *shape = &call->parameters.view.shape;
    if (!check_layout(call->scope, call->name, view.dtype, *shape))
        return false;
    if (!view_expand(&view, shape))
        return call_fail(call, "%s does not broadcast to %s; only sizes of 1 can grow",
                         SHAPE_TEXT(call->inputs[0]), singa_format_shape(*shape).text);
    return give_view(call, &view);
}

static void compute_nothing(struct call *call)
{
    (void)call;
}

#define VIEW_DEFINITION(op_name)                                                                   \
    {                                                                                              \
        .name = #op_name, .parameter_size = sizeof(singa_view_parameters), .input_count = 1,       \
        .output_count = 1, .check = check_##op_name, .lower = compute_nothing                      \
    }

const struct op_definition op_reshape = VIEW_DEFINITION(reshape);
const struct op_definition op_permute = VIEW_DEFINITION(permute);
const struct op_definition op_slice = VIEW_DEFINITION(slice);
const struct op_definition op_expand = VIEW_DEFINITION(expand);

static singa_tensor *apply_view(singa_scope *scope, singa_op op, singa_tensor *x,
                                singa_view_parameters parameters)
{
    return apply_into(scope, op, &parameters, INPUTS(x), NULL);
}

singa_tensor *singa_reshape(singa_scope *scope, singa_tensor *x, singa_shape shape)
{
    if (!check_tensor(scope, "reshape", x))
        return NULL;
    for (int axis = 0; axis < shape.rank && axis < SINGA_MAX_RANK; axis++) {
        if (shape.sizes[axis] != -1)
            continue;
        singa_shape others = shape;
        others.sizes[axis] = 1;
        int64_t divisor = shape_defect(&others) ? 0 : shape_count(&others);
        if (divisor == 0 || singa_tensor_count(x) % divisor != 0)
            return refuse(scope, "reshape: no one size in place of -1 turns %s into %s",
                          SHAPE_TEXT(x), singa_format_shape(shape).text);
        shape.sizes[axis] = singa_tensor_count(x) / divisor;
    }
    return apply_view(scope, SINGA_OP_RESHAPE, x, (singa_view_parameters){.shape = shape});
}

singa_tensor *singa_flatten(singa_scope *scope, singa_tensor *x, int first_axis)
{
    if (singa_tensor_rank(x) == 0)
        x = singa_unsqueeze(scope, x, 0);
    if (!check_axis(scope, "flatten", x, &first_axis))
        return NULL;
    singa_shape shape = shape_of(x);
    while (shape.rank > first_axis + 1)
        shape.sizes[first_axis] *= shape.sizes[--shape.rank];
    return singa_reshape(scope, x, shape);
}

singa_tensor *singa_unsqueeze(singa_scope *scope, singa_tensor *x, int axis)
{
    if (!check_tensor(scope, "unsqueeze", x))
        return NULL;
    singa_shape shape = {.rank = rank_of(x) + 1};
    if (shape.rank > SINGA_MAX_RANK)
        return refuse(scope, "unsqueeze: a tensor of %d axes cannot gain an axis", SINGA_MAX_RANK);
    if (axis < -shape.rank || axis >= shape.rank)
        return refuse(scope, "unsqueeze: the shape %s cannot gain an axis %d", SHAPE_TEXT(x), axis);
    if (axis < 0)
        axis += shape.rank;
    for (int position = 0; position < shape.rank; position++)
        shape.sizes[position] = position == axis ? 1 : size_of(x, position - (position > axis));
    return singa_reshape(scope, x, shape);
}

singa_tensor *singa_squeeze(singa_scope *scope, singa_tensor *x, int axis)
{
    if (!check_axis(scope, "squeeze", x, &axis))
        return NULL;
    singa_shape shape = {0};
    for (int position = 0; position < rank_of(x); position++)
        if (position != axis || size_of(x, axis) != 1)
            shape.sizes[shape.rank++] = size_of(x, position);
    return singa_reshape(scope, x, shape);
}

singa_tensor *singa_permute(singa_scope *scope, singa_tensor *x, singa_axes order)
{
    for (int position = 0; position < order.count && position < SINGA_MAX_RANK; position++)
        if (!check_axis(scope, "permute", x, &order.axes[position]))
            return NULL;
    return apply_view(scope, SINGA_OP_PERMUTE, x, (singa_view_parameters){.order = order});
}

singa_tensor *singa_transpose(singa_scope *scope, singa_tensor *x, int first, int second)
{
    if (!check_axis(scope, "transpose", x, &first) || !check_axis(scope, "transpose", x, &second))
        return NULL;
    singa_axes order = {.count = rank_of(x)};
    for (int axis = 0; axis < order.count; axis++)
        order.axes[axis] = axis;
    order.axes[first] = second;
    order.axes[second] = first;
    return singa_permute(scope, x, order);
}

/* As in Python: negative positions count from the end, and those outside are moved to the ends. */
static int64_t clamp_position(int64_t position, int64_t size)
{
    if (position < 0)
        return position < -size ? 0 : position + size;
    return position > size ? size : position;
}

singa_tensor *singa_slice(singa_scope *scope, singa_tensor *x, int axis, int64_t start,
                          int64_t stop, int64_t step)
{
    if (!check_axis(scope, "slice", x, &axis))
        return NULL;
    if (step < 1)
        return refuse(scope, "slice: the step is %" PRId64 ", but must be positive", step);
    start = clamp_position(start, size_of(x, axis));
    stop = clamp_position(stop, size_of(x, axis));
    int64_t length = stop > start ? (stop - start - 1) / step + 1 : 0;
    singa_view_parameters slice = {.axis = axis, .start = start, .length = length, .step = step};
    return apply_view(scope, SINGA_OP_SLICE, x, slice);
}

singa_tensor *singa_select(singa_scope *scope, singa_tensor *x, int axis, int64_t index)
{
    if (!check_axis(scope, "select", x, &axis))
        return NULL;
    int64_t size = size_of(x, axis);
    if (index < -size || index >= size)
        return refuse(scope, "select: index %" PRId64 " is outside axis %d of %s", index, axis,
                      SHAPE_TEXT(x));
    index = clamp_position(index, size);
    return singa_squeeze(scope, singa_slice(scope, x, axis, index, index + 1, 1), axis);
}

singa_tensor *singa_expand(singa_scope *scope, singa_tensor *x, singa_shape shape)
{
    return apply_view(scope, SINGA_OP_EXPAND, x, (singa_view_parameters){.shape = shape});
}

singa_tensor *singa_detach(singa_scope *scope, singa_tensor *x)
{
    if (!check_tensor(scope, "detach", x))
        return NULL;
    if (!scope->tracer)
        return tensor_of_view(scope, &x->view);
    /* A tracer must learn where the view came from, which an observer must not. */
    bool observed = singa_scope_set_observed(scope, false);
    singa_tensor *view = singa_reshape(scope, x, shape_of(x));
    singa_scope_set_observed(scope, observed);
    return view;
}
