/* ATTENTION_GRADIENT: the weights are computed again, a block of queries and keys at a time.
 *     dscores = weights * (dy v^T - sum(dy * y))
 *     dq = scale dscores k     dk = scale dscores^T q     dv = weights^T dy */
#include "attention.h"

typedef struct gradient_kernel {
    attention shape;
    /* Places in a slice's scratch memory */
    int64_t weights;
    int64_t dscores;
    int64_t q_columns;
    int64_t dy_columns;
    int64_t q;
    int64_t dy;
    int64_t dq;
    int64_t k;
    int64_t v;
    int64_t dk;
    int64_t dv;
    int64_t slice_floats;
} gradient_kernel;

/* A slice's packed matrices. Those of queries hold one block, and q has been scaled. */
typedef struct packed_head {
    float *weights;
    float *dscores;
    float *q_columns;
    float *dy_columns;
    panel_matrix q;
    panel_matrix dy;
    panel_matrix dq;
    panel_matrix k;
    panel_matrix v;
    panel_matrix dk;
    panel_matrix dv;
} packed_head;

static packed_head packed_in(const kernel_call *call, int slice)
{
    const gradient_kernel *kernel = call->kernel;
    const attention *shape = &kernel->shape;
    float *scratch = scratch_at(call->arguments, slice * kernel->slice_floats);
    return (packed_head){.weights = scratch + kernel->weights,
                         .dscores = scratch + kernel->dscores,
                         .q_columns = scratch + kernel->q_columns,
                         .dy_columns = scratch + kernel->dy_columns,
                         .q = {scratch + kernel->q, PANEL, shape->depth},
                         .dy = {scratch + kernel->dy, PANEL, shape->width},
                         .dq = {scratch + kernel->dq, PANEL, shape->depth},
                         .k = {scratch + kernel->k, shape->keys, shape->depth},
                         .v = {scratch + kernel->v, shape->keys, shape->width},
                         .dk = {scratch + kernel->dk, shape->keys, shape->depth},
                         .dv = {scratch + kernel->dv, shape->keys, shape->width}};
}

typedef struct query_statistics {
    float largest[PANEL];
    float inverse[PANEL];
    float dy_dot_y[PANEL];
} query_statistics;

static float dot(const float *a, const float *b, int64_t count)
{
    vector sum = vector_splat(0);
    for (int64_t index = 0; index < count; index += LANES)
        sum = vector_fma(vector_load_up_to(a + index, count - index),
                         vector_load_up_to(b + index, count - index), sum);
    return vector_sum(sum);
}

static query_statistics statistics_of(const head *at, cpu_range queries)
{
    query_statistics statistics = {0};
    row_span y = head_input(at, INPUT_Y, queries);
    row_span dy = head_input(at, INPUT_DY, queries);
    const float *largest = head_state(at, STATE_LARGEST) + queries.begin;
    const float *inverse = head_state(at, STATE_INVERSE) + queries.begin;
    for (int64_t row = 0; row < y.rows; row++) {
        statistics.largest[row] = largest[row];
        statistics.inverse[row] = inverse[row];
        statistics.dy_dot_y[row] =
            dot(dy.data + row * dy.stride, y.data + row * y.stride, y.columns);
    }
    return statistics;
}

/* Turns scores into weights, and dy v^T into dscores. */
static void through_softmax(const score_block *block, const query_statistics *statistics,
                            float *weights, float *dscores)
{
    for (int64_t lane = 0; lane < block->queries; lane += LANES) {
        vector largest = vector_load(statistics->largest + lane);
        vector inverse = vector_load(statistics->inverse + lane);
        vector dy_dot_y = vector_load(statistics->dy_dot_y + lane);
        int64_t end = rows_seen(block, lane + LANES) * PANEL;
        for (int64_t at = lane; at < end; at += PANEL) {
            vector weight = vector_weight(vector_load(weights + at) - largest) * inverse;
            vector_store(weights + at, weight);
            vector_store(dscores + at, weight * (vector_load(dscores + at) - dy_dot_y));
        }
        clear_hidden(block, lane, weights);
        clear_hidden(block, lane, dscores);
    }
}

/* Stores dq for a block of queries, and adds their share of dk and dv. */
static void differentiate_block(const head *at, const packed_head *packed, cpu_range queries,
                                lookahead *ahead)
{
    const attention *shape = at->shape;
    row_span q = head_input(at, INPUT_Q, queries);
    row_span dy = head_input(at, INPUT_DY, queries);
    pack_as_rows(packed->q, q, shape->scale);
    pack_as_columns(packed->q_columns, q, shape->scale);
    pack_as_rows(packed->dy, dy, 1);
    pack_as_columns(packed->dy_columns, dy, 1);
    query_statistics statistics = statistics_of(at, queries);

    int64_t keys = keys_seen(shape, queries.end);
    if (keys == 0)
        clear_panels(packed->dq);
    for (int64_t key = 0; key < keys; key += KEY_BLOCK) {
        score_block block = block_of(shape, queries, range_from(key, KEY_BLOCK, keys), ahead);
        compute_scores(at, &block, queries.begin, packed->k, packed->q_columns, packed->weights);
        multiply_pairs(&block, packed->dscores, packed->v, packed->dy_columns, false);
        through_softmax(&block, &statistics, packed->weights, packed->dscores);
        add_to_keys(&block, packed->dv, packed->weights, packed->dy);
        add_to_keys(&block, packed->dk, packed->dscores, packed->q);
        add_to_queries(&block, packed->dq, packed->dscores, packed->k);
    }
    unpack_rows(head_output(at, INPUT_Q, queries), packed->dq, 0, &shape->scale, 0);
}

static void store_keys(const head *at, const packed_head *packed, cpu_range keys)
{
    const float one = 1;
    unpack_rows(head_output(at, INPUT_K, keys), packed->dk, keys.begin, &one, 0);
    unpack_rows(head_output(at, INPUT_V, keys), packed->dv, keys.begin, &one, 0);
}

static void gradient_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const attention *shape = call->kernel;
    packed_head packed = packed_in(call, slice);
    cpu_range keys = {0, keys_seen(shape, shape->queries)};
    cpu_range jobs = slice_range(shape->heads * shape->parts, 1, slice, slices);
    for (int64_t job = jobs.begin; job < jobs.end; job++) {
        head at = head_at(shape, call->arguments, job / shape->parts);
        lookahead ahead = foresee_head(&at, jobs.end);
        pack_as_rows(packed.k, head_input(&at, INPUT_K, keys), 1);
        pack_as_rows(packed.v, head_input(&at, INPUT_V, keys), 1);
        clear_panels(packed.dk);
        clear_panels(packed.dv);
        for (int64_t first = job % shape->parts * PANEL; first < shape->queries;
             first += shape->parts * PANEL)
            differentiate_block(&at, &packed, range_from(first, PANEL, shape->queries), &ahead);
        if (shape->parts == 1)
            store_keys(&at, &packed, (cpu_range){0, shape->keys});
    }
}

static void add_rows(panel_matrix to, panel_matrix from, cpu_range rows)
{
    for (int64_t column = 0; column < to.columns; column += PANEL)
        add_row(panel_row(to, rows.begin, column), panel_row(from, rows.begin, column), 1,
                length_of(rows) * PANEL);
}

/* Where heads have several parts, each part has had a slice to itself. */
static void merge_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const attention *shape = call->kernel;
    int first_slice = slice - slice % shape->parts;
    cpu_range keys = slice_range(shape->keys, 1, slice - first_slice, shape->parts);
    packed_head totals = packed_in(call, first_slice);
    for (int part = 1; part < shape->parts; part++) {
        packed_head share = packed_in(call, first_slice + part);
        add_rows(totals.dk, share.dk, keys);
        add_rows(totals.dv, share.dv, keys);
    }
    head at = head_at(shape, call->arguments, slice / shape->parts);
    store_keys(&at, &totals, keys);
}

static void run_gradient(const void *self, const singa_arguments *arguments)
{
    const attention *shape = self;
    kernel_call call = {self, arguments};
    parallel_for(shape->base.device, shape->slices, gradient_slice, &call);
    if (shape->parts > 1)
        parallel_for(shape->base.device, shape->slices, merge_slice, &call);
}

singa_status ISA(prepare_attention_gradient)(const cpu_device *device, const singa_request *request,
                                             singa_prepared *prepared)
{
    gradient_kernel kernel = {0};
    attention *shape = &kernel.shape;
    if (!describe_attention(device, request, PANEL, shape))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t *floats = &kernel.slice_floats;
    kernel.weights = reserve(floats, KEY_BLOCK * PANEL);
    kernel.dscores = reserve(floats, KEY_BLOCK * PANEL);
    kernel.q_columns = reserve(floats, shape->depth * PANEL);
    kernel.dy_columns = reserve(floats, shape->width * PANEL);
    kernel.q = reserve(floats, panel_floats(PANEL, shape->depth));
    kernel.dy = reserve(floats, panel_floats(PANEL, shape->width));
    kernel.dq = reserve(floats, panel_floats(PANEL, shape->depth));
    kernel.k = reserve(floats, panel_floats(shape->keys, shape->depth));
    kernel.v = reserve(floats, panel_floats(shape->keys, shape->width));
    kernel.dk = reserve(floats, panel_floats(shape->keys, shape->depth));
    kernel.dv = reserve(floats, panel_floats(shape->keys, shape->width));
    prepared->scratch_bytes = shape->slices * *floats * sizeof(float);
    return kernel_finish(device, prepared, "tiled", run_gradient, &kernel, sizeof kernel);
}
