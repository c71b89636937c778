/* A trial's memory, its report and its seeded choices. */
#include "trial.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Elements in a drawn shape. The larger passes the point where a kernel starts its threads. */
enum { SMALL_BUDGET = 1500, LARGE_BUDGET = 80000 };

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

conform_trial begin_trial(singa_scope *scope, uint64_t seed)
{
    conform_trial begun = {.scope = scope, .random_state = seed};
    begun.random_state = draw_bits(&begun);
    begun.tidy = one_in(&begun, 2);
    begun.empty = one_in(&begun, 40);
    begun.ties = one_in(&begun, 5);
    begun.special = one_in(&begun, 4);
    return begun;
}

/* By number, so that every op has its share in each round. The periods are primes, and thus in no
 * step with the forms that the ops choose by number. */
void number_trial(conform_trial *trial, int case_number)
{
    trial->number = case_number;
    trial->plain = case_number % 7 == 1 || case_number % 7 == 4;
    trial->large = case_number % 13 == 1;
    trial->repeats = case_number % 11 == 1 || case_number % 11 == 4;
    trial->tidy = trial->plain || one_in(trial, 3);
    trial->empty &= !trial->plain && !trial->large;
}

void end_trial(conform_trial *trial)
{
    while (trial->blocks) {
        block *next = trial->blocks->next;
        free(trial->blocks);
        trial->blocks = next;
    }
}

void *allocate(conform_trial *trial, int64_t count, size_t size)
{
    block *made = calloc(1, sizeof *made + (size_t)count * size);
    if (!made) {
        fprintf(stderr, "conform: no memory for a reference\n");
        exit(EXIT_FAILURE);
    }
    made->next = trial->blocks;
    trial->blocks = made;
    return made->data;
}

void describe(conform_trial *trial, const char *format, ...)
{
    char *text = trial->result.description;
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, sizeof trial->result.description - used, format, arguments);
    va_end(arguments);
}

void conclude(conform_trial *trial, conform_outcome outcome, const char *format, ...)
{
    if (trial->result.outcome != CONFORM_PASSED)
        return;
    trial->result.outcome = outcome;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->result.reason, sizeof trial->result.reason, format, arguments);
    va_end(arguments);
}

/* SplitMix64. */
uint64_t draw_bits(conform_trial *trial)
{
    trial->random_state += 0x9e3779b97f4a7c15U;
    uint64_t bits = trial->random_state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t draw_between(conform_trial *trial, int64_t low, int64_t high)
{
    /* No range has more than 2^32 values, and a product is quicker than a remainder. */
    return low + (int64_t)((draw_bits(trial) >> 32) * (uint64_t)(high - low + 1) >> 32);
}

double draw_real(conform_trial *trial, double low, double high)
{
    return low + (high - low) * ((double)(draw_bits(trial) >> 11) * 0x1p-53);
}

bool one_in(conform_trial *trial, int odds)
{
    return draw_between(trial, 1, odds) == 1;
}

bool unusual(conform_trial *trial, int odds)
{
    return !trial->plain && one_in(trial, odds);
}

singa_dtype draw_dtype(conform_trial *trial)
{
    if (trial->plain)
        return draw_float_dtype(trial);
    if (one_in(trial, 3))
        return SINGA_FLOAT32;
    return (singa_dtype)draw_between(trial, SINGA_FLOAT32, SINGA_BOOL);
}

singa_dtype draw_float_dtype(conform_trial *trial)
{
    static const singa_dtype others[] = {SINGA_FLOAT64, SINGA_FLOAT64, SINGA_FLOAT16,
                                         SINGA_BFLOAT16};
    static const singa_dtype narrow[] = {SINGA_BFLOAT16, SINGA_BFLOAT16, SINGA_FLOAT16};
    if (trial->plain)
        return one_in(trial, 3) ? DRAW_FROM(trial, narrow) : SINGA_FLOAT32;
    return one_in(trial, 4) ? DRAW_FROM(trial, others) : SINGA_FLOAT32;
}

/* The sizes rise, and the first always fits. */
static int64_t draw_fitting(conform_trial *trial, const int64_t *sizes, size_t count, int64_t limit)
{
    size_t fitting = 1;
    while (fitting < count && sizes[fitting] <= limit)
        fitting++;
    return sizes[draw_between(trial, 0, (int64_t)fitting - 1)];
}

int64_t draw_size(conform_trial *trial, int64_t limit)
{
    static const int64_t sizes[] = {1,  1,  2,  3,  4,  5,   6,   7,   8,   9,
                                    10, 13, 15, 16, 17, 24,  31,  32,  33,  47,
                                    48, 63, 64, 65, 97, 127, 128, 129, 257, 521};
    return draw_fitting(trial, sizes, LENGTH(sizes), limit);
}

int64_t draw_width(conform_trial *trial, int64_t limit)
{
    static const int64_t widths[] = {8, 16, 16, 24, 32, 32, 48, 64, 64, 128, 256, 512};
    return trial->plain ? draw_fitting(trial, widths, LENGTH(widths), limit)
                        : draw_size(trial, limit);
}

singa_axes draw_permutation(conform_trial *trial, int count)
{
    singa_axes order = {.count = count};
    for (int axis = 0; axis < count; axis++) {
        int other = (int)draw_between(trial, 0, axis);
        order.axes[axis] = order.axes[other];
        order.axes[other] = axis;
    }
    return order;
}

singa_shape draw_sizes(conform_trial *trial, int rank, int64_t budget)
{
    singa_shape shape = {.rank = rank};
    singa_axes order = draw_permutation(trial, rank);
    for (int drawn = 0; drawn < rank; drawn++) {
        /* Room is left for the later axes, or most of them would have size 1. */
        int later = rank - 1 - drawn;
        int64_t size = draw_size(trial, later < 2 ? budget >> later : budget >> (later + 1));
        if (later == 0 && trial->large)
            size = draw_between(trial, budget - budget / 4, budget);
        shape.sizes[order.axes[drawn]] = size;
        budget /= size;
    }
    return shape;
}

/* Rows of features, or images. Either way axis 1 is the one that libraries want round. */
static singa_shape draw_plain_shape(conform_trial *trial, int rank, int64_t budget)
{
    int64_t width = draw_width(trial, trial->large ? budget : budget / 16);
    singa_shape others = draw_sizes(trial, rank - 1, budget / width);
    return rank == 2 ? SINGA_SHAPE(others.sizes[0], width)
                     : SINGA_SHAPE(others.sizes[0], width, others.sizes[1], others.sizes[2]);
}

singa_shape draw_shape(conform_trial *trial, int least_rank, int most_rank)
{
    int rank = (int)draw_between(trial, least_rank, most_rank);
    int64_t budget = trial->large ? LARGE_BUDGET : SMALL_BUDGET;
    if (trial->plain && most_rank >= 2)
        return draw_plain_shape(trial, most_rank >= 4 && rank > 2 ? 4 : 2, budget);
    singa_shape shape = draw_sizes(trial, rank, budget);
    if (trial->empty && rank > 0)
        shape.sizes[draw_axis(trial, shape)] = 0;
    return shape;
}

singa_shape draw_long_line(conform_trial *trial)
{
    trial->tidy = true;
    return SINGA_SHAPE(draw_between(trial, LARGE_BUDGET / 4, LARGE_BUDGET / 3));
}

int draw_axis(conform_trial *trial, singa_shape shape)
{
    return (int)draw_between(trial, 0, shape.rank - 1);
}

int64_t count_of(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

singa_shape index_of(singa_shape shape, int64_t position)
{
    singa_shape index = {.rank = shape.rank};
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        index.sizes[axis] = position % shape.sizes[axis];
        position /= shape.sizes[axis];
    }
    return index;
}

lines lines_along(singa_shape shape, int axis)
{
    lines along = {.length = shape.sizes[axis], .step = 1};
    for (int later = axis + 1; later < shape.rank; later++)
        along.step *= shape.sizes[later];
    shape.sizes[axis] = 1;
    along.count = count_of(shape);
    return along;
}
