/* COPY, FILL and RANDOM. */
#include "trial.h"

enum { DTYPE_COUNT = SINGA_BOOL + 1 };

/* Even cases go through every pair of dtypes, and odd ones only change the layout. */
void check_copy(conform_trial *trial)
{
    int pair = trial->number / 2;
    singa_dtype from = (singa_dtype)(pair % DTYPE_COUNT);
    singa_dtype to = trial->number % 2 ? from : (singa_dtype)(pair / DTYPE_COUNT % DTYPE_COUNT);
    singa_shape shape = draw_shape(trial, 0, one_in(trial, 8) ? SINGA_MAX_RANK : 4);
    describe(trial, "copy");
    axis_order order = (axis_order)draw_between(trial, ROW_MAJOR, TRANSPOSED);
    operand *x = draw_input(trial, (form){"x", from, shape, .order = order});
    refill_widely(trial, x);
    add_subnormals(trial, x);
    operand *y = draw_output(trial, (form){"y", to, .shape = shape});
    for (int64_t position = 0; position < y->count; position++)
        y->expected[position] = convert(x->values[position], from, to);
    y->if_flushed = from == to ? NULL : allocate(trial, y->count, sizeof *y->if_flushed);
    for (int64_t position = 0; y->if_flushed && position < y->count; position++)
        y->if_flushed[position] = convert(flushed(x->values[position], from), from, to);
    submit(trial, &(request){.op = SINGA_OP_COPY, .inputs = {x}, .outputs = {y}});
}

/* The steps make every product exact, so that a fused multiply-add gives the same. */
void check_fill(conform_trial *trial)
{
    static const double constants[] = {0, 1, -2.5, 0.1, 300, 1e10, -1e30, INFINITY, -INFINITY, NAN};
    static const double starts[] = {0, -7, 0.25, 0.1, 0x1p24, -0x1p40};
    static const double steps[] = {1, -1, 0.125, 3, -1000.5};
    singa_dtype dtype = (singa_dtype)(trial->number % DTYPE_COUNT);
    bool counts = trial->number / DTYPE_COUNT % 2;
    singa_fill_parameters parameters = {0};
    parameters.start = counts ? DRAW_FROM(trial, starts) : DRAW_FROM(trial, constants);
    parameters.step = counts ? DRAW_FROM(trial, steps) : 0;
    describe(trial, "start %g, step %g", parameters.start, parameters.step);

    singa_shape shape = counts ? draw_shape(trial, 1, 1) : draw_shape(trial, 0, 5);
    operand *y = draw_output(trial, (form){"y", dtype, .shape = shape});
    for (int64_t position = 0; position < y->count; position++) {
        number value = exactly(parameters.start + (double)position * parameters.step);
        y->expected[position] = convert(value, SINGA_FLOAT64, dtype);
    }
    submit(trial, &(request){REQUEST(SINGA_OP_FILL, parameters), .outputs = {y}});
}

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw. */
static uint32_t philox_word(uint64_t seed, uint64_t stream, uint64_t index)
{
    uint64_t block = index / 4;
    uint32_t words[4] = {(uint32_t)block, block >> 32, (uint32_t)stream, stream >> 32};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xd2511f53) * words[0];
        uint64_t second = UINT64_C(0xcd9e8d57) * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ ((uint32_t)seed + round * 0x9e3779b9U);
        words[1] = (uint32_t)second;
        words[2] =
            (uint32_t)(first >> 32) ^ words[3] ^ ((uint32_t)(seed >> 32) + round * 0xbb67ae85U);
        words[3] = (uint32_t)first;
    }
    return words[index % 4];
}

void check_random(conform_trial *trial)
{
    describe(trial, "random");
    operand *state = draw_input(trial, (form){"state", SINGA_INT64, {1, {2}}, .distinct = true});
    refill_widely(trial, state);
    uint64_t seed = (uint64_t)state->values[0].whole;
    uint64_t stream = (uint64_t)state->values[1].whole;

    singa_dtype dtype = trial->number % 2 ? SINGA_INT32 : SINGA_FLOAT32;
    singa_shape shape = draw_shape(trial, 0, 4);
    axis_order order = one_in(trial, 3) ? CHANNELS_LAST : ROW_MAJOR;
    operand *y = draw_output(trial, (form){"y", dtype, shape, .order = order});
    for (int64_t position = 0; position < y->count; position++) {
        uint32_t word = philox_word(seed, stream, (uint64_t)position);
        y->expected[position] =
            dtype == SINGA_INT32 ? integer((int32_t)word) : exactly((word >> 8) * 0x1p-24);
    }
    submit(trial, &(request){.op = SINGA_OP_RANDOM, .inputs = {state}, .outputs = {y}});
}
