/* MTTKRP. */
#include "trial.h"

#include <inttypes.h>

enum {
    ROWS = SINGA_MTTKRP_ROWS,
    OFFSETS = SINGA_MTTKRP_OFFSETS,
    VALUES = SINGA_MTTKRP_VALUES,
    ADDEND = SINGA_MTTKRP_ADDEND,
    INDICES = SINGA_MTTKRP_INDICES,
    FACTOR = SINGA_MTTKRP_FACTOR
};

/* Some fibres are empty, and now and then one is long enough to span pieces. */
static operand *draw_offsets(conform_trial *trial, int64_t fibres)
{
    operand *offsets = draw_input(
        trial, (form){"offsets", SINGA_INT32, SINGA_SHAPE(fibres + 1), .distinct = true});
    int64_t longest = draw_size(trial, 9);
    offsets->values[0] = integer(0);
    for (int64_t fibre = 0; fibre < fibres; fibre++) {
        int64_t limit = one_in(trial, 40) ? 60 * longest : longest;
        int64_t length = fibre > 0 && one_in(trial, 5) ? 0 : draw_between(trial, 1, limit);
        offsets->values[fibre + 1] = integer(offsets->values[fibre].whole + length);
    }
    settle(offsets);
    return offsets;
}

/* Rows repeat, and some are left out, at both ends too. */
static operand *draw_rows(conform_trial *trial, int64_t fibres, int64_t *row_count)
{
    operand *rows =
        draw_input(trial, (form){"rows", SINGA_INT32, SINGA_SHAPE(fibres), .distinct = true});
    int odds = (int)draw_between(trial, 1, 8);
    int64_t row = 0;
    for (int64_t fibre = 0; fibre < fibres; fibre++) {
        if (one_in(trial, odds))
            row += draw_between(trial, 1, 3);
        rows->values[fibre] = integer(row);
    }
    settle(rows);
    *row_count = row + draw_between(trial, 1, 3);
    return rows;
}

static void spoil(conform_trial *trial, operand *victim, int64_t position, int64_t value)
{
    victim->values[position] = integer(value);
    settle(victim);
    describe(trial, "; %s %" PRId64 " is a bad %" PRId64, victim->form.name, position, value);
}

/* In a quarter of the cases, takes turns at the four kinds of fault. Returns whether. */
static bool plant_fault(conform_trial *trial, const request *call, int factor_count)
{
    operand *rows = call->inputs[ROWS];
    if (trial->number % 4 != 3 || rows->count < 2 || call->outputs[0]->count == 0)
        return false;
    int kind = trial->number / 4 % 4;
    int64_t fibre = draw_between(trial, 1, rows->count - 1);
    if (kind == 0) {
        spoil(trial, rows, fibre, rows->values[fibre - 1].whole - 1);
    } else if (kind == 1) {
        operand *offsets = call->inputs[OFFSETS];
        const int64_t places[] = {0, fibre, rows->count};
        const int64_t bad[] = {-1, call->inputs[VALUES]->count + 1, INT32_MAX, INT32_MIN};
        int64_t place = DRAW_FROM(trial, places);
        spoil(trial, offsets, place, DRAW_FROM(trial, bad));
    } else {
        int64_t which = draw_between(trial, 0, factor_count - 1);
        operand *victim = kind == 2 ? rows : call->inputs[INDICES + 2 * which];
        const operand *matrix = kind == 2 ? call->outputs[0] : call->inputs[FACTOR + 2 * which];
        const int64_t bad[] = {-1, matrix->form.shape.sizes[0], INT32_MAX, INT32_MIN};
        const int64_t places[] = {0, draw_between(trial, 0, victim->count - 1), victim->count - 1};
        int64_t place = DRAW_FROM(trial, places);
        spoil(trial, victim, place, DRAW_FROM(trial, bad));
    }
    return true;
}

static number term_of(const request *call, int64_t fibre, int64_t entry, int64_t column)
{
    const singa_mttkrp_parameters *parameters = call->parameters;
    number term = call->inputs[VALUES]->values[entry];
    for (int which = 0; which < parameters->factor_count; which++) {
        const operand *factor = call->inputs[FACTOR + 2 * which];
        const number *indices = call->inputs[INDICES + 2 * which]->values;
        int64_t row = indices[which < parameters->shared_count ? fibre : entry].whole;
        term = times(term, factor->values[row * factor->form.shape.sizes[1] + column],
                     factor->form.dtype);
    }
    return term;
}

static void expect_product(conform_trial *trial, const request *call)
{
    const number *offsets = call->inputs[OFFSETS]->values;
    operand *y = call->outputs[0];
    int64_t width = y->form.shape.sizes[1];
    sum *sums = allocate(trial, y->count, sizeof *sums);
    for (int64_t fibre = 0; fibre < call->inputs[ROWS]->count; fibre++) {
        sum *row = sums + call->inputs[ROWS]->values[fibre].whole * width;
        for (int64_t entry = offsets[fibre].whole; entry < offsets[fibre + 1].whole; entry++)
            for (int64_t column = 0; column < width; column++)
                add_product(&row[column], term_of(call, fibre, entry, column), exactly(1));
    }
    for (int64_t position = 0; position < y->count; position++) {
        if (call->inputs[ADDEND])
            add_term(&sums[position], call->inputs[ADDEND]->values[position].real);
        y->expected[position] = total_of(sums[position], y->form.dtype);
    }
}

void check_mttkrp(conform_trial *trial)
{
    singa_dtype dtype = one_in(trial, 2) ? SINGA_FLOAT32 : SINGA_FLOAT64;
    int64_t fibres = trial->large ? draw_between(trial, 150, 300) : draw_size(trial, 33);
    int64_t width = draw_width(trial, one_in(trial, 5) ? 136 : 40);
    if (trial->empty)
        *(one_in(trial, 2) ? &fibres : &width) = 0;
    singa_mttkrp_parameters parameters = {0};
    parameters.factor_count =
        (int32_t)draw_between(trial, 1, one_in(trial, 3) ? SINGA_MAX_MTTKRP_FACTORS : 3);
    parameters.shared_count = (int32_t)draw_between(trial, 0, parameters.factor_count - 1);
    parameters.piece_size = one_in(trial, 3) ? 0 : draw_size(trial, 65);
    describe(trial, "%d shared, pieces of %" PRId64, parameters.shared_count,
             parameters.piece_size);

    request call = {REQUEST(SINGA_OP_MTTKRP, parameters)};
    call.inputs[ROWS] = draw_rows(trial, fibres, &parameters.row_count);
    call.inputs[OFFSETS] = draw_offsets(trial, fibres);
    singa_shape entries = SINGA_SHAPE(call.inputs[OFFSETS]->values[fibres].whole);
    call.inputs[VALUES] = draw_input(trial, (form){"values", dtype, .shape = entries});
    for (int which = 0; which < parameters.factor_count; which++) {
        int64_t length = draw_size(trial, 33);
        singa_shape shape = which < parameters.shared_count ? SINGA_SHAPE(fibres) : entries;
        operand *indices = call.inputs[INDICES + 2 * which] =
            draw_input(trial, (form){"indices", SINGA_INT32, shape, .distinct = true});
        refill(trial, indices, 0, (double)length - 1);
        call.inputs[FACTOR + 2 * which] =
            draw_input(trial, (form){"factor", dtype, .shape = SINGA_SHAPE(length, width)});
    }
    form result = {"y", dtype, .shape = SINGA_SHAPE(parameters.row_count, width)};
    bool in_place = trial->number % 3 == 1;
    if (in_place || one_in(trial, 4))
        call.inputs[ADDEND] =
            draw_input(trial, (form){"addend", dtype, result.shape, .distinct = in_place});
    call.outputs[0] = in_place ? overwrite(trial, call.inputs[ADDEND]) : draw_output(trial, result);

    call.faults = plant_fault(trial, &call, parameters.factor_count);
    if (!call.faults)
        expect_product(trial, &call);
    submit(trial, &call);
}
