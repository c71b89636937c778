/* Rules that replace a pattern of nodes by one node, and what they match with.
 *
 * Ranks and sizes are known only in a run. So a new node whose kernel needs certain shapes checks
 * them then, and computes what the pattern spelled out if they differ. */
#ifndef SINGA_MODEL_ONNX_REWRITE_H
#define SINGA_MODEL_ONNX_REWRITE_H

#include "onnx/op.h"

struct rewriter {
    singa_scope *scope;
    struct onnx_model *model;
    bool for_inference;
};

/* Returns a node that computes the output of `last`, or NULL if no pattern ends there. */
typedef struct onnx_node *rewrite_rule(const struct rewriter *rewriter,
                                       const struct onnx_node *last);
rewrite_rule fold_batch_norm, join_bias, recognise_gelu, recognise_norm, join_affine,
    recognise_attention;

/* A node with the output of `last`, and a copy of `detail`. */
struct onnx_node *replacement(const struct rewriter *rewriter, const struct onnx_node *last,
                              const struct onnx_op *op, struct onnx_value *const *inputs,
                              size_t input_count, const void *detail, size_t detail_size);

/* ---- match.c. These take NULL for something that does not match, so that calls nest ---- */

bool is_op(const struct onnx_node *node, const char *name);
/* The node of that op which makes a value, if nothing else reads the value. */
const struct onnx_node *sole_producer(const struct onnx_value *value, const char *name);
struct onnx_value *input_of(const struct onnx_node *node, size_t index);
/* Of a node with two inputs, one of which is `value`. */
struct onnx_value *other_input(const struct onnx_node *node, const struct onnx_value *value);

/* The value of a float constant of rank 0, which cannot change a shape; or else NaN. */
double scalar_of(singa_scope *scope, const struct onnx_value *value);

/* What a tree of Mul, of Div by scalars and of Pow with the exponent 2 or 3 multiplies. */
enum { MOST_FACTORS = 3 };
struct product {
    double scale;
    double precision; /* relative, of the constants in `scale` */
    int count;        /* past MOST_FACTORS, factors are only counted */
    struct onnx_value *factors[MOST_FACTORS];
};
struct product product_at(singa_scope *scope, const struct onnx_node *node);
/* A value that is no such tree, or has other readers, is its own factor. */
struct product product_of(singa_scope *scope, struct onnx_value *value);

bool has_scale(const struct product *product, double scale);
/* Whether it is scale * x^exponent. */
bool is_power(const struct product *product, double scale, const struct onnx_value *x,
              int exponent);

#endif
