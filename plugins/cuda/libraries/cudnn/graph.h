/* An operation graph for cuDNN, as plain data. Tensors are numbered from 1, and 0 is none. */
#ifndef SINGA_CUDA_GRAPH_H
#define SINGA_CUDA_GRAPH_H

#include "../staging.h"

#include <cudnn_graph.h>

/* The gradient of causal attention, which is the largest graph, has 24 nodes and 34 tensors. */
enum { GRAPH_RANK = 4, MOST_NODES = 24, MOST_TENSORS = 40 };

typedef struct graph_tensor {
    enum { IN_MEMORY, VIRTUAL, BY_VALUE } kind;
    cudnnDataType_t type;
    int64_t shape[GRAPH_RANK];
    int64_t strides[GRAPH_RANK];
    place place; /* aligned to VECTOR_BYTES */
    union {
        float real;
        int32_t whole;
    } value;
} graph_tensor;

typedef enum node_kind {
    NODE_CONVOLUTION,     /* x, weight -> y */
    NODE_INPUT_GRADIENT,  /* dy, weight -> dx */
    NODE_WEIGHT_GRADIENT, /* dy, x -> dweight */
    NODE_POINTWISE,
    NODE_REDUCTION,
    NODE_MATMUL,
    NODE_RESHAPE
} node_kind;

typedef struct graph_node {
    node_kind kind;
    cudnnDataType_t precision;
    int inputs[3];
    int output;
    int mode;         /* a cudnnPointwiseMode_t or a cudnnReduceTensorOp_t */
    int64_t axis;     /* for CUDNN_POINTWISE_GEN_INDEX */
    bool accumulates; /* a convolution adds to what its output holds */
} graph_node;

typedef struct graph {
    singa_dtype dtype; /* of the factors */
    bool allow_tf32;
    singa_window window;
    int tensor_count;
    int node_count;
    graph_tensor tensors[1 + MOST_TENSORS];
    graph_node nodes[MOST_NODES];
} graph;

cudnnDataType_t data_type_of(singa_dtype dtype);

/* Whether cuDNN's 32-bit indices reach every element, with and without the gaps. */
bool is_indexable(const singa_operand *layout);

/* `order` lists the axes from the outermost, and decides the strides of those of size 1. */
int add_memory(graph *made, view operand, const int order[GRAPH_RANK]);
int add_real(graph *made, float value);
int add_whole(graph *made, int32_t value);

/* Adds a node, which computes in the arithmetic type of the graph's dtype. */
graph_node *add_node(graph *made, node_kind kind, int a, int b, int output);
/* These give a virtual result in that arithmetic type. */
int add_pointwise(graph *made, cudnnPointwiseMode_t mode, int a, int b);
int add_row_reduction(graph *made, cudnnReduceTensorOp_t mode, int a);
int add_matrix_product(graph *made, int a, int b);
/* A view of the same elements, with the last two axes swapped. */
int add_transpose(graph *made, int a, cudnnDataType_t type);

/* Makes the last node's virtual result this tensor in memory instead. */
int store_result(graph *made, view operand, const int order[GRAPH_RANK]);

/* ---- The graphs of the ops. Each returns NULL, or why it declines. ---- */

const char *describe_convolution(const singa_request *request, division way, graph *made,
                                 staging *staged);

/* What the graphs of one attention and of its gradient agree on. Each reads q, k, v and y, and
 * their gradients, in a fixed layout, and copies what comes in another. */
enum { ATTENTION_Q, ATTENTION_K, ATTENTION_V, ATTENTION_Y, ATTENTION_OPERANDS };
typedef struct attention {
    float scale;
    bool causal;
    int32_t diagonal;
    singa_operand layouts[ATTENTION_OPERANDS];
    size_t state_bytes;
} attention;

const char *choose_attention(const singa_request *request, int compute_capability,
                             attention *chosen);
void describe_attention(const attention *chosen, const singa_request *request, graph *made,
                        staging *staged);
/* Only the places of the tensors depend on the request, which is NULL to plan ahead of it. */
void describe_attention_gradient(const attention *chosen, const singa_request *request, graph *made,
                                 staging *staged);

#endif
