/* SPARSE_MATMUL. */
#include "trial.h"

#include <inttypes.h>

enum { OFFSETS, COLUMNS, VALUES, DENSE };

/* A third of the rows are empty, and now and then one is far longer than the others. */
static operand *draw_offsets(conform_trial *trial, int64_t rows, int64_t longest)
{
    operand *offsets =
        draw_input(trial, (form){"offsets", SINGA_INT64, SINGA_SHAPE(rows + 1), .distinct = true});
    offsets->values[0] = integer(0);
    for (int64_t row = 0; row < rows; row++) {
        int64_t limit = one_in(trial, 30) ? 10 * longest : longest;
        int64_t length = one_in(trial, 3) ? 0 : draw_between(trial, 0, limit);
        offsets->values[row + 1] = integer(offsets->values[row].whole + length);
    }
    settle(offsets);
    return offsets;
}

/* In one case of eight, moves an offset out of its order or away from its end. Returns whether. */
static bool plant_bad_offset(conform_trial *trial, operand *offsets)
{
    if (trial->number % 8 != 3)
        return false;
    int64_t last = offsets->count - 1;
    int64_t any = draw_between(trial, 0, last);
    const int64_t places[] = {0, last, any, any};
    int64_t place = DRAW_FROM(trial, places);
    int64_t below = offsets->values[place == 0 || place == last ? place : place - 1].whole - 1;
    int64_t above = offsets->values[place == 0 || place == last ? place : place + 1].whole + 1;
    const int64_t bad[] = {below, below, above, above, INT64_MAX, INT64_MIN};
    offsets->values[place] = integer(DRAW_FROM(trial, bad));
    settle(offsets);
    describe(trial, "; offset %" PRId64 " is a bad %" PRId64, place, offsets->values[place].whole);
    return true;
}

static void expect_product(conform_trial *trial, const request *call, bool transposed)
{
    const operand *offsets = call->inputs[OFFSETS];
    operand *y = call->outputs[0];
    int64_t width = y->form.shape.sizes[1];
    sum *sums = allocate(trial, y->count, sizeof *sums);
    int64_t row = 0;
    for (int64_t entry = 0; entry < call->inputs[VALUES]->count; entry++) {
        while (entry >= offsets->values[row + 1].whole)
            row++;
        int64_t column = call->inputs[COLUMNS]->values[entry].whole;
        const number *from = call->inputs[DENSE]->values + (transposed ? row : column) * width;
        sum *to = sums + (transposed ? column : row) * width;
        for (int64_t index = 0; index < width; index++)
            add_term(&to[index], call->inputs[VALUES]->values[entry].real * from[index].real);
    }
    for (int64_t position = 0; position < y->count; position++)
        y->expected[position] = total_of(sums[position], y->form.dtype);
}

void check_sparse_matmul(conform_trial *trial)
{
    singa_dtype dtype = draw_float_dtype(trial);
    int64_t sizes[3]; /* M, K and N */
    for (size_t index = 0; index < LENGTH(sizes); index++)
        sizes[index] = trial->large ? draw_between(trial, 60, 200) : draw_size(trial, 65);
    if (trial->plain)
        sizes[2] = draw_width(trial, 128);
    if (trial->empty)
        sizes[draw_between(trial, 0, 2)] = 0;
    bool transposed = trial->number / 8 % 2;
    singa_sparse_matmul_parameters parameters = {sizes[1], transposed};
    describe(trial, "%" PRId64 " columns%s", sizes[1], transposed ? ", transposed" : "");

    request call = {REQUEST(SINGA_OP_SPARSE_MATMUL, parameters)};
    int64_t longest = sizes[1] == 0 || one_in(trial, 16) ? 0 : draw_size(trial, 17);
    operand *offsets = call.inputs[OFFSETS] = draw_offsets(trial, sizes[0], longest);
    singa_shape entries = SINGA_SHAPE(offsets->values[sizes[0]].whole);
    operand *columns = call.inputs[COLUMNS] =
        draw_input(trial, (form){"columns", SINGA_INT64, .shape = entries});
    refill(trial, columns, 0, (double)sizes[1] - 1);
    call.inputs[VALUES] = draw_input(trial, (form){"values", dtype, .shape = entries});
    call.inputs[DENSE] = draw_input(
        trial, (form){"dense", dtype, .shape = SINGA_SHAPE(sizes[!transposed], sizes[2])});
    sprinkle(trial, call.inputs[DENSE]);
    call.outputs[0] =
        draw_output(trial, (form){"y", dtype, .shape = SINGA_SHAPE(sizes[transposed], sizes[2])});

    /* A call with an empty result need not run at all. */
    call.faults = call.outputs[0]->count > 0 &&
                  (plant_bad_index(trial, columns, sizes[1]) || plant_bad_offset(trial, offsets));
    if (!call.faults)
        expect_product(trial, &call, transposed);
    submit(trial, &call);
}
