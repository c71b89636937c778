/* Turns the description of a graph into cuDNN's descriptors. */
#include "backend.h"

typedef struct translation {
    attempt *trying;
    const graph *described;
    plan *owner;
    descriptor tensors[1 + MOST_TENSORS];
} translation;

#define BUILD(state, type, what, attributes)                                                       \
    keep_part((state)->owner,                                                                      \
              build_descriptor((state)->trying, type, what, attributes, LENGTH(attributes)))

static descriptor build_tensor(translation *state, int64_t number)
{
    const graph_tensor *tensor = &state->described->tensors[number];
    const attribute attributes[] = {
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &number},
        {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &tensor->type},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, GRAPH_RANK, tensor->shape},
        {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, GRAPH_RANK, tensor->strides},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &(int64_t){VECTOR_BYTES}},
        {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, tensor->kind == VIRTUAL, &(bool){true}},
        {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, tensor->kind == BY_VALUE,
         &(bool){true}},
    };
    return BUILD(state, CUDNN_BACKEND_TENSOR_DESCRIPTOR, "a tensor", attributes);
}

static descriptor build_window(translation *state, const graph_node *node)
{
    const singa_window *window = &state->described->window;
    const attribute attributes[] = {
        {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &node->precision},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
         &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION}},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &(int64_t){2}},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, window->pad_before},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, window->pad_after},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, window->dilation},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, window->stride},
    };
    return BUILD(state, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, "a window", attributes);
}

static const struct convolution_names {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t window, inputs[2], output, alpha, beta;
} convolutions[] = {
    [NODE_CONVOLUTION] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                          {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W},
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                          CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    [NODE_INPUT_GRADIENT] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                             {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W},
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    [NODE_WEIGHT_GRADIENT] = {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                              {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                               CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X},
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
};

/* 0 or 1, in the type that the node computes in. */
static attribute factor(cudnnBackendAttributeName_t name, const graph_node *node, bool is_one)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    if (node->precision == CUDNN_DATA_DOUBLE)
        return (attribute){name, CUDNN_TYPE_DOUBLE, 1, &doubles[is_one]};
    return (attribute){name, CUDNN_TYPE_FLOAT, 1, &floats[is_one]};
}

static descriptor build_convolution(translation *state, const graph_node *node)
{
    const struct convolution_names *names = &convolutions[node->kind];
    descriptor window = build_window(state, node);
    const attribute attributes[] = {
        child(names->window, &window),
        child(names->inputs[0], &state->tensors[node->inputs[0]]),
        child(names->inputs[1], &state->tensors[node->inputs[1]]),
        child(names->output, &state->tensors[node->output]),
        factor(names->alpha, node, true),
        factor(names->beta, node, node->accumulates),
    };
    return BUILD(state, names->type, "a convolution", attributes);
}

static descriptor build_pointwise(translation *state, const graph_node *node)
{
    const attribute settings[] = {
        {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1,
         &(cudnnPointwiseMode_t){node->mode}},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &node->precision},
        {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, node->mode == CUDNN_POINTWISE_GEN_INDEX,
         &node->axis},
    };
    descriptor function = BUILD(state, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, "a function", settings);
    const attribute attributes[] = {
        child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, &function),
        child(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, &state->tensors[node->inputs[0]]),
        child(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, &state->tensors[node->inputs[1]]),
        child(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, &state->tensors[node->inputs[2]]),
        child(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, &state->tensors[node->output]),
        factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, node, true),
        factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, node, true),
    };
    return BUILD(state, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR, "a pointwise operation",
                 attributes);
}

static descriptor build_reduction(translation *state, const graph_node *node)
{
    const attribute settings[] = {
        {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1,
         &(cudnnReduceTensorOp_t){node->mode}},
        {CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &node->precision},
    };
    descriptor function = BUILD(state, CUDNN_BACKEND_REDUCTION_DESCRIPTOR, "a reduction", settings);
    const attribute attributes[] = {
        child(CUDNN_ATTR_OPERATION_REDUCTION_DESC, &function),
        child(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, &state->tensors[node->inputs[0]]),
        child(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, &state->tensors[node->output]),
    };
    return BUILD(state, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, "a reduction", attributes);
}

static descriptor build_matmul(translation *state, const graph_node *node)
{
    const attribute settings[] = {
        {CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &node->precision},
    };
    descriptor function = BUILD(state, CUDNN_BACKEND_MATMUL_DESCRIPTOR, "a product", settings);
    const attribute attributes[] = {
        child(CUDNN_ATTR_OPERATION_MATMUL_DESC, &function),
        child(CUDNN_ATTR_OPERATION_MATMUL_ADESC, &state->tensors[node->inputs[0]]),
        child(CUDNN_ATTR_OPERATION_MATMUL_BDESC, &state->tensors[node->inputs[1]]),
        child(CUDNN_ATTR_OPERATION_MATMUL_CDESC, &state->tensors[node->output]),
    };
    return BUILD(state, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, "a product", attributes);
}

static descriptor build_reshape(translation *state, const graph_node *node)
{
    const attribute attributes[] = {
        child(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, &state->tensors[node->inputs[0]]),
        child(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, &state->tensors[node->output]),
    };
    return BUILD(state, CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR, "a reshape", attributes);
}

descriptor build_operation_graph(attempt *trying, const graph *described, plan *owner)
{
    static descriptor (*const builders[])(translation *, const graph_node *) = {
        [NODE_CONVOLUTION] = build_convolution,
        [NODE_INPUT_GRADIENT] = build_convolution,
        [NODE_WEIGHT_GRADIENT] = build_convolution,
        [NODE_POINTWISE] = build_pointwise,
        [NODE_REDUCTION] = build_reduction,
        [NODE_MATMUL] = build_matmul,
        [NODE_RESHAPE] = build_reshape,
    };
    translation state = {trying, described, owner, {0}};
    for (int number = 1; number <= described->tensor_count; number++)
        state.tensors[number] = build_tensor(&state, number);
    descriptor operations[MOST_NODES];
    for (int index = 0; index < described->node_count; index++)
        operations[index] =
            builders[described->nodes[index].kind](&state, &described->nodes[index]);

    const cudnnHandle_t *handle = &trying->library->handle;
    const attribute attributes[] = {
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, described->node_count,
         operations},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle != NULL, handle},
    };
    return BUILD(&state, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, "a graph", attributes);
}
