/* ATTENTION and its gradient. If the weights of all queries are few, they are kept as state.
 * Otherwise the queries go in pieces of whole rows, whose weights the gradient works out again. */
#include "sequence.h"

#include <string.h>

extern const char sequence_attention_source[];

enum { Q, K, V, MASK = SINGA_INPUT_MASK, Y, DY };
enum { SAMPLES, HEADS, QUERIES, KEYS, RANK };

enum {
    /* The weights in a piece: what a CPU's cache holds, or what keeps a GPU's unit busy. */
    CPU_PIECE = 1 << 21,
    GPU_PIECE_PER_UNIT = 1 << 18,
    /* With fewer, the products would spend their time on reading k and v. */
    LEAST_QUERIES = 64,
    WARP = 32,
    /* Up to this many keys, a warp to a row beats the barriers of a larger group. */
    WARP_KEYS = 1024
};

/* The structs of attention.cl. */
typedef struct queries {
    divisor in_head;
    divisor heads;
    int64_t count;
    int64_t keys;
} queries;

typedef struct head_strides {
    int64_t of[RANK];
} head_strides;

typedef struct attention {
    recipe *plan;
    const array *const *inputs;
    double scale;
    int64_t diagonal; /* past the last key, if the op is not causal */
    int64_t sizes[RANK];
    int64_t piece_sizes[RANK];
    int64_t piece_count;
    source *code;
    place weights; /* of one piece */
} attention;

/* A block of the weights. It starts at the first key. */
typedef struct piece {
    int64_t first[RANK];
    int64_t sizes[RANK];
    bool is_last; /* in its heads */
} piece;

/* Cuts an axis only if one position of the axis before it is too large, and then evenly. */
static void cut_into_pieces(attention *work)
{
    const device_traits *device = recipe_device(work->plan);
    int64_t most = device->cpu_style ? CPU_PIECE : (int64_t)device->units * GPU_PIECE_PER_UNIT;
    int64_t room = larger(most / work->sizes[KEYS], LEAST_QUERIES);
    work->piece_sizes[KEYS] = work->sizes[KEYS];
    work->piece_count = 1;
    for (int axis = QUERIES; axis >= SAMPLES; axis--) {
        int64_t cuts = divide_up(work->sizes[axis], room);
        work->piece_sizes[axis] = divide_up(work->sizes[axis], cuts);
        work->piece_count *= cuts;
        room = larger(room / work->sizes[axis], 1);
    }
}

static int row_group_size(const recipe *plan, int64_t keys)
{
    int usual = usual_group_size(plan);
    return keys <= WARP_KEYS && usual > WARP ? WARP : usual;
}

static source *attention_source(recipe *plan, singa_dtype dtype, int64_t keys)
{
    int group_size = row_group_size(plan, keys);
    source *code = run_source(plan, group_size, dtype);
    if (group_size > 1)
        source_include(code, prim_work_group_source);
    source_include(code, sequence_attention_source);
    return code;
}

static attention begin_attention(recipe *plan, const call *request, bool has_state)
{
    const singa_attention_parameters *options = request->parameters;
    const array *q = request->inputs[Q];
    int64_t keys = request->inputs[K]->shape[2];
    int64_t diagonal = larger(smaller(options->diagonal, keys), -q->shape[QUERIES]);
    attention work = {.plan = plan,
                      .inputs = request->inputs,
                      .scale = options->scale,
                      .diagonal = options->causal ? diagonal : keys,
                      .sizes = {q->shape[SAMPLES], q->shape[HEADS], q->shape[QUERIES], keys},
                      .code = attention_source(plan, q->dtype, keys)};
    cut_into_pieces(&work);
    bool is_kept = has_state && work.piece_count == 1;
    work.weights =
        (is_kept ? state_array : scratch_array)(plan, q->dtype, RANK, work.piece_sizes).place;
    recipe_name(plan, work.piece_count == 1 ? "whole" : "pieces");
    return work;
}

/* The last piece of a head has every key, so that it can start dk and dv. The others leave out the
 * keys that none of their queries sees. */
static piece piece_at(const attention *work, int64_t index)
{
    piece part = {0};
    for (int axis = QUERIES; axis >= SAMPLES; axis--) {
        int64_t cuts = divide_up(work->sizes[axis], work->piece_sizes[axis]);
        part.first[axis] = index % cuts * work->piece_sizes[axis];
        part.sizes[axis] = smaller(work->piece_sizes[axis], work->sizes[axis] - part.first[axis]);
        index /= cuts;
    }
    int64_t end = part.first[QUERIES] + part.sizes[QUERIES];
    int64_t seen = smaller(larger(end + work->diagonal, 1), work->sizes[KEYS]);
    part.is_last = end == work->sizes[QUERIES];
    part.sizes[KEYS] = part.is_last ? work->sizes[KEYS] : seen;
    return part;
}

/* The piece's rows of an operand that has one for each of the QUERIES, or of the KEYS. */
static array rows_in(const piece *part, const array *x, int rows)
{
    array samples = array_slice(x, SAMPLES, part->first[SAMPLES], part->sizes[SAMPLES]);
    array heads = array_slice(&samples, HEADS, part->first[HEADS], part->sizes[HEADS]);
    return array_slice(&heads, 2, part->first[rows], part->sizes[rows]);
}

static array block_at(const attention *work, const piece *part, place start)
{
    return array_row_major(start, work->inputs[Q]->dtype, RANK, part->sizes);
}

/* block = the queries' rows of one input, times the transposed keys' rows of another */
static void add_pair_products(const attention *work, const piece *part, const array *block,
                              int query_slot, int key_slot)
{
    array left = rows_in(part, work->inputs[query_slot], QUERIES);
    array right = rows_in(part, work->inputs[key_slot], KEYS);
    array columns = transposed_matrices(&right);
    add_matmul(work->plan, block, &left, &columns, NULL);
}

static void launch_on_rows(const attention *work, const char *kernel, const array *block)
{
    enum { KEY_COST = 4 }; /* in element updates */
    queries shape = {.in_head = divisor_of(block->shape[QUERIES]),
                     .heads = divisor_of(block->shape[HEADS]),
                     .count = array_count(block) / block->shape[KEYS],
                     .keys = block->shape[KEYS]};
    int64_t items = shape.count * row_group_size(work->plan, work->sizes[KEYS]);
    recipe_launch(work->plan, work->code, kernel,
                  groups_for(work->code, items, KEY_COST * shape.keys));
    PASS_STRUCT(work->plan, shape);
    pass_array(work->plan, block);
    pass_value(work->plan, block->dtype, work->scale);
}

/* For a HEADS parameter. */
static void pass_heads(const attention *work, const piece *part, int slot)
{
    array rows = work->inputs[slot] ? rows_in(part, work->inputs[slot], QUERIES) : (array){0};
    head_strides steps;
    memcpy(steps.of, rows.strides, sizeof steps.of);
    pass_array(work->plan, &rows);
    PASS_STRUCT(work->plan, steps);
}

static void add_weights(const attention *work, const piece *part, const array *weights)
{
    add_pair_products(work, part, weights, Q, K);
    launch_on_rows(work, "weigh", weights);
    pass_heads(work, part, MASK);
    pass_long(work->plan, work->diagonal + part->first[QUERIES]);
}

/* The queries' rows of `result` = block times the keys' rows of an input */
static void add_sum_over_keys(const attention *work, const piece *part, const array *result,
                              const array *block, int slot)
{
    array rows = rows_in(part, result, QUERIES);
    array right = rows_in(part, work->inputs[slot], KEYS);
    add_matmul(work->plan, &rows, block, &right, NULL);
}

/* The keys' rows of `result` += the transposed block times the queries' rows of an input */
static void add_sum_over_queries(const attention *work, const piece *part, const array *result,
                                 const array *block, int slot)
{
    array rows = rows_in(part, result, KEYS);
    array left = transposed_matrices(block);
    array right = rows_in(part, work->inputs[slot], QUERIES);
    if (part->is_last)
        add_matmul(work->plan, &rows, &left, &right, NULL);
    else
        accumulate_matmul(work->plan, &rows, &left, &right);
}

void plan_attention(recipe *plan, const call *request)
{
    attention work = begin_attention(plan, request, request->keep_state);
    for (int64_t index = 0; index < work.piece_count && !recipe_failed(plan); index++) {
        piece part = piece_at(&work, index);
        array weights = block_at(&work, &part, work.weights);
        add_weights(&work, &part, &weights);
        add_sum_over_keys(&work, &part, request->outputs[0], &weights, V);
    }
}

void plan_attention_gradient(recipe *plan, const call *request)
{
    attention work = begin_attention(plan, request, true);
    place room = scratch_array(plan, request->inputs[Q]->dtype, RANK, work.piece_sizes).place;
    for (int64_t index = work.piece_count - 1; index >= 0 && !recipe_failed(plan); index--) {
        piece part = piece_at(&work, index);
        array weights = block_at(&work, &part, work.weights);
        if (work.piece_count > 1)
            add_weights(&work, &part, &weights);
        add_sum_over_queries(&work, &part, request->outputs[V], &weights, DY);

        array gradients = block_at(&work, &part, room);
        add_pair_products(&work, &part, &gradients, DY, V);
        launch_on_rows(&work, "weigh_gradient", &gradients);
        pass_array(plan, &weights);
        pass_heads(&work, &part, Y);
        pass_heads(&work, &part, DY);
        pass_long(plan, request->inputs[Y]->shape[3]);
        add_sum_over_keys(&work, &part, request->outputs[Q], &gradients, K);
        add_sum_over_queries(&work, &part, request->outputs[K], &gradients, Q);
    }
}
