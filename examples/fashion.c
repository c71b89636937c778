/* Defines a small convolutional net, trains it on 28 x 28 grey images and saves it.
 *
 *     cc fashion.c $(pkg-config --cflags --libs singa) -o fashion
 *     ./fashion /usr/share/datasets/fashion-mnist model.safetensors */
#include <singa/singa.h>
#include <stdio.h>

static bool show_epoch(void *user, const singa_progress *progress)
{
    (void)user;
    if (progress->test)
        printf("epoch %d: test accuracy %.3f\n", (int)progress->epoch, progress->test->accuracy);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s DATA MODEL_FILE\n", argv[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create(NULL);
    singa_dataset *data = singa_dataset_open(scope, argv[1], NULL);

    /* clang-format off */
    singa_module *net = singa_sequential(scope,
        singa_scaling_layer(scope, NULL, NULL, 0),
        singa_conv2d_layer(scope, 1, 16, SINGA_SHAPE(5, 5), false, NULL),
        singa_batch_norm_layer(scope, 16, NULL),
        singa_relu_layer(scope),
        singa_max_pool2d_layer(scope, NULL),
        singa_flatten_layer(scope),
        singa_dropout_layer(scope, 0.1),
        singa_linear_layer(scope, 16 * 12 * 12, 10, true));
    /* clang-format on */

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.rate = 3e-3;
    recipe.schedule = "cosine";
    recipe.epochs = 1;
    singa_trainer *trainer = singa_trainer_create(scope, net, &recipe);
    singa_fit(scope, trainer, data, show_epoch, NULL);

    /* After an error every call does nothing, so one check serves them all. */
    singa_status status = singa_save_model(scope, argv[2], net);
    if (status != SINGA_OK)
        fprintf(stderr, "%s\n", singa_scope_error(scope));

    singa_trainer_destroy(trainer);
    singa_module_destroy(net);
    singa_dataset_close(data);
    singa_scope_destroy(scope);
    return status == SINGA_OK ? 0 : 1;
}
