/* POINTWISE, for programs of one function. */
#include "onednn.h"

/* Left out: RELU and EXP, which lose a NaN, and LOG, which is wrong for denormals. */
static const struct {
    singa_function function;
    post_op eltwise;
} functions[] = {
    {SINGA_FN_NEG, {.algorithm = dnnl_eltwise_linear, .alpha = -1, .beta = -0.0F}},
    {SINGA_FN_ABS, {.algorithm = dnnl_eltwise_abs}},
    {SINGA_FN_ROUND, {.algorithm = dnnl_eltwise_round}},
    {SINGA_FN_SQRT, {.algorithm = dnnl_eltwise_sqrt}},
    {SINGA_FN_TANH, {.algorithm = dnnl_eltwise_tanh}},
    {SINGA_FN_SIGMOID, {.algorithm = dnnl_eltwise_logistic}},
    {SINGA_FN_SILU, {.algorithm = dnnl_eltwise_swish, .alpha = 1}},
    {SINGA_FN_GELU, {.algorithm = dnnl_eltwise_gelu_erf}},
    {SINGA_FN_GELU_TANH, {.algorithm = dnnl_eltwise_gelu_tanh}},
};

bool find_function(const kernel *built, singa_function function, post_op *found)
{
    /* Without a fused multiply-add, oneDNN's exponential loses digits far from 0. */
    if (built->device->lacks_fma && function >= SINGA_FN_SIGMOID)
        return false;
    /* There, oneDNN 3's GELU makes NaN of infinity. */
    if (built->device->has_avx512 && function == SINGA_FN_GELU)
        return false;
    for (size_t index = 0; index < COUNT_OF(functions); index++) {
        if (functions[index].function == function) {
            *found = functions[index].eltwise;
            return true;
        }
    }
    return false;
}

void add_function(kernel *built, singa_function function, tensor x, tensor y)
{
    post_op found = {0};
    require(built, find_function(built, function, &found), "oneDNN lacks the function");
    require(built, is_dense(&y.form) && same_layout(&x.form, &y.form),
            "the operands are not dense and alike");
    x.form = flattened(x.form);
    y.form = flattened(y.form);
    problem posed = {.kind = ELTWISE,
                     .pass = dnnl_forward_inference,
                     .algorithm = found.algorithm,
                     .source = layout_of(built, &x.form),
                     .alpha = found.alpha,
                     .beta = found.beta};
    add_primitive(built, choose(built, &posed),
                  (argument[]){{DNNL_ARG_SRC, READ, x}, {DNNL_ARG_DST, WRITE, y}, {0}});
}

void build_pointwise(kernel *built)
{
    const singa_pointwise_parameters *program = built->request->parameters;
    const singa_instruction *load = &program->instructions[0];
    if (!require(built,
                 program->count == 2 && load->function == SINGA_FN_LOAD &&
                     load->dtype == SINGA_FLOAT32,
                 "the program is not one float32 function of one input"))
        return;
    tensor x = input(built, load->arguments[0]);
    tensor y = output(built, 0);
    require(built, x.form.dtype == y.form.dtype, "the program converts its result");
    singa_function function = (singa_function)program->instructions[1].function;
    leave_to_cpu_if(built, function == SINGA_FN_TANH, element_count(&x.form),
                    "oneDNN's tanh gathers from a table");
    add_function(built, function, x, y);
}
