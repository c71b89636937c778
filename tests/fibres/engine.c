/* The sparse engine, from coordinates to products. */
#include "sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void check_and_free(struct sample sample)
{
    struct fibres *fibres = build_sample(&sample);
    check_sweep(&sample, fibres);
    fibres_destroy(fibres);
    free_sample(&sample);
}

static void every_order_and_dtype_matches_the_reference(void)
{
    for (int round = 0; round < (tap_is_quick() ? 14 : 56); round++) {
        singa_shape sizes = {.rank = 2 + round % 7};
        for (int mode = 0; mode < sizes.rank; mode++)
            sizes.sizes[mode] = tap_random_between(1, tap_random_between(0, 1) ? 4 : 90);
        int64_t count = tap_random_between(1, 1500);
        singa_dtype dtype = round % 2 ? SINGA_FLOAT32 : SINGA_FLOAT64;
        check_and_free(draw_sample(sizes, count, dtype, tap_random_between(1, 12)));
    }
}

static void every_rank_matches_the_reference(void)
{
    for (int rank = 1; rank <= 140; rank += rank < 70 && !tap_is_quick() ? 1 : 7) {
        singa_shape sizes = SINGA_SHAPE(9, 30, 7, 11);
        sizes.rank = 2 + rank % 3;
        check_and_free(draw_sample(sizes, 60, SINGA_FLOAT32, rank));
        check_and_free(draw_sample(sizes, 60, SINGA_FLOAT64, rank));
    }
}

static void no_nonzeros_give_zeros(void)
{
    check_and_free(draw_sample(SINGA_SHAPE(3, 4, 5), 0, SINGA_FLOAT64, 3));
    check_and_free(draw_sample(SINGA_SHAPE(0, 4, 0), 0, SINGA_FLOAT32, 3));
}

static void repeats_are_summed_and_counted(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(6, 5, 7), 400, SINGA_FLOAT64, 2);
    struct nonzeros *nonzeros = &sample.nonzeros;
    double dense[6 * 5 * 7] = {0};
    bool present[COUNT_OF(dense)] = {0};
    for (int sorted = 0; sorted < 2; sorted++) {
        memset(dense, 0, sizeof dense);
        memset(present, 0, sizeof present);
        for (int at = 0; at < nonzeros->count; at++) {
            int cell = sorted ? at / 3 : (int)tap_random_between(0, COUNT_OF(dense) - 1);
            nonzeros->indices[0][at] = cell / 35;
            nonzeros->indices[1][at] = cell / 7 % 5;
            nonzeros->indices[2][at] = cell % 7;
            dense[cell] += nonzeros->values[at];
            present[cell] = true;
        }
        struct fibres_facts expected = {0};
        for (size_t cell = 0; cell < COUNT_OF(dense); cell++) {
            expected.nonzeros += present[cell];
            expected.squared_norm += dense[cell] * dense[cell];
        }
        struct fibres *fibres = build_sample(&sample);
        CHECK_EQUAL(fibres_facts(fibres).nonzeros, expected.nonzeros);
        CHECK_EQUAL(fibres_facts(fibres).duplicates, nonzeros->count - expected.nonzeros);
        CHECK_NEAR(fibres_facts(fibres).squared_norm, expected.squared_norm, 0);
        check_sweep(&sample, fibres);
        fibres_destroy(fibres);
    }
    free_sample(&sample);
}

static void the_norm_is_that_of_the_stored_values(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(1, 1), 2, SINGA_FLOAT32, 1);
    sample.nonzeros.values[0] = 0.1;
    sample.nonzeros.values[1] = 0.6;
    struct fibres *fibres = build_sample(&sample);
    CHECK_NEAR(fibres_facts(fibres).squared_norm, (double)0.7F * (double)0.7F, 0);
    fibres_destroy(fibres);
    free_sample(&sample);
}

/* Large enough for three threads in the sort, and with a mode that takes two digits. */
static void threads_do_not_change_a_bit(void)
{
    singa_scope *holder = scope = singa_scope_create("none");
    struct sample sample = draw_sample(SINGA_SHAPE(70000, 3, 900), 200000, SINGA_FLOAT64, 2);
    size_t bytes = sizeof(double) * 900 * 2;
    void *results[2];
    for (int round = 0; round < 2; round++) {
        singa_set_threads(round ? 3 : 1);
        scope = singa_scope_create(NULL);
        CHECK_EQUAL(singa_scope_threads(scope), round ? 3 : 1);
        struct sample moved = sample;
        for (int mode = 0; mode < 3; mode++)
            moved.factors[mode] = singa_to_device(scope, sample.factors[mode]);
        struct fibres *fibres = build_sample(&moved);
        if (round)
            check_sweep(&moved, fibres);
        singa_tensor *result = poisoned_result(&moved, 2);
        fibres_multiply(scope, fibres, 2, moved.factors, result);
        results[round] = calloc(1, bytes);
        singa_read(scope, result, results[round], bytes);
        CHECK_OK(scope);
        fibres_destroy(fibres);
        singa_scope_destroy(scope);
    }
    singa_set_threads(0);
    singa_scope_destroy(holder);
    CHECK(memcmp(results[0], results[1], bytes) == 0);
    free(results[0]);
    free(results[1]);
    free_sample(&sample);
}

static void every_setting_gives_the_same_product(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(13, 50, 14, 70), 700, SINGA_FLOAT64, 5);
    struct nonzeros copy = copy_nonzeros(&sample);
    struct source source;
    source_take(scope, &source, &copy, SINGA_FLOAT64, &(struct fibres_facts){0});
    for (int mode = tap_is_quick() ? 3 : 0; mode < 4; mode++) {
        struct job job = {&source, mode, (MODE(4) - 1) & ~MODE(mode), SINGA_FLOAT64, 5};
        struct space space = space_of(&job);
        space.least_tile_bits[(mode + 1) % 4] = 2; /* smaller than is ever worth it */
        struct setting setting = {0};
        do {
            struct layout layout;
            singa_tensor *result = poisoned_result(&sample, mode);
            layout_build(scope, &layout, &job, setting, false);
            CHECK_EQUAL(layout.tile_count > 1, setting.tile_bits > 0);
            layout_multiply(scope, &layout, sample.factors, result);
            if (setting.piece_size <= 256)
                check_product(&sample, mode, result);
            layout_free(&layout);
        } while (next_setting(&space, &setting));
    }
    source_free(&source);
    free_sample(&sample);
}

static void fibres_are_counted_closely(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(150, 20, 3000), 40000, SINGA_FLOAT32, 1);
    struct nonzeros copy = copy_nonzeros(&sample);
    struct source source;
    source_take(scope, &source, &copy, SINGA_FLOAT64, &(struct fibres_facts){0});
    for (int mode = 0; mode < 3; mode++) {
        int next = (mode + 1) % 3;
        struct source pairs;
        source_pair_modes(scope, &source, mode, next, &pairs);
        double estimate = count_distinct(scope, &source, MODE(mode) | MODE(next));
        CHECK_NEAR(estimate / (double)pairs.count, 1, 0.15);
        source_drop_mode(&source, PAIR_MODE);
        source_free(&pairs);
    }
    source_free(&source);
    free_sample(&sample);
}

static int64_t count_calls(void)
{
    int64_t calls = 0;
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        calls += strcmp(row->op, "mttkrp") == 0 ? row->calls : 0;
    return calls;
}

static void a_pair_shares_its_product_until_a_factor_changes(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(5, 4, 300), 2000, SINGA_FLOAT64, 6);
    struct fibres *fibres = build_sample(&sample);
    singa_profile_start(scope);
    check_sweep(&sample, fibres);
    CHECK_EQUAL(count_calls(), 4);

    singa_assign(scope, sample.factors[0], draw_factor(&sample, 0));
    check_sweep(&sample, fibres);
    CHECK_EQUAL(count_calls(), 4 + 3);

    singa_assign(scope, sample.factors[2], draw_factor(&sample, 2));
    check_sweep(&sample, fibres);
    sample.factors[2] = draw_factor(&sample, 2);
    check_sweep(&sample, fibres);
    CHECK_EQUAL(count_calls(), 4 + 3 + 4 + 4);
    singa_profile_stop(scope);

    for (int mode = 0; mode < 3; mode++) {
        fibres_multiply(scope, fibres, mode, sample.factors, sample.factors[mode]);
        check_product(&sample, mode, sample.factors[mode]);
    }
    fibres_destroy(fibres);
    free_sample(&sample);
}

/* The sample's values are exact in float32. */
static void a_float32_layout_takes_float64_factors(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(5, 300, 4), 2000, SINGA_FLOAT32, 6);
    struct fibres *fibres = build_sample(&sample);
    check_sweep(&sample, fibres);
    sample.options.dtype = SINGA_FLOAT64;
    for (int mode = 0; mode < 3; mode++)
        sample.factors[mode] = draw_factor(&sample, mode);
    check_sweep(&sample, fibres);
    fibres_destroy(fibres);
    free_sample(&sample);
}

static void a_layout_goes_through_plain_tensors(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(5, 4, 300), 2000, SINGA_FLOAT32, 6);
    struct fibres *original = build_sample(&sample);
    struct fibres_facts facts = fibres_facts(original);
    singa_tensor *tensors[64] = {0};
    int count = 0;
    for (; fibres_tensor(original, count); count++)
        tensors[count] = singa_clone(scope, fibres_tensor(original, count));
    fibres_destroy(original);

    struct fibres *fibres = fibres_from_tensors(scope, tensors, count);
    check_sweep(&sample, fibres);
    CHECK_EQUAL(fibres_facts(fibres).duplicates, facts.duplicates);
    CHECK_NEAR(fibres_facts(fibres).squared_norm, facts.squared_norm, 0);
    fibres_destroy(fibres);

    CHECK(!fibres_from_tensors(scope, tensors, count - 1));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "does not match");
    CHECK(!fibres_from_tensors(scope, tensors + 1, count - 1));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "does not describe");
    singa_tensor *whole = tensors[0];
    for (int64_t length = 1; length < singa_tensor_count(whole); length++) {
        tensors[0] = singa_slice(scope, whole, 0, 0, length, 1);
        CHECK(!fibres_from_tensors(scope, tensors, count));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "damaged");
    }
    tensors[0] = singa_add(scope, whole, singa_scalar(scope, 1));
    CHECK(!fibres_from_tensors(scope, tensors, count));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "version 2");
    free_sample(&sample);
}

static void bad_nonzeros_and_factors_are_refused(void)
{
    struct sample sample = draw_sample(SINGA_SHAPE(5, 6, 7), 20, SINGA_FLOAT64, 3);
    struct fibres *fibres = build_sample(&sample);
    fibres_multiply(scope, fibres, 0, sample.factors, poisoned_result(&sample, 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "mode 1 needs a matrix [5, 3], not [6, 3]");
    fibres_destroy(fibres);

    const int32_t bad[] = {-1, 6, INT32_MAX};
    for (size_t which = 0; which < COUNT_OF(bad); which++) {
        sample.nonzeros.indices[1][19] = bad[which];
        CHECK(!build_sample(&sample));
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "outside mode 2, which has 6 rows");
    }
    sample.nonzeros.sizes[1] = INT64_C(1) << 31;
    CHECK(!build_sample(&sample));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "at most 2147483647 rows");
    sample.options.rank = 0;
    CHECK(!build_sample(&sample));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a rank from 1");
    free_sample(&sample);
}

int main(void)
{
    RUN(threads_do_not_change_a_bit); /* first, since an open device keeps its threads */
    scope = singa_scope_create(NULL);
    RUN_IN_SCOPE(every_order_and_dtype_matches_the_reference);
    RUN_IN_SCOPE(every_rank_matches_the_reference);
    RUN_IN_SCOPE(no_nonzeros_give_zeros);
    RUN_IN_SCOPE(repeats_are_summed_and_counted);
    RUN_IN_SCOPE(the_norm_is_that_of_the_stored_values);
    RUN_IN_SCOPE(every_setting_gives_the_same_product);
    RUN_IN_SCOPE(fibres_are_counted_closely);
    RUN_IN_SCOPE(a_pair_shares_its_product_until_a_factor_changes);
    RUN_IN_SCOPE(a_float32_layout_takes_float64_factors);
    RUN_IN_SCOPE(a_layout_goes_through_plain_tensors);
    RUN_IN_SCOPE(bad_nonzeros_and_factors_are_refused);
    run_op_tests();
    run_tuning_tests();
    singa_scope_destroy(scope);
    return tap_finish();
}
