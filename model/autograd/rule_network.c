/* The gradients of products, convolutions, pooling, norms and losses. */
#include "node.h"

#include <singa/sparse.h>

static singa_tensor *transposed(singa_scope *scope, singa_tensor *x)
{
    return singa_transpose(scope, x, -2, -1);
}

/* a b, laid out as the operand whose gradient it is. A weight [out, in] reaches a product
 * transposed, and its gradient then needs no copy. */
static singa_tensor *product_for(singa_scope *scope, const struct port *port, singa_tensor *a,
                                 singa_tensor *b)
{
    if (!port->column_major)
        return singa_matmul(scope, a, b);
    singa_tensor *left = transposed(scope, b);
    return transposed(scope, singa_matmul(scope, left, transposed(scope, a)));
}

static void matmul_backward(const struct pass *pass)
{
    singa_scope *scope = pass->scope;
    singa_tensor *g = pass->gradient;
    if (pass->sources[1])
        pass->results[1] =
            product_for(scope, pass->sources[1], transposed(scope, pass->inputs[0]), g);
    if (pass->sources[0])
        pass->results[0] =
            product_for(scope, pass->sources[0], g, transposed(scope, pass->inputs[1]));
    pass->results[SINGA_INPUT_BIAS] = g;
}

const struct rule rule_matmul = {.backward = matmul_backward, .needs = {INPUT(1), INPUT(0)}};

/* A convolution and its input gradient are each other's transposes. `result` and `image` are the
 * weight gradient's operands. */
static void convolution_backward(const struct pass *pass, singa_op transpose, singa_tensor *result,
                                 singa_tensor *image)
{
    singa_scope *scope = pass->scope;
    const singa_conv_parameters *conv = pass->parameters;
    if (pass->sources[SINGA_INPUT_BIAS])
        pass->results[SINGA_INPUT_BIAS] =
            singa_sum(scope, pass->gradient, SINGA_AXES(0, 2, 3), false);
    if (pass->sources[1])
        pass->results[1] = APPLY(scope, SINGA_OP_CONV_WEIGHT_GRADIENT, conv, result, image);
    if (pass->sources[0])
        pass->results[0] = APPLY(scope, transpose, conv, pass->gradient, pass->inputs[1]);
}

static void conv_backward(const struct pass *pass)
{
    convolution_backward(pass, SINGA_OP_CONV_INPUT_GRADIENT, pass->gradient, pass->inputs[0]);
}

static void conv_input_gradient_backward(const struct pass *pass)
{
    convolution_backward(pass, SINGA_OP_CONV, pass->inputs[0], pass->gradient);
}

const struct rule rule_conv = {.backward = conv_backward, .needs = {INPUT(1), INPUT(0)}};
const struct rule rule_conv_input_gradient = {.backward = conv_input_gradient_backward,
                                              .needs = {INPUT(1), INPUT(0)}};

/* A gradient op that takes the forward op's parameters and state, and gives the results in order.
 */
static void apply_gradient(const struct pass *pass, singa_op op, size_t parameter_size,
                           singa_tensor *const *inputs, int input_count, int result_count)
{
    singa_call call = {.size = sizeof call,
                       .op = op,
                       .parameters = pass->parameters,
                       .parameter_size = parameter_size,
                       .inputs = inputs,
                       .input_count = input_count,
                       .outputs = pass->results,
                       .output_count = result_count,
                       .state = pass->state};
    singa_apply(pass->scope, &call);
}

static void pool_backward(const struct pass *pass)
{
    singa_tensor *inputs[] = {pass->gradient, pass->inputs[0]};
    apply_gradient(pass, SINGA_OP_POOL_GRADIENT, sizeof(singa_pool_parameters), inputs,
                   COUNT_OF(inputs), 1);
}

const struct rule rule_pool = {.backward = pool_backward, .needs = {INPUT(0)}};

static void response_norm_backward(const struct pass *pass)
{
    singa_tensor *inputs[] = {pass->gradient, pass->inputs[0]};
    apply_gradient(pass, SINGA_OP_RESPONSE_NORM_GRADIENT, sizeof(singa_response_norm_parameters),
                   inputs, COUNT_OF(inputs), 1);
}

const struct rule rule_response_norm = {.backward = response_norm_backward, .needs = {INPUT(0)}};

static void batch_norm_backward(const struct pass *pass)
{
    const singa_batch_norm_parameters *norm = pass->parameters;
    if (pass->sources[SINGA_INPUT_MEAN] || pass->sources[SINGA_INPUT_VARIANCE])
        singa_fail(pass->scope, SINGA_ERROR_UNSUPPORTED,
                   "the running mean and variance have no gradient; detach them");
    singa_tensor *mean = norm->frozen ? pass->inputs[SINGA_INPUT_MEAN] : pass->outputs[1];
    singa_tensor *variance = norm->frozen ? pass->inputs[SINGA_INPUT_VARIANCE] : pass->outputs[2];
    singa_tensor *inputs[] = {pass->gradient, pass->inputs[0], pass->inputs[1], mean, variance};
    apply_gradient(pass, SINGA_OP_BATCH_NORM_GRADIENT, sizeof *norm, inputs, COUNT_OF(inputs), 3);
}

/* For the ops whose gradient takes all of their operands, however few gradients are wanted. */
#define ALL_INPUTS (OUTPUT(0) - 1)

static uint64_t batch_norm_needs(const singa_call *call, int input)
{
    (void)call;
    (void)input;
    return (ALL_INPUTS & ~INPUT(SINGA_INPUT_BIAS)) | OUTPUT(1) | OUTPUT(2);
}

const struct rule rule_batch_norm = {
    .backward = batch_norm_backward,
    .needs_of = batch_norm_needs,
    .constant_outputs = 1 << 1 | 1 << 2,
};

static void layer_norm_backward(const struct pass *pass)
{
    singa_tensor *inputs[] = {pass->gradient, pass->inputs[0], pass->inputs[1]};
    apply_gradient(pass, SINGA_OP_LAYER_NORM_GRADIENT, sizeof(singa_layer_norm_parameters), inputs,
                   COUNT_OF(inputs), 3);
}

const struct rule rule_layer_norm = {
    .backward = layer_norm_backward,
    .needs = {INPUT(0) | INPUT(1), INPUT(0) | INPUT(1), INPUT(0) | INPUT(1)},
};

uint64_t needs_inputs_and_result(const singa_call *call, int input)
{
    (void)call;
    (void)input;
    return ALL_INPUTS | OUTPUT(0);
}

static void attention_backward(const struct pass *pass)
{
    if (pass->sources[SINGA_INPUT_MASK])
        singa_fail(pass->scope, SINGA_ERROR_UNSUPPORTED,
                   "the op gives its mask no gradient; singa_attention does");
    singa_tensor *const *saved = pass->inputs;
    singa_tensor *inputs[] = {saved[0],         saved[1],      saved[2], saved[SINGA_INPUT_MASK],
                              pass->outputs[0], pass->gradient};
    apply_gradient(pass, SINGA_OP_ATTENTION_GRADIENT, sizeof(singa_attention_parameters), inputs,
                   COUNT_OF(inputs), 3);
}

const struct rule rule_attention = {.backward = attention_backward,
                                    .needs_of = needs_inputs_and_result};

static void recurrent_backward(const struct pass *pass)
{
    singa_tensor *inputs[SINGA_RECURRENT_DC + 1];
    for (int slot = 0; slot < SINGA_RECURRENT_Y; slot++)
        inputs[slot] = pass->inputs[slot];
    inputs[SINGA_RECURRENT_Y] = pass->outputs[0];

    /* The outputs are y, h and c, and the loss may use only some of them. */
    singa_tensor *models[] = {pass->outputs[0], inputs[SINGA_RECURRENT_H],
                              inputs[SINGA_RECURRENT_C]};
    for (size_t slot = 0; slot < COUNT_OF(models); slot++) {
        singa_tensor *gradient = pass->output_gradients[slot];
        if (!gradient && models[slot])
            gradient = singa_full_like(pass->scope, models[slot], 0);
        inputs[SINGA_RECURRENT_DY + slot] = gradient;
    }
    apply_gradient(pass, SINGA_OP_RECURRENT_GRADIENT, sizeof(singa_recurrent_parameters), inputs,
                   COUNT_OF(inputs), SINGA_RECURRENT_C + 1);
}

const struct rule rule_recurrent = {.backward = recurrent_backward,
                                    .needs_of = needs_inputs_and_result};

static void sparse_matmul_backward(const struct pass *pass)
{
    enum { OFFSETS, COLUMNS, VALUES, DENSE };
    singa_scope *scope = pass->scope;
    singa_tensor *const *inputs = pass->inputs;
    singa_tensor *g = pass->gradient;
    singa_sparse_matmul_parameters sparse =
        *(const singa_sparse_matmul_parameters *)pass->parameters;
    if (pass->sources[VALUES]) {
        singa_sparse matrix = {
            .shape = SINGA_SHAPE(singa_tensor_count(inputs[OFFSETS]) - 1,
                                 singa_tensor_size(sparse.transposed ? g : inputs[DENSE], 0)),
            .offsets = inputs[OFFSETS],
            .indices = inputs[COLUMNS],
            .values = inputs[COLUMNS], /* any will do, and the real ones are not saved */
        };
        singa_tensor *rows = singa_select(scope, singa_sparse_to_coo(scope, matrix).indices, 0, 0);
        singa_tensor *by_row =
            singa_index_select(scope, sparse.transposed ? inputs[DENSE] : g, 0, rows);
        singa_tensor *by_column =
            singa_index_select(scope, sparse.transposed ? g : inputs[DENSE], 0, inputs[COLUMNS]);
        pass->results[VALUES] =
            singa_sum(scope, singa_mul(scope, by_row, by_column), SINGA_AXES(1), false);
    }
    sparse.transposed = !sparse.transposed;
    if (pass->sources[DENSE])
        pass->results[DENSE] = APPLY(scope, SINGA_OP_SPARSE_MATMUL, &sparse, inputs[OFFSETS],
                                     inputs[COLUMNS], inputs[VALUES], g);
}

const struct rule rule_sparse_matmul = {
    .backward = sparse_matmul_backward,
    .needs = {0, 0, INPUT(0) | INPUT(1) | INPUT(3), INPUT(0) | INPUT(1) | INPUT(2)},
};

static void softmax_backward(const struct pass *pass)
{
    const singa_softmax_parameters *softmax = pass->parameters;
    pass->results[0] =
        APPLY(pass->scope, SINGA_OP_SOFTMAX_GRADIENT, softmax, pass->gradient, pass->outputs[0]);
}

const struct rule rule_softmax = {.backward = softmax_backward, .needs = {OUTPUT(0)}};

static void cross_entropy_backward(const struct pass *pass)
{
    const singa_cross_entropy_parameters *loss = pass->parameters;
    pass->results[0] = APPLY(pass->scope, SINGA_OP_CROSS_ENTROPY_GRADIENT, loss, pass->gradient,
                             pass->inputs[0], pass->inputs[1]);
}

const struct rule rule_cross_entropy = {.backward = cross_entropy_backward,
                                        .needs = {INPUT(0) | INPUT(1)}};
