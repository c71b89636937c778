/* Rewrites of imported graphs. The reference is the same graph with every value among its outputs,
 * which leaves nothing to rewrite. */
#include "message.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 5, TEXT_BYTES = 512 };

typedef struct named_shape {
    const char *name;
    singa_shape shape;
} named_shape;

/* Nodes are "OUTPUT = OP INPUT... ATTRIBUTE:INTEGER,...", with ";" between them, and the last makes
 * y. An input that is a number is a scalar initializer. */
typedef struct pattern {
    const char *nodes;
    named_shape inputs[MOST_INPUTS];
    blob initializers;
    int opset;
    const char *also_output;
    bool only_for_inference;
} pattern;

static blob attribute_from(char *word)
{
    const char *name = strsep(&word, ":");
    singa_shape values = {0};
    while (word)
        values.sizes[values.rank++] = strtol(strsep(&word, ","), NULL, 10);
    bool is_list = strcmp(name, "axes") == 0 || strcmp(name, "pads") == 0;
    return is_list ? integers_attribute(name, values) : integer_attribute(name, values.sizes[0]);
}

static void append(char text[static TEXT_BYTES], const char *word)
{
    snprintf(text + strlen(text), TEXT_BYTES - strlen(text), "%s%s", *text ? " " : "", word);
}

static blob node_from(char *words, bool is_output, int *scalar_count)
{
    char line[TEXT_BYTES] = "";
    blob attributes = NOTHING;
    blob others = NOTHING;
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *end;
        float number = strtof(word, &end);
        if (strchr(word, ':')) {
            attributes = JOIN(attributes, attribute_from(word));
        } else if (*end == '\0') {
            char name[32];
            snprintf(name, sizeof name, "scalar%d", (*scalar_count)++);
            others =
                JOIN(others, initializer(name, FLOAT, SINGA_SCALAR_SHAPE, ARRAY(float, number)));
            append(line, name);
        } else {
            if (is_output && !*line && strcmp(word, "y") != 0)
                others = output(word);
            append(line, word);
        }
    }
    return JOIN(node_with(line, attributes), others);
}

static blob model_of(const pattern *one, bool is_reference)
{
    char text[TEXT_BYTES];
    snprintf(text, sizeof text, "%s", one->nodes);
    blob graph = JOIN(one->initializers, output("y"));
    if (one->also_output && !is_reference)
        graph = JOIN(graph, output(one->also_output));
    for (const named_shape *port = one->inputs; port->name; port++)
        graph = JOIN(graph, input(port->name, FLOAT, port->shape));
    int scalar_count = 0;
    for (char *rest = text; rest;)
        graph = JOIN(graph, node_from(strsep(&rest, ";"), is_reference, &scalar_count));
    return model_in_opset(one->opset ? one->opset : OPSET, graph);
}

typedef struct outcome {
    singa_tensor *y;
    singa_tensor *gradient; /* of the first input, in training */
    char kernels[TEXT_BYTES];
} outcome;

/* Such as "matmul:2 softmax:1", in the order of first use, without those that only move data. */
static void list_kernels(char text[static TEXT_BYTES])
{
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++) {
        if (strstr(text, row->op) || strstr("copy fill", row->op))
            continue;
        int64_t calls = 0;
        for (size_t later = index; singa_profile_at(scope, later); later++)
            if (strcmp(singa_profile_at(scope, later)->op, row->op) == 0)
                calls += singa_profile_at(scope, later)->calls;
        char word[64];
        snprintf(word, sizeof word, "%s:%d", row->op, (int)calls);
        append(text, word);
    }
}

static outcome run_model(const pattern *one, bool is_reference, bool for_inference)
{
    singa_tensor *inputs[MOST_INPUTS];
    size_t count = 0;
    singa_seed(scope, 1);
    for (; one->inputs[count].name; count++)
        inputs[count] = singa_randn(scope, SINGA_FLOAT32, one->inputs[count].shape);
    singa_set_requires_grad(scope, inputs[0], !for_inference);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.for_inference = for_inference;
    blob file = model_of(one, is_reference);
    singa_module *model = singa_load_model_memory(scope, file.data, file.size, &options);

    outcome result = {0};
    singa_profile_start(scope);
    singa_forward_all(scope, model, inputs, count, &result.y, 1, SINGA_EVALUATION);
    singa_profile_stop(scope);
    list_kernels(result.kernels);
    if (!for_inference) {
        singa_tensor *dy = singa_randn(scope, SINGA_FLOAT32, singa_tensor_shape(result.y));
        singa_backward(scope,
                       singa_sum(scope, singa_mul(scope, result.y, dy), SINGA_ALL_AXES, false));
        result.gradient = singa_grad(inputs[0]);
    }
    singa_module_destroy(model);
    return result;
}

/* Returns how many are NaN. */
static int check_same(const pattern *one, singa_tensor *actual, singa_tensor *expected)
{
    float values[2][MAX_TEST_VALUES];
    size_t count = (size_t)singa_tensor_count(expected);
    if (!CHECK_OK(scope) || !CHECK(count <= MAX_TEST_VALUES) ||
        !CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(actual)).text,
                        singa_format_shape(singa_tensor_shape(expected)).text))
        return 0;
    singa_read(scope, actual, values[0], count * sizeof(float));
    singa_read(scope, expected, values[1], count * sizeof(float));
    int missing = 0;
    for (size_t index = 0; index < count; index++) {
        missing += isnan(values[1][index]) != 0;
        if (!CHECK_NEAR(values[0][index], values[1][index], 2e-5 * (1 + fabsf(values[1][index])))) {
            tap_note("in %s", one->nodes);
            break;
        }
    }
    return missing;
}

/* With `kernels` NULL, the pattern must run as it is spelled. Returns how much of y is NaN. */
static int check_pattern(pattern one, const char *kernels)
{
    int missing = 0;
    for (int for_inference = 0; for_inference < 2; for_inference++) {
        outcome reference = run_model(&one, true, for_inference);
        outcome rewritten = run_model(&one, false, for_inference);
        missing = check_same(&one, rewritten.y, reference.y);
        if (!for_inference && missing == 0)
            CHECK_EQUAL(check_same(&one, rewritten.gradient, reference.gradient), 0);
        bool changes = kernels && (for_inference || !one.only_for_inference);
        const char *expected = changes ? kernels : reference.kernels;
        CHECK_THAT(strcmp(rewritten.kernels, expected) == 0, "%s ran %s, not %s", one.nodes,
                   rewritten.kernels, expected);
    }
    return missing;
}

#define SHAPED(name, ...)                                                                          \
    {                                                                                              \
        name, SINGA_SHAPE(__VA_ARGS__)                                                             \
    }
#define CHECK_RUNS(kernels, ...)                                                                   \
    CHECK_EQUAL(check_pattern((pattern){.nodes = __VA_ARGS__}, kernels), 0)
#define CHECK_STAYS(...) CHECK_RUNS(NULL, __VA_ARGS__)

/* ---- GELU ---- */

#define ROWS                                                                                       \
    {                                                                                              \
        SHAPED("x", 2, 3, 8), SHAPED("z", 2, 3, 8)                                                 \
    }
#define ERF "a = Div x 1.4142135; b = Erf a; c = Add b 1;"
#define CUBIC "s = Add x q; a = Mul s 0.7978846; b = Tanh a; c = Add 1 b;"

static void gelu_is_one_kernel(void)
{
    static const char *const spellings[] = {
        ERF "d = Mul x c; y = Mul d 0.5",
        ERF "d = Mul x 0.5; y = Mul d c",
        "a = Mul 0.70710677 x; b = Erf a; c = Add 1 b; d = Div c 2; y = Mul x d",
        "p = Pow x 3; q = Mul p 0.044715;" CUBIC "h = Mul 0.5 x; y = Mul h c",
        "p = Mul x x; r = Mul x p; q = Mul 0.044715 r;" CUBIC "h = Mul x c; y = Mul 0.5 h",
        ("p = Mul x 0.044715; q = Mul p x; s = Add 1 q; t = Mul x 0.7978846; a = Mul t s;"
         "b = Tanh a; c = Add 1 b; h = Mul 0.5 x; y = Mul h c"),
    };
    for (size_t index = 0; index < COUNT_OF(spellings); index++)
        CHECK_RUNS("pointwise:1", spellings[index], ROWS);
    CHECK_RUNS("pointwise:2", ERF "d = Mul x c; g = Mul d 0.5; y = Mul g z", ROWS);
}

static void what_is_nearly_gelu_stays(void)
{
    CHECK_STAYS(ERF "d = Mul z c; y = Mul d 0.5", ROWS);
    CHECK_STAYS(ERF "d = Mul x c; y = Mul d 0.5001", ROWS);
    CHECK_STAYS(ERF "d = Mul x c; y = Mul d 0.5", ROWS, .also_output = "b");
    CHECK_STAYS("a = Div x 1.4142; b = Erf a; c = Add b 1; d = Mul x c; y = Mul d 0.5", ROWS);
    CHECK_STAYS("a = Div x 1.4142135; b = Erf a; c = Add b 2; d = Mul x c; y = Mul d 0.5", ROWS);
    CHECK_STAYS("p = Pow x 2; q = Mul p 0.044715;" CUBIC "h = Mul 0.5 x; y = Mul h c", ROWS);
    /* This half adds an axis. */
    CHECK_STAYS(ERF "d = Mul x c; y = Mul d half", ROWS,
                initializer("half", FLOAT, SINGA_SHAPE(1, 1, 1, 1), ARRAY(float, 0.5F)));
}

/* ---- Norms ---- */

#define CENTRE(axes) "m = ReduceMean x " axes "; d = Sub x m;"
#define DEVIATION(axes) "p = Pow d 2; v = ReduceMean p " axes "; e = Add v 0.01; s = Sqrt e;"
#define NORM(axes) CENTRE(axes) DEVIATION(axes) "n = Div d s;"
#define AFFINE "t = Mul n w; y = Add b t"

static blob weight_and_bias(singa_shape weight, singa_shape bias)
{
    return JOIN(weights("w", weight), weights("b", bias));
}

static void a_norm_is_one_kernel(void)
{
    blob vectors = weight_and_bias(SINGA_SHAPE(8), SINGA_SHAPE(8));
    CHECK_RUNS("layer_norm:1", NORM("axes:-1") AFFINE, ROWS, vectors);
    CHECK_RUNS("layer_norm:1", NORM("axes:2") AFFINE, ROWS, vectors, .opset = 11);
    CHECK_RUNS("layer_norm:1", NORM("last") AFFINE, ROWS,
               JOIN(vectors, integers("last", SINGA_SHAPE(-1))), .opset = 18);
    CHECK_RUNS("layer_norm:1", NORM("axes:-2,-1") AFFINE, ROWS,
               weight_and_bias(SINGA_SHAPE(3, 8), SINGA_SHAPE(3, 8)));
    CHECK_RUNS("layer_norm:1", CENTRE("axes:-1") DEVIATION("axes:-1") "y = Div d s", ROWS);
    CHECK_RUNS("layer_norm:1",
               "p = Mul x x; v = ReduceMean p axes:-1; e = Add 1e-6 v; s = Sqrt e; r = Div 1 s;"
               "n = Mul x r; y = Mul w n",
               ROWS, vectors);
}

static void a_norm_leaves_out_what_does_not_fit(void)
{
    CHECK_RUNS("layer_norm:1 pointwise:2", NORM("axes:1") AFFINE, ROWS,
               weight_and_bias(SINGA_SHAPE(3, 1), SINGA_SHAPE(3, 1)));
    CHECK_RUNS("layer_norm:1 pointwise:1", NORM("axes:-1") "t = Mul n w; y = Add t z", ROWS,
               weights("w", SINGA_SHAPE(8)));
    /* What is centred along another axis still gets an RMS norm. */
    CHECK_RUNS("reduce:1 pointwise:2 layer_norm:1",
               CENTRE("axes:1") DEVIATION("axes:2") "y = Div d s", ROWS);
}

static void what_is_nearly_a_norm_stays(void)
{
    CHECK_STAYS(CENTRE("axes:-1") DEVIATION("axes:-1") "y = Div x s", ROWS);
    CHECK_STAYS(CENTRE("axes:-1") DEVIATION("axes:-1") "y = Div d s", ROWS, .also_output = "v");
    CHECK_STAYS(CENTRE("axes:0,2") DEVIATION("axes:0,2") "y = Div d s", ROWS);
    CHECK_STAYS(CENTRE("axes:-1") DEVIATION("axes:-1 keepdims:0") "y = Div d s",
                {SHAPED("x", 4, 4)});
    CHECK_STAYS(CENTRE("axes:-1") "p = Pow d 2; v = ReduceMean p axes:-1; r = Sqrt v; s = Add r "
                                  "0.01; y = Div d s",
                ROWS);
}

/* ---- Attention ---- */

#define HEADS SHAPED("q", 2, 3, 5, 4), SHAPED("k", 2, 3, 4, 6), SHAPED("v", 2, 3, 6, 7)
#define MASKED_HEADS                                                                               \
    {                                                                                              \
        HEADS, SHAPED("mask", 2, 1, 1, 6)                                                          \
    }
#define SCORES "p = MatMul q k; s = Div p 2;"
#define MIX "w = Softmax t axis:3; y = MatMul w v"
/* The last three turn a blind query's zeros into NaN. */
#define MASKED_KERNELS "attention:1 reduce:1 pointwise:2"
#define CHOICE_KERNELS "pointwise:4 attention:1 reduce:1"

static void attention_is_one_kernel(void)
{
    CHECK_RUNS("attention:1", "t = MatMul q k;" MIX, {HEADS});
    CHECK_RUNS("attention:1", "a = Mul q 0.7; b = Mul 0.7 k; t = MatMul a b;" MIX, {HEADS});
    CHECK_RUNS("attention:1", SCORES "u = Softmax s; w = Cast u to:1; y = MatMul w v",
               {SHAPED("q", 3, 5, 4), SHAPED("k", 4, 6), SHAPED("v", 1, 6, 7)});
    CHECK_RUNS(MASKED_KERNELS, SCORES "t = Add s mask;" MIX, MASKED_HEADS, .opset = 11);
    CHECK_RUNS(MASKED_KERNELS, SCORES "t = Add mask s;" MIX, MASKED_HEADS);
    CHECK_RUNS(CHOICE_KERNELS, SCORES "c = Less mask 0; t = Where c -3.4e38 s;" MIX, MASKED_HEADS,
               .only_for_inference = true);
    CHECK_RUNS("pointwise:5 attention:1 reduce:1",
               SCORES "c = Less mask 1; u = Where c s -inf; t = Add u mask;" MIX, MASKED_HEADS);
}

static void a_blind_query_gives_what_the_graph_says(void)
{
#define BLIND SCORES "t = Add s blind;"
    blob blind =
        initializer("blind", FLOAT, SINGA_SHAPE(5, 1), ARRAY(float, 0, 0, -INFINITY, 0, 0));
    CHECK_EQUAL(check_pattern((pattern){.nodes = BLIND MIX, {HEADS}, blind}, MASKED_KERNELS),
                2 * 3 * 7);
    pattern guarded = {.nodes = BLIND "u = Softmax t; n = IsNaN u; w = Where n 0 u; y = MatMul w v",
                       {HEADS},
                       blind};
    outcome rewritten = run_model(&guarded, false, true);
    CHECK_EQUAL(check_same(&guarded, rewritten.y, run_model(&guarded, true, true).y), 0);
    CHECK(strcmp(rewritten.kernels, "attention:1") == 0);
    /* The least finite number hides nothing if every key has it. */
    CHECK_RUNS(CHOICE_KERNELS, SCORES "c = Less mask 9; t = Where c -3.4e38 s;" MIX, MASKED_HEADS,
               .only_for_inference = true);
}

static void what_is_nearly_attention_stays(void)
{
    CHECK_STAYS(SCORES "t = Add s mask;" MIX, MASKED_HEADS, .also_output = "w");
    CHECK_STAYS(SCORES "t = Mul s mask;" MIX, MASKED_HEADS);
    CHECK_STAYS(SCORES "c = Less mask 0; t = Where c -2 s;" MIX, MASKED_HEADS);
    CHECK_STAYS("p = MatMul q k; t = Div p -2;" MIX, {HEADS});
    CHECK_STAYS(SCORES "w = LogSoftmax s; y = MatMul w v", {HEADS});
    /* These show only in a run. */
    CHECK_STAYS(SCORES "w = Softmax s axis:2; y = MatMul w v", {HEADS});
    CHECK_STAYS(SCORES "w = Softmax s axis:2; y = MatMul w v", {HEADS}, .opset = 11);
    CHECK_STAYS(SCORES "t = Add s mask; w = Softmax t; y = MatMul w v",
                {HEADS, SHAPED("mask", 2, 1, 1, 1, 6)});
    CHECK_STAYS(SCORES "w = Softmax s; y = MatMul w v",
                {SHAPED("q", 5, 4), SHAPED("k", 4, 6), SHAPED("v", 6)});
}

/* ---- Products ---- */

static void a_bias_joins_its_product(void)
{
    const char *nodes = "p = MatMul x w; y = Add b p";
    blob linear = weight_and_bias(SINGA_SHAPE(8, 3), SINGA_SHAPE(3));
    CHECK_RUNS("matmul:1", nodes, ROWS, linear);
    CHECK_RUNS("matmul:1", nodes, {SHAPED("x", 8)}, linear);
    CHECK_STAYS(nodes, ROWS, linear, .also_output = "p");
    CHECK_STAYS(nodes, ROWS, weight_and_bias(SINGA_SHAPE(8, 3), SINGA_SHAPE(3, 1)));
    CHECK_STAYS(nodes, ROWS, weight_and_bias(SINGA_SHAPE(2, 8, 3), SINGA_SHAPE(3)));
}

static void batch_norm_folds_into_its_convolution(void)
{
#define IMAGES {SHAPED("x", 2, 2, 4, 5), SHAPED("given", 2)}
#define BATCH_NORM "y = BatchNormalization c scale shift mean variance"
    singa_shape channels = SINGA_SHAPE(2);
    blob all = JOIN(weight_and_bias(SINGA_SHAPE(2, 2, 3, 3), channels), weights("scale", channels),
                    weights("shift", channels), weights("mean", channels),
                    weights("thin", SINGA_SHAPE(2, 1, 3)),
                    initializer("variance", FLOAT, channels, ARRAY(float, 1e-4F, 3)));
    CHECK_RUNS("conv:1", "c = Conv x w b pads:1,0,1,2;" BATCH_NORM, IMAGES, all,
               .only_for_inference = true);
    CHECK_RUNS("conv:1", "c = Conv x thin group:2;" BATCH_NORM, {SHAPED("x", 2, 2, 9)}, all,
               .only_for_inference = true);
    /* The other reader of the weight must not see it folded. */
    CHECK_RUNS("conv:2 pointwise:1",
               "c = Conv x w; n = BatchNormalization c scale shift mean variance; o = Conv x w; y "
               "= Add n o",
               IMAGES, all, .only_for_inference = true);
    CHECK_STAYS("c = Conv x w;" BATCH_NORM, IMAGES, all, .also_output = "c");
    CHECK_STAYS("c = Conv x w given;" BATCH_NORM, IMAGES, all);
    CHECK_STAYS("c = Conv x w; y = BatchNormalization c given shift mean variance", IMAGES, all);
    CHECK_STAYS("c = ConvTranspose x w;" BATCH_NORM, IMAGES, all);
}

/* ---- Training ---- */

static void loading_weights_undoes_a_rewrite_that_no_longer_holds(void)
{
    pattern gelu = {.nodes = ERF "d = Mul x c; y = Mul d 0.5", {SHAPED("x", 1)}};
    pattern other = {.nodes = ERF "d = Mul x c; y = Mul d 2", {SHAPED("x", 1)}};
    singa_module *model = load(model_of(&gelu, false));
    singa_module *source = load(model_of(&other, false));
    singa_tensor *x = FLOATS(SINGA_SHAPE(1), 1);
    double expected = (1 + erf(M_SQRT1_2)) / 2;
    CHECK_NEAR(singa_item(scope, singa_predict(scope, model, x)), expected, 1e-6);
    singa_save_model(scope, "other.safetensors", source);
    singa_load_weights(scope, "other.safetensors", model, NULL);
    CHECK_NEAR(singa_item(scope, singa_predict(scope, model, x)), 4 * expected, 1e-6);
    singa_module_destroy(source);
    singa_module_destroy(model);
}

void test_rewriting(void)
{
    TEST(gelu_is_one_kernel);
    TEST(what_is_nearly_gelu_stays);
    TEST(a_norm_is_one_kernel);
    TEST(a_norm_leaves_out_what_does_not_fit);
    TEST(what_is_nearly_a_norm_stays);
    TEST(attention_is_one_kernel);
    TEST(a_blind_query_gives_what_the_graph_says);
    TEST(what_is_nearly_attention_stays);
    TEST(a_bias_joins_its_product);
    TEST(batch_norm_folds_into_its_convolution);
    TEST(loading_weights_undoes_a_rewrite_that_no_longer_holds);
}
