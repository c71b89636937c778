/* LinearAttention: each head keeps a matrix [D, E], which takes in one token after another. */
#include "onnx/ops/network.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, RATE };
enum { PRESENT_STATE = 1, ALL_STATES };

#define UPDATE_RULES "linear|gated|delta|gated_delta"
enum { GATED = 1, DELTA = 2 }; /* the bits of a rule's place */

/* An input [B, T, H * n] as [B, H, T, n], where all heads share one of width 1. Absent if it is. */
static singa_tensor *sequence_of(singa_scope *scope, struct onnx_call *call, size_t index,
                                 int64_t heads)
{
    singa_tensor *x = widened(scope, float_input(call, index));
    singa_shape shape = singa_tensor_shape(onnx_input(call, QUERY));
    shape.sizes[2] = singa_tensor_size(x, 2);
    if (!require_shape(scope, x, "a sequence", shape) || !x)
        return NULL;
    return split_heads(scope, x, index == RATE && shape.sizes[2] == 1 ? 1 : heads);
}

static singa_tensor *token(singa_scope *scope, singa_tensor *x, int64_t time)
{
    return singa_slice(scope, x, 2, time, time + 1, 1);
}

static singa_tensor *take_in(singa_scope *scope, singa_tensor *const *inputs, singa_tensor *state,
                             int64_t time)
{
    singa_tensor *key = token(scope, inputs[KEY], time);
    singa_tensor *value = token(scope, inputs[VALUE], time);
    if (inputs[DECAY])
        state =
            MUL(state,
                singa_exp(scope, singa_transpose(scope, token(scope, inputs[DECAY], time), 2, 3)));
    if (inputs[RATE])
        value = MUL(SUB(value, singa_matmul(scope, key, state)), token(scope, inputs[RATE], time));
    return ADD(state, MUL(singa_transpose(scope, key, 2, 3), value));
}

static singa_tensor *run_linear_attention(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    int64_t query_heads = onnx_integer(node, "q_num_heads", 0);
    int64_t key_heads = onnx_integer(node, "kv_num_heads", 0);
    int64_t value_heads = onnx_integer(node, "v_num_heads", 0);
    int64_t heads = value_heads ? value_heads : key_heads;
    int64_t output_heads = value_heads ? value_heads : query_heads;
    singa_tensor *query = float_input(call, QUERY);
    singa_tensor *past = float_input(call, PAST_STATE);
    require_rank(scope, query, "the query", 3, 3);
    singa_tensor *inputs[] = {
        [QUERY] = share_heads(scope, sequence_of(scope, call, QUERY, query_heads), output_heads),
        [KEY] = share_heads(scope, sequence_of(scope, call, KEY, key_heads), heads),
        [VALUE] = sequence_of(scope, call, VALUE, heads),
        [DECAY] = sequence_of(scope, call, DECAY, heads),
        [RATE] = sequence_of(scope, call, RATE, heads),
    };
    int64_t width = singa_tensor_size(inputs[QUERY], 3);
    int64_t decays = singa_tensor_size(inputs[DECAY], 3);
    singa_shape shape =
        SINGA_SHAPE(singa_tensor_size(query, 0), heads, width, singa_tensor_size(inputs[VALUE], 3));
    require_shape(scope, past, "past_state", shape);
    require(scope,
            shape.sizes[0] > 0 && width > 0 && singa_tensor_size(inputs[KEY], 3) == width &&
                (decays <= 1 || decays == width) && singa_tensor_size(inputs[RATE], 3) <= 1,
            "the batch is empty, or the widths of the heads do not fit");

    int64_t times = singa_tensor_size(query, 1);
    singa_tensor *state =
        past ? widened(scope, past) : singa_zeros(scope, singa_tensor_dtype(inputs[KEY]), shape);
    singa_tensor **outputs = onnx_scratch(call, (size_t)times + 1, sizeof *outputs);
    singa_tensor **states = onnx_scratch(call, (size_t)times + 1, sizeof *states);
    if (!outputs || !states)
        return NULL;
    /* Each list starts with an empty piece, which gives it a shape even without tokens. */
    outputs[0] = singa_zeros(scope, singa_tensor_dtype(state),
                             SINGA_SHAPE(shape.sizes[0], output_heads, 0, shape.sizes[3]));
    states[0] = singa_slice(scope, singa_unsqueeze(scope, state, 1), 1, 0, 0, 1);
    for (int64_t time = 0; time < times && !failed(scope); time++) {
        state = take_in(scope, inputs, state, time);
        states[time + 1] = singa_unsqueeze(scope, state, 1);
        outputs[time + 1] = singa_matmul(scope, token(scope, inputs[QUERY], time),
                                         share_heads(scope, state, output_heads));
    }

    const singa_tensor *model = past ? past : query;
    onnx_set_output(call, PRESENT_STATE, cast_like(scope, state, model));
    if (onnx_has_output(call, ALL_STATES))
        onnx_set_output(call, ALL_STATES,
                        cast_like(scope, singa_concat(scope, states, (size_t)times + 1, 1), model));
    double scale = onnx_real(node, "scale", 0);
    singa_tensor *y = singa_concat(scope, outputs, (size_t)times + 1, 2);
    y = MUL(y, NUMBER(scale != 0 ? scale : 1 / sqrt((double)width)));
    return merge_heads(scope, cast_like(scope, y, query));
}

static void check_linear_attention(struct onnx_problems *problems, const struct onnx_node *node)
{
    int rule = place_among(onnx_text(node, "update_rule", "gated_delta"), UPDATE_RULES);
    bool decays = node->input_count > DECAY && node->inputs[DECAY];
    bool has_rate = node->input_count > RATE;
    if (rule != decays * GATED + has_rate * DELTA)
        onnx_refuse(problems, node, "a decay or beta that does not fit its update_rule");
}

static const struct onnx_rule rules[] = {
    {.name = "chunk_size", .kind = ONNX_INTEGER}, /* a hint, which changes no result */
    {.name = "kv_num_heads", .kind = ONNX_INTEGER, .is_required = true},
    {.name = "q_num_heads", .kind = ONNX_INTEGER, .is_required = true},
    {.name = "scale", .kind = ONNX_REAL},
    {.name = "update_rule", .kind = ONNX_TEXT, .choices = UPDATE_RULES},
    {.name = "v_num_heads", .kind = ONNX_INTEGER, .since = 29},
    {0},
};

const struct onnx_op onnx_linear_attention_ops[] = {
    {.name = "LinearAttention",
     .run = run_linear_attention,
     .inputs = "wwwXXX",
     .most_outputs = 3,
     .since = 27,
     .rules = rules,
     .check = check_linear_attention},
    {0},
};
