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
                         .block = block,
                         .gradient = request->op == SINGA_OP_ATTENTION_GRADIENT};
    if (!read_strides(request, 1U << SINGA_INPUT_MASK, &shape->strides))
        return false;
    if (parameters->causal)
        shape->diagonal = larger(-shape->queries, smaller(parameters->diagonal, shape->keys));
    set_stride(&shape->adjacent, 1);
    set_stride(&shape->block_stride, block);
    set_stride(&shape->k_stride, shape->strides.inputs[INPUT_K][2]);
    set_stride(&shape->v_stride, shape->strides.inputs[INPUT_V][2]);
    set_stride(&shape->mask_stride, shape->strides.inputs[SINGA_INPUT_MASK][3]);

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

static void prefetch_rows(const float *first, int64_t stride, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column += LINE_FLOATS)
            __builtin_prefetch(first + row * stride + column, 0, 2);
}

/* A head's rows are short and far apart, so the processor does not foresee them. */
void prefetch_next_head(const head *at, cpu_range rows)
{
    const attention *shape = at->shape;
    if (!shape->prefetches || at->number + 1 == shape->heads)
        return;
    head next = head_at(shape, at->arguments, at->number + 1);
    for (int slot = INPUT_Q; slot <= (shape->gradient ? INPUT_DY : INPUT_V); slot++) {
        bool of_keys = slot == INPUT_K || slot == INPUT_V;
        int64_t count = (of_keys ? smaller(rows.end, shape->keys) : rows.end) - rows.begin;
        if (slot != SINGA_INPUT_MASK && count > 0)
            prefetch_rows(head_input(&next, slot, rows.begin), shape->strides.inputs[slot][2],
                          count, slot <= INPUT_K ? shape->depth : shape->width);
    }
}

panels pack_queries(const head *at, int slot, cpu_range queries, float factor, float *destination)
{
    const attention *shape = at->shape;
    int64_t depth = slot == INPUT_Q ? shape->depth : shape->width;
    panels packed =
        pack_strip(destination, shape->block,
                   (source_matrix){head_input(at, slot, queries.begin), depth, length_of(queries),
                                   &shape->adjacent, shape->strides.inputs[slot][2]});
    for (float *row = destination; row < destination + depth * shape->block; row += shape->block)
        scale_row(row, row, factor, round_up(length_of(queries), LANES));
    return packed;
}

static void hide_later_keys(const attention *shape, cpu_range queries, cpu_range keys,
                            float *scores)
{
    for (int64_t key = larger(keys.begin, queries.begin + shape->diagonal + 1); key < keys.end;
         key++) {
        float *row = scores + (key - keys.begin) * shape->block;
        int32_t blind = (int32_t)(key - shape->diagonal - queries.begin);
        for (int32_t lane = 0; lane < blind; lane += LANES)
            vector_store(row + lane,
                         vector_select(vector_lane_numbers() + lane < blind,
                                       vector_splat(-INFINITY), vector_load(row + lane)));
    }
}

void compute_scores(const head *at, panels packed_q, cpu_range queries, cpu_range keys,
                    float *scores)
{
    const attention *shape = at->shape;
    bool masked = input_address(at->arguments, SINGA_INPUT_MASK) != NULL;
    if (masked) {
        const float *mask = head_input(at, SINGA_INPUT_MASK, queries.begin);
        pack_strip(scores, shape->block,
                   (source_matrix){mask + keys.begin * stride_of(&shape->mask_stride),
                                   length_of(keys), length_of(queries), &shape->mask_stride,
                                   shape->strides.inputs[SINGA_INPUT_MASK][2]});
    }
    multiply_small(&(small_product){.rows = length_of(keys),
                                    .columns = length_of(queries),
                                    .depth = shape->depth,
                                    .a = head_input(at, INPUT_K, keys.begin),
                                    .row_stride = &shape->k_stride,
                                    .depth_stride = &shape->adjacent,
                                    .b = packed_q,
                                    .sums = scores,
                                    .sums_stride = shape->block,
                                    .add = masked});
    hide_later_keys(shape, queries, keys, scores);
}
