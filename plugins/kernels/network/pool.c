/* POOL and its gradient: one launch each, for any strides, and fast when channels-last. */
#include "network.h"

extern const char network_pool_source[];

/* The struct of pool.cl. */
typedef struct side {
    divisor stride;
    divisor dilation;
    int64_t image;
    int64_t output;
    int64_t taps;
    int64_t pad_before;
    int64_t counted_first;
    int64_t counted_end;
} side;

static void pass_side(recipe *plan, const singa_pool_parameters *pool, int which, int64_t output)
{
    const singa_window *window = &pool->window;
    bool counts_padding = pool->pooling == SINGA_POOLING_AVERAGE_PADDED;
    side made = {.stride = divisor_of(window->stride[which]),
                 .dilation = divisor_of(window->dilation[which]),
                 .image = window->image[which],
                 .output = output,
                 .taps = window->kernel[which],
                 .pad_before = window->pad_before[which],
                 .counted_first = counts_padding ? -window->pad_before[which] : 0,
                 .counted_end =
                     window->image[which] + (counts_padding ? window->pad_after[which] : 0)};
    PASS_STRUCT(plan, made);
}

static void pass_image(recipe *plan, const array *image)
{
    pass_array(plan, image);
    pass_bytes(plan, image->strides, 4 * sizeof image->strides[0]);
}

void plan_pool(recipe *plan, const call *request)
{
    const singa_pool_parameters *pool = request->parameters;
    const array *from = request->inputs[0];
    const array *to = request->outputs[0];
    bool is_gradient = request->op == SINGA_OP_POOL_GRADIENT;
    bool takes_max = pool->pooling == SINGA_POOLING_MAX;
    const array *pooled = is_gradient ? from : to;
    if ((unsigned)pool->pooling > SINGA_POOLING_AVERAGE_PADDED)
        recipe_decline(plan, "it does not know the pooling");
    if (pool->window.image[0] * pool->window.image[1] > INT32_MAX)
        recipe_decline(plan, "an image has more pixels than an int32 counts");
    place winners = {0};
    if (takes_max && (is_gradient || request->keep_state))
        winners = recipe_state(plan, array_count(pooled) * sizeof(int32_t));

    teams work = lanes_for(plan, to->dtype);
    source *code = team_source(plan, &work, "");
    source_operand(code, "winner", SINGA_INT32);
    source_lanes(code, "winner");
    source_include(code, network_pool_source);

    axes shape = {.sizes = {divisor_of(divide_up(to->shape[1], work.lanes)),
                            divisor_of(to->shape[3]), divisor_of(to->shape[2]),
                            divisor_of(to->shape[0])},
                  .rank = 4};
    int64_t runs = axes_count(&shape);
    int64_t cost = work.lanes * pool->window.kernel[0] * pool->window.kernel[1];
    recipe_launch(plan, code, is_gradient ? "pool_gradient" : "pool", groups_for(code, runs, cost));
    PASS_STRUCT(plan, shape);
    pass_long(plan, runs);
    pass_long(plan, to->shape[1]);
    pass_side(plan, pool, 0, pooled->shape[2]);
    pass_side(plan, pool, 1, pooled->shape[3]);
    pass_place(plan, winners);
    pass_int(plan, to->dtype);
    pass_int(plan, (int32_t)singa_dtype_size(to->dtype));
    pass_int(plan, takes_max);
    pass_image(plan, from);
    pass_image(plan, to);
    recipe_name(plan, "direct");
}
