/* Derives the graphs of attention and of its gradient. Calls no library.
 * cuDNN knows its fused attention by the pattern of the nodes, so even those that seem idle stay.
 */
#include "graph.h"

#include <math.h>

enum { BATCH, HEADS, POSITIONS, FEATURES };
enum { GRADIENT_INPUT_Y = SINGA_INPUT_MASK + 1, GRADIENT_INPUT_DY };
enum { AMPERE = 80, HOPPER = 90, BLACKWELL = 100 };
enum { VECTOR_ELEMENTS = VECTOR_BYTES / 2 };

static const int heads_inside[GRAPH_RANK] = {BATCH, POSITIONS, HEADS, FEATURES};
static const int row_major[GRAPH_RANK] = {BATCH, HEADS, POSITIONS, FEATURES};

static bool has_vector_rows(const singa_operand *layout)
{
    for (int axis = BATCH; axis < FEATURES; axis++)
        if (layout->shape[axis] > 1 && (layout->strides[axis] < layout->shape[FEATURES] ||
                                        layout->strides[axis] % VECTOR_ELEMENTS))
            return false;
    return layout->strides[FEATURES] == 1;
}

static const char *check_sizes(const singa_request *request, int compute_capability)
{
    int64_t most_features = compute_capability == HOPPER ? 256 : 128;
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        int64_t features = request->inputs[slot]->shape[FEATURES];
        if (features % VECTOR_ELEMENTS || features > most_features)
            return "a head's size must be a multiple of 8, up to 128 (256 on Hopper)";
        if (!is_indexable(request->inputs[slot]) || !is_indexable(request->outputs[0]))
            return "an operand spans 2^31 elements or more";
    }
    if (request->keep_state && request->inputs[ATTENTION_Q]->shape[POSITIONS] == 1 &&
        request->inputs[ATTENTION_K]->shape[POSITIONS] == 1)
        return "it has no gradient for one query and one key";
    return NULL;
}

static const char *check_request(const singa_request *request, int compute_capability)
{
    const singa_attention_parameters *parameters = request->parameters;
    if (!is_narrow(request->outputs[0]->dtype))
        return "its attention is for float16 and bfloat16";
    if (compute_capability < AMPERE)
        return "its attention needs compute capability 8.0";
    if (request->keep_state && compute_capability >= BLACKWELL)
        return "from compute capability 10.0, its heuristics promise no deterministic gradient";
    if (request->inputs[SINGA_INPUT_MASK] || (parameters->causal && parameters->diagonal < 0))
        return "a query might see no key, for which it promises no result";
    /* A fused kernel may scale after it has hidden a score, or taken a row's maximum. */
    if (!isnormal((float)parameters->scale) || parameters->scale < 0)
        return "the scale is not a positive float32";
    return check_sizes(request, compute_capability);
}

static singa_operand row_layout(const attention *chosen)
{
    singa_operand rows = chosen->layouts[ATTENTION_Q];
    rows.dtype = SINGA_FLOAT32;
    rows.shape[FEATURES] = 1;
    return dense_layout(&rows, NULL);
}

const char *choose_attention(const singa_request *request, int compute_capability,
                             attention *chosen)
{
    const char *refusal = check_request(request, compute_capability);
    if (refusal)
        return refusal;
    const singa_attention_parameters *parameters = request->parameters;
    int64_t last_key = request->inputs[ATTENTION_K]->shape[POSITIONS] - 1;
    bool hides = parameters->causal && parameters->diagonal < last_key;
    *chosen = (attention){.scale = (float)parameters->scale,
                          .causal = hides,
                          .diagonal = hides ? (int32_t)parameters->diagonal : 0};
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        const singa_operand *given = request->inputs[slot];
        chosen->layouts[slot] = has_vector_rows(given) ? *given : dense_layout(given, heads_inside);
    }
    const singa_operand *y = request->outputs[0];
    singa_operand plain = dense_layout(y, NULL);
    chosen->layouts[ATTENTION_Y] = same_strides(y, &plain) ? plain : dense_layout(y, heads_inside);

    singa_operand rows = row_layout(chosen);
    chosen->state_bytes = request->keep_state ? element_count(&rows) * sizeof(float) : 0;
    return NULL;
}

static view staged_input(const singa_request *request, int slot, singa_operand layout,
                         staging *staged)
{
    return request ? stage_input(staged, input_view(request, slot), layout)
                   : scratch_view(staged, layout);
}

static view staged_output(const singa_request *request, int slot, singa_operand layout,
                          staging *staged)
{
    return request ? stage_output(staged, output_view(request, slot), layout)
                   : scratch_view(staged, layout);
}

static int add_transposed_memory(graph *made, view operand)
{
    static const int order[GRAPH_RANK] = {BATCH, FEATURES, HEADS, POSITIONS};
    return add_memory(made, transposed(operand), order);
}

/* The logarithm of each row's sum of exponentials. */
static view statistics_of(const attention *chosen)
{
    return (view){row_layout(chosen), {IN_STATE, 0, 0}};
}

static graph_node *last_node(graph *made)
{
    return &made->nodes[made->node_count - 1];
}

static int add_index(graph *made, int scores, int axis)
{
    int index = add_pointwise(made, CUDNN_POINTWISE_GEN_INDEX, scores, 0);
    last_node(made)->axis = axis;
    made->tensors[index].type = CUDNN_DATA_INT32;
    return index;
}

static int add_typed(graph *made, cudnnPointwiseMode_t mode, int a, int b, cudnnDataType_t type)
{
    int result = add_pointwise(made, mode, a, b);
    last_node(made)->precision = made->tensors[result].type = type;
    return result;
}

/* query + diagonal >= key ? score : -infinity */
static int hide_later_keys(graph *made, const attention *chosen, int scores)
{
    if (!chosen->causal)
        return scores;
    int query = add_index(made, scores, POSITIONS);
    int key = add_index(made, scores, FEATURES);
    if (chosen->diagonal)
        query = add_typed(made, CUDNN_POINTWISE_ADD, query, add_whole(made, chosen->diagonal),
                          CUDNN_DATA_INT32);
    int seen = add_typed(made, CUDNN_POINTWISE_CMP_GE, query, key, CUDNN_DATA_BOOLEAN);
    int result =
        add_pointwise(made, CUDNN_POINTWISE_BINARY_SELECT, scores, add_real(made, -INFINITY));
    last_node(made)->inputs[2] = seen;
    return result;
}

void describe_attention(const attention *chosen, const singa_request *request, graph *made,
                        staging *staged)
{
    const singa_operand *layouts = chosen->layouts;
    *staged = (staging){0};
    *made = (graph){.dtype = layouts[ATTENTION_Q].dtype};
    view inputs[ATTENTION_Y];
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++)
        inputs[slot] = staged_input(request, slot, layouts[slot], staged);
    int q = add_memory(made, inputs[ATTENTION_Q], heads_inside);
    int k_transposed = add_transposed_memory(made, inputs[ATTENTION_K]);
    int v = add_memory(made, inputs[ATTENTION_V], heads_inside);
    int scale = add_real(made, chosen->scale);

    int scores =
        add_pointwise(made, CUDNN_POINTWISE_MUL, add_matrix_product(made, q, k_transposed), scale);
    scores = hide_later_keys(made, chosen, scores);
    int best = add_row_reduction(made, CUDNN_REDUCE_TENSOR_MAX, scores);
    int shifted = add_pointwise(made, CUDNN_POINTWISE_SUB, scores, best);
    int powers = add_pointwise(made, CUDNN_POINTWISE_EXP, shifted, 0);
    int total = add_row_reduction(made, CUDNN_REDUCE_TENSOR_ADD, powers);
    int logarithm = add_pointwise(made, CUDNN_POINTWISE_LOG, total, 0);
    add_pointwise(made, CUDNN_POINTWISE_ADD, best, logarithm);
    if (chosen->state_bytes)
        store_result(made, statistics_of(chosen), row_major);

    int weights = add_pointwise(made, CUDNN_POINTWISE_DIV, powers, total);
    made->tensors[weights].type = data_type_of(made->dtype);
    add_matrix_product(made, weights, v);
    store_result(made, staged_output(request, 0, layouts[ATTENTION_Y], staged), heads_inside);
}

/* dy . y for each query, which the pattern wants times 1, and in memory. */
static int add_row_sums(graph *made, const attention *chosen, int dy, int y, staging *staged)
{
    int products = add_pointwise(made, CUDNN_POINTWISE_MUL, dy, y);
    int sums = add_row_reduction(made, CUDNN_REDUCE_TENSOR_ADD, products);
    add_pointwise(made, CUDNN_POINTWISE_MUL, sums, add_real(made, 1));
    return store_result(made, scratch_view(staged, row_layout(chosen)), row_major);
}

/* dq is a product of its own. The other form of the pattern sums it in float32 by atomics, in an
 * order that varies. */
void describe_attention_gradient(const attention *chosen, const singa_request *request, graph *made,
                                 staging *staged)
{
    const singa_operand *layouts = chosen->layouts;
    *staged = (staging){0};
    *made = (graph){.dtype = layouts[ATTENTION_Q].dtype};
    cudnnDataType_t narrow = data_type_of(made->dtype);
    view inputs[ATTENTION_Y];
    view gradients[ATTENTION_Y];
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        inputs[slot] = staged_input(request, slot, layouts[slot], staged);
        gradients[slot] =
            staged_output(request, slot, dense_layout(&layouts[slot], heads_inside), staged);
    }
    view y_view = staged_input(request, GRADIENT_INPUT_Y, layouts[ATTENTION_Y], staged);
    view dy_view = staged_input(request, GRADIENT_INPUT_DY, layouts[ATTENTION_Y], staged);
    int q = add_memory(made, inputs[ATTENTION_Q], heads_inside);
    int k_transposed = add_transposed_memory(made, inputs[ATTENTION_K]);
    int v_transposed = add_transposed_memory(made, inputs[ATTENTION_V]);
    int y = add_memory(made, y_view, heads_inside);
    int dy = add_memory(made, dy_view, heads_inside);
    int statistics = add_memory(made, statistics_of(chosen), row_major);
    int scale = add_real(made, chosen->scale);
    int row_sums = add_row_sums(made, chosen, dy, y, staged);

    int scores =
        add_pointwise(made, CUDNN_POINTWISE_MUL, add_matrix_product(made, q, k_transposed), scale);
    scores = add_pointwise(made, CUDNN_POINTWISE_SUB, scores, statistics);
    int weights =
        add_pointwise(made, CUDNN_POINTWISE_EXP, hide_later_keys(made, chosen, scores), 0);
    add_matrix_product(made, add_transpose(made, weights, narrow), dy);
    store_result(made, gradients[ATTENTION_V], heads_inside);

    int dscores = add_matrix_product(made, dy, v_transposed);
    dscores = add_pointwise(made, CUDNN_POINTWISE_SUB, dscores, row_sums);
    dscores = add_pointwise(made, CUDNN_POINTWISE_MUL, dscores, weights);
    dscores = add_pointwise(made, CUDNN_POINTWISE_MUL, dscores, scale);
    add_matrix_product(made, add_transpose(made, dscores, narrow), q);
    store_result(made, gradients[ATTENTION_K], heads_inside);
    add_matrix_product(made, dscores, add_transpose(made, k_transposed, CUDNN_DATA_FLOAT));
    store_result(made, gradients[ATTENTION_Q], heads_inside);
}
