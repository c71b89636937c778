/* Derives the graph of a convolution, or of one of its gradients. Calls no library. */
#include "graph.h"

/* The engines for tensor cores want this of the weights as well as of the images. */
static const int channels_last[GRAPH_RANK] = {0, 2, 3, 1};

static int add_input(graph *made, staging *staged, view input)
{
    view packed = stage_input(staged, input, dense_layout(&input.layout, channels_last));
    return add_memory(made, packed, channels_last);
}

/* The vector [C] as [1, C, 1, 1], or as broadcast to a shape. */
static view along_channels(view vector, const int64_t shape[GRAPH_RANK])
{
    view result = vector;
    result.layout.rank = GRAPH_RANK;
    for (int axis = 0; axis < GRAPH_RANK; axis++) {
        result.layout.shape[axis] = shape[axis];
        result.layout.strides[axis] = axis == 1 ? vector.layout.strides[0] : 0;
    }
    return result;
}

static node_kind kind_of(singa_op op)
{
    if (op == SINGA_OP_CONV)
        return NODE_CONVOLUTION;
    return op == SINGA_OP_CONV_INPUT_GRADIENT ? NODE_INPUT_GRADIENT : NODE_WEIGHT_GRADIENT;
}

static bool sizes_fit(const singa_request *request, const singa_window *window)
{
    for (int side = 0; side < 2; side++) {
        int64_t padded = window->pad_before[side] + window->image[side] + window->pad_after[side];
        if (padded > INT32_MAX || window->stride[side] > INT32_MAX ||
            window->dilation[side] > INT32_MAX)
            return false;
    }
    return is_indexable(request->inputs[0]) && is_indexable(request->inputs[1]) &&
           is_indexable(request->outputs[0]);
}

/* Follows the convolution with its additions, in the order of cuDNN's ConvBiasAct pattern. */
static void add_sums(graph *made, staging *staged, epilogue *rest, view y)
{
    graph_node *convolution = &made->nodes[0];
    int sum = convolution->output;
    made->tensors[sum].kind = VIRTUAL;
    made->tensors[sum].type = convolution->precision;
    made->tensors[sum].place = (place){0};
    if (is_present(&rest->residual)) {
        /* Nothing says that a fused kernel may read what it writes. */
        view residual = rest->residual;
        if (overwrites_residual(rest, y)) {
            residual = scratch_view(staged, y.layout);
            stage_copy(staged, rest->residual, residual);
        }
        sum = add_pointwise(made, CUDNN_POINTWISE_ADD, sum, add_input(made, staged, residual));
    }
    if (is_present(&rest->bias)) {
        view bias = rest->bias;
        bias.layout.shape[0] = bias.layout.shape[2] = bias.layout.shape[3] = 1;
        add_pointwise(made, CUDNN_POINTWISE_ADD, sum, add_input(made, staged, bias));
    }
    store_result(made, y, channels_last);
    rest->bias = rest->residual = (view){0};
}

/* Moves additions from `rest` to the graph. Activations stay, since few engines promise to keep a
 * NaN. A bare convolution has faster engines than a fused one, so only 16-bit results, which
 * cannot be added to later, get further nodes. */
static void fuse_epilogue(graph *made, staging *staged, epilogue *rest, view y)
{
    if (overwrites_residual(rest, y) && !is_present(&rest->bias)) {
        made->nodes[0].accumulates = true;
        rest->residual = (view){0};
    }
    if (is_narrow(made->dtype) && (is_present(&rest->bias) || is_present(&rest->residual)))
        add_sums(made, staged, rest, y);
}

const char *describe_convolution(const singa_request *request, division way, graph *made,
                                 staging *staged)
{
    const singa_conv_parameters *parameters = request->parameters;
    view y = output_view(request, 0);
    singa_dtype dtype = y.layout.dtype;
    if (!singa_dtype_is_float(dtype))
        return "the dtype is no float that it knows";
    if (!sizes_fit(request, &parameters->window))
        return "an operand spans 2^31 elements or more";
    *staged = (staging){0};
    *made = (graph){.dtype = dtype,
                    .allow_tf32 = request->allow_tf32 && dtype == SINGA_FLOAT32,
                    .window = parameters->window};
    epilogue rest = epilogue_of(request, parameters->activation);
    if (is_present(&rest.bias))
        rest.bias = along_channels(rest.bias, y.layout.shape);

    singa_operand packed = dense_layout(&y.layout, channels_last);
    if (way == INTO_SCRATCH)
        packed.dtype = singa_dtype_arithmetic(dtype);
    bool writes_y = way == INTO_OUTPUT && serves_as(&y.layout, &packed);
    view result = writes_y ? y : scratch_view(staged, packed);

    /* The number of groups follows from the channels of x and of the weight. */
    int a = add_input(made, staged, input_view(request, 0));
    int b = add_input(made, staged, input_view(request, 1));
    add_node(made, kind_of(request->op), a, b, add_memory(made, result, channels_last));
    if (way == INTO_OUTPUT) {
        fuse_epilogue(made, staged, &rest, result);
        if (!can_finish(&rest, result))
            return "the epilogue needs the unrounded result";
    }
    stage_epilogue(staged, &rest, result, y);
    return NULL;
}
