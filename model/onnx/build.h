/* What the two files that make a graph from its messages share. */
#ifndef SINGA_MODEL_ONNX_BUILD_H
#define SINGA_MODEL_ONNX_BUILD_H

#include "onnx/model.h"

struct builder {
    singa_scope *scope;
    struct onnx_model *model;
    const char *path;
    struct onnx_problems problems;
    json_t *functions; /* their numbers, by domain, name and overload */
    size_t node_count;
};

/* A call of one of the model's functions. */
struct expansion {
    const Onnx__Function *function;
    const Onnx__Node *caller;
    const struct expansion *outer; /* the one that the caller lies in, or NULL */
};

/* A graph, or a function's body, while it is being built. */
struct place {
    struct builder *builder;
    struct onnx_graph *graph;  /* which receives the nodes */
    json_t *names;             /* the values' numbers; null for a function's absent input */
    const struct place *outer; /* whose names are seen too; a function sees none */
    const struct expansion *expansion;
    int opset; /* 0 if the default domain is not imported */
    int depth;
};

struct onnx_graph *onnx_build_subgraph(const struct place *outer, const Onnx__Graph *message);
/* Gives the value the message's tensor, unless its type is a problem. */
void onnx_build_constant(struct builder *builder, struct onnx_value *value, Onnx__Tensor *message);

void onnx_build_attributes(const struct place *place, const Onnx__Node *message,
                           struct onnx_node *node);
/* It is a problem if the caller gives an attribute that its function does not have. */
void onnx_check_call(struct builder *builder, const struct expansion *expansion);

#endif
