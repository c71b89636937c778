/* ATTENTION: a tile's width of queries at a time, or one at a time when there are very few. */
#include "attention.h"
#include "network/network.h"

enum {
    /* Fewer queries than this would leave most lanes idle, and not pay for packing v. */
    TILED_QUERIES = 4,
    SUM_BLOCK = 64 /* long sums go in blocks of this many terms, to stay accurate */
};

typedef struct forward_kernel {
    attention shape;
    bool saves;
    bool tiled;
    /* Places in a slice's scratch memory */
    int64_t scores;
    int64_t packed_q;
    int64_t packed_v;
    int64_t sums;
    int64_t slice_floats;
} forward_kernel;

/* The largest of `count` vectors, `step` apart. A NaN that this misses shows in the sum. */
ALWAYS_INLINE vector largest_of(const float *scores, int64_t count, int64_t step)
{
    vector largest = vector_splat(-INFINITY);
    for (int64_t index = 0; index < count; index++)
        largest = vector_max(largest, vector_load(scores + index * step));
    return largest;
}

/* A query that sees nothing then gets weights of 0 rather than NaN. */
ALWAYS_INLINE vector unless_hidden(vector largest)
{
    return vector_keep(largest != -INFINITY, largest);
}

/* Replaces the scores by e^(score - largest), and returns their sum. */
ALWAYS_INLINE vector exponentiate(float *scores, int64_t count, int64_t step, vector largest)
{
    vector total = vector_splat(0);
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {
        vector sum = vector_splat(0);
        for (int64_t index = first; index < smaller(first + SUM_BLOCK, count); index++) {
            vector weight = vector_weight(vector_load(scores + index * step) - largest);
            vector_store(scores + index * step, weight);
            sum += weight;
        }
        total += sum;
    }
    return total;
}

ALWAYS_INLINE vector inverse_or_zero(vector sum)
{
    return vector_keep(sum != 0, 1 / sum);
}

static void attend_block(const forward_kernel *kernel, const head *at, cpu_range queries,
                         panels values, float *scratch)
{
    const attention *shape = &kernel->shape;
    float *scores = scratch + kernel->scores;
    int64_t count = length_of(queries);
    int64_t keys = keys_seen(shape, queries.end);
    panels packed_q = pack_queries(at, INPUT_Q, queries, shape->scale, scratch + kernel->packed_q);
    prefetch_next_head(at, queries);
    compute_scores(at, packed_q, queries, (cpu_range){0, keys}, scores);

    float statistics[STATE_ROWS][TILE_COLUMNS];
    for (int64_t lane = 0; lane < count; lane += LANES) {
        vector largest = unless_hidden(largest_of(scores + lane, keys, TILE_COLUMNS));
        vector sum = exponentiate(scores + lane, keys, TILE_COLUMNS, largest);
        vector_store(statistics[STATE_LARGEST] + lane, largest);
        vector_store(statistics[STATE_INVERSE] + lane, inverse_or_zero(sum));
    }
    for (int row = 0; row < STATE_ROWS && kernel->saves; row++)
        memcpy(head_state(at, row) + queries.begin, statistics[row], count * sizeof(float));

    float *sums = scratch + kernel->sums;
    int64_t sums_stride = round_up(shape->width, LANES);
    if (keys == 0)
        clear_floats(sums, count * sums_stride);
    multiply_small(&(small_product){.rows = count,
                                    .columns = shape->width,
                                    .depth = keys,
                                    .a = scores,
                                    .row_stride = &shape->adjacent,
                                    .depth_stride = &shape->block_stride,
                                    .b = values,
                                    .sums = sums,
                                    .sums_stride = sums_stride});
    for (int64_t row = 0; row < count; row++)
        scale_row(head_output(at, 0, queries.begin + row), sums + row * sums_stride,
                  statistics[STATE_INVERSE][row], shape->width);
}

static void attend_by_tiles(const forward_kernel *kernel, const head *at, int part, float *scratch)
{
    const attention *shape = &kernel->shape;
    panels values =
        pack_matrix(scratch + kernel->packed_v,
                    (source_matrix){head_input(at, INPUT_V, 0), keys_seen(shape, shape->queries),
                                    shape->width, &shape->v_stride, 1});
    for (int64_t first = part * TILE_COLUMNS; first < shape->queries;
         first += shape->parts * TILE_COLUMNS)
        attend_block(kernel, at, range_from(first, TILE_COLUMNS, shape->queries), values, scratch);
}

typedef struct mixture {
    const float *weights;
    const float *values;
    int64_t stride;
    cpu_range keys;
    float *y;
} mixture;

ALWAYS_INLINE void mix_strip(const void *context, strip at)
{
    const mixture *mix = context;
    vector sums[STRIP_VECTORS] = {0};
    for (int64_t key = mix->keys.begin; key < mix->keys.end; key++)
        EACH_PART (part, at)
            sums[part] =
                vector_fma(vector_splat(mix->weights[key]),
                           load_part(mix->values + key * mix->stride, at, part), sums[part]);
    EACH_PART (part, at)
        store_part(mix->y, at, part, load_part(mix->y, at, part) + sums[part]);
}

/* Lanes run along the keys, and nothing is packed. */
static void attend_by_dots(const forward_kernel *kernel, const head *at, int64_t query,
                           float *scratch)
{
    const attention *shape = &kernel->shape;
    float *scores = scratch + kernel->scores;
    float *q = scratch + kernel->packed_q;
    int64_t keys = keys_seen(shape, query + 1);
    scale_row(q, head_input(at, INPUT_Q, query), shape->scale, shape->depth);
    dot_rows(scores, head_input(at, INPUT_K, 0), stride_of(&shape->k_stride), keys, q,
             shape->depth);
    if (input_address(at->arguments, SINGA_INPUT_MASK)) {
        const float *mask = head_input(at, SINGA_INPUT_MASK, query);
        for (int64_t key = 0; key < keys; key++)
            scores[key] += mask[key * stride_of(&shape->mask_stride)];
    }
    vector_store(scores + keys, vector_splat(-INFINITY));

    int64_t vectors = divide_up(keys, LANES);
    vector largest = vector_splat(vector_largest(largest_of(scores, vectors, LANES)));
    float sum = vector_sum(exponentiate(scores, vectors, LANES, unless_hidden(largest)));
    mixture mix = {.weights = scores,
                   .values = head_input(at, INPUT_V, 0),
                   .stride = stride_of(&shape->v_stride),
                   .y = head_output(at, 0, query)};
    clear_floats(mix.y, shape->width);
    for (int64_t first = 0; first < keys; first += SUM_BLOCK) {
        mix.keys = range_from(first, SUM_BLOCK, keys);
        for_each_strip(shape->width, mix_strip, &mix);
    }
    scale_row(mix.y, mix.y, inverse_or_zero(vector_splat(sum))[0], shape->width);
}

static void attend_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const forward_kernel *kernel = call->kernel;
    const attention *shape = &kernel->shape;
    float *scratch = scratch_at(call->arguments, slice * kernel->slice_floats);
    cpu_range jobs = slice_range(shape->heads * shape->parts, 1, slice, slices);
    for (int64_t job = jobs.begin; job < jobs.end; job++) {
        head at = head_at(shape, call->arguments, job / shape->parts);
        int part = (int)(job % shape->parts);
        if (kernel->tiled)
            attend_by_tiles(kernel, &at, part, scratch);
        else
            for (int64_t query = part; query < shape->queries; query += shape->parts)
                attend_by_dots(kernel, &at, query, scratch);
    }
}

static void run_attention(const void *self, const singa_arguments *arguments)
{
    const attention *shape = self;
    parallel_for(shape->base.device, shape->slices, attend_slice, &(kernel_call){self, arguments});
}

singa_status ISA(prepare_attention)(const cpu_device *device, const singa_request *request,
                                    singa_prepared *prepared)
{
    /* The gradient must find the very scores whose largest was saved, so it needs the tiles. */
    forward_kernel kernel = {.saves = request->keep_state,
                             .tiled = request->keep_state ||
                                      request->inputs[INPUT_Q]->shape[2] >= TILED_QUERIES};
    attention *shape = &kernel.shape;
    if (!describe_attention(device, request, kernel.tiled ? TILE_COLUMNS : 1, shape))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t *floats = &kernel.slice_floats;
    kernel.scores = reserve(floats, shape->keys * shape->block + LANES);
    kernel.packed_q = reserve(floats, shape->depth * shape->block);
    if (kernel.tiled) {
        kernel.packed_v = reserve(floats, packed_floats(shape->keys, shape->width));
        kernel.sums = reserve(floats, packed_floats(shape->block, shape->width));
    }
    prepared->scratch_bytes = shape->slices * *floats * sizeof(float);
    if (kernel.saves)
        prepared->state_bytes = shape->heads * STATE_ROWS * shape->queries * sizeof(float);
    return kernel_finish(device, prepared, kernel.tiled ? "tiled" : "dots", run_attention, &kernel,
                         sizeof kernel);
}
