/* Ops on the bits of integers, through int64 arithmetic, which wraps. */
#include "onnx/ops/tensor.h"

#include <limits.h>

enum { WORD_BITS = 64 };

/* int64 2^lowest, 2^(lowest + step) and so on. */
static singa_tensor *powers_of_two(singa_scope *scope, int lowest, int step, int count)
{
    uint64_t powers[WORD_BITS];
    for (int index = 0; index < count; index++)
        powers[index] = UINT64_C(1) << (lowest + index * step);
    return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(count), powers);
}

static singa_tensor *integers(singa_scope *scope, struct onnx_call *call, size_t input)
{
    singa_tensor *x = onnx_input(call, input);
    if (holds_floats(x))
        return invalid(scope, "it takes integers, not %s", singa_dtype_name(singa_tensor_dtype(x)));
    return as_arithmetic(scope, x);
}

/* bool [..., count], lowest first. A product moves each bit to the place of the sign. */
static singa_tensor *bits_of(singa_scope *scope, singa_tensor *x, int count)
{
    singa_tensor *factors = powers_of_two(scope, WORD_BITS - 1, -1, count);
    return singa_lt(scope, MUL(singa_unsqueeze(scope, x, -1), factors), NUMBER(0));
}

static singa_tensor *run_logic(singa_scope *scope, struct onnx_call *call)
{
    singa_dtype dtype = singa_tensor_dtype(onnx_input(call, 0));
    int count = (int)singa_dtype_size(dtype) * CHAR_BIT;
    singa_tensor *bits =
        call->node->op->binary(scope, bits_of(scope, integers(scope, call, 0), count),
                               bits_of(scope, integers(scope, call, 1), count));
    singa_tensor *terms = MUL(bits, powers_of_two(scope, 0, 1, count));
    return singa_cast(scope, singa_sum(scope, terms, SINGA_AXES(-1), false), dtype);
}

static singa_tensor *run_not(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    if (singa_tensor_dtype(x) == SINGA_BOOL)
        return singa_logical_not(scope, x);
    return cast_like(scope, SUB(NUMBER(-1), integers(scope, call, 0)), x);
}

/* A shift that is negative or too long leaves only copies of the sign, or zeros. */
static singa_tensor *run_shift(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = integers(scope, call, 0);
    /* That is 0 for those shifts, and negative for 63, which leaves only the sign too. */
    singa_tensor *factor = singa_pow(scope, NUMBER(2), integers(scope, call, 1));
    if (says(call, "direction", "LEFT"))
        return cast_like(scope, MUL(x, factor), onnx_input(call, 0));
    singa_tensor *y = WHERE(singa_gt(scope, factor, NUMBER(0)),
                            singa_floor_divide(scope, x, factor), singa_clamp(scope, x, -1, 0));
    return cast_like(scope, y, onnx_input(call, 0));
}

/* No op sees a float's bits, so they go through the host. */
static singa_tensor *run_reinterpret(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_dtype from = singa_tensor_dtype(x);
    singa_dtype to = onnx_dtype(call->node, "to", from);
    size_t size = singa_dtype_size(to);
    if (size != singa_dtype_size(from))
        return invalid(scope, "%s and %s differ in width", singa_dtype_name(from),
                       singa_dtype_name(to));
    if (from == to || size == 1)
        return singa_cast(scope, x, to);
    size_t count = (size_t)singa_tensor_count(x);
    void *bytes = onnx_scratch(call, count, size);
    singa_read(scope, x, bytes, count * size);
    return singa_tensor_from(scope, to, singa_tensor_shape(x), bytes);
}

const struct onnx_op onnx_bitwise_ops[] = {
    {"BitCast", run_reinterpret, "x", .since = 26,
     .rules = ONNX_RULES({"to", ONNX_INTEGER, .is_required = true, .is_type = true})},
    {"BitShift", run_shift, "xx", .since = 11,
     .rules = ONNX_RULES({"direction", ONNX_TEXT, "LEFT|RIGHT", .is_required = true})},
    {"BitwiseAnd", run_logic, "xx", .since = 18, .binary = singa_logical_and},
    {"BitwiseNot", run_not, "x", .since = 18},
    {"BitwiseOr", run_logic, "xx", .since = 18, .binary = singa_logical_or},
    {"BitwiseXor", run_logic, "xx", .since = 18, .binary = singa_logical_xor},
    {0},
};
