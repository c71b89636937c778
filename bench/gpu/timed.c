/* singa's side of bench/contest.py. It warms up, and then times as many steps as each line of input
 * asks. Each answer is one line of JSON. */
#include <singa/singa.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char USAGE[] =
    "usage: timed BACKEND product SIZE\n"
    "       timed BACKEND MODEL BATCH DATA PRECISION OPTIMIZER RATE MOMENTUM WEIGHT_DECAY\n";
enum { BACKEND = 1, WORK, SIZE, DATA, PRECISION, OPTIMIZER, RATE, MOMENTUM, DECAY, ARGUMENT_COUNT };

/* A plan is recorded and run, then captured, then launched. */
enum { WARM_UP_STEPS = 3 };
enum { CHECKED_ELEMENTS = 64 };

static singa_scope *scope;

static void require(bool holds, const char *otherwise)
{
    bool failed = singa_scope_status(scope) != SINGA_OK;
    if (failed || !holds) {
        fprintf(stderr, "timed: %s\n", failed ? singa_scope_error(scope) : otherwise);
        exit(EXIT_FAILURE);
    }
}

static double number_from(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    require(end != text && (!*end || *end == '\n') && number >= 0 && number <= INT32_MAX,
            "a size, a setting or a count of steps is not a number from 0 to 2^31 - 1");
    return number;
}

/* 0 at the end of the input. */
static int64_t steps_asked(void)
{
    char line[32];
    fflush(stdout);
    return fgets(line, sizeof line, stdin) ? (int64_t)number_from(line) : 0;
}

static void begin_answer(double step_seconds)
{
    printf("{\"step_ms\": %.6f, \"host_fallbacks\": %" PRId64, 1e3 * step_seconds,
           singa_scope_statistic(scope, SINGA_HOST_FALLBACKS));
}

/* ---- A product ---- */

static double seconds_when_idle(void)
{
    struct timespec now;
    require(singa_sync(scope) == SINGA_OK, "the device failed");
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static float *read_floats(singa_tensor *tensor)
{
    size_t bytes = singa_tensor_count(tensor) * sizeof(float);
    float *values = malloc(bytes);
    require(values, "memory ran out");
    require(singa_read(scope, singa_cast(scope, tensor, SINGA_FLOAT32), values, bytes) == SINGA_OK,
            "a matrix cannot be read");
    return values;
}

/* A sum is about sqrt(size). It may be off by one rounding to bfloat16, and a little in float32. */
static void check_product(singa_tensor *a, singa_tensor *b, singa_tensor *y, int64_t size)
{
    float *left = read_floats(a);
    float *right = read_floats(b);
    float *found = read_floats(y);
    for (int64_t sample = 0; sample < CHECKED_ELEMENTS; sample++) {
        int64_t row = sample * (size - 1) / (CHECKED_ELEMENTS - 1);
        int64_t column = (row * row + sample) % size;
        double sum = 0;
        for (int64_t inner = 0; inner < size; inner++)
            sum += (double)left[row * size + inner] * right[inner * size + column];
        double bound = 0x1p-8 * fabs(sum) + 0x1p-10 * sqrt((double)size);
        require(fabs(found[row * size + column] - sum) <= bound, "the product is wrong");
    }
    free(left);
    free(right);
    free(found);
}

static void serve_product(int64_t size)
{
    singa_tensor *a = singa_randn(scope, SINGA_BFLOAT16, SINGA_SHAPE(size, size));
    singa_tensor *b = singa_randn(scope, SINGA_BFLOAT16, SINGA_SHAPE(size, size));
    singa_mark mark = singa_scope_mark(scope);
    singa_profile_start(scope);
    singa_tensor *y = singa_matmul(scope, a, b);
    singa_profile_stop(scope);
    check_product(a, b, y, size);
    const singa_profile_row *row = singa_profile_at(scope, 0);
    require(row, "the product ran no kernel");
    printf("{\"flops\": %.0f, \"implementation\": \"%s\"}\n", 2 * pow((double)size, 3),
           row->implementation);

    for (int64_t steps; (steps = steps_asked()) > 0;) {
        double start = seconds_when_idle();
        for (int64_t step = 0; step < steps; step++) {
            singa_scope_unwind(scope, mark, NULL);
            singa_matmul(scope, a, b);
        }
        begin_answer((seconds_when_idle() - start) / (double)steps);
        puts("}");
    }
}

/* ---- Training, by the loop that `singa train` runs ---- */

static bool counts_down(void *steps_left, const singa_progress *progress)
{
    (void)progress;
    return --*(int64_t *)steps_left > 0;
}

static void serve_training(int64_t batch, char **arguments)
{
    singa_dataset *data = singa_dataset_open(scope, arguments[DATA], NULL);
    require(data, "there is no data");
    const singa_dataset_info *info = singa_dataset_get_info(data);
    singa_module *model =
        singa_zoo_model(scope, arguments[WORK], info->sample_shape, info->classes, NULL);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.batch_size = batch;
    recipe.precision = arguments[PRECISION];
    recipe.optimizer = arguments[OPTIMIZER];
    recipe.rate = number_from(arguments[RATE]);
    recipe.momentum = number_from(arguments[MOMENTUM]);
    recipe.weight_decay = number_from(arguments[DECAY]);
    recipe.steps = INT32_MAX;
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);

    for (int64_t steps = WARM_UP_STEPS; steps > 0; steps = steps_asked()) {
        const singa_trainer_report *report = singa_fit(scope, trainer, data, counts_down, &steps);
        require(report, "training failed");
        begin_answer(report->step_seconds);
        printf(", \"parameters\": %" PRId64 "}\n", singa_module_parameter_count(model));
    }
    singa_trainer_destroy(trainer);
    singa_module_destroy(model);
    singa_dataset_close(data);
}

int main(int count, char **arguments)
{
    bool is_product = count > WORK && strcmp(arguments[WORK], "product") == 0;
    if (count != (is_product ? SIZE + 1 : ARGUMENT_COUNT)) {
        fputs(USAGE, stderr);
        return 2;
    }
    scope = singa_scope_create(arguments[BACKEND]);
    int64_t size = (int64_t)number_from(arguments[SIZE]);
    require(size > 0, "the size is at least 1");
    if (is_product)
        serve_product(size);
    else
        serve_training(size, arguments);
    singa_scope_destroy(scope);
    return EXIT_SUCCESS;
}
