/* RESPONSE_NORM and RESPONSE_NORM_GRADIENT. The saved state is oneDNN's workspace. */
#include "onednn.h"

/* oneDNN's generated gradients want blocks of 8 channels on AVX2, and take channels-last only on
 * AVX-512. Reorders supply whichever is chosen. */
static const dnnl_format_tag_t tags[] = {dnnl_nhwc, dnnl_nChw8c};

/* Inserts axes of size 1 until the rank is 4, the only one that generated code serves. */
static tensor as_image(tensor subject)
{
    while (subject.form.rank < 4) {
        int last = subject.form.rank - 1;
        subject.form = split_axis(subject.form, last, subject.form.shape[last]);
    }
    return subject;
}

typedef struct choice {
    const_dnnl_primitive_desc_t forward;
    const_dnnl_primitive_desc_t gradient;
} choice;

/* The choice depends on x's shape alone, so that both ops agree on the workspace. */
static choice choose_both(kernel *built, const tensor *x, bool has_gradient)
{
    const singa_response_norm_parameters *parameters = built->request->parameters;
    require(built, x->form.rank == 4, "x has more than four axes");
    require(built, x->form.shape[2] * x->form.shape[3] > 1,
            "oneDNN 3 makes NaN of some images of one pixel");
    require(built, parameters->size % 2 == 1, "oneDNN centres an even window differently");
    if (has_gradient) {
        require(built, x->form.dtype == SINGA_FLOAT32, "oneDNN would save its state in bfloat16");
        require(built,
                !built->device->has_avx512 || (parameters->size == 5 && x->form.shape[1] % 16 == 0),
                "on AVX-512, oneDNN's gradient can overrun a buffer");
    }
    for (size_t index = 0; index < COUNT_OF(tags); index++) {
        problem posed = {.kind = RESPONSE_NORM,
                         .pass = has_gradient ? dnnl_forward_training : dnnl_forward_inference,
                         .algorithm = dnnl_lrn_across_channels,
                         .source = tagged_layout(built, &x->form, tags[index]),
                         .size = parameters->size,
                         .alpha = (float)parameters->alpha,
                         .beta = (float)parameters->beta,
                         .k = (float)parameters->k};
        choice found = {.forward = try_to_choose(built, &posed)};
        posed.pass = dnnl_backward_data;
        posed.forward = found.forward;
        if (found.forward && has_gradient)
            found.gradient = try_to_choose(built, &posed);
        if (has_gradient ? found.gradient : found.forward)
            return found;
    }
    require(built, false, "oneDNN has no optimized implementation");
    return (choice){0};
}

void build_response_norm(kernel *built)
{
    tensor x = as_image(input(built, 0));
    choice chosen = choose_both(built, &x, built->request->keep_state);
    tensor workspace = reserve_for(built, IN_STATE, chosen.forward, DNNL_ARG_WORKSPACE);
    argument arguments[] = {{DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_WORKSPACE, WRITE, workspace},
                            {DNNL_ARG_DST, WRITE, as_image(output(built, 0))},
                            {0}};
    add_primitive(built, chosen.forward, arguments);
}

void build_response_norm_gradient(kernel *built)
{
    tensor x = as_image(input(built, 1));
    choice chosen = choose_both(built, &x, true);
    tensor workspace = reserve_for(built, IN_STATE, chosen.forward, DNNL_ARG_WORKSPACE);
    argument arguments[] = {{DNNL_ARG_DIFF_DST, READ, as_image(input(built, 0))},
                            {DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_WORKSPACE, READ, workspace},
                            {DNNL_ARG_DIFF_SRC, WRITE, as_image(output(built, 0))},
                            {0}};
    add_primitive(built, chosen.gradient, arguments);
}
