/* The shape of an attention, and the scores of a block of its queries. */
#include "attention.h"

/* Beside its multiply-adds, a score costs an exponential. In the units of slices_for. */
enum { WORK_PER_SCORE = 8 };

/* The present head and the next, with their gradients. */
enum { HEADS_IN_CACHE = 4 };

bool describe_attention(const cpu_device *device, const singa_request *request, int block,
                        attention *shape)
{
    const singa_attention_parameters *parameters = request->parameters;
    const int64_t *q = request->inputs[INPUT_Q]->shape;
    const int64_t *v = request->inputs[INPUT_V]->shape;
    *shape = (attention){.heads_per_item = q[1],
                         .heads = q[0] * q[1],
                         .queries = q[2],
                         .keys = v[2],
                         .depth = q[3],
                         .width = v[3],
                         .scale = (float)parameters->scale,
                         .diagonal = v[2],
                         .gradient = request->op == SINGA_OP_ATTENTION_GRADIENT};
    if (!read_strides(request, 1U << SINGA_INPUT_MASK, &shape->strides))
        return false;
    if (parameters->causal)
        shape->diagonal = larger(-shape->queries, smaller(parameters->diagonal, shape->keys));

    double scores = (double)shape->heads * shape->queries * shape->keys;
    double each = WORK_PER_SCORE + (double)(shape->depth + shape->width) / MULTIPLY_ADDS_PER_WORK;
    int most = slices_for(device, (int64_t)fmin(scores * each, 0x1p62));
    shape->parts = (int)smaller(larger(1, most / shape->heads), divide_up(shape->queries, block));
    shape->slices = (int)smaller(most, shape->heads * shape->parts);
    int64_t head_bytes =
        (shape->queries + shape->keys) * (shape->depth + shape->width) * (int64_t)sizeof(float);
    shape->prefetches = shape->parts == 1 && head_bytes <= device->level2_bytes / HEADS_IN_CACHE;
    return true;
}

lookahead foresee_head(const head *at, int64_t end)
{
    const attention *shape = at->shape;
    lookahead ahead = {0};
    if (!shape->prefetches || at->number + 1 >= end)
        return ahead;
    head next = head_at(shape, at->arguments, at->number + 1);
    cpu_range queries = {0, shape->queries};
    cpu_range keys = {0, shape->keys};
    ahead.spans[ahead.count++] = head_output(&next, 0, queries);
    if (shape->gradient) {
        ahead.spans[ahead.count++] = head_input(&next, INPUT_DY, queries);
        ahead.spans[ahead.count++] = head_input(&next, INPUT_Y, queries);
    }
    ahead.spans[ahead.count++] = head_input(&next, INPUT_Q, queries);
    ahead.spans[ahead.count++] = head_input(&next, INPUT_V, keys);
    ahead.spans[ahead.count++] = head_input(&next, INPUT_K, keys);
    if (shape->gradient) {
        /* A head stores these last of all, so it can still ask for its own. */
        ahead.spans[ahead.count++] = head_output(at, INPUT_V, keys);
        ahead.spans[ahead.count++] = head_output(at, INPUT_K, keys);
    }
    return ahead;
}

static void load_mask(const head *at, const score_block *block, int64_t first_query, float *scores)
{
    int64_t key_stride = at->shape->strides.inputs[SINGA_INPUT_MASK][3];
    row_span mask =
        head_input(at, SINGA_INPUT_MASK, (cpu_range){first_query, first_query + block->queries});
    mask.data += block->first_key * key_stride;
    mask.columns = block->keys;
    if (mask.stride != 0 && key_stride == 1) {
        pack_as_columns(scores, mask, 1);
        return;
    }
    for (int64_t key = 0; key < block->keys; key++) {
        const float *source = mask.data + key * key_stride;
        /* That is all for a mask of padding, which is the same for every query. */
        for (int lane = 0; lane < PANEL; lane += LANES)
            vector_store(scores + key * PANEL + lane, vector_splat(*source));
        for (int64_t query = 1; mask.stride != 0 && query < block->queries; query++)
            scores[key * PANEL + query] = source[query * mask.stride];
    }
}

static void hide_later_keys(const score_block *block, float *scores)
{
    for (int64_t lane = 0; lane < block->queries; lane += LANES) {
        int64_t end = rows_seen(block, lane + LANES);
        for (int64_t key = rows_seen(block, lane + 1); key < end; key++) {
            float *place = scores + key * PANEL + lane;
            vector_int blind = vector_lane_numbers() < (int32_t)(key - block->lead - lane);
            vector_store(place, vector_select(blind, vector_splat(-INFINITY), vector_load(place)));
        }
    }
}

void compute_scores(const head *at, const score_block *block, int64_t first_query,
                    panel_matrix key_rows, const float *query_columns, float *scores)
{
    bool masked = input_address(at->arguments, SINGA_INPUT_MASK) != NULL;
    if (masked)
        load_mask(at, block, first_query, scores);
    multiply_pairs(block, scores, key_rows, query_columns, masked);
    hide_later_keys(block, scores);
}
