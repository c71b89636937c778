/* LAYER_NORM and LAYER_NORM_GRADIENT. The saved state is each row's mean and variance. */
#include "onednn.h"

static problem pose(kernel *built, const tensor *x, const tensor *y)
{
    const singa_layer_norm_parameters *parameters = built->request->parameters;
    require(built, is_row_major(&x->form) && is_row_major(&y->form), "the rows are not dense");
    require(built, x->form.dtype != SINGA_FLOAT32 || x->form.shape[1] <= LONGEST_ROW,
            "oneDNN's statistics of so many values are inaccurate far from 0");
    return (problem){.kind = LAYER_NORM,
                     .pass = dnnl_forward_training,
                     .source = layout_of(built, &x->form),
                     .epsilon = (float)parameters->epsilon,
                     .rms = parameters->rms};
}

static problem gradient_of(kernel *built, problem posed)
{
    require(built, !posed.rms, "oneDNN's gradient of RMS norm is wrong");
    posed.forward = choose(built, &posed);
    posed.pass = dnnl_backward;
    return posed;
}

void build_layer_norm(kernel *built)
{
    tensor x = input(built, 0);
    tensor y = output(built, 0);
    problem posed = pose(built, &x, &y);
    area saved = IN_SCRATCH;
    if (built->request->keep_state) {
        problem gradient = gradient_of(built, posed);
        choose(built, &gradient);
        saved = IN_STATE;
    }
    const_dnnl_primitive_desc_t chosen = choose(built, &posed);
    tensor mean = reserve_for(built, saved, chosen, DNNL_ARG_MEAN);
    tensor variance = reserve_for(built, saved, chosen, DNNL_ARG_VARIANCE);
    argument arguments[] = {{DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_SCALE, READ, input(built, 1)},
                            {DNNL_ARG_SHIFT, READ, input(built, 2)},
                            {DNNL_ARG_MEAN, WRITE, mean},
                            {DNNL_ARG_VARIANCE, WRITE, variance},
                            {DNNL_ARG_DST, WRITE, y},
                            {0}};
    add_primitive(built, chosen, arguments);
}

void build_layer_norm_gradient(kernel *built)
{
    tensor x = input(built, 1);
    tensor dx = output(built, 0);
    problem posed = gradient_of(built, pose(built, &x, &dx));
    tensor mean = reserve_for(built, IN_STATE, posed.forward, DNNL_ARG_MEAN);
    tensor variance = reserve_for(built, IN_STATE, posed.forward, DNNL_ARG_VARIANCE);
    argument arguments[] = {{DNNL_ARG_DIFF_DST, READ, input(built, 0)},
                            {DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_SCALE, READ, input(built, 2)},
                            {DNNL_ARG_SHIFT, READ, input(built, 2)}, /* as for batch norm */
                            {DNNL_ARG_MEAN, READ, mean},
                            {DNNL_ARG_VARIANCE, READ, variance},
                            {DNNL_ARG_DIFF_SRC, WRITE, dx},
                            {DNNL_ARG_DIFF_SCALE, WRITE, output(built, 1)},
                            {DNNL_ARG_DIFF_SHIFT, WRITE, output(built, 2)},
                            {0}};
    add_with_epilogue(built, &posed, choose(built, &posed), arguments, epilogue_of(built));
}
