/* singa_attention. */
#include "differences.h"
#include "refusals.h"

enum { Q, K, V, TRAINED_MASK };
typedef enum masking { UNMASKED, BOOL_MASK, FLOAT_MASK, LEARNED_MASK, MASKING_COUNT } masking;

static singa_attention_options options_of(const problem *drawn, singa_tensor *const *inputs)
{
    singa_attention_options options = *(const singa_attention_options *)drawn->details;
    if (inputs[TRAINED_MASK])
        options.mask = inputs[TRAINED_MASK];
    return options;
}

static singa_tensor *attention(const problem *drawn, singa_tensor *const *inputs)
{
    singa_attention_options options = options_of(drawn, inputs);
    return singa_attention(scope, inputs[Q], inputs[K], inputs[V], &options);
}

static singa_tensor *causal_factors(int64_t queries, int64_t keys, int64_t diagonal)
{
    array seen = new_array(SINGA_SHAPE(queries, keys));
    for (int64_t position = 0; position < seen.count; position++)
        seen.values[position] = position % keys <= position / keys + diagonal;
    return singa_tensor_from(scope, SINGA_FLOAT64, seen.shape, seen.values);
}

/* Masks multiply the exponentials here. A tiny floor under their sum leaves a blind query 0. */
static singa_tensor *attention_definition(const problem *drawn, singa_tensor *const *inputs)
{
    singa_attention_options options = options_of(drawn, inputs);
    double depth = (double)singa_tensor_size(inputs[Q], -1);
    double scale = options.scale < 0 ? 1 / sqrt(depth) : options.scale;
    singa_tensor *scores =
        singa_matmul(scope, inputs[Q], singa_transpose(scope, inputs[K], -1, -2));
    singa_tensor *powers = singa_exp(scope, singa_mul(scope, scores, singa_scalar(scope, scale)));
    if (options.mask) {
        singa_tensor *mask = singa_cast(scope, options.mask, SINGA_FLOAT64);
        bool added = singa_tensor_dtype(options.mask) != SINGA_BOOL;
        powers = singa_mul(scope, powers, added ? singa_exp(scope, mask) : mask);
    }
    if (options.causal)
        powers = singa_mul(scope, powers,
                           causal_factors(singa_tensor_size(scores, -2),
                                          singa_tensor_size(scores, -1), options.diagonal));
    singa_tensor *total = singa_sum(scope, powers, SINGA_AXES(-1), true);
    total = singa_add(scope, total, singa_scalar(scope, 1e-100));
    return singa_matmul(scope, singa_div(scope, powers, total), inputs[V]);
}

static singa_shape with_matrix(singa_shape leading, int64_t rows, int64_t columns)
{
    leading.sizes[leading.rank++] = rows;
    leading.sizes[leading.rank++] = columns;
    return leading;
}

static singa_tensor *draw_float_mask(singa_shape shape)
{
    array mask = random_array(SINGA_FLOAT32, shape, -1, 1);
    for (int64_t position = 0; position < mask.count; position++) {
        if (one_in(choices, 3))
            mask.values[position] = -INFINITY;
    }
    return strided(SINGA_FLOAT32, shape, mask.values);
}

static problem draw_attention(int turn, singa_attention_options *options)
{
    problem drawn = {.compute = attention, .input_count = 3, .details = options};
    singa_shape leading = random_shape(turn % 3, turn % 3, 2);
    int64_t queries = tap_random_between(1, 3);
    int64_t keys = tap_random_between(2, 4);
    int64_t depth = tap_random_between(1, 3);
    drawn.shapes[Q] = with_matrix(leading, queries, depth);
    drawn.shapes[K] = with_matrix(leading, keys, depth);
    drawn.shapes[V] = with_matrix(leading, keys, 2);
    singa_shape *shared = &drawn.shapes[tap_random_between(Q, V)];
    *shared = with_matrix(shrink_for_broadcast(leading), shared->sizes[leading.rank],
                          shared->sizes[leading.rank + 1]);

    *options = SINGA_ATTENTION_DEFAULTS;
    options->causal = one_in(choices, 2);
    options->diagonal = tap_random_between(-1, 2);
    if (one_in(choices, 3))
        options->scale = 0.75;
    singa_shape mask = shrink_for_broadcast(with_matrix(leading, queries, keys));
    masking kind = (masking)(turn % MASKING_COUNT);
    if (kind == BOOL_MASK)
        options->mask = random_array(SINGA_BOOL, mask, 0, 1).tensor;
    else if (kind == FLOAT_MASK)
        options->mask = draw_float_mask(mask);
    else if (kind == LEARNED_MASK)
        drawn.shapes[drawn.input_count++] = mask;
    return drawn;
}

static void attention_follows_its_definition(void)
{
    for (int turn = 0; turn < 36; turn++) {
        singa_attention_options options;
        problem drawn = draw_attention(turn, &options);
        drawn.definition = attention_definition;
        check_problem(&drawn);
    }
}

static void attention_with_dropout_has_the_right_gradients(void)
{
    for (int turn = 0; turn < 12; turn++) {
        singa_attention_options options;
        problem drawn = draw_attention(turn, &options);
        options.dropout = 0.25;
        check_problem(&drawn);
    }
}

/* With equal scores and v the identity, the result is the weights. */
static void dropout_zeroes_single_weights_and_scales_the_rest(void)
{
    enum { KEYS = 4, QUERIES = 500 };
    array identity = new_array(SINGA_SHAPE(KEYS, KEYS));
    for (int64_t key = 0; key < KEYS; key++)
        identity.values[key * KEYS + key] = 1;
    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    options.dropout = 0.25;
    singa_seed(scope, 1);
    array weights = read_array(
        singa_attention(scope, ZEROS(QUERIES, 2), ZEROS(KEYS, 2),
                        strided(SINGA_FLOAT32, identity.shape, identity.values), &options));
    double dropped = 0;
    for (int64_t position = 0; position < weights.count; position++) {
        if (weights.values[position] == 0)
            dropped++;
        else if (!CHECK_NEAR(weights.values[position], 1 / (0.75 * KEYS), 1e-6))
            return;
    }
    CHECK_NEAR(dropped / (QUERIES * KEYS), 0.25, 0.05);
}

static void no_keys_give_zeros_and_merging_heads_needs_no_copy(void)
{
    CHECK_ARRAY(singa_attention(scope, ZEROS(2, 3), ZEROS(0, 3), ZEROS(0, 4), NULL),
                new_array(SINGA_SHAPE(2, 4)), 0);
    singa_tensor *heads = ZEROS(2, 3, 5, 4);
    singa_tensor *y = singa_attention(scope, heads, heads, heads, NULL);
    CHECK_EQUAL(singa_tensor_stride(y, 1), 4);
    CHECK_EQUAL(singa_tensor_stride(y, 2), 12);
}

static void bad_attention_is_refused(void)
{
    singa_tensor *x = ZEROS(2, 3);
    CHECK_REFUSED(singa_attention(scope, x, ZEROS(2, 4), x, NULL), "attention", "[2, 3]", "[2, 4]");
    CHECK_REFUSED(singa_attention(scope, x, x, ZEROS(5, 3), NULL), "attention", "[5, 3]");
    CHECK_REFUSED(singa_attention(scope, ZEROS(3), x, x, NULL), "attention", "[3]");
    CHECK_REFUSED(singa_attention(scope, ZEROS(1, 1, 1, 2, 3), x, x, NULL), "two leading axes");
    CHECK_REFUSED(singa_attention(scope, ZEROS(2, 2, 3), ZEROS(3, 2, 3), x, NULL), "[3, 2, 3]");
    CHECK_REFUSED(singa_attention(scope, x, NULL, x, NULL), "attention", "NULL");
    CHECK_REFUSED(singa_attention(scope, x, singa_cast(scope, x, SINGA_FLOAT64), x, NULL),
                  "attention", "float64");

    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    options.mask = ZEROS(3, 2);
    CHECK_REFUSED(singa_attention(scope, x, x, x, &options), "mask", "[3, 2]");
    options.mask = VECTOR(SINGA_INT64, 0, 1);
    CHECK_REFUSED(singa_attention(scope, x, x, x, &options), "mask", "int64");
    options.mask = NULL;
    options.dropout = 1.5;
    CHECK_REFUSED(singa_attention(scope, x, x, x, &options), "dropout", "1.5");
}

int main(void)
{
    RUN_IN_SCOPE(attention_follows_its_definition);
    RUN_IN_SCOPE(attention_with_dropout_has_the_right_gradients);
    RUN_IN_SCOPE(dropout_zeroes_single_weights_and_scales_the_rest);
    RUN_IN_SCOPE(no_keys_give_zeros_and_merging_heads_needs_no_copy);
    RUN_IN_SCOPE(bad_attention_is_refused);
    return tap_finish();
}
