/* Random tensors, seeds and dropout. A statistic may be five standard errors from its value. */
#include "arrays.h"

enum { COUNT = 100000, STANDARD_ERRORS = 5 };

static const singa_dtype floats[] = {SINGA_FLOAT32, SINGA_FLOAT64, SINGA_FLOAT16, SINGA_BFLOAT16};

static double allowed(double deviation)
{
    return STANDARD_ERRORS * deviation / sqrt(COUNT);
}

static double moment(array x, int order)
{
    double total = 0;
    for (int64_t position = 0; position < x.count; position++)
        total += pow(x.values[position], order);
    return total / (double)x.count;
}

static double mean_product(const double *a, const double *b, int64_t count)
{
    double total = 0;
    for (int64_t position = 0; position < count; position++)
        total += a[position] * b[position];
    return total / (double)count;
}

/* The first of Random123's known answers for Philox4x32-10: a key and a counter of zeros. */
static void the_stream_is_philox(void)
{
    singa_tensor *words = singa_empty(scope, SINGA_INT32, SINGA_SHAPE(4));
    singa_tensor *state = VECTOR(SINGA_INT64, 0, 0);
    singa_call call = {sizeof call, SINGA_OP_RANDOM, NULL, 0, 1, 1, &state, .outputs = &words};
    singa_apply(scope, &call);
    CHECK_VALUES(words, SINGA_SHAPE(4), 0x6627e8d5, (int32_t)0xe169c58d, (int32_t)0xbc57ac4c,
                 (int32_t)0x9b00dbd8);
}

static void rand_is_uniform_and_stays_below_one(void)
{
    singa_seed(scope, tap_random());
    for (size_t index = 0; index < LENGTH(floats); index++) {
        array x = read_array(singa_rand(scope, floats[index], SINGA_SHAPE(COUNT)));
        CHECK_EQUAL(singa_tensor_dtype(x.tensor), floats[index]);
        /* A 16-bit float that is cut short loses half of its spacing on average. */
        double coarseness = singa_dtype_size(floats[index]) == 2 ? 0x1p-9 : 0;
        CHECK_NEAR(moment(x, 1), 1.0 / 2, allowed(sqrt(1.0 / 12)) + coarseness);
        CHECK_NEAR(moment(x, 2), 1.0 / 3, allowed(sqrt(4.0 / 45)) + coarseness);
        for (int64_t position = 0; position < x.count; position++)
            CHECK(x.values[position] >= 0 && x.values[position] < 1);
    }
}

static void randn_is_normal_and_uncorrelated(void)
{
    singa_seed(scope, tap_random());
    for (size_t index = 0; index < LENGTH(floats); index++) {
        array x = read_array(singa_randn(scope, floats[index], SINGA_SHAPE(COUNT / 5, 5)));
        array next = read_array(singa_randn(scope, floats[index], x.shape));
        CHECK_EQUAL(singa_tensor_dtype(x.tensor), floats[index]);
        CHECK_NEAR(moment(x, 1), 0, allowed(1));
        CHECK_NEAR(moment(x, 2), 1, allowed(sqrt(2)));
        CHECK_NEAR(moment(x, 3), 0, allowed(sqrt(15)));
        CHECK_NEAR(moment(x, 4), 3, allowed(sqrt(96)));
        CHECK_NEAR(mean_product(x.values, x.values + 1, x.count - 1), 0, allowed(1));
        CHECK_NEAR(mean_product(x.values, next.values, x.count), 0, allowed(1));
    }
}

static array draw(void)
{
    return read_array(singa_rand(scope, SINGA_FLOAT32, SINGA_SHAPE(5)));
}

static void a_seed_or_a_saved_state_repeats_the_stream(void)
{
    singa_seed(scope, 7);
    array first = draw();
    int64_t saved[2] = {0};
    singa_read(scope, singa_random_state(scope), saved, sizeof saved);
    array second = draw();
    CHECK(second.values[0] != first.values[0]);

    singa_seed(scope, 7 + (UINT64_C(1) << 63));
    CHECK(draw().values[0] != first.values[0]);
    singa_write(scope, singa_random_state(scope), saved, sizeof saved);
    CHECK_ARRAY(draw().tensor, second, 0);
    singa_seed(scope, 7);
    CHECK_ARRAY(draw().tensor, first, 0);
}

static void dropout_zeroes_its_share_and_scales_the_rest(void)
{
    const double probability = 0.3;
    singa_seed(scope, tap_random());
    array x = random_array(SINGA_FLOAT32, SINGA_SHAPE(10, 20, COUNT / 200), 1, 2);
    array y = read_array(singa_dropout(scope, x.tensor, probability));
    array again = read_array(singa_dropout(scope, x.tensor, probability));
    if (!CHECK_OK(scope))
        return;
    double dropped = 0;
    double dropped_twice = 0;
    for (int64_t position = 0; position < x.count; position++) {
        dropped += y.values[position] == 0;
        dropped_twice += y.values[position] == 0 && again.values[position] == 0;
        if (y.values[position] != 0)
            CHECK_NEAR(y.values[position], x.values[position] / (1 - probability), 1e-6);
    }
    CHECK_NEAR(dropped / COUNT, probability, allowed(0.5));
    CHECK_NEAR(dropped_twice / COUNT, probability * probability, allowed(0.3));
    CHECK_ARRAY(singa_dropout(scope, x.tensor, 0), x, 0);
    CHECK_ARRAY(singa_dropout(scope, x.tensor, 1), new_array(x.shape), 0);
}

int main(void)
{
    RUN_IN_SCOPE(the_stream_is_philox);
    RUN_IN_SCOPE(rand_is_uniform_and_stays_below_one);
    RUN_IN_SCOPE(randn_is_normal_and_uncorrelated);
    RUN_IN_SCOPE(a_seed_or_a_saved_state_repeats_the_stream);
    RUN_IN_SCOPE(dropout_zeroes_its_share_and_scales_the_rest);
    return tap_finish();
}
