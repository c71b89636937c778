/* ATTENTION and ATTENTION_GRADIENT. */
#include "trial.h"

#include <inttypes.h>

enum { Q, K, V, MASK = SINGA_INPUT_MASK, Y, DY };
enum { BATCH, HEADS, QUERIES, KEYS, DEPTH, WIDTH, SIZE_COUNT };

typedef struct heads {
    singa_attention_parameters parameters;
    singa_dtype dtype;
    int64_t sizes[SIZE_COUNT];
    int64_t query_count; /* in all heads */
    axis_order order;    /* of the outputs */
    request forward;
    number *weights; /* [B, H, L, S] */
} heads;

static form head_form(const heads *drawn, const char *name, int rows, int columns)
{
    const int64_t *sizes = drawn->sizes;
    return (form){name, drawn->dtype,
                  SINGA_SHAPE(sizes[BATCH], sizes[HEADS], sizes[rows], sizes[columns]),
                  .order = drawn->order};
}

static void draw_head_sizes(conform_trial *trial, int64_t *sizes)
{
    /* Products in each matrix multiplication. */
    enum { SMALL_BUDGET = 40000, LARGE_BUDGET = 1500000 };
    int64_t budget = trial->large ? LARGE_BUDGET : SMALL_BUDGET;
    int64_t work = 0;
    do {
        sizes[BATCH] = draw_between(trial, 1, 3);
        sizes[HEADS] = draw_between(trial, 1, 4);
        sizes[QUERIES] = draw_width(trial, 521);
        sizes[KEYS] = one_in(trial, 2) ? sizes[QUERIES] : draw_width(trial, 521);
        sizes[DEPTH] = draw_width(trial, 129);
        sizes[WIDTH] = unusual(trial, 2) ? draw_size(trial, 129) : sizes[DEPTH];
        /* A score costs the reference about as much as sixteen products. */
        work = sizes[BATCH] * sizes[HEADS] * sizes[QUERIES] * sizes[KEYS] *
               (sizes[DEPTH] + sizes[WIDTH] + 16) / 2;
    } while (work > budget || (trial->large && work < budget / 4));
    if (trial->empty)
        sizes[draw_between(trial, 0, SIZE_COUNT - 1)] = 0;
}

/* Some rows hide every key, and some their first keys, which a running maximum must survive. */
static operand *draw_mask(conform_trial *trial, const heads *drawn)
{
    static const uint32_t broadcasts[] = {0, 1 << HEADS, 1 << BATCH | 1 << HEADS,
                                          1 << HEADS | 1 << QUERIES};
    form wanted = head_form(drawn, "mask", QUERIES, KEYS);
    wanted.order = ROW_MAJOR;
    wanted.broadcast = DRAW_FROM(trial, broadcasts);
    operand *mask = draw_input(trial, wanted);
    number hidden = exactly(one_in(trial, 5) ? -1000 : -INFINITY);
    int64_t keys = drawn->sizes[KEYS];
    for (int64_t query = 0; query < drawn->query_count; query++) {
        int64_t first_seen = one_in(trial, 3) ? draw_between(trial, 0, 2 * keys) : 0;
        for (int64_t key = 0; key < keys; key++) {
            if (key < first_seen || one_in(trial, 4))
                mask->values[query * keys + key] = hidden;
        }
    }
    settle(mask);
    return mask;
}

static void draw_parameters(conform_trial *trial, heads *drawn)
{
    /* The largest makes scores whose exponentials overflow. */
    static const double scales[] = {1, -0.5, 0, 40};
    const int64_t *sizes = drawn->sizes;
    singa_attention_parameters *parameters = &drawn->parameters;
    parameters->scale =
        unusual(trial, 3) ? DRAW_FROM(trial, scales) : 1 / sqrt(fmax((double)sizes[DEPTH], 1));
    describe(trial, "scale %g", parameters->scale);
    parameters->causal = trial->number % 2;
    if (!parameters->causal)
        return;
    int64_t any = draw_between(trial, -sizes[QUERIES] - 1, sizes[KEYS] + 1);
    const int64_t diagonals[] = {0, 0, 0, -1, sizes[KEYS] - sizes[QUERIES], any, any, any};
    parameters->diagonal = trial->plain ? 0 : DRAW_FROM(trial, diagonals);
    describe(trial, ", causal from diagonal %" PRId64, parameters->diagonal);
}

static void draw_heads(conform_trial *trial, heads *drawn)
{
    static const axis_order orders[] = {ROW_MAJOR, HEADS_INSIDE, HEADS_PACKED};
    /* Four cases in 48 are what fused kernels for tensor cores take, which few are by chance. */
    if (trial->number % 48 >= 40 && trial->number % 4 < 2) {
        trial->plain = trial->tidy = true;
        trial->large = trial->number % 8 == 1;
        trial->empty = false;
        drawn->dtype = trial->number % 8 == 4 ? SINGA_FLOAT16 : SINGA_BFLOAT16;
    } else {
        drawn->dtype = draw_float_dtype(trial);
    }
    draw_head_sizes(trial, drawn->sizes);
    drawn->query_count = drawn->sizes[BATCH] * drawn->sizes[HEADS] * drawn->sizes[QUERIES];
    draw_parameters(trial, drawn);
    request *call = &drawn->forward;
    *call = (request){REQUEST(SINGA_OP_ATTENTION, drawn->parameters)};

    drawn->order = DRAW_FROM(trial, orders);
    form wanted[] = {head_form(drawn, "q", QUERIES, DEPTH), head_form(drawn, "k", KEYS, DEPTH),
                     head_form(drawn, "v", KEYS, WIDTH)};
    if (unusual(trial, 6))
        wanted[K].broadcast = wanted[V].broadcast = 1 << HEADS;
    for (int slot = Q; slot <= V; slot++)
        call->inputs[slot] = draw_input(trial, wanted[slot]);
    if (trial->number % 4 >= 2)
        call->inputs[MASK] = draw_mask(trial, drawn);
    drawn->order = unusual(trial, 4) ? ROW_MAJOR : HEADS_INSIDE;
    call->outputs[0] = draw_output(trial, head_form(drawn, "y", QUERIES, WIDTH));
}

/* The rows of k or v in the head of a query, which is counted through all heads. */
static const number *rows_for(const heads *drawn, int slot, int64_t query)
{
    const operand *input = drawn->forward.inputs[slot];
    int64_t head = query / drawn->sizes[QUERIES];
    return input->values + head * drawn->sizes[KEYS] * input->form.shape.sizes[3];
}

static number score_of(const heads *drawn, int64_t query, int64_t key)
{
    const singa_attention_parameters *parameters = &drawn->parameters;
    const operand *mask = drawn->forward.inputs[MASK];
    int64_t depth = drawn->sizes[DEPTH];
    if (parameters->causal && key > query % drawn->sizes[QUERIES] + parameters->diagonal)
        return exactly(-INFINITY);
    number score = dot(drawn->forward.inputs[Q]->values + query * depth, 1,
                       rows_for(drawn, K, query) + key * depth, 1, depth, drawn->dtype);
    score = times(score, exactly(parameters->scale), drawn->dtype);
    return mask ? plus(score, mask->values[query * drawn->sizes[KEYS] + key], drawn->dtype) : score;
}

/* An error in a score is a relative error in its weight, and by way of the total in all others. */
static void weigh_keys(const heads *drawn, int64_t query)
{
    enum { ROUNDINGS = 4 };
    int64_t keys = drawn->sizes[KEYS];
    number *row = drawn->weights + query * keys;
    double best = -INFINITY;
    for (int64_t key = 0; key < keys; key++) {
        row[key] = score_of(drawn, query, key);
        best = fmax(best, row[key].real);
    }
    sum powers = {0};
    for (int64_t key = 0; key < keys; key++) {
        if (isinf(row[key].real)) {
            row[key] = exactly(0);
            continue;
        }
        double power = exp(row[key].real - best);
        double reach = 1 + fabs(row[key].real) + fabs(best) + log((double)keys);
        double relative = row[key].error + ROUNDINGS * epsilon_of(drawn->dtype) * reach;
        row[key] = within(power, relative * power, drawn->dtype);
        add_product(&powers, row[key], exactly(1));
    }
    if (powers.terms == 0)
        return;
    number total = total_of(powers, drawn->dtype);
    number inverse = within(1 / total.real, total.error / (total.real * total.real), drawn->dtype);
    for (int64_t key = 0; key < keys; key++)
        row[key] = as_factor(times(row[key], inverse, drawn->dtype), drawn->dtype);
}

/* result = matrix right, in each head. `matrix` is [B, H, L, S], or is read as its transpose. */
static void expect_product(const heads *drawn, operand *result, const number *matrix,
                           bool transposed, const operand *right)
{
    int64_t keys = drawn->sizes[KEYS];
    int64_t rows = result->form.shape.sizes[2];
    int64_t columns = result->form.shape.sizes[3];
    int64_t inner = right->form.shape.sizes[2];
    for (int64_t position = 0; position < result->count; position++) {
        int64_t head = position / (rows * columns);
        int64_t row = position / columns % rows;
        const number *left = matrix + head * rows * inner + row * (transposed ? 1 : keys);
        result->expected[position] =
            dot(left, transposed ? keys : 1,
                right->values + head * inner * columns + position % columns, columns, inner,
                drawn->dtype);
    }
}

static bool submit_forward(conform_trial *trial, heads *drawn, bool keep_state)
{
    request *call = &drawn->forward;
    drawn->weights = allocate(trial, drawn->query_count * drawn->sizes[KEYS], sizeof(number));
    for (int64_t query = 0; query < drawn->query_count; query++)
        weigh_keys(drawn, query);
    expect_product(drawn, call->outputs[0], drawn->weights, false, call->inputs[V]);
    call->keep_state = keep_state;
    return submit(trial, call);
}

void check_attention(conform_trial *trial)
{
    heads drawn = {0};
    draw_heads(trial, &drawn);
    /* Whether a NaN shows in a query that sees no key is left open. */
    if (!drawn.forward.inputs[MASK] && drawn.parameters.diagonal >= 0)
        plant_nan(trial, drawn.forward.inputs[Q]);
    submit_forward(trial, &drawn, one_in(trial, 2));
}

/* dscore = scale weight (dy . v - dy . y) */
static void differentiate_scores(const heads *drawn, const request *call, int64_t query,
                                 number *dscores)
{
    singa_dtype dtype = drawn->dtype;
    int64_t width = drawn->sizes[WIDTH];
    const number *dy = call->inputs[DY]->values + query * width;
    number shared = dot(dy, 1, call->inputs[Y]->values + query * width, 1, width, dtype);
    for (int64_t key = 0; key < drawn->sizes[KEYS]; key++) {
        int64_t position = query * drawn->sizes[KEYS] + key;
        number dweight = dot(dy, 1, rows_for(drawn, V, query) + key * width, 1, width, dtype);
        number dscore = times(drawn->weights[position], minus(dweight, shared, dtype), dtype);
        /* A kernel may round before it scales, or after. */
        number scale = exactly(drawn->parameters.scale);
        number early = times(as_factor(dscore, dtype), scale, dtype);
        number late = as_factor(times(dscore, scale, dtype), dtype);
        dscores[position] = early.error > late.error ? early : late;
    }
}

void check_attention_gradient(conform_trial *trial)
{
    heads drawn = {0};
    draw_heads(trial, &drawn);
    if (!submit_forward(trial, &drawn, true))
        return;

    request call = drawn.forward;
    call.op = SINGA_OP_ATTENTION_GRADIENT;
    call.keep_state = false;
    call.inputs[Y] = feed_back(trial, drawn.forward.outputs[0]);
    call.inputs[DY] = draw_input(trial, head_form(&drawn, "dy", QUERIES, WIDTH));
    call.outputs[Q] = draw_output(trial, head_form(&drawn, "dq", QUERIES, DEPTH));
    call.outputs[K] = draw_output(trial, head_form(&drawn, "dk", KEYS, DEPTH));
    call.outputs[V] = draw_output(trial, head_form(&drawn, "dv", KEYS, WIDTH));
    number *dscores = allocate(trial, drawn.query_count * drawn.sizes[KEYS], sizeof *dscores);
    for (int64_t query = 0; query < drawn.query_count; query++)
        differentiate_scores(&drawn, &call, query, dscores);
    expect_product(&drawn, call.outputs[Q], dscores, false, call.inputs[K]);
    expect_product(&drawn, call.outputs[K], dscores, true, call.inputs[Q]);
    expect_product(&drawn, call.outputs[V], drawn.weights, true, call.inputs[DY]);
    submit(trial, &call);
}
