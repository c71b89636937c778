/* The ways to send less, on a model whose gradient the test chooses. */
#include "job.h"

#include <math.h>

/* A bucket's length is padded to this, so that a share of it is a known count. */
enum { WIDTH = 64, STEPS = 9, MOST_RANKS = 8 };

static singa_module *zero_line(void)
{
    singa_module *line = singa_linear_layer(scope, WIDTH, 1, false);
    singa_assign(scope, singa_detach(scope, singa_module_tensor(line, "weight")),
                 singa_scalar(scope, 0));
    return line;
}

static singa_tensor *mean_output(singa_scope *own, void *user, singa_tensor *output,
                                 singa_tensor *targets)
{
    (void)targets, (void)user;
    return singa_mean(own, output, SINGA_ALL_AXES, false);
}

/* Multiples of 1/64, which add exactly and often tie. */
static void draw_gradients(float gradients[MOST_RANKS][WIDTH])
{
    for (int each = 0; each < ranks; each++)
        for (int index = 0; index < WIDTH; index++)
            gradients[each][index] = (float)tap_random_between(-64, 64) / 64;
}

/* The textbook forms. Each rank has its own weights, or else its own residual. */
struct oracle {
    double weights[MOST_RANKS][WIDTH];
    float residuals[MOST_RANKS][WIDTH];
};

static void send(struct oracle *oracle, int from, int index)
{
    for (int each = 0; each < ranks; each++)
        oracle->weights[each][index] -= oracle->residuals[from][index];
    oracle->residuals[from][index] = 0;
}

static void send_sparsely(struct oracle *oracle, const singa_recipe *recipe, int from)
{
    const float *residual = oracle->residuals[from];
    for (int sent = 0; sent < recipe->sparse_share * WIDTH; sent++) {
        int largest = 0;
        for (int index = 0; index < WIDTH; index++)
            largest = fabsf(residual[index]) > fabsf(residual[largest]) ? index : largest;
        send(oracle, from, largest);
    }
    for (int index = 0; recipe->sparse_share == 0 && index < WIDTH; index++)
        if (fabsf(residual[index]) >= recipe->sparse_threshold)
            send(oracle, from, index);
}

static void average(struct oracle *oracle, int64_t first, int64_t count)
{
    for (int64_t index = first; index < first + count && index < WIDTH; index++) {
        double sum = 0;
        for (int each = 0; each < ranks; each++)
            sum += oracle->weights[each][index];
        for (int each = 0; each < ranks; each++)
            oracle->weights[each][index] = sum / ranks;
    }
}

static void predict(struct oracle *oracle, const singa_recipe *recipe, int step,
                    float gradients[MOST_RANKS][WIDTH])
{
    int64_t every = recipe->average_every;
    for (int each = 0; each < ranks; each++) {
        for (int index = 0; index < WIDTH; index++) {
            if (every)
                oracle->weights[each][index] -= (double)gradients[each][index] * ranks;
            else
                oracle->residuals[each][index] += gradients[each][index];
        }
        send_sparsely(oracle, recipe, each);
    }
    int64_t part = every ? (WIDTH + every - 1) / every : 0;
    if (every)
        average(oracle, step % every * part, part);
}

/* With one sample on each rank and a summed loss, the gradient is the sample. */
static void check_against_oracle(singa_recipe recipe, double tolerance)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    options.reduction = SINGA_LOSS_SUM;
    recipe.comm = world;
    recipe.rate = 1;
    recipe.custom_loss = mean_output;
    recipe.loss_options = &options;
    struct run run = run_begin(zero_line, recipe);
    struct oracle oracle = {0};
    for (int step = 0; step < STEPS && CHECK(ranks <= MOST_RANKS); step++) {
        float gradients[MOST_RANKS][WIDTH];
        float weights[WIDTH] = {0};
        draw_gradients(gradients);
        predict(&oracle, &recipe, step, gradients);
        singa_tensor *x =
            singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, WIDTH), gradients[rank]);
        int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
        singa_train_step(scope, run.trainer, x, x);
        if (step > 0)
            CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
        singa_read(scope, singa_module_tensor(run.model, "weight"), weights, sizeof weights);
        for (int index = 0; index < WIDTH && !tap_is_failing(); index++)
            CHECK_NEAR(weights[index], oracle.weights[rank][index], tolerance);
    }
    run_end(run);
}

static void dense_gradients_add_up_in_every_type(void)
{
    static const char *const types[] = {"f32", "f16", "bf16"};
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    for (int index = 0; index < 3; index++) {
        recipe.transfer = types[index];
        check_against_oracle(recipe, 0);
    }
}

static void a_threshold_holds_small_values_back(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.sparse_threshold = 0.75;
    check_against_oracle(recipe, 0);
}

static void a_share_sends_the_largest(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.sparse_share = 0.125;
    check_against_oracle(recipe, 0);
}

static void each_step_averages_its_part(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.average_every = 3;
    check_against_oracle(recipe, 1e-5);
}

/* Returns the bytes sent for each value of a step. */
static double train(singa_recipe recipe, const singa_dataset *data, struct run *run)
{
    *run = run_begin(plain_net, recipe);
    const singa_trainer_report *report = singa_fit(scope, run->trainer, data, NULL, NULL);
    CHECK(is_shared_model(run->model));
    double values = (double)(recipe.steps * singa_module_parameter_count(run->model));
    return report ? (double)report->bytes_sent / values : NAN;
}

/* An all-reduce has each rank send twice all but its own part. Averaging all weights after each
 * step of SGD is the same as averaging the gradients. */
static void less_is_sent(void)
{
    singa_dataset *data = make_data(84, true);
    double whole = 2.0 * sizeof(float) * (ranks - 1) / ranks;
    singa_recipe recipe = job_recipe();
    struct run runs[4];
    CHECK_NEAR(train(recipe, data, &runs[0]) / whole, 1, 0.02);
    recipe.transfer = "f16";
    CHECK_NEAR(train(recipe, data, &runs[1]) / whole, 0.5, 0.02);
    CHECK(distance(runs[0].model, runs[1].model) < 1e-3);
    recipe = job_recipe();
    recipe.sparse_share = 0.01;
    CHECK_NEAR(train(recipe, data, &runs[2]) / (ranks - 1), 0.08, 0.01);
    recipe = job_recipe();
    recipe.average_every = 1;
    train(recipe, data, &runs[3]);
    CHECK(distance(runs[0].model, runs[3].model) < 1e-5);
    for (int index = 0; index < 4; index++)
        run_end(runs[index]);
    singa_dataset_close(data);
}

static void two_ways_are_refused(void)
{
    singa_recipe recipe = job_recipe();
    recipe.transfer = "f16";
    recipe.sparse_share = 0.1;
    struct run run = run_begin(small_net, recipe);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "choose only one");
    run_end(run);
}

void test_modes(void)
{
    RUN(dense_gradients_add_up_in_every_type);
    RUN(a_threshold_holds_small_values_back);
    RUN(a_share_sends_the_largest);
    RUN(each_step_averages_its_part);
    RUN(less_is_sent);
    RUN(two_ways_are_refused);
}
