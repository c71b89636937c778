/* The distributions' ranges, moments and frequencies. Bounds lie five deviations out, or more. */
#include "common.h"

enum { DRAWS = 40000 };

static void check_moments(singa_tensor *tensor, double mean, double variance)
{
    array x = read_array(tensor);
    double total = 0;
    double squares = 0;
    for (int64_t position = 0; position < x.count; position++) {
        total += x.values[position];
        squares += pow(x.values[position] - mean, 2);
    }
    CHECK_NEAR(total / DRAWS, mean, 5 * sqrt(variance / DRAWS));
    CHECK_NEAR(squares / DRAWS, variance, 5 * variance * sqrt(2.0 / DRAWS));
}

static void check_range(singa_tensor *x, double low, double high)
{
    CHECK(singa_item(scope, singa_min(scope, x, SINGA_ALL_AXES, false)) >= low);
    CHECK(singa_item(scope, singa_max(scope, x, SINGA_ALL_AXES, false)) < high);
}

static void uniform_and_normal_have_their_moments(void)
{
    for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BFLOAT16; dtype++) {
        singa_tensor *x = singa_uniform(scope, dtype, SINGA_SHAPE(DRAWS), -2, 4);
        CHECK_EQUAL(singa_tensor_dtype(x), dtype);
        check_moments(x, 1, 3);
        check_range(x, -2, 4);
        check_moments(singa_normal(scope, dtype, SINGA_SHAPE(DRAWS), 3, 2), 3, 4);
    }
}

static void integers_fill_their_range_exactly(void)
{
    singa_tensor *x = singa_randint(scope, SINGA_SHAPE(DRAWS), -3, 4);
    check_moments(x, 0, 4);
    check_range(x, -3, 4);
    check_moments(singa_randint(scope, SINGA_SHAPE(DRAWS), 0, INT64_MAX), 0x1p62, 0x1p126 / 12);
    int64_t value = 0;
    singa_read(scope, singa_randint(scope, SINGA_SHAPE(1), INT64_MAX - 1, INT64_MAX), &value,
               sizeof value);
    CHECK_EQUAL(value, INT64_MAX - 1);
}

static void bernoulli_follows_each_probability(void)
{
    singa_tensor *chances =
        singa_expand(scope, VECTOR(SINGA_FLOAT32, 0, 0.25, 1), SINGA_SHAPE(DRAWS, 3));
    singa_tensor *x = singa_bernoulli(scope, chances);
    check_moments(singa_select(scope, x, 1, 0), 0, 0);
    check_moments(singa_select(scope, x, 1, 1), 0.25, 0.1875);
    check_moments(singa_select(scope, x, 1, 2), 1, 0);
}

static void every_permutation_is_as_likely(void)
{
    enum { SHUFFLES = 3000, ORDERS = 6 };
    int seen[3][3] = {0};
    for (int shuffle = 0; shuffle < SHUFFLES; shuffle++) {
        int64_t order[3] = {0};
        singa_read(scope, singa_randperm(scope, 3), order, sizeof order);
        if (!CHECK_EQUAL((1 << order[0]) + (1 << order[1]) + (1 << order[2]), 7))
            return;
        seen[order[0]][order[1]]++;
    }
    const double each = (double)SHUFFLES / ORDERS;
    for (int first = 0; first < 3; first++)
        for (int second = 0; second < 3; second++)
            CHECK_NEAR(seen[first][second], first == second ? 0 : each, 5 * sqrt(each));
}

static void each_replay_draws_anew(void)
{
    singa_recording_begin(scope);
    singa_tensor *drawn[] = {
        singa_retain(singa_randperm(scope, 50)),
        singa_retain(singa_randint(scope, SINGA_SHAPE(50), 5, 99)),
        singa_retain(
            singa_bernoulli(scope, singa_uniform(scope, SINGA_FLOAT32, SINGA_SHAPE(50), 0, 1)))};
    singa_plan *plan = singa_recording_end(scope, NULL);
    for (size_t index = 0; index < LENGTH(drawn); index++) {
        singa_replay(scope, plan);
        array first = read_array(drawn[index]);
        singa_replay(scope, plan);
        CHECK(memcmp(first.values, read_array(drawn[index]).values,
                     (size_t)first.count * sizeof(double)) != 0);
    }
    singa_plan_destroy(plan);
    for (size_t index = 0; index < LENGTH(drawn); index++)
        singa_release(drawn[index]);
}

static void impossible_distributions_are_refused(void)
{
    singa_shape shape = SINGA_SHAPE(2);
    REFUSED(singa_uniform(scope, SINGA_INT32, shape, 0, 1), "uniform: the dtype is int32");
    REFUSED(singa_uniform(scope, SINGA_FLOAT32, shape, 2, 1), "uniform: from 2 to 1");
    REFUSED(singa_normal(scope, SINGA_FLOAT32, shape, 0, -1), "the deviation -1");
    REFUSED(singa_randint(scope, shape, 3, 3), "randint: the range from 3 to 3");
    REFUSED(singa_randint(scope, shape, INT64_MIN, 0), "empty or too wide");
    REFUSED(singa_bernoulli(scope, VECTOR(SINGA_FLOAT32, 0, 1.5)),
            "bernoulli: a probability in [2]");
    REFUSED(singa_bernoulli(scope, VECTOR(SINGA_FLOAT32, NAN)), "not from 0 to 1");
    REFUSED(singa_randperm(scope, -1), "randperm: ");
}

int main(void)
{
    RUN_IN_SCOPE(uniform_and_normal_have_their_moments);
    RUN_IN_SCOPE(integers_fill_their_range_exactly);
    RUN_IN_SCOPE(bernoulli_follows_each_probability);
    RUN_IN_SCOPE(every_permutation_is_as_likely);
    RUN_IN_SCOPE(each_replay_draws_anew);
    RUN_IN_SCOPE(impossible_distributions_are_refused);
    return tap_finish();
}
