/* Attention with more weights or keys than any conformance case has, against cpu. */
#include "../ops/arrays.h"

#include <singa/extend.h>

#include <string.h>

enum { Q, K, V, MASK, Y, DY, SLOTS };
enum { DEPTH = 3, WIDTH = 5, RESULTS = 4 /* y, dq, dk and dv */ };

static const double TOLERANCE = 1e-4;

typedef struct problem {
    singa_shape weights; /* [B, H, L, S] */
    singa_attention_parameters parameters;
    singa_shape mask; /* of rank 0 if there is none */
    bool is_whole;
} problem;

static array draw(singa_shape shape)
{
    array drawn = new_array(shape);
    for (int64_t position = 0; position < drawn.count; position++)
        drawn.values[position] = (float)tap_random_real(-2, 2);
    return drawn;
}

static array draw_heads(const problem *given, int64_t rows, int64_t columns)
{
    return draw(SINGA_SHAPE(given->weights.sizes[0], given->weights.sizes[1], rows, columns));
}

static void attend(singa_scope *where, const problem *given, const array *values,
                   singa_tensor **results)
{
    singa_tensor *inputs[SLOTS] = {NULL};
    for (int slot = 0; slot < SLOTS; slot++) {
        if (!values[slot].values)
            continue;
        singa_tensor *wide =
            singa_tensor_from(where, SINGA_FLOAT64, values[slot].shape, values[slot].values);
        inputs[slot] = singa_cast(where, wide, SINGA_FLOAT32);
    }
    if (inputs[MASK])
        inputs[MASK] = singa_expand(where, inputs[MASK], given->weights);
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_ATTENTION,
                       .parameters = &given->parameters,
                       .parameter_size = sizeof given->parameters,
                       .input_count = MASK + 1,
                       .output_count = 1,
                       .inputs = inputs,
                       .outputs = results,
                       .keep_state = true};
    singa_apply(where, &call);

    inputs[Y] = results[0];
    call.op = SINGA_OP_ATTENTION_GRADIENT;
    call.input_count = SLOTS;
    call.output_count = RESULTS - 1;
    call.outputs = results + 1;
    call.keep_state = false;
    singa_apply(where, &call);
}

static int count_kernels(const char *implementation)
{
    int count = 0;
    for (size_t index = 0; singa_profile_at(scope, index); index++)
        count += strcmp(singa_profile_at(scope, index)->implementation, implementation) == 0;
    return count;
}

static void check_against_cpu(problem given)
{
    int64_t queries = given.weights.sizes[2];
    int64_t keys = given.weights.sizes[3];
    array values[SLOTS] = {0};
    values[Q] = draw_heads(&given, queries, DEPTH);
    values[K] = draw_heads(&given, keys, DEPTH);
    values[V] = draw_heads(&given, keys, WIDTH);
    values[DY] = draw_heads(&given, queries, WIDTH);
    if (given.mask.rank)
        values[MASK] = draw(given.mask);

    singa_scope *host = singa_scope_create("cpu");
    singa_tensor *expected[RESULTS] = {NULL};
    attend(host, &given, values, expected);
    CHECK_OK(host);

    singa_tensor *actual[RESULTS] = {NULL};
    singa_profile_start(scope);
    attend(scope, &given, values, actual);
    singa_profile_stop(scope);
    CHECK_EQUAL(count_kernels(given.is_whole ? "whole" : "pieces"), 2);
    for (int index = 0; index < RESULTS; index++)
        CHECK_ARRAY(actual[index], read_array(singa_to_device(scope, expected[index])), TOLERANCE);
    singa_scope_destroy(host);
}

static void pieces_of_samples(void)
{
    check_against_cpu((problem){.weights = SINGA_SHAPE(23, 2, 201, 250),
                                .parameters = {.scale = 0.5, .causal = true},
                                .mask = SINGA_SHAPE(23, 1, 1, 250)});
}

static void pieces_of_heads(void)
{
    check_against_cpu((problem){.weights = SINGA_SHAPE(2, 11, 401, 500),
                                .parameters = {.scale = 0.5},
                                .mask = SINGA_SHAPE(2, 11, 1, 500)});
}

static void pieces_of_queries(void)
{
    check_against_cpu((problem){.weights = SINGA_SHAPE(1, 2, 1301, 1700),
                                .parameters = {.scale = 1, .causal = true, .diagonal = 7},
                                .mask = SINGA_SHAPE(1, 1, 1301, 1700)});
}

static void pieces_that_see_no_key(void)
{
    check_against_cpu((problem){.weights = SINGA_SHAPE(1, 1, 2003, 1100),
                                .parameters = {.scale = 1, .causal = true, .diagonal = -1200}});
}

/* Past 1024 keys, the GPU style gives a row a whole group. Oclgrind can afford this one. */
static void wide_rows(void)
{
    check_against_cpu((problem){.weights = SINGA_SHAPE(1, 1, 3, 1031),
                                .parameters = {.scale = 1, .causal = true, .diagonal = 1027},
                                .mask = SINGA_SHAPE(1, 1, 1, 1031),
                                .is_whole = true});
}

int main(void)
{
    RUN_IN_SCOPE(pieces_of_samples);
    RUN_IN_SCOPE(pieces_of_heads);
    RUN_IN_SCOPE(pieces_of_queries);
    RUN_IN_SCOPE(pieces_that_see_no_key);
    RUN_IN_SCOPE(wide_rows);
    return tap_finish();
}
