/* ATTENTION_GRADIENT: the weights are computed again, a block of queries and keys at a time.
 *     dscores = weights * (dy v^T - sum(dy * y))
 *     dq = scale dscores k     dk = scale dscores^T q     dv = weights^T dy */
#include "attention.h"

enum {
    /* The depth of the products for dk and dv, which pays for loading and storing their sums. */
    QUERY_BLOCK = TILE_COLUMNS > 32 ? TILE_COLUMNS : 32,
    /* A block's weights and dscores together fill 24 KB of the first-level cache. */
    KEY_BLOCK = 3072 / QUERY_BLOCK
};

typedef struct gradient_kernel {
    attention shape;
    stride_table q_stride;
    stride_table dy_stride;
    int64_t depth_floats; /* in a row of the sums for dq and dk */
    int64_t width_floats; /* for dv */
    /* Places in a slice's scratch memory */
    int64_t weights;
    int64_t dscores;
    int64_t q_columns;
    int64_t dy_columns;
    int64_t q_rows;
    int64_t dy_rows;
    int64_t k_rows;
    int64_t dq;
    int64_t dk;
    int64_t dv;
    int64_t slice_floats;
} gradient_kernel;

/* A block of queries, packed for each of its products. */
typedef struct query_block {
    cpu_range queries;
    panels q_columns;
    panels dy_columns;
    panels q_rows;
    panels dy_rows;
    float largest[QUERY_BLOCK];
    float inverse[QUERY_BLOCK];
    float dy_dot_y[QUERY_BLOCK];
} query_block;

static float dot(const float *a, const float *b, int64_t count)
{
    vector sum = vector_splat(0);
    for (int64_t index = 0; index < count; index += LANES)
        sum = vector_fma(vector_load_up_to(a + index, count - index),
                         vector_load_up_to(b + index, count - index), sum);
    return vector_sum(sum);
}

static query_block pack_block(const gradient_kernel *kernel, const head *at, cpu_range queries,
                              float *scratch)
{
    const attention *shape = &kernel->shape;
    int64_t count = length_of(queries);
    source_matrix q = {head_input(at, INPUT_Q, queries.begin), count, shape->depth,
                       &kernel->q_stride, 1};
    source_matrix dy = {head_input(at, INPUT_DY, queries.begin), count, shape->width,
                        &kernel->dy_stride, 1};
    query_block block = {
        .queries = queries,
        .q_columns = pack_queries(at, INPUT_Q, queries, shape->scale, scratch + kernel->q_columns),
        .dy_columns = pack_queries(at, INPUT_DY, queries, 1, scratch + kernel->dy_columns),
        .q_rows = pack_matrix(scratch + kernel->q_rows, q),
        .dy_rows = pack_matrix(scratch + kernel->dy_rows, dy)};
    for (int64_t query = queries.begin; query < queries.end; query++) {
        int64_t lane = query - queries.begin;
        block.largest[lane] = head_state(at, STATE_LARGEST)[query];
        block.inverse[lane] = head_state(at, STATE_INVERSE)[query];
        block.dy_dot_y[lane] =
            dot(head_input(at, INPUT_DY, query), head_input(at, INPUT_Y, query), shape->width);
    }
    return block;
}

/* Turns scores into weights, and dy v^T into dscores. */
static void through_softmax(const query_block *block, int64_t keys, float *weights, float *dscores)
{
    for (int64_t lane = 0; lane < length_of(block->queries); lane += LANES) {
        vector largest = vector_load(block->largest + lane);
        vector inverse = vector_load(block->inverse + lane);
        vector dy_dot_y = vector_load(block->dy_dot_y + lane);
        for (int64_t at = lane; at < keys * QUERY_BLOCK; at += QUERY_BLOCK) {
            vector weight = vector_weight(vector_load(weights + at) - largest) * inverse;
            vector_store(weights + at, weight);
            vector_store(dscores + at, weight * (vector_load(dscores + at) - dy_dot_y));
        }
    }
}

static void add_block(const gradient_kernel *kernel, const head *at, const query_block *block,
                      cpu_range keys, panels k_rows, float *scratch)
{
    const attention *shape = &kernel->shape;
    float *weights = scratch + kernel->weights;
    float *dscores = scratch + kernel->dscores;
    int64_t queries = length_of(block->queries);
    compute_scores(at, block->q_columns, block->queries, keys, weights);
    multiply_small(&(small_product){.rows = length_of(keys),
                                    .columns = queries,
                                    .depth = shape->width,
                                    .a = head_input(at, INPUT_V, keys.begin),
                                    .row_stride = &shape->v_stride,
                                    .depth_stride = &shape->adjacent,
                                    .b = block->dy_columns,
                                    .sums = dscores,
                                    .sums_stride = QUERY_BLOCK});
    through_softmax(block, length_of(keys), weights, dscores);

    small_product to_v = {.rows = length_of(keys),
                          .columns = shape->width,
                          .depth = queries,
                          .a = weights,
                          .row_stride = &shape->block_stride,
                          .depth_stride = &shape->adjacent,
                          .b = block->dy_rows,
                          .sums = scratch + kernel->dv + keys.begin * kernel->width_floats,
                          .sums_stride = kernel->width_floats,
                          .add = true};
    small_product to_k = to_v;
    to_k.columns = shape->depth;
    to_k.a = dscores;
    to_k.b = block->q_rows;
    to_k.sums = scratch + kernel->dk + keys.begin * kernel->depth_floats;
    to_k.sums_stride = kernel->depth_floats;
    multiply_small(&to_v);
    multiply_small(&to_k);
    multiply_small(&(small_product){.rows = queries,
                                    .columns = shape->depth,
                                    .depth = length_of(keys),
                                    .a = dscores,
                                    .row_stride = &shape->adjacent,
                                    .depth_stride = &shape->block_stride,
                                    .b = panels_from_row(k_rows, keys.begin),
                                    .sums = scratch + kernel->dq,
                                    .sums_stride = kernel->depth_floats,
                                    .add = true});
}

/* Stores dq for one part's queries, and leaves their share of dk and dv in scratch memory. */
static void differentiate_part(const gradient_kernel *kernel, const head *at, int part,
                               float *scratch)
{
    const attention *shape = &kernel->shape;
    panels k_rows =
        pack_matrix(scratch + kernel->k_rows,
                    (source_matrix){head_input(at, INPUT_K, 0), keys_seen(shape, shape->queries),
                                    shape->depth, &shape->k_stride, 1});
    clear_floats(scratch + kernel->dk, shape->keys * kernel->depth_floats);
    clear_floats(scratch + kernel->dv, shape->keys * kernel->width_floats);
    for (int64_t first = part * QUERY_BLOCK; first < shape->queries;
         first += shape->parts * QUERY_BLOCK) {
        cpu_range queries = range_from(first, QUERY_BLOCK, shape->queries);
        query_block block = pack_block(kernel, at, queries, scratch);
        prefetch_next_head(at, queries);
        float *dq = scratch + kernel->dq;
        clear_floats(dq, length_of(queries) * kernel->depth_floats);
        int64_t keys = keys_seen(shape, queries.end);
        for (int64_t key = 0; key < keys; key += KEY_BLOCK)
            add_block(kernel, at, &block, range_from(key, KEY_BLOCK, keys), k_rows, scratch);
        for (int64_t row = 0; row < length_of(queries); row++)
            scale_row(head_output(at, INPUT_Q, first + row), dq + row * kernel->depth_floats,
                      shape->scale, shape->depth);
    }
}

/* `scratch` belongs to the head's first part, and those of the others follow it. */
static void store_keys(const gradient_kernel *kernel, const head *at, cpu_range keys,
                       float *scratch)
{
    const attention *shape = &kernel->shape;
    for (int64_t key = keys.begin; key < keys.end; key++) {
        float *dk = scratch + kernel->dk + key * kernel->depth_floats;
        float *dv = scratch + kernel->dv + key * kernel->width_floats;
        for (int part = 1; part < shape->parts; part++) {
            add_row(dk, dk + part * kernel->slice_floats, 1, shape->depth);
            add_row(dv, dv + part * kernel->slice_floats, 1, shape->width);
        }
        scale_row(head_output(at, INPUT_K, key), dk, shape->scale, shape->depth);
        scale_row(head_output(at, INPUT_V, key), dv, 1, shape->width);
    }
}

static void gradient_slice(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const attention *shape = &kernel->shape;
    float *scratch = scratch_at(call->arguments, slice * kernel->slice_floats);
    cpu_range jobs = slice_range(shape->heads * shape->parts, 1, slice, slices);
    for (int64_t job = jobs.begin; job < jobs.end; job++) {
        head at = head_at(shape, call->arguments, job / shape->parts);
        differentiate_part(kernel, &at, (int)(job % shape->parts), scratch);
        if (shape->parts == 1)
            store_keys(kernel, &at, (cpu_range){0, shape->keys}, scratch);
    }
}

/* Where heads have several parts, each part has had a slice to itself. */
static void merge_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const gradient_kernel *kernel = call->kernel;
    const attention *shape = &kernel->shape;
    int part = slice % shape->parts;
    head at = head_at(shape, call->arguments, slice / shape->parts);
    store_keys(kernel, &at, slice_range(shape->keys, 1, part, shape->parts),
               scratch_at(call->arguments, (slice - part) * kernel->slice_floats));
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
    if (!describe_attention(device, request, QUERY_BLOCK, shape))
        return SINGA_ERROR_UNSUPPORTED;
    set_stride(&kernel.q_stride, shape->strides.inputs[INPUT_Q][2]);
    set_stride(&kernel.dy_stride, shape->strides.inputs[INPUT_DY][2]);
    kernel.depth_floats = round_up(shape->depth, LANES);
    kernel.width_floats = round_up(shape->width, LANES);

    int64_t *floats = &kernel.slice_floats;
    kernel.weights = reserve(floats, KEY_BLOCK * QUERY_BLOCK);
    kernel.dscores = reserve(floats, KEY_BLOCK * QUERY_BLOCK);
    kernel.q_columns = reserve(floats, shape->depth * QUERY_BLOCK);
    kernel.dy_columns = reserve(floats, shape->width * QUERY_BLOCK);
    kernel.q_rows = reserve(floats, packed_floats(QUERY_BLOCK, shape->depth));
    kernel.dy_rows = reserve(floats, packed_floats(QUERY_BLOCK, shape->width));
    kernel.k_rows = reserve(floats, packed_floats(shape->keys, shape->depth));
    kernel.dq = reserve(floats, QUERY_BLOCK * kernel.depth_floats);
    kernel.dk = reserve(floats, shape->keys * kernel.depth_floats);
    kernel.dv = reserve(floats, shape->keys * kernel.width_floats);
    prepared->scratch_bytes = shape->slices * *floats * sizeof(float);
    return kernel_finish(device, prepared, "tiled", run_gradient, &kernel, sizeof kernel);
}
