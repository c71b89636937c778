/* ATTENTION: a block of queries at a time, or one at a time when there are very few. */
#include "attention.h"
#include "dots.h"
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
    int64_t packed_k;
    int64_t packed_v;
    int64_t sums;
    int64_t slice_floats;
} forward_kernel;

/* The largest of `count` vectors, `step` apart. A NaN that this misses shows in the sum. */
ALWAYS_INLINE vector largest_of(const float *scores, int64_t count, int64_t step)
{
    vector even = vector_splat(-INFINITY);
    vector odd = even;
    for (int64_t index = 0; index + 1 < count; index += 2) {
        even = vector_max(even, vector_load(scores + index * step));
        odd = vector_max(odd, vector_load(scores + (index + 1) * step));
    }
    if (count % 2 != 0)
        even = vector_max(even, vector_load(scores + (count - 1) * step));
    return vector_max(even, odd);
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

/* A slice's packed matrices. */
typedef struct packed_head {
    float *scores;
    float *q_columns;
    panel_matrix k;
    panel_matrix v;
    panel_matrix sums;
} packed_head;

static void attend_block(const forward_kernel *kernel, const head *at, const packed_head *packed,
                         cpu_range queries, lookahead *ahead)
{
    const attention *shape = &kernel->shape;
    int64_t count = length_of(queries);
    int64_t keys = keys_seen(shape, queries.end);
    score_block whole = block_of(shape, queries, (cpu_range){0, keys}, ahead);
    pack_as_columns(packed->q_columns, head_input(at, INPUT_Q, queries), shape->scale);
    compute_scores(at, &whole, queries.begin, packed->k, packed->q_columns, packed->scores);

    float statistics[STATE_ROWS][PANEL];
    for (int64_t lane = 0; lane < count; lane += LANES) {
        int64_t seen = rows_seen(&whole, lane + LANES);
        vector largest = unless_hidden(largest_of(packed->scores + lane, seen, PANEL));
        vector sum = exponentiate(packed->scores + lane, seen, PANEL, largest);
        clear_hidden(&whole, lane, packed->scores);
        vector_store(statistics[STATE_LARGEST] + lane, largest);
        vector_store(statistics[STATE_INVERSE] + lane, inverse_or_zero(sum));
    }
    for (int row = 0; row < STATE_ROWS && kernel->saves; row++)
        memcpy(head_state(at, row) + queries.begin, statistics[row], count * sizeof(float));

    if (keys == 0)
        clear_panels(packed->sums);
    for (int64_t key = 0; key < keys; key += KEY_BLOCK) {
        score_block block = block_of(shape, queries, range_from(key, KEY_BLOCK, keys), ahead);
        add_to_queries(&block, packed->sums, packed->scores + key * PANEL, packed->v);
    }
    unpack_rows(head_output(at, 0, queries), packed->sums, 0, statistics[STATE_INVERSE], 1);
}

static void attend_by_tiles(const forward_kernel *kernel, const head *at, int part, float *scratch,
                            lookahead ahead)
{
    const attention *shape = &kernel->shape;
    packed_head packed = {.scores = scratch + kernel->scores,
                          .q_columns = scratch + kernel->packed_q,
                          .k = {scratch + kernel->packed_k, shape->keys, shape->depth},
                          .v = {scratch + kernel->packed_v, shape->keys, shape->width},
                          .sums = {scratch + kernel->sums, PANEL, shape->width}};
    cpu_range keys = {0, keys_seen(shape, shape->queries)};
    pack_as_rows(packed.k, head_input(at, INPUT_K, keys), 1);
    pack_as_rows(packed.v, head_input(at, INPUT_V, keys), 1);
    for (int64_t first = part * PANEL; first < shape->queries; first += shape->parts * PANEL)
        attend_block(kernel, at, &packed, range_from(first, PANEL, shape->queries), &ahead);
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
    cpu_range row = {query, query + 1};
    row_span k = head_input(at, INPUT_K, (cpu_range){0, keys});
    row_span v = head_input(at, INPUT_V, (cpu_range){0, keys});
    scale_row(q, head_input(at, INPUT_Q, row).data, shape->scale, shape->depth);
    dot_rows(scores, k.data, k.stride, keys, q, shape->depth);
    if (input_address(at->arguments, SINGA_INPUT_MASK)) {
        const float *mask = head_input(at, SINGA_INPUT_MASK, row).data;
        for (int64_t key = 0; key < keys; key++)
            scores[key] += mask[key * shape->strides.inputs[SINGA_INPUT_MASK][3]];
    }
    vector_store(scores + keys, vector_splat(-INFINITY));

    int64_t vectors = divide_up(keys, LANES);
    vector largest = vector_splat(vector_largest(largest_of(scores, vectors, LANES)));
    float sum = vector_sum(exponentiate(scores, vectors, LANES, unless_hidden(largest)));
    mixture mix = {
        .weights = scores, .values = v.data, .stride = v.stride, .y = head_output(at, 0, row).data};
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
            attend_by_tiles(kernel, &at, part, scratch, foresee_head(&at, jobs.end));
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
    int block = kernel.tiled ? PANEL : 1;
    if (!describe_attention(device, request, block, shape))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t *floats = &kernel.slice_floats;
    kernel.scores = reserve(floats, shape->keys * block + LANES);
    kernel.packed_q = reserve(floats, shape->depth * block);
    if (kernel.tiled) {
        kernel.packed_k = reserve(floats, panel_floats(shape->keys, shape->depth));
        kernel.packed_v = reserve(floats, panel_floats(shape->keys, shape->width));
        kernel.sums = reserve(floats, panel_floats(PANEL, shape->width));
    }
    prepared->scratch_bytes = shape->slices * *floats * sizeof(float);
    if (kernel.saves)
        prepared->state_bytes = shape->heads * STATE_ROWS * shape->queries * sizeof(float);
    return kernel_finish(device, prepared, kernel.tiled ? "tiled" : "dots", run_attention, &kernel,
                         sizeof kernel);
}
