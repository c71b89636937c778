/* GATHER and SCATTER. */
#include "trial.h"

/* A table, and the shape of what is picked from it or put into it. */
typedef struct indexing {
    int axis;
    form table;
    form picked;
} indexing;

static indexing draw_indexing(conform_trial *trial)
{
    singa_dtype dtype = draw_dtype(trial);
    singa_shape shape = draw_shape(trial, 1, 4);
    int axis = draw_axis(trial, shape);
    indexing drawn = {axis, {"x", dtype, .shape = shape}, {"y", dtype, .shape = shape}};
    drawn.table.shape.sizes[axis] = draw_size(trial, 2 * shape.sizes[axis] + 2);
    describe(trial, "along %d", axis);
    return drawn;
}

bool plant_bad_index(conform_trial *trial, operand *index, int64_t length)
{
    const int64_t bad[] = {-1, length, length + 1000, INT64_C(1) << 32, INT64_MAX, INT64_MIN};
    if (trial->number % 8 != 7 || index->count == 0)
        return false;
    int64_t place = index->places[draw_between(trial, 0, index->count - 1)];
    number value = integer(DRAW_FROM(trial, bad));
    for (int64_t position = 0; position < index->count; position++) {
        if (index->places[position] == place)
            index->values[position] = value;
    }
    settle(index);
    describe(trial, "; a bad %s of %lld", index->form.name, (long long)value.whole);
    return true;
}

/* Often the same for every line, as when whole rows are selected. */
static operand *draw_index(conform_trial *trial, const indexing *drawn, bool *faults)
{
    form wanted = {"index", SINGA_INT64, .shape = drawn->picked.shape};
    if (one_in(trial, 3))
        wanted.broadcast = ~(1U << drawn->axis);
    operand *index = draw_input(trial, wanted);
    int64_t length = drawn->table.shape.sizes[drawn->axis];
    refill(trial, index, 0, (double)length - 1);
    *faults = plant_bad_index(trial, index, length);
    return index;
}

/* The position in the table that each index names. */
static int64_t *find_targets(conform_trial *trial, const indexing *drawn, const operand *index)
{
    lines table = lines_along(drawn->table.shape, drawn->axis);
    lines picked = lines_along(drawn->picked.shape, drawn->axis);
    int64_t *targets = allocate(trial, index->count, sizeof *targets);
    for (int64_t line = 0; line < picked.count; line++) {
        for (int64_t turn = 0; turn < picked.length; turn++) {
            int64_t position = position_in(picked, line, turn);
            targets[position] = position_in(table, line, index->values[position].whole);
        }
    }
    return targets;
}

void check_gather(conform_trial *trial)
{
    indexing drawn = draw_indexing(trial);
    singa_gather_parameters parameters = {drawn.axis};
    request call = {REQUEST(SINGA_OP_GATHER, parameters)};
    operand *x = call.inputs[0] = draw_input(trial, drawn.table);
    sprinkle(trial, x);
    operand *index = call.inputs[1] = draw_index(trial, &drawn, &call.faults);
    operand *y = call.outputs[0] = draw_output(trial, drawn.picked);
    if (!call.faults) {
        const int64_t *targets = find_targets(trial, &drawn, index);
        for (int64_t position = 0; position < y->count; position++)
            y->expected[position] = x->values[targets[position]];
    }
    submit(trial, &call);
}

static void expect_sums(conform_trial *trial, operand *y, const operand *source,
                        const int64_t *targets)
{
    singa_dtype dtype = y->form.dtype;
    sum *sums = allocate(trial, y->count, sizeof *sums);
    for (int64_t position = 0; position < source->count; position++) {
        number *target = &y->expected[targets[position]];
        number term = source->values[position];
        if (singa_dtype_is_float(dtype)) {
            add_term(&sums[targets[position]], term.real);
        } else {
            number total = evaluate(SINGA_FN_ADD, SINGA_INT64, (number[]){*target, term});
            *target = convert(total, SINGA_INT64, dtype);
        }
    }
    for (int64_t position = 0; position < y->count; position++) {
        if (sums[position].terms == 0)
            continue;
        add_term(&sums[position], y->expected[position].real);
        y->expected[position] = total_of(sums[position], dtype);
    }
}

void check_scatter(conform_trial *trial)
{
    indexing drawn = draw_indexing(trial);
    singa_scatter_parameters parameters = {drawn.axis, trial->number / 8 % 2};
    describe(trial, parameters.accumulate ? ", adding" : ", replacing");
    request call = {REQUEST(SINGA_OP_SCATTER, parameters)};
    drawn.table.name = "base";
    drawn.table.distinct = !one_in(trial, 4);
    drawn.picked.name = "source";
    operand *base = call.inputs[0] = draw_input(trial, drawn.table);
    operand *index = call.inputs[1] = draw_index(trial, &drawn, &call.faults);
    operand *source = call.inputs[2] = draw_input(trial, drawn.picked);
    sprinkle(trial, source);
    drawn.table.name = "y";
    operand *y = call.outputs[0] =
        drawn.table.distinct ? overwrite(trial, base) : draw_output(trial, drawn.table);
    if (!call.faults) {
        const int64_t *targets = find_targets(trial, &drawn, index);
        for (int64_t position = 0; position < y->count; position++)
            y->expected[position] = base->values[position];
        if (parameters.accumulate)
            expect_sums(trial, y, source, targets);
        for (int64_t position = 0; !parameters.accumulate && position < source->count; position++)
            y->expected[targets[position]] = source->values[position];
    }
    submit(trial, &call);
}
