/* Builds the plain description of a graph. Calls no library. */
#include "graph.h"

#include <string.h>

enum { ROWS = GRAPH_RANK - 2, COLUMNS = GRAPH_RANK - 1 };

cudnnDataType_t data_type_of(singa_dtype dtype)
{
    static const cudnnDataType_t types[] = {[SINGA_FLOAT32] = CUDNN_DATA_FLOAT,
                                            [SINGA_FLOAT64] = CUDNN_DATA_DOUBLE,
                                            [SINGA_FLOAT16] = CUDNN_DATA_HALF,
                                            [SINGA_BFLOAT16] = CUDNN_DATA_BFLOAT16};
    return types[dtype];
}

static cudnnDataType_t arithmetic_type(const graph *made)
{
    return made->dtype == SINGA_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

bool is_indexable(const singa_operand *layout)
{
    return element_count(layout) <= INT32_MAX && element_span(layout) <= INT32_MAX;
}

static int add_tensor(graph *made, graph_tensor tensor)
{
    made->tensors[++made->tensor_count] = tensor;
    return made->tensor_count;
}

/* cuDNN wants positive strides, and tells layouts apart by them even on an axis of size 1. */
int add_memory(graph *made, view operand, const int order[GRAPH_RANK])
{
    const singa_operand *layout = &operand.layout;
    graph_tensor tensor = {IN_MEMORY, data_type_of(layout->dtype), .place = operand.place};
    int64_t reach = 1;
    for (int position = GRAPH_RANK - 1; position >= 0; position--) {
        int axis = order[position];
        tensor.shape[axis] = layout->shape[axis];
        tensor.strides[axis] = layout->shape[axis] == 1 ? reach : layout->strides[axis];
        if (tensor.strides[axis] * tensor.shape[axis] > reach)
            reach = tensor.strides[axis] * tensor.shape[axis];
    }
    return add_tensor(made, tensor);
}

int add_real(graph *made, float value)
{
    return add_tensor(
        made, (graph_tensor){
                  BY_VALUE, CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {1, 1, 1, 1}, .value.real = value});
}

int add_whole(graph *made, int32_t value)
{
    return add_tensor(
        made, (graph_tensor){
                  BY_VALUE, CUDNN_DATA_INT32, {1, 1, 1, 1}, {1, 1, 1, 1}, .value.whole = value});
}

/* A tensor that lives only inside a kernel, with the layout of another. */
static int add_virtual(graph *made, int like, cudnnDataType_t type)
{
    graph_tensor tensor = {.kind = VIRTUAL, .type = type};
    memcpy(tensor.shape, made->tensors[like].shape, sizeof tensor.shape);
    memcpy(tensor.strides, made->tensors[like].strides, sizeof tensor.strides);
    return add_tensor(made, tensor);
}

/* A row-major virtual tensor, with the shape of another but for its columns. */
static int add_rows(graph *made, int like, int64_t columns)
{
    int number = add_virtual(made, like, arithmetic_type(made));
    graph_tensor *tensor = &made->tensors[number];
    tensor->shape[COLUMNS] = columns;
    int64_t stride = 1;
    for (int axis = COLUMNS; axis >= 0; axis--) {
        tensor->strides[axis] = stride;
        stride *= tensor->shape[axis];
    }
    return number;
}

graph_node *add_node(graph *made, node_kind kind, int a, int b, int output)
{
    graph_node *node = &made->nodes[made->node_count++];
    *node = (graph_node){kind, arithmetic_type(made), {a, b}, .output = output};
    return node;
}

int add_pointwise(graph *made, cudnnPointwiseMode_t mode, int a, int b)
{
    int output = add_virtual(made, a, arithmetic_type(made));
    add_node(made, NODE_POINTWISE, a, b, output)->mode = mode;
    return output;
}

int add_row_reduction(graph *made, cudnnReduceTensorOp_t mode, int a)
{
    int output = add_rows(made, a, 1);
    add_node(made, NODE_REDUCTION, a, 0, output)->mode = mode;
    return output;
}

int add_matrix_product(graph *made, int a, int b)
{
    return add_node(made, NODE_MATMUL, a, b, add_rows(made, a, made->tensors[b].shape[COLUMNS]))
        ->output;
}

int add_transpose(graph *made, int a, cudnnDataType_t type)
{
    int output = add_virtual(made, a, type);
    for (int side = 0; side < 2; side++) {
        made->tensors[output].shape[ROWS + side] = made->tensors[a].shape[COLUMNS - side];
        made->tensors[output].strides[ROWS + side] = made->tensors[a].strides[COLUMNS - side];
    }
    return add_node(made, NODE_RESHAPE, a, 0, output)->output;
}

int store_result(graph *made, view operand, const int order[GRAPH_RANK])
{
    made->tensor_count--;
    return add_memory(made, operand, order);
}
