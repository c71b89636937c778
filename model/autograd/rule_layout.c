/* The gradients of ops that only move elements: copies, views, indexing and sorting. */
#include "node.h"

/* The backward pass itself sums over broadcast axes and casts back. */
static void pass_through(const struct pass *pass)
{
    pass->results[0] = pass->gradient;
}

/* After a move, this runs on the device that the input came from. */
static void copy_backward(const struct pass *pass)
{
    pass->results[0] = singa_to_device(pass->scope, pass->gradient);
}

const struct rule rule_copy = {.backward = copy_backward};
const struct rule rule_expand = {.backward = pass_through};

static void reshape_backward(const struct pass *pass)
{
    pass->results[0] = singa_reshape(pass->scope, pass->gradient, pass->sources[0]->shape);
}

const struct rule rule_reshape = {.backward = reshape_backward};

static void permute_backward(const struct pass *pass)
{
    const singa_view_parameters *view = pass->parameters;
    singa_axes inverse = {.count = view->order.count};
    for (int position = 0; position < inverse.count; position++)
        inverse.axes[view->order.axes[position]] = position;
    pass->results[0] = singa_permute(pass->scope, pass->gradient, inverse);
}

const struct rule rule_permute = {.backward = permute_backward};

const struct rule rule_slice = {.backward = pass_through, .gives_piece = true};

static void concat_backward(const struct pass *pass)
{
    const singa_concat_parameters *concat = pass->parameters;
    for (int slot = 0; slot < SINGA_MAX_CONCAT_INPUTS; slot++) {
        if (!pass->sources[slot])
            continue;
        int64_t start = concat->starts[slot];
        int64_t stop = start + pass->sources[slot]->shape.sizes[concat->axis];
        pass->results[slot] =
            singa_slice(pass->scope, pass->gradient, (int)concat->axis, start, stop, 1);
    }
}

const struct rule rule_concat = {.backward = concat_backward};

/* Adds the gradient to zeros, in place. */
static singa_tensor *scatter_gradient(const struct pass *pass, int axis, singa_tensor *index)
{
    singa_scatter_parameters scatter = {.axis = axis, .accumulate = true};
    singa_tensor *dx = singa_zeros(pass->scope, pass->sources[0]->dtype, pass->sources[0]->shape);
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_SCATTER,
                       .parameters = &scatter,
                       .parameter_size = sizeof scatter,
                       .inputs = (singa_tensor *[]){dx, index, pass->gradient},
                       .input_count = 3,
                       .outputs = &dx,
                       .output_count = 1};
    singa_apply(pass->scope, &call);
    return dx;
}

static void gather_backward(const struct pass *pass)
{
    const singa_gather_parameters *gather = pass->parameters;
    pass->results[0] = scatter_gradient(pass, gather->axis, pass->inputs[1]);
}

const struct rule rule_gather = {.backward = gather_backward, .needs = {INPUT(1)}};

static void sort_backward(const struct pass *pass)
{
    const singa_sort_parameters *sort = pass->parameters;
    pass->results[0] = scatter_gradient(pass, sort->axis, pass->outputs[1]);
}

const struct rule rule_sort = {
    .backward = sort_backward, .needs = {OUTPUT(1)}, .constant_outputs = 1 << 1};

/* True where a source's value survives: among repeated indices, only the last one's does. */
static singa_tensor *survivors(singa_scope *scope, singa_shape shape, int axis, singa_tensor *index)
{
    singa_tensor *turns =
        singa_arange(scope, SINGA_INT64, 0, (double)singa_tensor_size(index, axis), 1);
    for (int later = axis + 1; later < shape.rank; later++)
        turns = singa_unsqueeze(scope, turns, -1);
    turns = singa_expand(scope, turns, singa_tensor_shape(index));
    singa_tensor *last =
        singa_scatter(scope, singa_zeros(scope, SINGA_INT64, shape), axis, index, turns);
    return singa_eq(scope, singa_gather(scope, last, axis, index), turns);
}

static void scatter_backward(const struct pass *pass)
{
    singa_scope *scope = pass->scope;
    const singa_scatter_parameters *scatter = pass->parameters;
    singa_tensor *index = pass->inputs[1];
    singa_tensor *g = pass->gradient;
    if (pass->sources[0])
        pass->results[0] = scatter->accumulate ? g
                                               : singa_scatter(scope, g, scatter->axis, index,
                                                               singa_scalar(scope, 0));
    if (!pass->sources[2])
        return;
    pass->results[2] = singa_gather(scope, g, scatter->axis, index);
    if (!scatter->accumulate)
        pass->results[2] =
            singa_where(scope, survivors(scope, singa_tensor_shape(g), scatter->axis, index),
                        pass->results[2], singa_scalar(scope, 0));
}

const struct rule rule_scatter = {.backward = scatter_backward, .needs = {INPUT(1), 0, INPUT(1)}};
