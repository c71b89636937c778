/* Zeroes values at random in training, and does nothing in evaluation. */
#include "builtin.h"

static const double default_probability = 0.5;

static const singa_setting settings[] = {
    {"probability", SINGA_SETTING_REAL, 0, 0, 1},
    {0},
};

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    const double *probability = singa_module_settings(module);
    return mode == SINGA_TRAINING ? singa_dropout(scope, x, *probability) : x;
}

const singa_layer_type dropout_type = {
    .size = sizeof(singa_layer_type),
    .name = "dropout",
    .settings = settings,
    .settings_size = sizeof(double),
    .defaults = &default_probability,
    .forward = forward,
};

singa_module *singa_dropout_layer(singa_scope *scope, double probability)
{
    return singa_module_create(scope, &dropout_type, &probability, NULL, 0);
}
