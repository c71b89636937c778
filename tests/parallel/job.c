/* Runs the library's tests as one rank of a job. */
#include "job.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

singa_scope *scope;
singa_comm *world;
int rank;
int ranks;

singa_dataset *make_data(int64_t samples, bool has_classes)
{
    singa_tensor *tensors[4];
    singa_seed(scope, 1);
    for (int split = 0; split < 2; split++) {
        int64_t count = split ? TEST_SAMPLES : samples;
        singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(count, 2, SIDE, SIDE));
        singa_tensor *y =
            singa_slice(scope, singa_reshape(scope, x, SINGA_SHAPE(count, -1)), 1, 0, CLASSES, 1);
        tensors[2 * split] = x;
        tensors[2 * split + 1] = has_classes ? singa_argmax(scope, y, 1, false) : y;
    }
    return singa_dataset_from_tensors(scope, tensors[0], tensors[1], tensors[2], tensors[3]);
}

/* It is smooth, since ReLU could turn one rounding into a whole step's difference. */
singa_module *plain_net(void)
{
    return singa_sequential(
        scope, singa_conv2d_layer(scope, 2, 5, SINGA_SHAPE(3, 3), true, NULL),
        singa_activation_layer(scope, "tanh"), singa_flatten_layer(scope),
        singa_linear_layer(scope, 80, 257, true), singa_activation_layer(scope, "tanh"),
        singa_linear_layer(scope, 257, 260, true), singa_activation_layer(scope, "tanh"),
        singa_linear_layer(scope, 260, CLASSES, true));
}

singa_module *small_net(void)
{
    return singa_sequential(scope, singa_conv2d_layer(scope, 2, 3, SINGA_SHAPE(3, 3), true, NULL),
                            singa_activation_layer(scope, "tanh"), singa_flatten_layer(scope),
                            singa_linear_layer(scope, 48, CLASSES, true));
}

singa_module *noisy_net(void)
{
    return singa_sequential(
        scope, singa_flatten_layer(scope), singa_linear_layer(scope, 2 * SIDE * SIDE, 16, true),
        singa_batch_norm_layer(scope, 16, NULL), singa_activation_layer(scope, "tanh"),
        singa_dropout_layer(scope, 0.3), singa_linear_layer(scope, 16, CLASSES, true));
}

singa_recipe job_recipe(void)
{
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.comm = world;
    recipe.rate = 0.02;
    recipe.momentum = 0.9;
    recipe.weight_decay = 0.01;
    recipe.steps = 12;
    recipe.batch_size = 7;
    return recipe;
}

struct run run_begin(net_maker *make, singa_recipe recipe)
{
    singa_seed(scope, recipe.alone ? 0 : rank);
    singa_module *model = make();
    return (struct run){model, singa_trainer_create(scope, model, &recipe)};
}

void run_end(struct run run)
{
    CHECK_OK(scope);
    singa_trainer_destroy(run.trainer);
    singa_module_destroy(run.model);
}

static double gap(singa_tensor *first, singa_tensor *second)
{
    singa_tensor *difference =
        singa_sub(scope, singa_detach(scope, first), singa_detach(scope, second));
    double largest =
        singa_item(scope, singa_max(scope, singa_abs(scope, difference), SINGA_ALL_AXES, false));
    return isnan(largest) ? INFINITY : largest;
}

double distance(const singa_module *first, const singa_module *second)
{
    double largest = 0;
    for (size_t index = 0; singa_module_member(first, index).name; index++)
        largest = fmax(largest, gap(singa_module_member(first, index).tensor,
                                    singa_module_member(second, index).tensor));
    return largest;
}

bool is_shared(singa_tensor *tensor)
{
    singa_tensor *least = singa_clone(scope, singa_detach(scope, tensor));
    singa_tensor *most = singa_clone(scope, least);
    singa_comm_all_reduce(scope, world, least, SINGA_REDUCE_MIN, NULL);
    singa_comm_all_reduce(scope, world, most, SINGA_REDUCE_MAX, NULL);
    return gap(least, most) == 0;
}

bool is_shared_model(const singa_module *model)
{
    bool is_same = true;
    for (size_t index = 0; singa_module_member(model, index).name; index++)
        is_same &= is_shared(singa_module_member(model, index).tensor);
    return is_same;
}

static void show(void *user, singa_log_level level, const char *message)
{
    (void)user, (void)level;
    fprintf(stderr, "%s\n", message);
}

/* Rank 1 destroys its trainer while rank 0 goes on to train. Only the log is printed. */
static int leave_early(void)
{
    singa_set_log(show, NULL);
    singa_comm *comm = singa_comm_open(scope, NULL);
    singa_dataset *data = make_data(8, true);
    struct run run = run_begin(small_net, job_recipe());
    if (singa_comm_rank(comm) == 0)
        singa_fit(scope, run.trainer, data, NULL, NULL);
    singa_trainer_destroy(run.trainer);
    /* Rank 0 stays until the launcher ends it, so that rank 1 is heard. */
    singa_scope_clear_error(scope);
    if (singa_comm_rank(comm) == 0)
        singa_comm_barrier(scope, comm, NULL);
    return 1;
}

int main(int count, char **arguments)
{
    scope = singa_scope_create(NULL);
    if (count > 1 && strcmp(arguments[1], "leave") == 0)
        return leave_early();
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.timeout_seconds = 120;
    world = singa_comm_open(scope, &options);
    rank = singa_comm_rank(world);
    ranks = singa_comm_size(world);
    test_plain();
    test_overlap();
    test_modes();
    test_resuming();
    singa_comm_close(scope, world);
    singa_scope_destroy(scope);
    return tap_finish();
}
