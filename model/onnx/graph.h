/* An imported graph: values, nodes and attributes, with functions expanded and names resolved. */
#ifndef SINGA_MODEL_ONNX_GRAPH_H
#define SINGA_MODEL_ONNX_GRAPH_H

#include "support.h"

#include <singa/module.h>

enum { ONNX_FIRST_OPSET = 6, ONNX_LAST_OPSET = 29 };

/* ---- Element types, by the file's numbers ---- */

/* Whether we have that type. */
bool onnx_to_dtype(int64_t type, singa_dtype *dtype);
int onnx_from_dtype(singa_dtype dtype);
const char *onnx_type_name(int64_t type);

/* ---- Attributes ---- */

/* The file's numbers. */
enum onnx_kind {
    ONNX_REAL = 1,
    ONNX_INTEGER = 2,
    ONNX_TEXT = 3,
    ONNX_TENSOR = 4,
    ONNX_GRAPH = 5,
    ONNX_REALS = 6,
    ONNX_INTEGERS = 7,
    ONNX_TEXTS = 8,
};

/* In these lists, `values` is NULL only for an attribute or input that is absent. */
struct onnx_integers {
    size_t count;
    const int64_t *values;
};

struct onnx_reals {
    size_t count;
    const double *values;
};

struct onnx_texts {
    size_t count;
    const char *const *values;
};

struct onnx_attribute {
    const char *name;
    enum onnx_kind kind;
    union {
        double real;
        int64_t integer;
        const char *text;
        struct onnx_value *tensor; /* a constant */
        struct onnx_graph *graph;
        struct onnx_reals reals;
        struct onnx_integers integers;
        struct onnx_texts texts;
    };
};

/* ---- Values, nodes and graphs. The model owns them all ---- */

enum onnx_source {
    ONNX_COMPUTED = 0, /* in each run: a graph's input, or a node's output */
    ONNX_CONSTANT,     /* an initializer that is not trained, or a result of constants alone */
    ONNX_PARAMETER,    /* never in a model for inference, where weights are constants */
    ONNX_STATE,        /* a running statistic, which training overwrites */
};

struct onnx_value {
    const char *name;
    size_t index; /* among all the model's values */
    enum onnx_source source;
    singa_tensor *tensor; /* on the device, unless the value is computed */
    singa_tensor *host;   /* a small constant's copy on the host */

    /* onnx_analyze keeps these. A graph's output counts as a read, and so does a subgraph's. */
    struct onnx_graph *home; /* NULL for an initializer */
    struct onnx_node *producer;
    size_t read_count;
};

struct onnx_node {
    const struct onnx_op *op;
    const char *name;
    int opset;

    /* NULL where absent. Neither list ends with an absent one. */
    struct onnx_value **inputs;
    size_t input_count;
    struct onnx_value **outputs;
    size_t output_count;
    size_t listed_output_count; /* with those that are absent at the end, as Split needs */

    struct onnx_attribute *attributes;
    size_t attribute_count;
    const void *detail; /* for a node that a rewrite makes */

    bool is_folded;           /* its outputs are constants, so runs pass over it */
    struct onnx_value **dead; /* the values that nothing reads after this node */
    size_t dead_count;
};

struct onnx_graph {
    struct onnx_node **nodes; /* each after those that it reads from */
    size_t node_count;
    struct onnx_value **inputs; /* without initializers */
    size_t input_count;
    struct onnx_value **outputs;
    size_t output_count;
    singa_port *input_ports; /* as the file declares them */
    singa_port *output_ports;
};

struct onnx_model;

/* NULL, the fallback or an absent list, if the node lacks the attribute. */
const struct onnx_attribute *onnx_attribute(const struct onnx_node *node, const char *name);
int64_t onnx_integer(const struct onnx_node *node, const char *name, int64_t fallback);
double onnx_real(const struct onnx_node *node, const char *name, double fallback);
const char *onnx_text(const struct onnx_node *node, const char *name, const char *fallback);
struct onnx_integers onnx_integers(const struct onnx_node *node, const char *name);
struct onnx_reals onnx_reals(const struct onnx_node *node, const char *name);
struct onnx_texts onnx_texts(const struct onnx_node *node, const char *name);
/* Of an attribute whose rule says `is_type`. */
singa_dtype onnx_dtype(const struct onnx_node *node, const char *name, singa_dtype fallback);

/* ---- Changing a graph. These return NULL after an error ---- */

/* Zeroed memory that lasts as long as the model. */
void *onnx_allocate(singa_scope *scope, struct onnx_model *model, size_t count, size_t size);
struct onnx_value *onnx_add_value(singa_scope *scope, struct onnx_model *model, const char *name);
/* Retains the tensor. */
struct onnx_value *onnx_add_constant(singa_scope *scope, struct onnx_model *model, const char *name,
                                     singa_tensor *tensor);
/* A node of the last opset, with copies of the two lists, that is in no graph yet. `op` may be a
 * row of the caller's own. To replace a pattern, give the new node the outputs of the pattern's
 * last, store it in that one's place in `nodes`, and analyze. */
struct onnx_node *onnx_make_node(singa_scope *scope, struct onnx_model *model,
                                 const struct onnx_op *op, struct onnx_value *const *inputs,
                                 size_t input_count, struct onnx_value *const *outputs,
                                 size_t output_count);

/* Drops the nodes that no output needs, and works out producers, read counts and lifetimes. */
singa_status onnx_analyze(singa_scope *scope, struct onnx_model *model);

/* Speeds up the main graph, which is analyzed and folded before and after. It changes no node, only
 * the list of them, and replaces weights only for inference. Gradients are off. */
void onnx_rewrite(singa_scope *scope, struct onnx_model *model, struct onnx_graph *graph,
                  bool for_inference);

#endif
