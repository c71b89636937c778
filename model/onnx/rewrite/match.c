/* Looks back from a value at what computes it. */
#include "onnx/rewrite/rewrite.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* No pattern nests its products deeper, and a long chain must not exhaust the stack. */
enum { DEEPEST_PRODUCT = 4 };

/* The attribute `axis` of opset 6 aligns the operands in a way of its own. */
bool is_op(const struct onnx_node *node, const char *name)
{
    return node && !node->is_folded && strcmp(node->op->name, name) == 0 &&
           node->output_count == 1 &&
           !(onnx_attribute(node, "broadcast") && onnx_attribute(node, "axis"));
}

const struct onnx_node *sole_producer(const struct onnx_value *value, const char *name)
{
    return value && value->read_count == 1 && is_op(value->producer, name) ? value->producer : NULL;
}

struct onnx_value *input_of(const struct onnx_node *node, size_t index)
{
    return node && index < node->input_count ? node->inputs[index] : NULL;
}

struct onnx_value *other_input(const struct onnx_node *node, const struct onnx_value *value)
{
    for (size_t side = 0; value && side < 2; side++)
        if (input_of(node, side) == value)
            return input_of(node, 1 - side);
    return NULL;
}

static bool is_scalar(const struct onnx_value *value)
{
    return value && value->source == ONNX_CONSTANT && singa_tensor_rank(value->tensor) == 0;
}

double scalar_of(singa_scope *scope, const struct onnx_value *value)
{
    if (!is_scalar(value) || !singa_dtype_is_float(singa_tensor_dtype(value->tensor)))
        return NAN;
    return singa_item(scope, value->tensor);
}

static double epsilon_of(const struct onnx_value *constant)
{
    switch (singa_tensor_dtype(constant->tensor)) {
    case SINGA_FLOAT16:
        return 0x1p-10;
    case SINGA_BFLOAT16:
        return 0x1p-7;
    case SINGA_FLOAT64:
        return DBL_EPSILON;
    default:
        return FLT_EPSILON;
    }
}

static void add_factor(struct product *product, struct onnx_value *factor)
{
    if (product->count < MOST_FACTORS)
        product->factors[product->count] = factor;
    product->count++;
}

static void multiply_by(singa_scope *scope, struct product *product, struct onnx_value *value,
                        int depth);

/* Returns false, having done nothing, for a node that is no product. */
static bool expand(singa_scope *scope, struct product *product, const struct onnx_node *node,
                   int depth)
{
    struct onnx_value *first = input_of(node, 0);
    struct onnx_value *second = input_of(node, 1);
    if (is_op(node, "Mul")) {
        multiply_by(scope, product, first, depth + 1);
        multiply_by(scope, product, second, depth + 1);
        return true;
    }
    if (is_op(node, "Div") && isnormal(scalar_of(scope, second))) {
        multiply_by(scope, product, first, depth + 1);
        product->scale /= scalar_of(scope, second);
        product->precision += epsilon_of(second);
        return true;
    }
    /* An exponent may be an integer. */
    double exponent =
        is_op(node, "Pow") && is_scalar(second) ? singa_item(scope, second->tensor) : 0;
    if (exponent != 2 && exponent != 3)
        return false;
    for (int count = 0; count < (int)exponent; count++)
        add_factor(product, first);
    return true;
}

static void multiply_by(singa_scope *scope, struct product *product, struct onnx_value *value,
                        int depth)
{
    double scalar = scalar_of(scope, value);
    if (isnormal(scalar)) {
        product->scale *= scalar;
        product->precision += epsilon_of(value);
    } else if (!value || value->read_count != 1 || depth > DEEPEST_PRODUCT ||
               !expand(scope, product, value->producer, depth)) {
        add_factor(product, value);
    }
}

struct product product_at(singa_scope *scope, const struct onnx_node *node)
{
    struct product product = {.scale = 1};
    expand(scope, &product, node, 0);
    return product;
}

struct product product_of(singa_scope *scope, struct onnx_value *value)
{
    struct product product = {.scale = 1};
    multiply_by(scope, &product, value, 0);
    return product;
}

bool has_scale(const struct product *product, double scale)
{
    return fabs(product->scale - scale) <= product->precision * scale;
}

bool is_power(const struct product *product, double scale, const struct onnx_value *x, int exponent)
{
    bool is = x && product->count == exponent && has_scale(product, scale);
    for (int index = 0; is && index < exponent; index++)
        is = product->factors[index] == x;
    return is;
}
