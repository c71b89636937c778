/* ARG_REDUCE, SORT and TOP_K. */
#include "trial.h"

#include <stdlib.h>

/* NaN is the largest value. `whole` tells apart the integers that share a double. */
static int compare(number a, number b)
{
    if (isnan(a.real) || isnan(b.real))
        return !!isnan(a.real) - !!isnan(b.real);
    if (a.real != b.real)
        return a.real < b.real ? -1 : 1;
    return (a.whole > b.whole) - (a.whole < b.whole);
}

static operand *draw_keys(conform_trial *trial, singa_dtype dtype, singa_shape shape)
{
    operand *x = draw_input(trial, (form){"x", dtype, .shape = shape});
    if (one_in(trial, 4))
        refill_widely(trial, x);
    sprinkle(trial, x);
    return x;
}

void check_arg_reduce(conform_trial *trial)
{
    bool largest = trial->number % 2;
    singa_shape shape = draw_shape(trial, 1, 4);
    int axis = draw_axis(trial, shape);
    singa_arg_reduce_parameters parameters = {largest ? SINGA_REDUCE_MAX : SINGA_REDUCE_MIN, axis};
    if (shape.sizes[axis] == 0)
        shape.sizes[axis] = 1;
    describe(trial, "%s along %d", largest ? "max" : "min", axis);
    operand *x = draw_keys(trial, draw_dtype(trial), shape);
    lines along = lines_along(shape, axis);
    shape.sizes[axis] = 1;
    operand *y = draw_output(trial, (form){"y", SINGA_INT64, .shape = shape});

    for (int64_t line = 0; line < along.count; line++) {
        int64_t chosen = 0;
        for (int64_t index = 1; index < along.length; index++) {
            number best = x->values[position_in(along, line, chosen)];
            number value = x->values[position_in(along, line, index)];
            bool better = isnan(value.real) || compare(value, best) == (largest ? 1 : -1);
            if (better && !isnan(best.real))
                chosen = index;
        }
        y->expected[line] = integer(chosen);
    }
    submit(trial,
           &(request){REQUEST(SINGA_OP_ARG_REDUCE, parameters), .inputs = {x}, .outputs = {y}});
}

typedef struct entry {
    number value;
    int64_t index;
    int direction;
} entry;

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first;
    const entry *b = second;
    int order = a->direction * compare(a->value, b->value);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static void sort_line(entry *entries, const operand *x, lines along, int64_t line, bool descending)
{
    for (int64_t index = 0; index < along.length; index++)
        entries[index] =
            (entry){x->values[position_in(along, line, index)], index, descending ? -1 : 1};
    qsort(entries, (size_t)along.length, sizeof *entries, compare_entries);
}

void check_sort(conform_trial *trial)
{
    /* Two cases in 32 are one long line, with keys of 64 bits and of 32. */
    bool is_line = trial->number % 32 >= 30;
    singa_dtype line_dtype = trial->number % 2 ? SINGA_FLOAT32 : SINGA_FLOAT64;
    singa_shape shape = is_line ? draw_long_line(trial) : draw_shape(trial, 1, 4);
    singa_sort_parameters parameters = {draw_axis(trial, shape), trial->number % 2};
    describe(trial, "%s along %d", parameters.descending ? "descending" : "ascending",
             parameters.axis);
    operand *x = draw_keys(trial, is_line ? line_dtype : draw_dtype(trial), shape);
    operand *values = draw_output(trial, (form){"values", x->form.dtype, .shape = shape});
    operand *positions = draw_output(trial, (form){"positions", SINGA_INT64, .shape = shape});

    lines along = lines_along(shape, parameters.axis);
    entry *entries = allocate(trial, along.length, sizeof *entries);
    for (int64_t line = 0; line < along.count; line++) {
        sort_line(entries, x, along, line, parameters.descending);
        for (int64_t index = 0; index < along.length; index++) {
            values->expected[position_in(along, line, index)] = entries[index].value;
            positions->expected[position_in(along, line, index)] = integer(entries[index].index);
        }
    }
    submit(trial, &(request){REQUEST(SINGA_OP_SORT, parameters), .inputs = {x},
                             .outputs = {values, positions}});
}

void check_top_k(conform_trial *trial)
{
    bool is_line = trial->number % 32 == 31;
    singa_shape shape = is_line ? draw_long_line(trial) : draw_shape(trial, 1, 4);
    int axis = draw_axis(trial, shape);
    int64_t length = shape.sizes[axis];
    int64_t most = one_in(trial, 4) ? 100 : 6;
    singa_top_k_parameters parameters = {
        axis, trial->number % 2, draw_between(trial, length > 0, length < most ? length : most)};
    describe(trial, "the %d %s along %d", (int)parameters.count,
             parameters.descending ? "largest" : "smallest", axis);
    operand *x = draw_keys(trial, is_line ? SINGA_FLOAT32 : draw_dtype(trial), shape);
    lines along = lines_along(shape, axis);
    shape.sizes[axis] = parameters.count;
    lines kept = lines_along(shape, axis);
    operand *positions = draw_output(trial, (form){"positions", SINGA_INT64, .shape = shape});

    entry *entries = allocate(trial, length, sizeof *entries);
    for (int64_t line = 0; line < along.count; line++) {
        sort_line(entries, x, along, line, parameters.descending);
        for (int64_t index = 0; index < parameters.count; index++)
            positions->expected[position_in(kept, line, index)] = integer(entries[index].index);
    }
    submit(trial,
           &(request){REQUEST(SINGA_OP_TOP_K, parameters), .inputs = {x}, .outputs = {positions}});
}
