/* Multi-head attention and the transformer block against plain loops. */
#include "reference.h"

#include <stdio.h>

enum { BATCH = 2, QUERIES = 3, MOST_KEYS = 4, HEADS = 2, WIDTH = 4, HEAD_WIDTH = WIDTH / HEADS };

struct run {
    array inputs[3];
    bool causal;
    array mask; /* these two hold what is added to the scores, if they have values */
    array padding;
    int64_t hidden;
};

static double added_score(const struct run *run, int64_t sample, int64_t head, int64_t query,
                          int64_t key)
{
    double added = run->causal && key > query ? -INFINITY : 0;
    singa_shape index = SINGA_SHAPE(sample * HEADS + head, query, key);
    if (run->mask.values)
        added += run->mask.values[position_of(run->mask.shape, index)];
    if (run->padding.values)
        added += run->padding.values[position_of(run->padding.shape, SINGA_SHAPE(sample, key))];
    return added;
}

static double *head_of(array x, int64_t sample, int64_t position, int64_t head)
{
    return x.values + (sample * x.shape.sizes[1] + position) * WIDTH + head * HEAD_WIDTH;
}

static void attend_once(const struct run *run, const array *parts, int64_t sample, int64_t head,
                        int64_t query, double *mixed)
{
    int64_t keys = parts[1].shape.sizes[1];
    double weights[MOST_KEYS];
    double total = 0;
    for (int64_t key = 0; key < keys; key++) {
        double score = 0;
        for (int unit = 0; unit < HEAD_WIDTH; unit++)
            score += head_of(parts[0], sample, query, head)[unit] *
                     head_of(parts[1], sample, key, head)[unit];
        weights[key] = exp(score / sqrt(HEAD_WIDTH) + added_score(run, sample, head, query, key));
        total += weights[key];
    }
    for (int64_t key = 0; total > 0 && key < keys; key++)
        for (int unit = 0; unit < HEAD_WIDTH; unit++)
            mixed[unit] += weights[key] / total * head_of(parts[2], sample, key, head)[unit];
}

static array attend(const struct run *run, const array *inputs, const double *weight,
                    const double *bias)
{
    array parts[3];
    for (int64_t part = 0; part < 3; part++)
        parts[part] = affine(inputs[part], weight + part * WIDTH * WIDTH,
                             bias ? bias + part * WIDTH : NULL, WIDTH);
    array mixed = new_array(inputs[0].shape);
    for (int64_t sample = 0; sample < BATCH; sample++)
        for (int64_t head = 0; head < HEADS; head++)
            for (int64_t query = 0; query < QUERIES; query++)
                attend_once(run, parts, sample, head, query, head_of(mixed, sample, query, head));
    return mixed;
}

static const double *part_of(const subject *tested, const char *part, const char *tensor)
{
    char name[32];
    snprintf(name, sizeof name, "%s.%s", part, tensor);
    return parameter(tested, name);
}

static array project(const subject *tested, const char *part, array x, int64_t outputs)
{
    return affine(x, part_of(tested, part, "weight"), part_of(tested, part, "bias"), outputs);
}

/* ---- Multi-head attention ---- */

static void multihead(const subject *tested, const void *details, array *results)
{
    const struct run *run = details;
    array mixed = attend(run, run->inputs, parameter(tested, "in_proj_weight"),
                         parameter(tested, "in_proj_bias"));
    results[0] = project(tested, "out_proj", mixed, WIDTH);
}

static array random_mask(singa_shape shape)
{
    if (one_in(choices, 3))
        return random_array(SINGA_FLOAT32, shape, -2, 2);
    array mask = new_array(shape);
    for (int64_t position = 0; position < mask.count; position++)
        mask.values[position] = one_in(choices, 3);
    mask.tensor = strided(SINGA_BOOL, shape, mask.values);
    for (int64_t position = 0; position < mask.count; position++)
        mask.values[position] = mask.values[position] != 0 ? -INFINITY : 0;
    return mask;
}

enum { CAUSAL = 1, SEPARATE = 2, MASKED = 4, PADDED = 8, VARIANTS = 16 };

static void check_variant(int variant)
{
    singa_multihead_options options = SINGA_MULTIHEAD_DEFAULTS;
    options.causal = variant & CAUSAL;
    options.bias = !one_in(choices, 4);
    subject tested = begin_subject(singa_multihead_layer(scope, WIDTH, HEADS, &options));
    struct run run = {.causal = options.causal};
    int64_t keys = variant & SEPARATE ? MOST_KEYS : QUERIES;
    run.inputs[0] = add_input(&tested, SINGA_SHAPE(BATCH, QUERIES, WIDTH));
    for (int part = 1; part < 3; part++)
        run.inputs[part] = variant & SEPARATE ? add_input(&tested, SINGA_SHAPE(BATCH, keys, WIDTH))
                                              : run.inputs[0];
    if (variant & MASKED)
        run.mask =
            random_mask(one_in(choices, 2) ? SINGA_SHAPE(QUERIES, keys)
                                           : SINGA_SHAPE((int64_t)BATCH * HEADS, QUERIES, keys));
    if (variant & PADDED)
        run.padding = random_mask(SINGA_SHAPE(BATCH, keys));

    singa_tensor *y[MOST_RESULTS] = {0};
    if (variant & ~CAUSAL)
        y[0] = singa_multihead_forward(scope, tested.module, run.inputs[0].tensor,
                                       run.inputs[1].tensor, run.inputs[2].tensor, run.mask.tensor,
                                       run.padding.tensor, SINGA_TRAINING);
    else
        y[0] = singa_forward(scope, tested.module, run.inputs[0].tensor, SINGA_TRAINING);
    check_subject(&tested, y, multihead, &run);
}

static void multihead_matches_its_formula(void)
{
    for (int trial = 0; trial < 3 * VARIANTS && !tap_is_failing(); trial++) {
        check_variant(trial % VARIANTS);
        if (tap_is_failing())
            tap_note("variant %d", trial % VARIANTS);
    }
}

static void a_query_that_sees_no_key_gives_zeros(void)
{
    singa_module *layer = singa_multihead_layer(scope, WIDTH, HEADS, NULL);
    /* Scores of about 1e4 would overflow a softmax that is not shifted. */
    singa_tensor *x = random_array(SINGA_FLOAT32, SINGA_SHAPE(2, 2, WIDTH), -200, 200).tensor;
    singa_tensor *padding = strided(SINGA_BOOL, SINGA_SHAPE(2, 2), VALUES(1, 1, 0, 0));
    singa_tensor *y = singa_multihead_forward(scope, layer, x, x, x, NULL, padding, SINGA_TRAINING);
    array values = read_array(y);
    for (int64_t position = 0; position < values.count; position++) {
        CHECK(isfinite(values.values[position]));
        CHECK_EQUAL(values.values[position] == 0, position < values.count / 2);
    }
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    singa_tensor *gradient = singa_grad(singa_module_tensor(layer, "in_proj_weight"));
    CHECK(isfinite(singa_item(scope, singa_sum(scope, gradient, SINGA_ALL_AXES, false))));
    singa_module_destroy(layer);
}

/* ---- The block ---- */

static array normalize(const subject *tested, const char *part, array x)
{
    array y = new_array(x.shape);
    for (int64_t start = 0; start < x.count; start += WIDTH) {
        const double *row = x.values + start;
        double mean = 0;
        double variance = 0;
        for (int unit = 0; unit < WIDTH; unit++)
            mean += row[unit] / WIDTH;
        for (int unit = 0; unit < WIDTH; unit++)
            variance += (row[unit] - mean) * (row[unit] - mean) / WIDTH;
        for (int unit = 0; unit < WIDTH; unit++)
            y.values[start + unit] =
                (row[unit] - mean) / sqrt(variance + 1e-5) * part_of(tested, part, "weight")[unit] +
                part_of(tested, part, "bias")[unit];
    }
    return y;
}

static array add_to(array branch, array x)
{
    for (int64_t position = 0; position < x.count; position++)
        branch.values[position] += x.values[position];
    return branch;
}

static void transformer(const subject *tested, const void *details, array *results)
{
    const struct run *run = details;
    array normal = normalize(tested, "norm1", run->inputs[0]);
    array mixed = attend(run, (array[]){normal, normal, normal}, parameter(tested, "qkv.weight"),
                         parameter(tested, "qkv.bias"));
    array x = add_to(project(tested, "out", mixed, WIDTH), run->inputs[0]);
    array wide = project(tested, "up", normalize(tested, "norm2", x), run->hidden);
    for (int64_t position = 0; position < wide.count; position++) {
        double value = wide.values[position];
        wide.values[position] =
            value / 2 * (1 + tanh(sqrt(2 / M_PI) * (value + 0.044715 * value * value * value)));
    }
    results[0] = add_to(project(tested, "down", wide, WIDTH), x);
}

static void the_block_matches_its_formula(void)
{
    for (int variant = 0; variant < 4; variant++) {
        singa_transformer_options options = SINGA_TRANSFORMER_DEFAULTS;
        options.causal = variant & CAUSAL;
        options.hidden = variant < 2 ? 0 : 5;
        subject tested = begin_subject(singa_transformer_layer(scope, WIDTH, HEADS, &options));
        struct run run = {.causal = options.causal, .hidden = variant < 2 ? 4 * WIDTH : 5};
        run.inputs[0] = add_input(&tested, SINGA_SHAPE(BATCH, QUERIES, WIDTH));
        singa_tensor *y[MOST_RESULTS] = {
            singa_forward(scope, tested.module, run.inputs[0].tensor, SINGA_TRAINING)};
        check_subject(&tested, y, transformer, &run);
    }
}

static void dropout_acts_in_training_alone(void)
{
    array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(BATCH, QUERIES, WIDTH), -1, 1);
    struct run run = {.inputs = {x, x, x}, .hidden = (int64_t)4 * WIDTH};

    singa_transformer_options block = SINGA_TRANSFORMER_DEFAULTS;
    block.dropout = 1;
    subject tested = begin_subject(singa_transformer_layer(scope, WIDTH, HEADS, &block));
    CHECK_ARRAY(singa_forward(scope, tested.module, x.tensor, SINGA_TRAINING), x, 0);
    singa_tensor *y[MOST_RESULTS] = {
        singa_forward(scope, tested.module, x.tensor, SINGA_EVALUATION)};
    check_subject(&tested, y, transformer, &run);

    singa_multihead_options heads = SINGA_MULTIHEAD_DEFAULTS;
    heads.dropout = 1;
    heads.bias = false;
    tested = begin_subject(singa_multihead_layer(scope, WIDTH, HEADS, &heads));
    CHECK_ARRAY(singa_forward(scope, tested.module, x.tensor, SINGA_TRAINING), new_array(x.shape),
                0);
    y[0] = singa_forward(scope, tested.module, x.tensor, SINGA_EVALUATION);
    check_subject(&tested, y, multihead, &run);
}

static void bad_input_is_named(void)
{
    CHECK(!singa_transformer_layer(scope, WIDTH, 3, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"heads\" is 3, which must divide");

    singa_module *layer = singa_multihead_layer(scope, WIDTH, HEADS, NULL);
    singa_tensor *x = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(BATCH, QUERIES, WIDTH));
    singa_tensor *integers = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(QUERIES, QUERIES));
    singa_multihead_forward(scope, layer, x, x, NULL, NULL, NULL, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "value");
    singa_multihead_forward(scope, layer, x, x, x, x, NULL, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be [3, 3] or [4, 3, 3]");
    singa_multihead_forward(scope, layer, x, x, x, integers, NULL, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the mask is int64");
    singa_multihead_forward(scope, layer, x, x, x, NULL, x, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the padding is [2, 3, 4], but must be [2, 3]");
    singa_multihead_forward(scope, NULL, x, x, x, NULL, NULL, SINGA_EVALUATION);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not a multihead");
    singa_module_destroy(layer);
}

int main(void)
{
    RUN_IN_SCOPE(multihead_matches_its_formula);
    RUN_IN_SCOPE(a_query_that_sees_no_key_gives_zeros);
    RUN_IN_SCOPE(the_block_matches_its_formula);
    RUN_IN_SCOPE(dropout_acts_in_training_alone);
    RUN_IN_SCOPE(bad_input_is_named);
    return tap_finish();
}
