/* The composed reductions against their definitions. */
#include "common.h"

enum kind { VAR, STD, NORM, LOGSUMEXP, ANY, ALL, KINDS };

static double norm_of(const double *values, int64_t count, double p)
{
    double total = isinf(p) ? fabs(values[0]) : 0;
    for (int64_t index = 0; index < count; index++) {
        double size = fabs(values[index]);
        if (isinf(p))
            total = p > 0 ? fmax(total, size) : fmin(total, size);
        else
            total += p == 0 ? size != 0 : pow(size, p);
    }
    return isinf(p) || p == 0 ? total : pow(total, 1 / p);
}

static double expected_of(enum kind kind, const double *values, int64_t count, double constant)
{
    double mean = 0;
    double squares = 0;
    double exponentials = 0;
    for (int64_t index = 0; index < count; index++)
        mean += values[index];
    mean /= (double)count;
    for (int64_t index = 0; index < count; index++) {
        squares += pow(values[index] - mean, 2);
        exponentials += exp(values[index]);
    }
    double variance = squares / ((double)count - constant);
    double truths = norm_of(values, count, 0);
    return VALUES(variance, sqrt(variance), norm_of(values, count, constant), log(exponentials),
                  truths > 0, truths == (double)count)[kind];
}

static singa_tensor *compute(enum kind kind, singa_tensor *x, double constant, singa_axes axes,
                             bool keep)
{
    /* clang-format off */
    switch (kind) {
    case VAR:       return singa_var(scope, x, axes, constant, keep);
    case STD:       return singa_std(scope, x, axes, constant, keep);
    case NORM:      return singa_norm(scope, x, constant, axes, keep);
    case LOGSUMEXP: return singa_logsumexp(scope, x, axes, keep);
    case ANY:       return singa_any(scope, x, axes, keep);
    default:        return singa_all(scope, x, axes, keep);
    }
    /* clang-format on */
}

static void check_reduction(enum kind kind, array x, double constant)
{
    bool everything = one_in(choices, 4);
    singa_axes axes = {0};
    singa_shape kept = x.shape;
    singa_shape dropped = {0};
    for (int axis = 0; axis < x.shape.rank; axis++) {
        if (everything || one_in(choices, 2) || (axis == x.shape.rank - 1 && axes.count == 0)) {
            axes.axes[axes.count++] = one_in(choices, 2) ? axis : axis - x.shape.rank;
            kept.sizes[axis] = 1;
        } else {
            dropped.sizes[dropped.rank++] = x.shape.sizes[axis];
        }
    }
    bool keep = one_in(choices, 2);
    array y = new_array(keep ? kept : dropped);
    double *members = new_array(x.shape).values;
    for (int64_t out = 0; out < y.count; out++) {
        int64_t count = 0;
        for (int64_t in = 0; in < x.count; in++)
            if (position_of(kept, index_of(x.shape, in)) == out)
                members[count++] = x.values[in];
        y.values[out] = expected_of(kind, members, count, constant);
    }
    if (!CHECK_ARRAY(compute(kind, x.tensor, constant, everything ? SINGA_ALL_AXES : axes, keep), y,
                     1e-12))
        tap_note("for kind %d with %g", (int)kind, constant);
}

static void reductions_follow_their_definitions(void)
{
    static const double orders[] = {0, 1, 2, 3, 0.5, -1.5, INFINITY, -INFINITY};
    for (int trial = 0; trial < TRIALS; trial++) {
        array x = random_reals(random_shape(0, 4, 4));
        array whole = random_array(SINGA_INT32, x.shape, -1, 1);
        whole.tensor = singa_cast(scope, whole.tensor, SINGA_FLOAT64);
        for (enum kind kind = 0; kind < KINDS; kind++) {
            double constant = kind == NORM ? orders[trial % LENGTH(orders)] : trial % 2;
            check_reduction(kind, x, constant);
            check_reduction(kind, whole, constant);
        }
    }
}

static void large_values_lose_nothing(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT32, 1e7, 1e7 + 1, 1e7 + 1);
    CHECK_NEAR(singa_item(scope, singa_var(scope, x, SINGA_ALL_AXES, 1, false)), 1.0 / 3, 1e-6);
    x = VECTOR(SINGA_FLOAT16, 3000, 4000);
    CHECK_VALUES(singa_norm(scope, x, 2, SINGA_ALL_AXES, false), SINGA_SCALAR_SHAPE, 5000);
    x = strided(SINGA_FLOAT32, SINGA_SHAPE(4, 2),
                VALUES(1e4, 0, -1e4, -INFINITY, -INFINITY, -INFINITY, INFINITY, 1));
    CHECK_VALUES(singa_logsumexp(scope, x, SINGA_AXES(1), false), SINGA_SHAPE(4), 1e4, -1e4,
                 -INFINITY, INFINITY);
}

static void gradients_at_zero_are_zero(void)
{
    static const double orders[] = {1, 2, 3, 0.5, -1, INFINITY};
    for (size_t index = 0; index < LENGTH(orders); index++) {
        singa_tensor *x = as_leaf(VECTOR(SINGA_FLOAT32, 0, 0));
        singa_tensor *y = singa_norm(scope, x, orders[index], SINGA_ALL_AXES, false);
        CHECK_VALUES(gradient_of_sum(y, x), SINGA_SHAPE(2), 0, 0);
    }
    singa_tensor *x = as_leaf(VECTOR(SINGA_FLOAT32, 5, 5));
    CHECK_VALUES(gradient_of_sum(singa_std(scope, x, SINGA_ALL_AXES, 1, false), x), SINGA_SHAPE(2),
                 0, 0);
}

static void an_empty_axis_gives_the_identity(void)
{
    const double identities[KINDS] = {NAN, NAN, 0, -INFINITY, 0, 1};
    for (enum kind kind = 0; kind < KINDS; kind++)
        CHECK_VALUES(compute(kind, ones(SINGA_SHAPE(1, 0)), 1, SINGA_AXES(1), false),
                     SINGA_SHAPE(1), identities[kind]);
}

static void errors_name_the_function_and_the_shape(void)
{
    static const char *const names[KINDS] = {
        "var: ", "std: ", "norm: ", "logsumexp: ", "any: ", "all: "};
    for (enum kind kind = 0; kind < KINDS; kind++) {
        singa_tensor *y = compute(kind, ones(SINGA_SHAPE(2)), 1, SINGA_AXES(1), false);
        CHECK_CONTAINS(singa_scope_error(scope), names[kind]);
        REFUSED(y, "the shape [2] has no axis 1");
    }
}

int main(void)
{
    RUN_IN_SCOPE(reductions_follow_their_definitions);
    RUN_IN_SCOPE(large_values_lose_nothing);
    RUN_IN_SCOPE(gradients_at_zero_are_zero);
    RUN_IN_SCOPE(an_empty_axis_gives_the_identity);
    RUN_IN_SCOPE(errors_name_the_function_and_the_shape);
    return tap_finish();
}
