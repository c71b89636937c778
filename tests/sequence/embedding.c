/* Embeddings of tokens and of positions. */
#include "reference.h"

enum { TOKENS = 5, WIDTH = 3, CONTEXT = 6 };

static void look_up(const subject *tested, const void *details, array *results)
{
    const array *tokens = details;
    results[0] = new_array(SINGA_SHAPE(tokens->shape.sizes[0], tokens->shape.sizes[1], WIDTH));
    for (int64_t position = 0; position < results[0].count; position++) {
        int64_t token = (int64_t)tokens->values[position / WIDTH];
        results[0].values[position] = parameter(tested, "weight")[token * WIDTH + position % WIDTH];
    }
}

static void tokens_select_rows(void)
{
    static const singa_dtype dtypes[] = {SINGA_INT64, SINGA_INT32, SINGA_UINT8};
    for (size_t index = 0; index < LENGTH(dtypes); index++) {
        subject tested = begin_subject(singa_embedding_layer(scope, TOKENS, WIDTH, -1));
        array tokens = array_of(SINGA_SHAPE(2, 3), VALUES(4, 0, 4, 1, 4, 3));
        singa_tensor *x = strided(dtypes[index], tokens.shape, tokens.values);
        singa_tensor *y[MOST_RESULTS] = {singa_forward(scope, tested.module, x, SINGA_TRAINING)};
        check_subject(&tested, y, look_up, &tokens);
    }
}

static void the_padding_row_starts_at_zero_and_gets_no_gradient(void)
{
    singa_module *layer = singa_embedding_layer(scope, 3, 2, 1);
    singa_tensor *weight = singa_module_tensor(layer, "weight");
    array values = read_array(weight);
    for (int64_t position = 0; position < values.count; position++)
        CHECK_EQUAL(values.values[position] == 0, position / 2 == 1);

    singa_tensor *y = singa_forward(scope, layer, VECTOR(SINGA_INT64, 1, 2, 2, 0), SINGA_TRAINING);
    singa_backward(scope, singa_sum(scope, y, SINGA_ALL_AXES, false));
    CHECK_VALUES(singa_grad(weight), SINGA_SHAPE(3, 2), 1, 1, 0, 0, 2, 2);
    singa_module_destroy(layer);
}

static void add_positions(const subject *tested, const void *details, array *results)
{
    const array *x = details;
    results[0] = new_array(x->shape);
    for (int64_t position = 0; position < x->count; position++)
        results[0].values[position] =
            x->values[position] +
            parameter(tested, "weight")[position % (x->shape.sizes[1] * WIDTH)];
}

static void positions_add_the_first_rows(void)
{
    for (int64_t length = 1; length <= CONTEXT; length++) {
        subject tested = begin_subject(singa_position_layer(scope, CONTEXT, WIDTH));
        array x = add_input(&tested, SINGA_SHAPE(2, length, WIDTH));
        singa_tensor *y[MOST_RESULTS] = {
            singa_forward(scope, tested.module, x.tensor, SINGA_TRAINING)};
        check_subject(&tested, y, add_positions, &x);
    }
}

static void bad_input_is_named(void)
{
    CHECK(!singa_embedding_layer(scope, TOKENS, WIDTH, TOKENS));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"padding\" is 5");

    singa_module *layer = singa_embedding_layer(scope, TOKENS, WIDTH, -1);
    singa_predict(scope, layer, VECTOR(SINGA_FLOAT32, 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be integers");
    singa_predict(scope, layer, VECTOR(SINGA_INT64, TOKENS));
    singa_sync(scope);
    CHECK_CONTAINS(singa_scope_error(scope), "past the end");
    singa_scope_clear_error(scope);
    singa_module_destroy(layer);

    layer = singa_position_layer(scope, CONTEXT, WIDTH);
    singa_predict(scope, layer, singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 7, WIDTH)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "7 positions, but the \"context\" is 6");
    singa_predict(scope, layer, singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 2, 1)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be [batch, length, 3]");
    singa_module_destroy(layer);
}

int main(void)
{
    RUN_IN_SCOPE(tokens_select_rows);
    RUN_IN_SCOPE(the_padding_row_starts_at_zero_and_gets_no_gradient);
    RUN_IN_SCOPE(positions_add_the_first_rows);
    RUN_IN_SCOPE(bad_input_is_named);
    return tap_finish();
}
