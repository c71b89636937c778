/* Activations and other elementwise functions against their formulas, edges included. */
#include "common.h"

static const double SLOPE = 0.25;
static const double SELU_SCALE = 1.0507009873554805;
static const double SELU_DEPTH = 1.7580993408473766;

typedef struct point {
    double value;
    double slope; /* at a kink, PyTorch's */
} point;

enum kind { LEAKY, PRELU, ELU, SELU, HARD_SIGMOID, HARD_SWISH, SOFTPLUS, SOFTSIGN, CLAMP, KINDS };

static point expected_at(enum kind kind, double x)
{
    bool flat = fabs(x) >= 3;
    switch (kind) {
    case LEAKY:
    case PRELU:
        return x > 0 ? (point){x, 1} : (point){SLOPE * x, SLOPE};
    case ELU:
        return x > 0 ? (point){x, 1} : (point){SLOPE * expm1(x), SLOPE * exp(x)};
    case SELU:
        return x > 0 ? (point){SELU_SCALE * x, SELU_SCALE}
                     : (point){SELU_DEPTH * expm1(x), SELU_DEPTH * exp(x)};
    case HARD_SIGMOID:
        return flat ? (point){x > 0, 0} : (point){x / 6 + 0.5, 1.0 / 6};
    case HARD_SWISH:
        return flat ? (point){fmax(x, 0), x > 0} : (point){x * (x + 3) / 6, x / 3 + 0.5};
    case SOFTPLUS:
        return (point){fmax(x, 0) + log1p(exp(-fabs(x))), 1 / (1 + exp(-x))};
    case SOFTSIGN:
        return (point){x / (1 + fabs(x)), pow(1 + fabs(x), -2)};
    default:
        return (point){fmin(fmax(x, -3), 0), x >= -3 && x <= 0};
    }
}

static singa_tensor *compute(enum kind kind, singa_tensor *x)
{
    /* clang-format off */
    switch (kind) {
    case LEAKY:        return singa_leaky_relu(scope, x, SLOPE);
    case PRELU:        return singa_prelu(scope, x, VECTOR(SINGA_FLOAT32, SLOPE));
    case ELU:          return singa_elu(scope, x, SLOPE);
    case SELU:         return singa_selu(scope, x);
    case HARD_SIGMOID: return singa_hard_sigmoid(scope, x);
    case HARD_SWISH:   return singa_hard_swish(scope, x);
    case SOFTPLUS:     return singa_softplus(scope, x);
    case SOFTSIGN:     return singa_softsign(scope, x);
    default:           return singa_clamp(scope, x, -3, 0);
    }
    /* clang-format on */
}

static void check_kinds(array x, double tolerance)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        array values = new_array(x.shape);
        array slopes = new_array(x.shape);
        for (int64_t position = 0; position < x.count; position++) {
            values.values[position] = expected_at(kind, x.values[position]).value;
            slopes.values[position] = expected_at(kind, x.values[position]).slope;
        }
        singa_tensor *leaf = as_leaf(singa_detach(scope, x.tensor));
        singa_tensor *y = compute(kind, leaf);
        if (!CHECK_ARRAY(y, values, tolerance) ||
            !CHECK_EQUAL(singa_tensor_dtype(y), singa_tensor_dtype(leaf)) ||
            !CHECK_ARRAY(gradient_of_sum(y, leaf), slopes, tolerance))
            tap_note("for kind %d", (int)kind);
    }
}

static void activations_follow_their_formulas(void)
{
    for (int trial = 0; trial < TRIALS / 4; trial++) {
        check_kinds(random_array(SINGA_FLOAT64, random_shape(0, 4, 5), -6, 6), 1e-13);
        check_kinds(random_array(SINGA_FLOAT32, random_shape(0, 4, 5), -6, 6), 1e-6);
        check_kinds(random_array(SINGA_FLOAT16, random_shape(0, 4, 5), -6, 6), 1e-3);
    }
}

static void kinks_and_large_arguments_are_right(void)
{
    check_kinds(read_array(VECTOR(SINGA_FLOAT32, -1e30, -200, -3, 0, 3, 20, 21, 200, 1e30)), 1e-6);
    for (enum kind kind = 0; kind < KINDS; kind++)
        CHECK_VALUES(compute(kind, VECTOR(SINGA_FLOAT32, NAN)), SINGA_SHAPE(1), NAN);
    double tiny = singa_item(scope, singa_softplus(scope, VECTOR(SINGA_FLOAT32, -50)));
    CHECK_NEAR(tiny / exp(-50), 1, 1e-5);
}

static void prelu_has_a_slope_a_channel(void)
{
    singa_tensor *x = strided(SINGA_FLOAT32, SINGA_SHAPE(1, 2, 2), VALUES(-1, 1, -2, -3));
    CHECK_VALUES(singa_prelu(scope, x, VECTOR(SINGA_FLOAT32, 2, 3)), SINGA_SHAPE(1, 2, 2), -2, 1,
                 -6, -9);
    REFUSED(singa_prelu(scope, x, ones(SINGA_SHAPE(3))), "prelu: the weight [3]");
}

static void clamp_keeps_integers(void)
{
    singa_tensor *y = singa_clamp(scope, VECTOR(SINGA_INT32, -5, 1, 9), 0, INFINITY);
    CHECK_VALUES(y, SINGA_SHAPE(3), 0, 1, 9);
    CHECK_EQUAL(singa_tensor_dtype(y), SINGA_INT32);
    CHECK_VALUES(singa_clamp(scope, y, 5, 2), SINGA_SHAPE(3), 2, 2, 2);
    REFUSED(singa_clamp(scope, y, NAN, 1), "clamp: a bound is NaN");
}

static void special_values_are_classified(void)
{
    singa_tensor *x = VECTOR(SINGA_FLOAT64, 1e300, NAN, INFINITY, -INFINITY);
    CHECK_VALUES(singa_isnan(scope, x), SINGA_SHAPE(4), 0, 1, 0, 0);
    CHECK_VALUES(singa_isinf(scope, x), SINGA_SHAPE(4), 0, 0, 1, 1);
    CHECK_VALUES(singa_isfinite(scope, x), SINGA_SHAPE(4), 1, 0, 0, 0);
    CHECK_VALUES(singa_isfinite(scope, VECTOR(SINGA_INT64, -0x1p62)), SINGA_SHAPE(1), 1);
    CHECK_VALUES(singa_isinf(scope, VECTOR(SINGA_BOOL, 1)), SINGA_SHAPE(1), 0);
}

static void division_rounds_down(void)
{
    for (int trial = 0; trial < TRIALS; trial++) {
        singa_dtype dtype = trial % 2 ? SINGA_INT32 : SINGA_FLOAT64;
        array a = random_array(dtype, random_shape(1, 3, 5), -20, 20);
        array b = random_array(dtype, shrink_for_broadcast(a.shape), -5, 5);
        array wholes = new_array(a.shape);
        array rests = new_array(a.shape);
        for (int64_t position = 0; position < a.count; position++) {
            double divisor = element(b, index_of(a.shape, position));
            if (divisor == 0 && dtype == SINGA_INT32)
                continue;
            wholes.values[position] = floor(a.values[position] / divisor);
            rests.values[position] = a.values[position] - wholes.values[position] * divisor;
        }
        singa_tensor *whole = singa_floor_divide(scope, a.tensor, b.tensor);
        CHECK_ARRAY(whole, wholes, 0);
        CHECK_EQUAL(singa_tensor_dtype(whole), dtype);
        CHECK_ARRAY(singa_remainder(scope, a.tensor, b.tensor), rests, 1e-13);
    }
}

static void division_is_exact_at_its_edges(void)
{
    singa_tensor *one = VECTOR(SINGA_FLOAT64, 1);
    CHECK_VALUES(singa_floor_divide(scope, one, VECTOR(SINGA_FLOAT64, 0.1, 0, -INFINITY)),
                 SINGA_SHAPE(3), 9, INFINITY, -1);
    singa_tensor *large =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, INTEGERS(-INT64_MAX));
    int64_t whole = 0;
    singa_read(scope, singa_floor_divide(scope, large, singa_scalar(scope, 16777217)), &whole,
               sizeof whole);
    CHECK_EQUAL(whole, -INT64_MAX / 16777217 - 1);
    REFUSED(singa_remainder(scope, ones(SINGA_SHAPE(2)), ones(SINGA_SHAPE(3))),
            "remainder: fmod: the shapes [2] and [3]");
}

int main(void)
{
    RUN_IN_SCOPE(activations_follow_their_formulas);
    RUN_IN_SCOPE(kinks_and_large_arguments_are_right);
    RUN_IN_SCOPE(prelu_has_a_slope_a_channel);
    RUN_IN_SCOPE(clamp_keeps_integers);
    RUN_IN_SCOPE(special_values_are_classified);
    RUN_IN_SCOPE(division_rounds_down);
    RUN_IN_SCOPE(division_is_exact_at_its_edges);
    return tap_finish();
}
