/* CONV and its two gradients, on channels-last images. oneDNN chooses the weights' layout. */
#include "onednn.h"

#include <string.h>

/* The widest block of channels in oneDNN's kernels. */
enum { CHANNEL_BLOCK = 16 };

/* With fewer, oneDNN gains nothing on the cpu plugin, and our pass over the result weighs more. */
enum { LEAST_WIDE_CHANNELS = 64 };

static tensor grouped(const kernel *built, tensor weight)
{
    const singa_conv_parameters *parameters = built->request->parameters;
    if (parameters->groups > 1)
        weight.form = split_axis(weight.form, 0, parameters->groups);
    return weight;
}

static problem pose(kernel *built, const tensor *x, const tensor *weight, const tensor *y)
{
    const singa_conv_parameters *parameters = built->request->parameters;
    require(built, is_channels_last(&x->form) && is_channels_last(&y->form),
            "an image is not channels-last");
    problem posed = {
        .kind = CONVOLUTION, .pass = dnnl_forward_inference, .algorithm = dnnl_convolution_direct};
    posed.source = tagged_layout(built, &x->form, dnnl_nhwc);
    posed.weights = tagged_layout(built, &weight->form, dnnl_format_tag_any);
    posed.destination = tagged_layout(built, &y->form, dnnl_nhwc);
    set_window(&posed, &parameters->window);
    return posed;
}

static const_dnnl_primitive_desc_t choose_fast(kernel *built, const problem *posed,
                                               const tensor *weight, const tensor *y)
{
    const singa_conv_parameters *parameters = built->request->parameters;
    const_dnnl_primitive_desc_t chosen = choose(built, posed);
    int64_t pixels = element_count(&y->form) / y->form.shape[1];
    int64_t work = pixels * element_count(&weight->form) / MULTIPLICATIONS_PER_ELEMENT;
    leave_to_cpu_if(built, uses_gemm(chosen), work, "oneDNN would unfold the image");
    leave_to_cpu_if(built, strcmp(name_of(chosen), "jit:avx2") == 0 && parameters->groups == 1,
                    work, "the cpu plugin's tiles outrun oneDNN's general AVX2 kernel");
    bool is_narrow =
        weight->form.shape[0] < LEAST_WIDE_CHANNELS || weight->form.shape[1] < LEAST_WIDE_CHANNELS;
    leave_to_cpu_if(built, is_narrow && parameters->groups == 1, work,
                    "the cpu plugin is faster with few channels");
    return chosen;
}

static void make_gradient(kernel *built, problem *posed, dnnl_prop_kind_t pass)
{
    posed->pass = dnnl_forward_training;
    posed->forward = choose(built, posed);
    posed->pass = pass;
}

void build_conv(kernel *built)
{
    tensor x = input(built, 0);
    tensor weight = grouped(built, input(built, 1));
    tensor bias = input(built, SINGA_INPUT_BIAS);
    tensor y = output(built, 0);
    problem posed = pose(built, &x, &weight, &y);
    if (is_present(&bias))
        posed.bias = tagged_layout(built, &bias.form, dnnl_a);
    argument arguments[] = {{DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_WEIGHTS, PACK, weight},
                            {DNNL_ARG_BIAS, READ, bias},
                            {DNNL_ARG_DST, WRITE, y},
                            {0}};
    add_with_epilogue(built, &posed, choose_fast(built, &posed, &weight, &y), arguments,
                      epilogue_of(built));
}

void build_conv_input_gradient(kernel *built)
{
    tensor dy = input(built, 0);
    tensor weight = grouped(built, input(built, 1));
    tensor dx = output(built, 0);
    problem posed = pose(built, &dx, &weight, &dy);
    const singa_conv_parameters *parameters = built->request->parameters;
    require(built, dy.form.dtype == SINGA_FLOAT32 || dy.form.shape[1] / parameters->groups % 2 == 0,
            "oneDNN reads bfloat16 channels in pairs, and so spreads an infinity");
    make_gradient(built, &posed, dnnl_backward_data);

    epilogue after = epilogue_of(built);
    after.bias = input(built, SINGA_INPUT_BIAS);
    int64_t stride = after.bias.form.strides[0];
    after.bias.form = dx.form;
    for (int axis = 0; axis < dx.form.rank; axis++)
        after.bias.form.strides[axis] = axis == 1 ? stride : 0;
    argument arguments[] = {{DNNL_ARG_DIFF_DST, READ, dy},
                            {DNNL_ARG_WEIGHTS, PACK, weight},
                            {DNNL_ARG_DIFF_SRC, WRITE, dx},
                            {0}};
    add_with_epilogue(built, &posed, choose_fast(built, &posed, &weight, &dy), arguments, after);
}

/* For a strided 1x1 kernel oneDNN gathers the pixels into a buffer. With channels that do not fill
 * its blocks it writes past that buffer, and gives wrong values or hangs. */
static bool overruns(const problem *posed, const tensor *x)
{
    return posed->kernel[0] * posed->kernel[1] == 1 && posed->stride[0] * posed->stride[1] > 1 &&
           x->form.shape[1] % CHANNEL_BLOCK != 0;
}

void build_conv_weight_gradient(kernel *built)
{
    tensor dy = input(built, 0);
    tensor x = input(built, 1);
    tensor dweight = grouped(built, output(built, 0));
    problem posed = pose(built, &x, &dweight, &dy);
    require(built, !overruns(&posed, &x),
            "oneDNN's strided 1x1 kernel is wrong for these channels");
    bool overhangs = posed.kernel[0] > x.form.shape[2] || posed.kernel[1] > x.form.shape[3];
    require(built, !overhangs || x.form.dtype == SINGA_FLOAT32,
            "in bfloat16, oneDNN reads past an image that is smaller than the kernel");
    make_gradient(built, &posed, dnnl_backward_weights);
    argument arguments[] = {{DNNL_ARG_SRC, READ, x},
                            {DNNL_ARG_DIFF_DST, READ, dy},
                            {DNNL_ARG_DIFF_WEIGHTS, WRITE, dweight},
                            {0}};
    add_primitive(built, choose_fast(built, &posed, &dweight, &dy), arguments);
}
