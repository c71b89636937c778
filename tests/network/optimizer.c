/* Optimizer steps against float64 loops, on several weights of which some span every thread. */
#include "harness.h"

#include <float.h>

enum { WEIGHTS = 4, STEP = 3 };
static const double rate = 0.125;
static const double scale = 0.75;

/* Channels-last, to show that no order of the axes needs a copy. */
static const singa_shape shapes[WEIGHTS] = {
    {2, {1, 3}}, {4, {37, 33, 3, 3}}, {2, {1, 1025}}, {2, {64, 48}}};

/* An element's weight and two moments. */
enum { WEIGHT, FIRST, SECOND, GROUPS };
typedef void reference_rule(const void *parameters, double gradient, double values[GROUPS]);

static void sgd_reference(const void *parameters, double gradient, double values[GROUPS])
{
    const singa_sgd_parameters *sgd = parameters;
    gradient += sgd->weight_decay * values[WEIGHT];
    values[FIRST] = sgd->momentum * values[FIRST] + gradient;
    values[WEIGHT] -=
        rate * (sgd->nesterov ? gradient + sgd->momentum * values[FIRST] : values[FIRST]);
}

static void adam_reference(const void *parameters, double gradient, double values[GROUPS])
{
    const singa_adam_parameters *adam = parameters;
    if (adam->decoupled)
        values[WEIGHT] *= 1 - rate * adam->weight_decay;
    else
        gradient += adam->weight_decay * values[WEIGHT];
    values[FIRST] = adam->beta1 * values[FIRST] + (1 - adam->beta1) * gradient;
    values[SECOND] = adam->beta2 * values[SECOND] + (1 - adam->beta2) * gradient * gradient;
    double first = values[FIRST] / (1 - pow(adam->beta1, STEP));
    double second = values[SECOND] / (1 - pow(adam->beta2, STEP));
    values[WEIGHT] -= rate * first / (sqrt(second) + adam->epsilon);
}

static void check_step(singa_op op, const void *parameters, size_t size, int groups, bool skip)
{
    singa_tensor *inputs[SINGA_INPUT_GRADIENTS + WEIGHTS] = {
        tensor_of(SINGA_SCALAR_SHAPE, &rate), tensor_of(SINGA_SCALAR_SHAPE, &scale),
        singa_tensor_from(scope, SINGA_BOOL, SINGA_SCALAR_SHAPE, &skip),
        op == SINGA_OP_ADAM_STEP
            ? singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &(int64_t){STEP})
            : NULL};
    reference_rule *rule = op == SINGA_OP_ADAM_STEP ? adam_reference : sgd_reference;
    singa_tensor *outputs[GROUPS * WEIGHTS];
    double *expected[GROUPS * WEIGHTS];
    for (int weight = 0; weight < WEIGHTS; weight++) {
        int64_t count = count_of(shapes[weight]);
        double *gradient = random_values(count, -1, 1);
        inputs[SINGA_INPUT_GRADIENTS + weight] = image_of(shapes[weight], gradient);
        for (int slot = weight; slot < GROUPS * WEIGHTS; slot += WEIGHTS) {
            expected[slot] = random_values(count, slot / WEIGHTS == SECOND ? 0.001 : -1, 1);
            outputs[slot] = image_of(shapes[weight], expected[slot]);
        }
        for (int64_t i = 0; !skip && i < count; i++) {
            double values[GROUPS];
            for (int group = 0; group < GROUPS; group++)
                values[group] = expected[group * WEIGHTS + weight][i];
            rule(parameters, scale * gradient[i], values);
            for (int group = 0; group < GROUPS; group++)
                expected[group * WEIGHTS + weight][i] = values[group];
        }
    }
    apply((singa_call){sizeof(singa_call), op, parameters, size, LENGTH(inputs), groups * WEIGHTS,
                       inputs, .outputs = outputs},
          "one-pass", NULL);
    for (int slot = 0; slot < groups * WEIGHTS; slot++)
        CHECK_CLOSE(pixels_of(outputs[slot]), expected[slot], singa_tensor_count(outputs[slot]),
                    skip ? 0 : 1e-6);
    end_case();
}

static void sgd_matches_loops(void)
{
    static const singa_sgd_parameters settings[] = {
        {WEIGHTS, false, 0, 0}, {WEIGHTS, false, 0.9, 0}, {WEIGHTS, true, 0.8, 0.1}};
    for (size_t index = 0; index < LENGTH(settings); index++) {
        const singa_sgd_parameters *sgd = &settings[index];
        check_step(SINGA_OP_SGD_STEP, sgd, sizeof *sgd, sgd->momentum != 0 ? 2 : 1, false);
    }
}

static void adam_matches_loops(void)
{
    singa_adam_parameters adam = {WEIGHTS, false, 0.9, 0.99, 1e-3, 0.1};
    check_step(SINGA_OP_ADAM_STEP, &adam, sizeof adam, GROUPS, false);
    adam.decoupled = true;
    check_step(SINGA_OP_ADAM_STEP, &adam, sizeof adam, GROUPS, false);
    check_step(SINGA_OP_ADAM_STEP, &adam, sizeof adam, GROUPS, true);
}

static void only_a_step_flushes_denormals(void)
{
#ifdef __x86_64__
    enum { COUNT = 100000 };
    singa_shape shape = SINGA_SHAPE(COUNT);
    double *tiny = random_values(COUNT, FLT_MIN, 1.5 * FLT_MIN);
    singa_sgd_parameters parameters = {.count = 1, .momentum = 0.5};
    singa_tensor *inputs[] = {tensor_of(SINGA_SCALAR_SHAPE, &rate), NULL, NULL, NULL,
                              tensor_of(shape, zeros(COUNT))};
    singa_tensor *outputs[] = {tensor_of(shape, zeros(COUNT)), tensor_of(shape, tiny)};
    apply(CALL(SINGA_OP_SGD_STEP, parameters, inputs, outputs), "one-pass", NULL);
    CHECK_CLOSE(values_of(outputs[1]), zeros(COUNT), COUNT, 0);

    /* Every thread is back in its usual mode. */
    double *halves = values_of(singa_mul(scope, tensor_of(shape, tiny), singa_scalar(scope, 0.5)));
    int64_t flushed = 0;
    for (int64_t i = 0; i < COUNT; i++)
        flushed += halves[i] == 0;
    CHECK_EQUAL(flushed, 0);
    end_case();
#else
    tap_skip("denormals are flushed on x86 only");
#endif
}

void run_optimizer_tests(void)
{
    RUN_IN_SCOPE(sgd_matches_loops);
    RUN_IN_SCOPE(adam_matches_loops);
    RUN_IN_SCOPE(only_a_step_flushes_denormals);
}
