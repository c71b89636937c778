/* The values that inputs hold. */
#include "trial.h"

#include <float.h>

/* A coarse grid has so many points to a unit. */
enum { GRID = 4 };

static const double special_reals[] = {NAN, INFINITY, -INFINITY, -0.0, 0.0};

static const int64_t special_integers[] = {
    INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, -1, 0, 1, UINT8_MAX, (INT64_C(1) << 53) + 1,
};

/* Where a dtype's range ends, a rounding is a tie, or a function overflows or changes its form. */
static const double edges[] = {
    0.5,          1,         1.5,           2,        2.5,        255,          256,
    65504,        65519,     65520,         0x1p-24,  0x1p-25,    0x1p-14,      0x1.002p0,
    0x1p23,       0x1.006p0, 0x1.01p0,      0x1.03p0, 0x1p24 - 1, 0x1p23 - 0.5, 0x1p31,
    0x1p52 - 0.5, 0x1p63,    0x1.fffffep-2, FLT_MAX,  FLT_MIN,    DBL_MAX,      DBL_MIN,
    0x1p-140,     88.7,      88.8,          103,      709.7,      M_PI,         M_PI / 2,
};

void settle(operand *input)
{
    singa_dtype dtype = input->form.dtype;
    for (int64_t position = 0; position < input->count; position++)
        store_element(input->image, input->places[position], dtype, input->values[position]);
    for (int64_t position = 0; position < input->count; position++)
        input->values[position] = load_element(input->image, input->places[position], dtype);
}

void refill(conform_trial *trial, operand *input, double low, double high)
{
    /* The roundings in a sum of one repeated value all lean the same way, unless there are none. */
    bool coarse = trial->ties || (input->form.broadcast && !input->form.distinct);
    for (int64_t position = 0; position < input->count; position++) {
        number *value = &input->values[position];
        if (!singa_dtype_is_float(input->form.dtype))
            *value = integer(draw_between(trial, (int64_t)low, (int64_t)high));
        else if (coarse)
            *value = exactly(ceil(draw_real(trial, low, high) * GRID) / GRID);
        else
            *value = exactly(draw_real(trial, low, high));
    }
    settle(input);
}

static double draw_any_real(conform_trial *trial)
{
    double unit = draw_real(trial, -1, 1);
    switch (draw_between(trial, 0, 7)) {
    case 0:
        return DRAW_FROM(trial, special_reals);
    case 1:
        return copysign(DRAW_FROM(trial, edges), unit);
    case 2:
        return ldexp(unit, (int)draw_between(trial, -70, 70));
    case 3:
        return rint(8 * unit) / 2;
    case 4:
        return 100 * unit;
    case 5:
        return 8 * unit;
    default:
        return unit;
    }
}

static int64_t draw_any_integer(conform_trial *trial)
{
    if (one_in(trial, 8))
        return DRAW_FROM(trial, special_integers);
    if (one_in(trial, 2))
        return draw_between(trial, -9, 9);
    int64_t bits = (int64_t)draw_bits(trial);
    return bits / (INT64_C(1) << draw_between(trial, 0, 62));
}

void refill_widely(conform_trial *trial, operand *input)
{
    bool real = singa_dtype_is_float(input->form.dtype);
    for (int64_t position = 0; position < input->count; position++)
        input->values[position] = real ? flushed(exactly(draw_any_real(trial)), input->form.dtype)
                                       : integer(draw_any_integer(trial));
    settle(input);
}

void add_subnormals(conform_trial *trial, operand *input)
{
    if (!singa_dtype_is_float(input->form.dtype))
        return;
    double least_normal = input->form.dtype == SINGA_FLOAT64 ? DBL_MIN : FLT_MIN;
    for (int64_t placed = 0; placed < input->count / 64; placed++) {
        number value = exactly(draw_real(trial, -1, 1) * least_normal);
        input->values[draw_between(trial, 0, input->count - 1)] = value;
    }
    settle(input);
}

void plant_nan(conform_trial *trial, operand *input)
{
    if (!trial->special || input->count == 0)
        return;
    input->values[draw_between(trial, 0, input->count - 1)] = exactly(NAN);
    settle(input);
}

void sprinkle(conform_trial *trial, operand *input)
{
    if (!trial->special || input->count == 0)
        return;
    /* Often one kind alone, since among many the NaNs would drown the others. */
    bool mixed = one_in(trial, 2);
    int64_t count = one_in(trial, 3) ? 1 + input->count / 2 : draw_between(trial, 1, 4);
    number value = {0};
    for (int64_t placed = 0; placed < count; placed++) {
        if (placed == 0 || mixed)
            value = singa_dtype_is_float(input->form.dtype)
                        ? exactly(DRAW_FROM(trial, special_reals))
                        : integer(DRAW_FROM(trial, special_integers));
        input->values[draw_between(trial, 0, input->count - 1)] = value;
    }
    settle(input);
}
