/* POOL and POOL_GRADIENT, for averages. oneDNN's maximum skips a NaN, and makes -FLT_MAX of a
 * window of -infinity; looking for those first would cost as much as the cpu plugin's whole kernel.
 */
#include "onednn.h"

static problem pose(kernel *built, const tensor *x, const tensor *y)
{
    const singa_pool_parameters *parameters = built->request->parameters;
    bool counts_padding = parameters->pooling == SINGA_POOLING_AVERAGE_PADDED;
    require(built, counts_padding || parameters->pooling == SINGA_POOLING_AVERAGE,
            "oneDNN's max pooling loses a NaN");
    require(built, is_channels_last(&x->form) && is_channels_last(&y->form),
            "an image is not channels-last");
    leave_to_cpu_if(built, true, element_count(&x->form), "the cpu plugin pools faster");
    problem posed = {.kind = POOLING,
                     .pass = dnnl_forward_training,
                     .algorithm = counts_padding ? dnnl_pooling_avg_include_padding
                                                 : dnnl_pooling_avg_exclude_padding};
    posed.source = tagged_layout(built, &x->form, dnnl_nhwc);
    posed.destination = tagged_layout(built, &y->form, dnnl_nhwc);
    set_window(&posed, &parameters->window);

    /* oneDNN has no ceil mode, so the padding is made to end where the last window does. */
    for (int side = 0; side < 2; side++) {
        int64_t reach = (y->form.shape[2 + side] - 1) * posed.stride[side] +
                        (posed.kernel[side] - 1) * (posed.gap[side] + 1) + 1 -
                        posed.pad_before[side] - x->form.shape[2 + side];
        require(built, !counts_padding || reach <= posed.pad_after[side],
                "oneDNN would count cells past the padding");
        posed.pad_after[side] = reach > 0 ? reach : 0;
    }
    return posed;
}

static const_dnnl_primitive_desc_t choose_gradient(kernel *built, problem posed)
{
    require(built, built->request->inputs[0]->dtype == SINGA_FLOAT32,
            "oneDNN sums overlapping windows in bfloat16");
    posed.forward = choose(built, &posed);
    posed.pass = dnnl_backward_data;
    return choose(built, &posed);
}

void build_pool(kernel *built)
{
    tensor x = input(built, 0);
    tensor y = output(built, 0);
    problem posed = pose(built, &x, &y);
    if (built->request->keep_state)
        choose_gradient(built, posed);
    add_primitive(built, choose(built, &posed),
                  (argument[]){{DNNL_ARG_SRC, READ, x}, {DNNL_ARG_DST, WRITE, y}, {0}});
}

void build_pool_gradient(kernel *built)
{
    tensor dy = input(built, 0);
    tensor dx = output(built, 0);
    add_primitive(built, choose_gradient(built, pose(built, &dx, &dy)),
                  (argument[]){{DNNL_ARG_DIFF_DST, READ, dy}, {DNNL_ARG_DIFF_SRC, WRITE, dx}, {0}});
}
