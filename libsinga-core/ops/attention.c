/* Scaled dot-product attention and its gradient. */
#include "ops/op.h"

#include <math.h>

enum { Q, K, V, MASK = SINGA_INPUT_MASK, Y, DY };

static singa_shape with_last_two(const singa_tensor *q, int64_t rows, int64_t columns)
{
    return SINGA_SHAPE(size_of(q, 0), size_of(q, 1), rows, columns);
}

static bool expect_heads(const struct call *call, singa_shape *result)
{
    const singa_tensor *q = call->inputs[Q];
    const singa_tensor *k = call->inputs[K];
    const singa_tensor *v = call->inputs[V];
    if (!expect_rank(call, q, "q", 4) || !expect_rank(call, k, "k", 4) ||
        !expect_rank(call, v, "v", 4) || !expect_float(call, q, "q"))
        return false;
    int64_t keys = size_of(k, 2);
    *result = with_last_two(q, size_of(q, 2), size_of(v, 3));
    return expect_operand(call, k, "k", dtype_of(q), with_last_two(q, keys, size_of(q, 3))) &&
           expect_operand(call, v, "v", dtype_of(q), with_last_two(q, keys, size_of(v, 3))) &&
           expect_operand(call, call->inputs[MASK], "the mask", dtype_of(q),
                          with_last_two(q, size_of(q, 2), keys));
}

/* Heads lie inside positions, so that merging them afterwards is a view. */
static bool expect_heads_output(struct call *call, int slot, singa_shape shape)
{
    singa_dtype dtype = dtype_of(call->inputs[Q]);
    struct view model = {.shape = shape, .strides = {4, 2, 3, 1}};
    return check_layout(call->scope, call->name, dtype, shape) &&
           expect_output_like(call, slot, dtype, &model);
}

static bool check_attention(struct call *call)
{
    singa_shape result;
    return expect_heads(call, &result) && expect_heads_output(call, 0, result);
}

static bool check_gradient(struct call *call)
{
    singa_dtype dtype = dtype_of(call->inputs[Q]);
    singa_shape result;
    if (!expect_heads(call, &result) ||
        !expect_operand(call, call->inputs[Y], "y", dtype, result) ||
        !expect_operand(call, call->inputs[DY], "the gradient", dtype, result))
        return false;
    for (int slot = Q; slot <= V; slot++)
        if (!expect_heads_output(call, slot, shape_of(call->inputs[slot])))
            return false;
    return true;
}

static singa_tensor *transposed(singa_scope *scope, singa_tensor *x)
{
    return singa_transpose(scope, x, -2, -1);
}

/* The softmax of the scores, with zeros for a query that sees nothing. It is differentiable, for
 * the calls that the op cannot express. */
static singa_tensor *attention_weights(singa_scope *scope, singa_tensor *const *inputs,
                                       const singa_attention_parameters *attention)
{
    singa_tensor *scores = singa_matmul(scope, inputs[Q], transposed(scope, inputs[K]));
    int64_t queries = singa_tensor_size(scores, -2);
    int64_t keys = singa_tensor_size(scores, -1);
    if (keys == 0)
        return scores;
    singa_tensor *hidden = singa_scalar(scope, -INFINITY);
    singa_tensor *zero = singa_scalar(scope, 0);
    scores = singa_mul(scope, scores, singa_scalar(scope, attention->scale));
    if (inputs[MASK])
        scores = singa_add(scope, scores, inputs[MASK]);
    if (attention->causal) {
        singa_tensor *query = singa_arange(scope, SINGA_INT64, 0, (double)queries, 1);
        singa_tensor *key = singa_arange(scope, SINGA_INT64, 0, (double)keys, 1);
        singa_tensor *ahead = singa_sub(scope, key, singa_unsqueeze(scope, query, 1));
        singa_tensor *seen =
            singa_le(scope, ahead, singa_scalar(scope, (double)attention->diagonal));
        scores = singa_where(scope, seen, scores, hidden);
    }
    singa_tensor *best = singa_max(scope, singa_detach(scope, scores), SINGA_AXES(-1), true);
    singa_tensor *blind = singa_eq(scope, best, hidden);
    singa_tensor *weights = singa_softmax(scope, singa_where(scope, blind, zero, scores), -1);
    return singa_where(scope, blind, zero, weights);
}

static void decompose_attention(struct call *call)
{
    singa_scope *scope = call->scope;
    singa_tensor *weights = attention_weights(scope, call->inputs, &call->parameters.attention);
    singa_assign(scope, call->outputs[0], singa_matmul(scope, weights, call->inputs[V]));
}

static void decompose_gradient(struct call *call)
{
    singa_scope *scope = call->scope;
    const singa_attention_parameters *attention = &call->parameters.attention;
    singa_tensor *const *inputs = call->inputs;
    singa_tensor *weights = attention_weights(scope, inputs, attention);
    singa_assign(scope, call->outputs[V],
                 singa_matmul(scope, transposed(scope, weights), inputs[DY]));

    singa_tensor *dweights = singa_matmul(scope, inputs[DY], transposed(scope, inputs[V]));
    singa_softmax_parameters last_axis = {.axis = 3};
    singa_tensor *dscores =
        apply_into(scope, SINGA_OP_SOFTMAX_GRADIENT, &last_axis, INPUTS(dweights, weights), NULL);
    dscores = singa_mul(scope, dscores, singa_scalar(scope, attention->scale));
    singa_assign(scope, call->outputs[Q], singa_matmul(scope, dscores, inputs[K]));
    singa_assign(scope, call->outputs[K],
                 singa_matmul(scope, transposed(scope, dscores), inputs[Q]));
}

const struct op_definition op_attention = {
    .name = "attention",
    .parameter_size = sizeof(singa_attention_parameters),
    .input_count = MASK + 1,
    .output_count = 1,
    .optional_inputs = SLOT(MASK),
    .saves_state = true,
    .check = check_attention,
    .decompose = decompose_attention,
};

const struct op_definition op_attention_gradient = {
    .name = "attention_gradient",
    .parameter_size = sizeof(singa_attention_parameters),
    .input_count = DY + 1,
    .output_count = 3,
    .optional_inputs = SLOT(MASK),
    .writes_in_place = true,
    .reads_state = true,
    .check = check_gradient,
    .decompose = decompose_gradient,
};

/* Gives q, k and v two leading axes, the same for all. Returns the rank of the result, or 0. */
static int broadcast_heads(singa_scope *scope, singa_tensor **inputs)
{
    singa_shape leading = SINGA_SHAPE(1, 1);
    int rank = 0;
    bool fit = true;
    for (int slot = Q; slot <= V; slot++) {
        if (!check_tensor(scope, "attention", inputs[slot]))
            return 0;
        singa_shape own = shape_of(inputs[slot]);
        rank = own.rank > rank ? own.rank : rank;
        own.rank -= 2;
        fit = fit && own.rank >= 0 && own.rank <= 2 && shape_broadcast(&leading, &own);
    }
    if (!fit || singa_tensor_size(inputs[Q], -1) != singa_tensor_size(inputs[K], -1) ||
        singa_tensor_size(inputs[K], -2) != singa_tensor_size(inputs[V], -2)) {
        refuse(scope,
               "attention: q %s, k %s and v %s must be [..., L, D], [..., S, D] and [..., S, E], "
               "with at most two leading axes",
               SHAPE_TEXT(inputs[Q]), SHAPE_TEXT(inputs[K]), SHAPE_TEXT(inputs[V]));
        return 0;
    }
    for (int slot = Q; slot <= V; slot++) {
        singa_shape shape =
            SINGA_SHAPE(leading.sizes[0], leading.sizes[1], singa_tensor_size(inputs[slot], -2),
                        singa_tensor_size(inputs[slot], -1));
        inputs[slot] = singa_expand(scope, autocast(scope, inputs[slot]), shape);
    }
    return scope_failed(scope) ? 0 : rank;
}

static singa_tensor *additive_mask(singa_scope *scope, singa_tensor *mask, const singa_tensor *q,
                                   const singa_tensor *k)
{
    if (dtype_of(mask) == SINGA_BOOL)
        mask = singa_where(scope, mask, singa_scalar(scope, 0), singa_scalar(scope, -INFINITY));
    else if (!singa_dtype_is_float(dtype_of(mask)))
        return refuse(scope, "attention: the mask is %s, but must be bool or hold floats",
                      singa_dtype_name(dtype_of(mask)));
    mask = singa_expand(scope, singa_cast(scope, mask, dtype_of(q)),
                        with_last_two(q, size_of(q, 2), size_of(k, 2)));
    if (!mask)
        singa_fail_context(scope, "attention's mask");
    return mask;
}

/* The op never forms the weights, which dropout and a trained mask need. As in the op, scores stay
 * in float32, since 16 bits would lose their differences or overflow. */
static singa_tensor *attend_by_weights(singa_scope *scope, singa_tensor *const *inputs,
                                       const singa_attention_parameters *attention, double dropout)
{
    singa_dtype dtype = dtype_of(inputs[Q]);
    singa_tensor *wide[MASK + 1] = {[MASK] = inputs[MASK]};
    for (int slot = Q; slot <= K; slot++)
        wide[slot] =
            singa_cast(scope, inputs[slot], singa_dtype_arithmetic(dtype_of(inputs[slot])));
    singa_dtype precision = singa_set_autocast(scope, SINGA_FLOAT32);
    singa_tensor *weights =
        singa_dropout(scope, attention_weights(scope, wide, attention), dropout);
    singa_set_autocast(scope, precision);
    return singa_matmul(scope, singa_cast(scope, weights, dtype), inputs[V]);
}

singa_tensor *singa_attention(singa_scope *scope, singa_tensor *q, singa_tensor *k, singa_tensor *v,
                              const singa_attention_options *options)
{
    singa_attention_options chosen = SINGA_ATTENTION_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *inputs[MASK + 1] = {q, k, v};
    int rank = broadcast_heads(scope, inputs);
    if (!rank)
        return NULL;
    if (chosen.mask)
        inputs[MASK] = additive_mask(scope, chosen.mask, inputs[Q], inputs[K]);
    singa_attention_parameters attention = {.scale = chosen.scale,
                                            .causal = chosen.causal,
                                            .diagonal = chosen.causal ? chosen.diagonal : 0};
    if (chosen.scale < 0)
        attention.scale = 1 / sqrt(fmax((double)size_of(inputs[Q], 3), 1));

    bool needs_weights = chosen.dropout != 0 || (inputs[MASK] && inputs[MASK]->observer);
    singa_tensor *y = needs_weights ? attend_by_weights(scope, inputs, &attention, chosen.dropout)
                                    : apply_into(scope, SINGA_OP_ATTENTION, &attention, inputs,
                                                 COUNT_OF(inputs), NULL);
    for (; rank < 4; rank++)
        y = singa_squeeze(scope, y, 0);
    return singa_scope_unwind(scope, mark, y);
}
