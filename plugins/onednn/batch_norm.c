/* BATCH_NORM and BATCH_NORM_GRADIENT. */
#include "onednn.h"

/* [N, C, ...] as [N, C, pixels, 1], the rank that oneDNN serves best. */
static tensor as_image(kernel *built, tensor subject, bool is_planar)
{
    singa_operand *form = &subject.form;
    require(built, is_planar ? is_row_major(form) : is_channels_last(form),
            "the images are not all channels-last or all row-major");
    form->shape[2] = element_count(form) / (form->shape[0] * form->shape[1]);
    form->shape[3] = 1;
    form->rank = 4;
    *form = is_planar ? row_major(*form) : channels_last(*form);
    return subject;
}

static problem pose(kernel *built, const tensor *x, bool is_planar)
{
    const singa_batch_norm_parameters *parameters = built->request->parameters;
    leave_to_cpu_if(built, !is_planar, element_count(&x->form),
                    "the cpu plugin needs fewer passes");
    return (problem){.kind = BATCH_NORM,
                     .pass = dnnl_forward_training,
                     .source = tagged_layout(built, &x->form, is_planar ? dnnl_nchw : dnnl_nhwc),
                     .epsilon = (float)parameters->epsilon,
                     .frozen = parameters->frozen};
}

void build_batch_norm(kernel *built)
{
    bool is_planar = !is_channels_last(built->request->inputs[0]);
    tensor x = as_image(built, input(built, 0), is_planar);
    problem posed = pose(built, &x, is_planar);
    if (posed.frozen)
        posed.pass = dnnl_forward_inference;
    require(built,
            posed.frozen || x.form.dtype != SINGA_FLOAT32 ||
                x.form.shape[0] * x.form.shape[2] <= MOST_SUMMED_VALUES,
            "oneDNN's statistics of so many values are inaccurate far from 0");

    usage statistics = posed.frozen ? READ : WRITE;
    tensor mean = posed.frozen ? input(built, SINGA_INPUT_MEAN) : output(built, 1);
    tensor variance = posed.frozen ? input(built, SINGA_INPUT_VARIANCE) : output(built, 2);
    argument arguments[] = {{DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_SCALE, READ, input(built, 1)},
                            {DNNL_ARG_SHIFT, READ, input(built, SINGA_INPUT_BIAS)},
                            {DNNL_ARG_MEAN, statistics, mean},
                            {DNNL_ARG_VARIANCE, statistics, variance},
                            {DNNL_ARG_DST, WRITE, as_image(built, output(built, 0), is_planar)},
                            {0}};
    add_with_epilogue(built, &posed, choose(built, &posed), arguments, epilogue_of(built));
}

void build_batch_norm_gradient(kernel *built)
{
    bool is_planar = !is_channels_last(built->request->inputs[1]);
    tensor x = as_image(built, input(built, 1), is_planar);
    problem posed = pose(built, &x, is_planar);
    posed.forward = choose(built, &posed);
    posed.pass = dnnl_backward;

    tensor dy = add_gate(built, input(built, 0), input(built, SINGA_INPUT_GRADIENT_GATE));
    tensor weight = input(built, 2);
    argument arguments[] = {
        {DNNL_ARG_DIFF_DST, READ, as_image(built, dy, is_planar)},
        {DNNL_ARG_SRC, READ, x},
        {DNNL_ARG_SCALE, READ, weight},
        {DNNL_ARG_SHIFT, READ, weight}, /* 2.6 asks for one, which it never reads */
        {DNNL_ARG_MEAN, READ, input(built, 3)},
        {DNNL_ARG_VARIANCE, READ, input(built, 4)},
        {DNNL_ARG_DIFF_SRC, WRITE, as_image(built, output(built, 0), is_planar)},
        {DNNL_ARG_DIFF_SCALE, WRITE, output(built, 1)},
        {DNNL_ARG_DIFF_SHIFT, WRITE, output(built, 2)},
        {0}};
    add_primitive(built, choose(built, &posed), arguments);
}
