/* Softmax and cross-entropy against float64 loops, on short, long and strided rows. */
#include "harness.h"

enum { IGNORED = -100 };

/* Logits near 1e4, with some at -1e4 and some masked. The first of each row is ordinary. */
static double *extreme_logits(int64_t outer, int64_t length, int64_t inner)
{
    double *x = random_values(outer * length * inner, 1e4 - 8, 1e4);
    for (int64_t i = 0; i < outer * length * inner; i++)
        if (i / inner % length != 0 && tap_random() % 4 == 0)
            x[i] = tap_random() % 2 ? -1e4 : -INFINITY;
    return x;
}

static double log_sum_exp(const double *x, int64_t length, int64_t step)
{
    double largest = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        largest = fmax(largest, x[i * step]);
    double total = 0;
    for (int64_t i = 0; i < length; i++)
        total += exp(x[i * step] - largest);
    return largest + log(total);
}

static void check_softmax_case(int64_t outer, int64_t length, int64_t inner, bool logarithm)
{
    int64_t count = outer * length * inner;
    singa_shape shape = SINGA_SHAPE(outer, length, inner);
    double *x = extreme_logits(outer, length, inner);
    double *dy = random_values(count, -1, 1);
    const char *implementation = inner == 1 ? "rows" : "columns";
    singa_softmax_parameters parameters = {.axis = 1, .logarithm = logarithm};
    singa_tensor *inputs[] = {tensor_of(shape, x)};
    singa_tensor *outputs[] = {NULL};
    apply(CALL(SINGA_OP_SOFTMAX, parameters, inputs, outputs), implementation, NULL);
    singa_tensor *gradient_inputs[] = {tensor_of(shape, dy), outputs[0]};
    singa_tensor *gradients[] = {NULL};
    apply(CALL(SINGA_OP_SOFTMAX_GRADIENT, parameters, gradient_inputs, gradients), implementation,
          NULL);

    /* Probabilities are compared as logarithms, so that small ones count as much as large ones. */
    double *y = values_of(outputs[0]);
    double *expected = zeros(count);
    double *dx = zeros(count);
    for (int64_t row = 0; row < outer * inner; row++) {
        int64_t start = row / inner * length * inner + row % inner;
        double normalizer = log_sum_exp(x + start, length, inner);
        double total = 0;
        for (int64_t i = start; i < start + length * inner; i += inner)
            total += logarithm ? dy[i] : dy[i] * y[i];
        for (int64_t i = start; i < start + length * inner; i += inner) {
            dx[i] = logarithm ? dy[i] - exp(y[i]) * total : y[i] * (dy[i] - total);
            expected[i] = logarithm ? x[i] - normalizer : log(exp(x[i] - normalizer));
            y[i] = logarithm ? y[i] : log(y[i]);
        }
    }
    CHECK_CLOSE(y, expected, count, 1e-6);
    CHECK_CLOSE(values_of(gradients[0]), dx, count, 2e-6);
    end_case();
}

static void softmax_matches_loops(void)
{
    static const int64_t shapes[][3] = {
        {700, 10, 1}, {5, 1, 1}, {7, 32, 1}, {4, 2051, 1}, {3, 70, 37}};
    for (size_t index = 0; index < LENGTH(shapes); index++) {
        check_softmax_case(shapes[index][0], shapes[index][1], shapes[index][2], false);
        check_softmax_case(shapes[index][0], shapes[index][1], shapes[index][2], true);
    }
}

static void check_cross_entropy_case(int64_t rows, int64_t classes)
{
    double *x = extreme_logits(rows, classes, 1);
    int64_t *labels = allocate(choices, rows, sizeof(int64_t));
    for (int64_t row = 0; row < rows; row++)
        labels[row] = row % 5 == 1 ? IGNORED : tap_random_between(0, classes - 1);
    /* Large enough that the tolerance is small beside a typical probability. */
    const double dloss = (double)classes;

    singa_cross_entropy_parameters parameters = {IGNORED};
    singa_tensor *inputs[] = {tensor_of(SINGA_SHAPE(rows, classes), x),
                              singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(rows), labels)};
    singa_tensor *outputs[] = {NULL};
    apply(CALL(SINGA_OP_CROSS_ENTROPY, parameters, inputs, outputs), "rows", NULL);
    singa_tensor *broadcast =
        singa_expand(scope, tensor_of(SINGA_SHAPE(1), &dloss), SINGA_SHAPE(rows));
    singa_tensor *gradient_inputs[] = {broadcast, inputs[0], inputs[1]};
    singa_tensor *gradients[] = {tensor_of(SINGA_SHAPE(rows, classes), x)};
    apply(CALL(SINGA_OP_CROSS_ENTROPY_GRADIENT, parameters, gradient_inputs, gradients), "rows",
          NULL);

    double *loss = zeros(rows);
    double *dx = zeros(rows * classes);
    for (int64_t row = 0; row < rows; row++) {
        if (labels[row] == IGNORED)
            continue;
        const double *logits = x + row * classes;
        double normalizer = log_sum_exp(logits, classes, 1);
        loss[row] = normalizer - logits[labels[row]];
        for (int64_t i = 0; i < classes; i++)
            dx[row * classes + i] = dloss * (exp(logits[i] - normalizer) - (i == labels[row]));
    }
    CHECK_CLOSE(values_of(outputs[0]), loss, rows, 1e-6);
    CHECK_CLOSE(values_of(gradients[0]), dx, rows * classes, 3e-6);
    end_case();
}

static void cross_entropy_matches_loops(void)
{
    check_cross_entropy_case(700, 10);
    check_cross_entropy_case(4, 50001);
}

/* Each other class adds less to the sum than half a unit in the last place of the first. */
static void many_small_probabilities_add_up(void)
{
    enum { CLASSES = 50000, LEAD = 18 };
    double *x = zeros(CLASSES);
    x[0] = LEAD;
    singa_cross_entropy_parameters parameters = {IGNORED};
    singa_tensor *inputs[] = {tensor_of(SINGA_SHAPE(1, CLASSES), x),
                              singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(1))};
    singa_tensor *outputs[] = {NULL};
    apply(CALL(SINGA_OP_CROSS_ENTROPY, parameters, inputs, outputs), "rows", NULL);
    CHECK_NEAR(singa_item(scope, outputs[0]), log1p((CLASSES - 1) * exp(-LEAD)), 1e-5);
    end_case();
}

static void a_bad_label_on_any_thread_is_a_fault(void)
{
    enum { ROWS = 700, CLASSES = 10 };
    static const int64_t bad_labels[] = {-1, CLASSES, INT64_MAX};
    for (size_t index = 0; index < LENGTH(bad_labels); index++) {
        int64_t labels[ROWS] = {0};
        labels[index * (ROWS - 1) / 2] = bad_labels[index];
        singa_cross_entropy_parameters parameters = {IGNORED};
        singa_tensor *inputs[] = {tensor_of(SINGA_SHAPE(ROWS, CLASSES), zeros(ROWS * CLASSES)),
                                  singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(ROWS), labels)};
        singa_apply_one(scope, SINGA_OP_CROSS_ENTROPY, &parameters, sizeof parameters, inputs, 2);
        singa_sync(scope);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "cross_entropy");
        end_case();
    }
}

void run_softmax_tests(void)
{
    RUN_IN_SCOPE(softmax_matches_loops);
    RUN_IN_SCOPE(cross_entropy_matches_loops);
    RUN_IN_SCOPE(many_small_probabilities_add_up);
    RUN_IN_SCOPE(a_bad_label_on_any_thread_is_a_fault);
}
