/* Attention and rotary embeddings, on heads [B, H, L, D] that may come packed as [B, L, H * D]. */
#include "onnx/ops/network.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { PRESENT_KEY = 1, PRESENT_VALUE, SCORES };
/* What the output SCORES shows. */
enum stage { PRODUCTS, CAPPED, MASKED, WEIGHTS };

singa_tensor *split_heads(singa_scope *scope, singa_tensor *x, int64_t heads)
{
    int64_t width = singa_tensor_size(x, 2);
    if (heads < 1 || width % heads != 0) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s does not make %" PRId64 " heads", SHAPE_TEXT(x),
                   heads);
        return NULL;
    }
    x = RESHAPE(x, singa_tensor_size(x, 0), singa_tensor_size(x, 1), heads, width / heads);
    return singa_transpose(scope, x, 1, 2);
}

singa_tensor *merge_heads(singa_scope *scope, singa_tensor *x)
{
    return singa_flatten(scope, singa_transpose(scope, x, 1, 2), 2);
}

singa_tensor *share_heads(singa_scope *scope, singa_tensor *x, int64_t heads)
{
    singa_shape shape = singa_tensor_shape(x);
    int64_t own = shape.sizes[1];
    if (own == heads)
        return x;
    if (own == 0 || heads % own != 0) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%" PRId64 " heads cannot share %" PRId64, heads,
                   own);
        return NULL;
    }
    x = singa_expand(scope, singa_unsqueeze(scope, x, 2),
                     SINGA_SHAPE(shape.sizes[0], own, heads / own, shape.sizes[2], shape.sizes[3]));
    shape.sizes[1] = heads;
    return singa_reshape(scope, x, shape);
}

/* `name` is the attribute with the number of heads. */
static singa_tensor *heads_of(singa_scope *scope, struct onnx_call *call, size_t index,
                              const char *name)
{
    singa_tensor *x = float_input(call, index);
    int64_t heads = onnx_integer(call->node, name, 0);
    if (require_rank(scope, x, "an input", 3, 4) && singa_tensor_rank(x) == 3)
        return split_heads(scope, x, heads);
    require(scope, heads == 0 || heads == singa_tensor_size(x, 1), "%s does not fit the input",
            name);
    return x;
}

/* In the form of the first input. */
static singa_tensor *repack(singa_scope *scope, struct onnx_call *call, singa_tensor *y)
{
    return singa_tensor_rank(onnx_input(call, 0)) == 3 ? merge_heads(scope, y) : y;
}

/* Keys or values, after those of the cache. */
static singa_tensor *present_heads(singa_scope *scope, struct onnx_call *call, size_t index)
{
    singa_tensor *parts[] = {float_input(call, PAST_KEY + index - KEY),
                             heads_of(scope, call, index, "kv_num_heads")};
    singa_tensor *all = parts[0] ? singa_concat(scope, parts, COUNT_OF(parts), 2) : parts[1];
    onnx_set_output(call, PRESENT_KEY + index - KEY, all);
    return all;
}

/* A mask to add to the scores, or NULL, with more keys hidden. */
static singa_tensor *keep_seen(singa_scope *scope, singa_tensor *mask, singa_tensor *seen)
{
    return WHERE(seen, mask ? mask : NUMBER(0), NUMBER(-INFINITY));
}

/* The input mask, to be added to the scores. The keys past its end are hidden. */
static singa_tensor *given_mask(singa_scope *scope, struct onnx_call *call, int64_t keys)
{
    singa_tensor *mask = onnx_input(call, MASK);
    if (!mask)
        return NULL;
    mask = singa_tensor_dtype(mask) == SINGA_BOOL ? keep_seen(scope, NULL, mask)
                                                  : widened(scope, mask);
    int64_t amounts[] = {0, keys - singa_tensor_size(mask, -1)};
    bool broadcasts = singa_tensor_size(mask, -1) == 1 && call->node->opset < 24;
    if (amounts[1] <= 0 || singa_tensor_rank(mask) == 0 || broadcasts)
        return mask;
    return singa_pad(scope, mask, amounts, COUNT_OF(amounts), SINGA_PAD_CONSTANT, -INFINITY);
}

/* Adds the limits of place to the mask. The core's op applies a causal one that all samples share.
 */
static void limit_keys(singa_scope *scope, struct onnx_call *call, singa_shape scores,
                       bool is_fused, singa_attention_options *options)
{
    int64_t left = onnx_integer(call->node, "left_window_size", -1);
    int64_t right = onnx_integer(call->node, "right_window_size", -1);
    singa_tensor *counts = onnx_input(call, KEY_COUNTS);
    options->diagonal = singa_tensor_size(onnx_input(call, PAST_KEY), 2);
    if (onnx_integer(call->node, "is_causal", 0)) {
        options->causal = is_fused && !counts;
        right = options->causal ? -1 : 0;
    }
    if (left < 0 && right < 0 && !counts)
        return;

    singa_tensor *key = counting(scope, scores.sizes[3]);
    singa_tensor *offset = NUMBER(options->diagonal);
    if (counts) {
        counts = RESHAPE(counts, scores.sizes[0], 1, 1, 1);
        offset = SUB(counts, NUMBER(scores.sizes[2]));
        options->mask = keep_seen(scope, options->mask, singa_lt(scope, key, counts));
    }
    singa_tensor *query = singa_unsqueeze(scope, counting(scope, scores.sizes[2]), 1);
    singa_tensor *ahead = SUB(key, ADD(query, offset));
    if (left >= 0)
        options->mask = keep_seen(scope, options->mask, singa_ge(scope, ahead, NUMBER(-left)));
    if (right >= 0)
        options->mask = keep_seen(scope, options->mask, singa_le(scope, ahead, NUMBER(right)));
}

static singa_dtype precision_of(const struct onnx_call *call)
{
    return onnx_dtype(call->node, "softmax_precision", SINGA_FLOAT32);
}

/* For what the core's op cannot do: capping the scores, casting them and showing them. */
static singa_tensor *attend_by_stages(singa_scope *scope, struct onnx_call *call, singa_tensor *q,
                                      singa_tensor *k, singa_tensor *v,
                                      const singa_attention_options *options)
{
    double cap = onnx_real(call->node, "softcap", 0);
    singa_tensor *stages[WEIGHTS + 1];
    singa_tensor *scores =
        singa_matmul(scope, widened(scope, q), singa_transpose(scope, widened(scope, k), 2, 3));
    stages[PRODUCTS] = scores = MUL(scores, NUMBER(options->scale));
    if (cap > 0)
        scores = MUL(singa_tanh(scope, DIV(scores, NUMBER(cap))), NUMBER(cap));
    stages[CAPPED] = scores;
    if (options->mask)
        scores = ADD(scores, singa_expand(scope, options->mask, singa_tensor_shape(scores)));
    stages[MASKED] = scores;

    /* A query that sees no key has weights of zero. */
    singa_tensor *sees =
        singa_any(scope, singa_ne(scope, scores, NUMBER(-INFINITY)), SINGA_AXES(3), true);
    singa_tensor *weights = WHERE(sees, scores, NUMBER(0));
    if (precision_of(call) != SINGA_FLOAT32)
        weights = singa_cast(scope, weights, precision_of(call));
    stages[WEIGHTS] =
        WHERE(sees, cast_like(scope, singa_softmax(scope, weights, 3), scores), NUMBER(0));
    int64_t shown = onnx_integer(call->node, "qk_matmul_output_mode", PRODUCTS);
    onnx_set_output(call, SCORES, cast_like(scope, stages[shown], q));
    return cast_like(scope, singa_matmul(scope, stages[WEIGHTS], widened(scope, v)), q);
}

static singa_tensor *run_attention(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *q = heads_of(scope, call, QUERY, "q_num_heads");
    singa_shape scores = singa_tensor_shape(q);
    singa_tensor *k = share_heads(scope, present_heads(scope, call, KEY), scores.sizes[1]);
    singa_tensor *v = share_heads(scope, present_heads(scope, call, VALUE), scores.sizes[1]);
    if (failed(scope))
        return NULL;
    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    options.scale = onnx_real(call->node, "scale", 1 / sqrt(fmax((double)scores.sizes[3], 1)));
    scores.sizes[3] = singa_tensor_size(k, 2);
    options.mask = given_mask(scope, call, scores.sizes[3]);
    bool is_fused = onnx_real(call->node, "softcap", 0) == 0 && !onnx_has_output(call, SCORES) &&
                    precision_of(call) == SINGA_FLOAT32;
    limit_keys(scope, call, scores, is_fused, &options);
    singa_tensor *y = is_fused ? singa_attention(scope, q, k, cast_like(scope, v, q), &options)
                               : attend_by_stages(scope, call, q, k, v, &options);
    return repack(scope, call, y);
}

static void check_attention(struct onnx_problems *problems, const struct onnx_node *node)
{
    bool has[KEY_COUNTS + 1] = {0};
    for (size_t index = 0; index < node->input_count && index < COUNT_OF(has); index++)
        has[index] = node->inputs[index];
    if (has[PAST_KEY] != has[PAST_VALUE])
        onnx_refuse(problems, node, "only one of past_key and past_value");
    if (has[PAST_KEY] && has[KEY_COUNTS])
        onnx_refuse(problems, node, "both past_key and nonpad_kv_seqlen");
    if (!(onnx_real(node, "scale", 0) >= 0 && onnx_real(node, "softcap", 0) >= 0))
        onnx_refuse(problems, node, "a negative scale or softcap");
    if (onnx_integer(node, "left_window_size", -1) < -1 ||
        onnx_integer(node, "right_window_size", -1) < -1)
        onnx_refuse(problems, node, "a window size below -1");
}

/* The cosines or sines [B, 1, L, pairs] of the tokens' angles. */
static singa_tensor *at_positions(singa_scope *scope, struct onnx_call *call, size_t index,
                                  singa_shape shape)
{
    singa_tensor *table = widened(scope, float_input(call, index));
    singa_tensor *positions = onnx_input(call, 3);
    if (positions)
        table = singa_embedding(scope, positions, table, -1);
    require(scope, singa_tensor_size(table, -1) == shape.sizes[3],
            "the caches must hold %" PRId64 " angles for each position", shape.sizes[3]);
    table = singa_expand(scope, table, SINGA_SHAPE(shape.sizes[0], shape.sizes[2], shape.sizes[3]));
    return singa_unsqueeze(scope, table, 1);
}

/* Turns pairs among the first features of each head: neighbours, or one from each half. */
static singa_tensor *run_rotary_embedding(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = heads_of(scope, call, 0, "num_heads");
    int64_t width = singa_tensor_size(x, 3);
    int64_t turned = onnx_integer(call->node, "rotary_embedding_dim", 0);
    turned = turned ? turned : width;
    if (!require(scope, turned >= 0 && turned <= width && turned % 2 == 0,
                 "%" PRId64 " of a head's %" PRId64 " features do not make pairs", turned, width))
        return NULL;
    bool is_interleaved = onnx_integer(call->node, "interleaved", 0);
    int64_t step = is_interleaved ? 2 : 1;
    int64_t gap = is_interleaved ? 1 : turned / 2;
    singa_tensor *real = singa_slice(scope, x, 3, 0, turned - gap, step);
    singa_tensor *imaginary = singa_slice(scope, x, 3, gap, turned, step);
    singa_tensor *cosine = at_positions(scope, call, 1, singa_tensor_shape(real));
    singa_tensor *sine = at_positions(scope, call, 2, singa_tensor_shape(real));

    singa_tensor *pair[] = {SUB(MUL(cosine, real), MUL(sine, imaginary)),
                            ADD(MUL(sine, real), MUL(cosine, imaginary))};
    singa_tensor *y = singa_stack(scope, pair, COUNT_OF(pair), is_interleaved ? 4 : 3);
    singa_tensor *parts[] = {cast_like(scope, singa_flatten(scope, y, 3), x),
                             singa_slice(scope, x, 3, turned, width, 1)};
    return repack(scope, call, turned == width ? parts[0] : singa_concat(scope, parts, 2, 3));
}

static const struct onnx_rule attention_rules[] = {
    {.name = "is_causal", .kind = ONNX_INTEGER},
    {.name = "kv_num_heads", .kind = ONNX_INTEGER},
    {.name = "left_window_size", .kind = ONNX_INTEGER, .since = 25},
    {.name = "q_num_heads", .kind = ONNX_INTEGER},
    {.name = "qk_matmul_output_mode", .kind = ONNX_INTEGER, .choices = "0|1|2|3"},
    {.name = "right_window_size", .kind = ONNX_INTEGER, .since = 25},
    {.name = "scale", .kind = ONNX_REAL},
    {.name = "softcap", .kind = ONNX_REAL},
    {.name = "softmax_precision", .kind = ONNX_INTEGER, .choices = "1|10|11|16", .is_type = true},
    {0},
};

static const struct onnx_rule rotary_rules[] = {
    {.name = "interleaved", .kind = ONNX_INTEGER},
    {.name = "num_heads", .kind = ONNX_INTEGER},
    {.name = "rotary_embedding_dim", .kind = ONNX_INTEGER},
    {0},
};

const struct onnx_op onnx_attention_ops[] = {
    {.name = "Attention",
     .run = run_attention,
     .inputs = "wwwAXXX",
     .most_outputs = 4,
     .since = 23,
     .rules = attention_rules,
     .check = check_attention},
    {.name = "RotaryEmbedding",
     .run = run_rotary_embedding,
     .inputs = "pxxX",
     .since = 23,
     .rules = rotary_rules},
    {0},
};
