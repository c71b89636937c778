/* REDUCE and SCAN. */
#include "trial.h"

static const char *const reduction_names[] = {"sum", "product", "min", "max"};

/* A reduction of the values met so far. */
typedef struct fold {
    number value;
    sum terms;
} fold;

static bool is_extreme(singa_reduction reduction)
{
    return reduction == SINGA_REDUCE_MIN || reduction == SINGA_REDUCE_MAX;
}

static singa_dtype result_dtype(singa_reduction reduction, singa_dtype dtype)
{
    return singa_dtype_is_float(dtype) || is_extreme(reduction) ? dtype : SINGA_INT64;
}

static fold start_fold(singa_reduction reduction, singa_dtype dtype)
{
    static const int64_t limits[][2] = {
        [SINGA_INT32] = {INT32_MIN, INT32_MAX},
        [SINGA_INT64] = {INT64_MIN, INT64_MAX},
        [SINGA_UINT8] = {0, UINT8_MAX},
        [SINGA_BOOL] = {0, 1},
    };
    bool from_top = reduction == SINGA_REDUCE_MIN;
    if (!is_extreme(reduction))
        return (fold){.value = integer(reduction == SINGA_REDUCE_PRODUCT)};
    if (singa_dtype_is_float(dtype))
        return (fold){.value = exactly(from_top ? INFINITY : -INFINITY)};
    return (fold){.value = integer(limits[dtype][from_top])};
}

static void add_to_fold(fold *running, singa_reduction reduction, singa_dtype dtype, number value)
{
    static const singa_function steps[] = {SINGA_FN_ADD, SINGA_FN_MUL, SINGA_FN_MIN, SINGA_FN_MAX};
    add_term(&running->terms, value.real);
    if (reduction == SINGA_REDUCE_SUM && singa_dtype_is_float(dtype))
        return;
    singa_dtype widest = singa_dtype_is_float(dtype) ? SINGA_FLOAT64 : SINGA_INT64;
    running->value = evaluate(steps[reduction], widest, (number[]){running->value, value});
    running->value.error = 0;
}

static number result_of(const fold *running, singa_reduction reduction, singa_dtype dtype)
{
    if (!singa_dtype_is_float(dtype))
        return running->value;
    if (is_extreme(reduction))
        return with_either_zero(running->value);
    if (reduction == SINGA_REDUCE_SUM)
        return total_of(running->terms, dtype);
    double product = running->value.real;
    return within(product, (double)running->terms.terms * epsilon_of(dtype) * fabs(product), dtype);
}

/* Factors are odd, or so near 1 that no order of multiplying `length` of them leaves the range. */
static void refill_factors(conform_trial *trial, operand *x, int64_t length)
{
    double reach = fmin(0.5, 8 / (double)(length + 1));
    for (int64_t position = 0; position < x->count; position++) {
        number *value = &x->values[position];
        if (singa_dtype_is_float(x->form.dtype))
            *value = exactly(copysign(1 + draw_real(trial, -reach, reach), value->real));
        else if (!one_in(trial, (int)length + 1))
            *value = integer(value->whole | 1);
    }
    settle(x);
}

static operand *draw_terms(conform_trial *trial, form wanted, singa_reduction reduction,
                           int64_t length)
{
    wanted.order = one_in(trial, 3) ? CHANNELS_LAST : ROW_MAJOR;
    operand *x = draw_input(trial, wanted);
    if (reduction == SINGA_REDUCE_PRODUCT)
        refill_factors(trial, x, length);
    /* Values of one sign show a kernel that starts from 0, or pads with it. */
    if (is_extreme(reduction) && one_in(trial, 2)) {
        double sign = reduction == SINGA_REDUCE_MIN ? 1 : -1;
        refill(trial, x, 50 * sign - 49, 50 * sign + 49);
    }
    sprinkle(trial, x);
    return x;
}

static int64_t reduced_position(int64_t position, const singa_shape *shape, uint32_t axes)
{
    int64_t reduced = 0;
    int64_t step = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (!(axes >> axis & 1)) {
            reduced += position % shape->sizes[axis] * step;
            step *= shape->sizes[axis];
        }
        position /= shape->sizes[axis];
    }
    return reduced;
}

void check_reduce(conform_trial *trial)
{
    /* Sums get two shares, since training is full of them. */
    singa_reduction reduction = (singa_reduction)(trial->number % 5 % 4);
    singa_dtype dtype = draw_dtype(trial);
    singa_shape shape = draw_shape(trial, 1, 5);
    singa_reduce_parameters parameters = {reduction, draw_between(trial, 1, (1 << shape.rank) - 1)};
    singa_shape reduced = shape;
    int64_t length = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!(parameters.axes >> axis & 1))
            continue;
        if (is_extreme(reduction) && shape.sizes[axis] == 0)
            shape.sizes[axis] = 1;
        length *= shape.sizes[axis];
        reduced.sizes[axis] = 1;
    }
    describe(trial, "%s", reduction_names[reduction]);
    operand *x = draw_terms(trial, (form){"x", dtype, .shape = shape}, reduction, length);
    operand *y = draw_output(trial, (form){"y", result_dtype(reduction, dtype), .shape = reduced});

    fold *folds = allocate(trial, y->count, sizeof *folds);
    for (int64_t position = 0; position < y->count; position++)
        folds[position] = start_fold(reduction, dtype);
    for (int64_t position = 0; position < x->count; position++)
        add_to_fold(&folds[reduced_position(position, &shape, parameters.axes)], reduction, dtype,
                    x->values[position]);
    for (int64_t position = 0; position < y->count; position++)
        y->expected[position] = result_of(&folds[position], reduction, dtype);
    submit(trial, &(request){REQUEST(SINGA_OP_REDUCE, parameters), .inputs = {x}, .outputs = {y}});
}

void check_scan(conform_trial *trial)
{
    singa_reduction reduction = (singa_reduction)(trial->number % 4);
    /* Two cases in 64 are an inclusive and an exclusive sum along one long line of integers. */
    bool is_line = trial->number % 64 == 48 || trial->number % 64 == 52;
    singa_dtype dtype = is_line ? SINGA_INT64 : draw_dtype(trial);
    singa_shape shape = is_line ? draw_long_line(trial) : draw_shape(trial, 1, 4);
    singa_scan_parameters parameters = {reduction, draw_axis(trial, shape),
                                        .exclusive = trial->number / 4 % 2,
                                        .reverse = trial->number / 8 % 2};
    describe(trial, "%s along %d%s%s", reduction_names[reduction], parameters.axis,
             parameters.exclusive ? ", exclusive" : "", parameters.reverse ? ", reverse" : "");
    lines along = lines_along(shape, parameters.axis);
    form result = {"y", result_dtype(reduction, dtype), .shape = shape};
    bool in_place = result.dtype == dtype && one_in(trial, 3);
    operand *x =
        draw_terms(trial, (form){"x", dtype, shape, .distinct = in_place}, reduction, along.length);
    operand *y = in_place ? overwrite(trial, x) : draw_output(trial, result);

    for (int64_t line = 0; line < along.count; line++) {
        fold running = start_fold(reduction, dtype);
        for (int64_t index = 0; index < along.length; index++) {
            int64_t position =
                position_in(along, line, parameters.reverse ? along.length - 1 - index : index);
            fold before = running;
            add_to_fold(&running, reduction, dtype, x->values[position]);
            y->expected[position] =
                result_of(parameters.exclusive ? &before : &running, reduction, dtype);
        }
    }
    submit(trial, &(request){REQUEST(SINGA_OP_SCAN, parameters), .inputs = {x}, .outputs = {y}});
}
