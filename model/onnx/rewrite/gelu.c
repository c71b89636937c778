/* GELU, spelled x (1 + erf(x / sqrt(2))) / 2 or x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2,
 * with the factors in any order. */
#include "onnx/rewrite/rewrite.h"

#include <math.h>

#define TANH_SLOPE (M_2_SQRTPI * M_SQRT1_2)
#define TANH_CUBIC 0.044715

static singa_tensor *run_gelu(singa_scope *scope, struct onnx_call *call)
{
    return call->node->op->unary(scope, onnx_input(call, 0));
}

static const struct onnx_op erf_gelu = {"spelled-out GELU", run_gelu, "p", .unary = singa_gelu};
static const struct onnx_op tanh_gelu = {"spelled-out GELU", run_gelu, "p",
                                         .unary = singa_gelu_tanh};

/* Given 1 + y, returns y. */
static struct onnx_value *less_one(singa_scope *scope, const struct onnx_value *value)
{
    const struct onnx_node *sum = sole_producer(value, "Add");
    for (size_t side = 0; side < 2; side++)
        if (scalar_of(scope, input_of(sum, side)) == 1)
            return input_of(sum, 1 - side);
    return NULL;
}

/* Given a product of x and one more factor, returns that one. */
static struct onnx_value *beside(const struct product *product, const struct onnx_value *x)
{
    for (int side = 0; product->count == 2 && side < 2; side++)
        if (product->factors[side] == x)
            return product->factors[1 - side];
    return NULL;
}

static bool is_tanh_argument(singa_scope *scope, struct onnx_value *argument,
                             const struct onnx_value *x)
{
    struct product outer = product_of(scope, argument);
    if (!has_scale(&outer, TANH_SLOPE))
        return false;
    if (outer.count == 1) {
        struct product cube =
            product_of(scope, other_input(sole_producer(outer.factors[0], "Add"), x));
        return is_power(&cube, TANH_CUBIC, x, 3);
    }
    /* Or x is taken out of the sum. */
    struct product square = product_of(scope, less_one(scope, beside(&outer, x)));
    return is_power(&square, TANH_CUBIC, x, 2);
}

struct onnx_node *recognise_gelu(const struct rewriter *rewriter, const struct onnx_node *last)
{
    singa_scope *scope = rewriter->scope;
    struct product whole = product_at(scope, last);
    for (int side = 0; whole.count == 2 && has_scale(&whole, 0.5) && side < 2; side++) {
        struct onnx_value *x = whole.factors[side];
        struct onnx_value *curve = less_one(scope, whole.factors[1 - side]);
        struct product argument = product_of(scope, input_of(sole_producer(curve, "Erf"), 0));
        if (is_power(&argument, M_SQRT1_2, x, 1))
            return replacement(rewriter, last, &erf_gelu, &x, 1, NULL, 0);
        if (is_tanh_argument(scope, input_of(sole_producer(curve, "Tanh"), 0), x))
            return replacement(rewriter, last, &tanh_gelu, &x, 1, NULL, 0);
    }
    return NULL;
}
