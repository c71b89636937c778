/* Random sparse tensors, and their products worked out one nonzero at a time. */
#include "sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

singa_scope *scope;
static void (*current_test)(void);

static void run_current(void)
{
    current_test();
    CHECK_OK(scope);
    singa_scope_reset(scope);
}

void run_in_scope(const char *name, void (*test)(void))
{
    current_test = test;
    tap_run(name, run_current);
}

static void *cleared(int64_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        abort();
    return memory;
}

singa_tensor *draw_factor(const struct sample *sample, int mode)
{
    singa_shape shape = SINGA_SHAPE(sample->nonzeros.sizes[mode], sample->options.rank);
    double *numbers = cleared(shape.sizes[0] * shape.sizes[1], sizeof *numbers);
    for (int64_t at = 0; at < shape.sizes[0] * shape.sizes[1]; at++)
        numbers[at] = tap_random_real(-1, 1);
    singa_tensor *factor = singa_tensor_from(scope, SINGA_FLOAT64, shape, numbers);
    free(numbers);
    return singa_cast(scope, factor, sample->options.dtype);
}

struct sample draw_sample(singa_shape sizes, int64_t count, singa_dtype dtype, int64_t rank)
{
    struct sample sample = {{sizes.rank, .count = count}, .options = {dtype, .rank = rank}};
    struct nonzeros *nonzeros = &sample.nonzeros;
    nonzeros->values = cleared(count, sizeof(double));
    for (int64_t at = 0; at < count; at++)
        nonzeros->values[at] = (double)tap_random_between(-32, 64) / 8;
    for (int mode = 0; mode < sizes.rank; mode++) {
        nonzeros->sizes[mode] = sizes.sizes[mode];
        nonzeros->indices[mode] = cleared(count, sizeof(int32_t));
        for (int64_t at = 0; at < count; at++)
            nonzeros->indices[mode][at] =
                (int32_t)tap_random_between(0, tap_random_between(0, sizes.sizes[mode] - 1));
        sample.factors[mode] = draw_factor(&sample, mode);
    }
    return sample;
}

void free_sample(struct sample *sample)
{
    for (int mode = 0; mode < sample->nonzeros.order; mode++)
        free(sample->nonzeros.indices[mode]);
    free(sample->nonzeros.values);
}

static void *copy_of(const void *array, int64_t count, size_t size)
{
    return memcpy(cleared(count, size), array, count * size);
}

struct nonzeros copy_nonzeros(const struct sample *sample)
{
    struct nonzeros copy = sample->nonzeros;
    for (int mode = 0; mode < copy.order; mode++)
        copy.indices[mode] = copy_of(copy.indices[mode], copy.count, sizeof(int32_t));
    copy.values = copy_of(copy.values, copy.count, sizeof(double));
    return copy;
}

struct fibres *build_sample(const struct sample *sample)
{
    struct nonzeros copy = copy_nonzeros(sample);
    return fibres_build(scope, &copy, &sample->options);
}

singa_tensor *poisoned_result(const struct sample *sample, int mode)
{
    return singa_full(scope, sample->options.dtype,
                      SINGA_SHAPE(sample->nonzeros.sizes[mode], sample->options.rank), NAN);
}

static double *read_doubles(singa_tensor *matrix)
{
    int64_t count = singa_tensor_count(matrix);
    double *numbers = cleared(count, sizeof *numbers);
    singa_read(scope, singa_cast(scope, matrix, SINGA_FLOAT64), numbers, count * sizeof *numbers);
    return numbers;
}

void check_product(const struct sample *sample, int mode, singa_tensor *result)
{
    const struct nonzeros *nonzeros = &sample->nonzeros;
    int64_t rank = sample->options.rank;
    int64_t count = nonzeros->sizes[mode] * rank;
    double *factors[FIBRES_MOST_MODES] = {0};
    for (int other = 0; other < nonzeros->order; other++)
        factors[other] = other == mode ? NULL : read_doubles(sample->factors[other]);
    double *actual = read_doubles(result);
    double *expected = cleared(count, sizeof *expected);
    double *magnitudes = cleared(count, sizeof *magnitudes);
    for (int64_t at = 0; at < nonzeros->count; at++) {
        for (int64_t column = 0; column < rank; column++) {
            double term = nonzeros->values[at];
            for (int other = 0; other < nonzeros->order; other++)
                if (other != mode)
                    term *= factors[other][nonzeros->indices[other][at] * rank + column];
            expected[nonzeros->indices[mode][at] * rank + column] += term;
            magnitudes[nonzeros->indices[mode][at] * rank + column] += fabs(term);
        }
    }
    double tolerance = sample->options.dtype == SINGA_FLOAT64 ? 1e-13 : 2e-6;
    for (int64_t at = 0; at < count; at++)
        if (!CHECK_THAT(fabs(actual[at] - expected[at]) <= tolerance * magnitudes[at],
                        "mode %d of %d, rank %" PRId64 ", element %" PRId64 ": %.17g, not %.17g",
                        mode, nonzeros->order, rank, at, actual[at], expected[at]))
            break;
    for (int other = 0; other < nonzeros->order; other++)
        free(factors[other]);
    free(actual);
    free(expected);
    free(magnitudes);
}

void check_sweep(const struct sample *sample, struct fibres *fibres)
{
    for (int mode = 0; CHECK_OK(scope) && mode < sample->nonzeros.order; mode++) {
        singa_tensor *result = poisoned_result(sample, mode);
        fibres_multiply(scope, fibres, mode, sample->factors, result);
        check_product(sample, mode, result);
    }
}
