/* Attention, spelled softmax(where(seen, scale q k^T, fill) + mask) v, where the scale may be on q
 * and k too, and all but the products and the softmax may be missing. */
#include "onnx/rewrite/rewrite.h"

#include <math.h>

/* No score that is added to this much changes it, so adding it is as good as choosing it. */
#define ABSORBING_FILL (-1e30)

enum { Q, K_TRANSPOSED, V, MASK, CONDITION, INPUTS };

struct attention {
    double scale;
    double fill;
    bool condition_hides; /* or else shows */
    bool is_guarded;      /* weights that are NaN become 0, as PyTorch has it for blind queries */
    int64_t softmax_axis;
    bool softmax_flattens; /* before opset 13, all the axes from there on count as one */
};

/* ---- Running ---- */

/* Whether the operand's axes, but for its `skipped` last, broadcast to those of the scores. */
static bool follows(const singa_tensor *operand, singa_shape scores, int skipped)
{
    int rank = singa_tensor_rank(operand);
    bool does = rank <= scores.rank;
    for (int back = skipped + 1; does && back <= rank; back++) {
        int64_t size = singa_tensor_size(operand, -back);
        does = size == 1 || size == scores.sizes[scores.rank - back];
    }
    return does;
}

static bool fits_the_op(const struct attention *attention, singa_tensor *const *inputs)
{
    for (int slot = Q; slot <= V; slot++)
        if (singa_tensor_rank(inputs[slot]) < 2 || singa_tensor_count(inputs[slot]) == 0 ||
            singa_tensor_dtype(inputs[slot]) != singa_tensor_dtype(inputs[Q]))
            return false;
    singa_shape scores = singa_tensor_shape(inputs[Q]);
    scores.sizes[scores.rank - 1] = singa_tensor_size(inputs[K_TRANSPOSED], -1);
    return scores.rank <= 4 &&
           (attention->softmax_axis == -1 || attention->softmax_axis == scores.rank - 1) &&
           follows(inputs[K_TRANSPOSED], scores, 2) && follows(inputs[V], scores, 2) &&
           follows(inputs[MASK], scores, 0) && follows(inputs[CONDITION], scores, 0);
}

static singa_tensor *masked(singa_scope *scope, const struct attention *attention,
                            singa_tensor *const *inputs, singa_tensor *scores)
{
    if (inputs[CONDITION]) {
        singa_tensor *fill = singa_scalar(scope, attention->fill);
        scores = attention->condition_hides ? singa_where(scope, inputs[CONDITION], fill, scores)
                                            : singa_where(scope, inputs[CONDITION], scores, fill);
    }
    return inputs[MASK] ? singa_add(scope, scores, inputs[MASK]) : scores;
}

static singa_tensor *as_spelled(singa_scope *scope, const struct attention *attention,
                                singa_tensor *const *inputs)
{
    singa_tensor *scores = singa_matmul(scope, inputs[Q], inputs[K_TRANSPOSED]);
    scores = masked(scope, attention, inputs,
                    singa_mul(scope, scores, singa_scalar(scope, attention->scale)));
    int axis = onnx_axis(scope, attention->softmax_axis, singa_tensor_rank(scores));
    singa_tensor *rows = attention->softmax_flattens ? singa_flatten(scope, scores, axis) : scores;
    singa_tensor *weights =
        singa_reshape(scope, singa_softmax(scope, rows, axis), singa_tensor_shape(scores));
    if (attention->is_guarded)
        weights =
            singa_where(scope, singa_eq(scope, weights, weights), weights, singa_scalar(scope, 0));
    return singa_matmul(scope, singa_cast(scope, weights, singa_tensor_dtype(inputs[V])),
                        inputs[V]);
}

static singa_tensor *run_attention(singa_scope *scope, struct onnx_call *call)
{
    const struct attention *attention = call->node->detail;
    singa_tensor *inputs[INPUTS];
    for (size_t slot = 0; slot < INPUTS; slot++)
        inputs[slot] = onnx_input(call, slot);
    if (!fits_the_op(attention, inputs))
        return as_spelled(scope, attention, inputs);

    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    singa_dtype dtype = singa_tensor_dtype(inputs[Q]);
    options.scale = attention->scale;
    options.mask = inputs[MASK];
    if (inputs[CONDITION])
        options.mask = masked(scope, attention, inputs, singa_zeros(scope, dtype, SINGA_SHAPE(1)));
    singa_tensor *k = singa_transpose(scope, inputs[K_TRANSPOSED], -2, -1);
    singa_tensor *y = singa_attention(scope, inputs[Q], k, inputs[V], &options);
    if (!options.mask || attention->is_guarded)
        return y;
    /* The op gives zeros to a query that sees no key, and a bare softmax NaN: -infinity times 0. */
    singa_tensor *mask = singa_detach(scope, options.mask);
    singa_tensor *largest =
        singa_tensor_rank(mask) ? singa_max(scope, mask, SINGA_AXES(-1), true) : mask;
    singa_tensor *correction = singa_mul(scope, largest, singa_scalar(scope, 0));
    return singa_add(scope, y, singa_cast(scope, correction, singa_tensor_dtype(y)));
}

static const struct onnx_op attention_op = {"spelled-out attention", run_attention, "pppXX"};

/* ---- Matching, from the last product backwards ---- */

/* A MatMul's operands share a type. So a cast to that does nothing if q has it too. */
static struct onnx_value *before_casts(struct onnx_value *value)
{
    const struct onnx_node *last = sole_producer(value, "Cast");
    const struct onnx_node *cast = last;
    while (cast && onnx_integer(cast, "to", 0) == onnx_integer(last, "to", 0)) {
        value = input_of(cast, 0);
        cast = sole_producer(value, "Cast");
    }
    return value;
}

static const struct onnx_node *find_softmax(singa_scope *scope, struct onnx_value *weights,
                                            struct attention *attention)
{
    const struct onnx_node *guard = sole_producer(weights, "Where");
    const struct onnx_value *bare = input_of(guard, 2);
    attention->is_guarded = bare && bare->read_count == 2 && is_op(bare->producer, "Softmax") &&
                            input_of(sole_producer(input_of(guard, 0), "IsNaN"), 0) == bare &&
                            scalar_of(scope, input_of(guard, 1)) == 0;
    return attention->is_guarded ? bare->producer : sole_producer(weights, "Softmax");
}

/* Moves the scalar factors of a value into the scale, and returns what they multiply. */
static struct onnx_value *unscaled(singa_scope *scope, struct onnx_value *value, double *scale)
{
    struct product product = product_of(scope, value);
    if (product.count != 1 || product.scale <= 0)
        return value;
    *scale *= product.scale;
    return product.factors[0];
}

/* Returns what a Where shows of the scores, or the value itself if it is no such mask. A finite
 * fill would pass gradients on in a row that is all hidden, which Where does not. */
static struct onnx_value *unfilled(const struct rewriter *rewriter, struct onnx_value *value,
                                   struct attention *attention, struct onnx_value **inputs)
{
    const struct onnx_node *choice = sole_producer(value, "Where");
    inputs[CONDITION] = NULL;
    for (size_t side = 1; side <= 2; side++) {
        attention->fill = scalar_of(rewriter->scope, input_of(choice, side));
        if (attention->fill <= (rewriter->for_inference ? ABSORBING_FILL : -INFINITY)) {
            attention->condition_hides = side == 1;
            inputs[CONDITION] = input_of(choice, 0);
            return input_of(choice, 3 - side);
        }
    }
    return value;
}

static bool read_scores(const struct rewriter *rewriter, struct onnx_value *scores,
                        struct attention *attention, struct onnx_value **inputs)
{
    singa_scope *scope = rewriter->scope;
    attention->scale = 1;
    scores = unscaled(scope, unfilled(rewriter, scores, attention, inputs), &attention->scale);
    const struct onnx_node *product = sole_producer(scores, "MatMul");
    if (!product)
        return false;
    inputs[Q] = unscaled(scope, input_of(product, 0), &attention->scale);
    inputs[K_TRANSPOSED] = unscaled(scope, input_of(product, 1), &attention->scale);
    return isnormal((float)attention->scale);
}

struct onnx_node *recognise_attention(const struct rewriter *rewriter, const struct onnx_node *last)
{
    if (!is_op(last, "MatMul"))
        return NULL;
    struct attention attention = {0};
    const struct onnx_node *softmax =
        find_softmax(rewriter->scope, before_casts(input_of(last, 0)), &attention);
    if (!softmax)
        return NULL;
    attention.softmax_flattens = softmax->opset < 13;
    attention.softmax_axis = onnx_integer(softmax, "axis", attention.softmax_flattens ? 1 : -1);

    struct onnx_value *inputs[INPUTS] = {[V] = input_of(last, 1)};
    const struct onnx_node *sum = sole_producer(input_of(softmax, 0), "Add");
    bool found = read_scores(rewriter, input_of(softmax, 0), &attention, inputs);
    for (size_t side = 0; !found && side < 2; side++) {
        inputs[MASK] = input_of(sum, 1 - side);
        found = read_scores(rewriter, input_of(sum, side), &attention, inputs);
    }
    return found ? replacement(rewriter, last, &attention_op, inputs, INPUTS, &attention,
                               sizeof attention)
                 : NULL;
}
