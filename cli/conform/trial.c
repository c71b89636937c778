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
    begun.large = one_in(&begun, 20);
    begun.empty = one_in(&begun, 40);
    begun.ties = one_in(&begun, 5);
    begun.special = one_in(&begun, 4);
    return begun;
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

singa_dtype draw_dtype(conform_trial *trial)
{
    if (one_in(trial, 3))
        return SINGA_FLOAT32;
    return (singa_dtype)draw_between(trial, SINGA_FLOAT32, SINGA_BOOL);
}

singa_dtype draw_float_dtype(conform_trial *trial)
{
    static const singa_dtype others[] = {SINGA_FLOAT64, SINGA_FLOAT64, SINGA_FLOAT16,
                                         SINGA_BFLOAT16};
    return one_in(trial, 4) ? DRAW_FROM(trial, others) : SINGA_FLOAT32;
}

int64_t draw_size(conform_trial *trial, int64_t limit)
{
    static const int64_t sizes[] = {1,  1,  2,  3,  4,  5,   6,   7,   8,   9,
                                    10, 13, 15, 16, 17, 24,  31,  32,  33,  47,
                                    48, 63, 64, 65, 97, 127, 128, 129, 257, 521};
    int64_t fitting = 1;
    while (fitting < (int64_t)LENGTH(sizes) && sizes[fitting] <= limit)
        fitting++;
    return sizes[draw_between(trial, 0, fitting - 1)];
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

singa_shape draw_shape(conform_trial *trial, int least_rank, int most_rank)
{
    int rank = (int)draw_between(trial, least_rank, most_rank);
    singa_shape shape = draw_sizes(trial, rank, trial->large ? LARGE_BUDGET : SMALL_BUDGET);
    if (trial->empty && rank > 0)
        shape.sizes[draw_axis(trial, shape)] = 0;
    return shape;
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
