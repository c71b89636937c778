/* The table of optimizers. */
#include "optim.h"
#include "support.h"

static void apply(singa_scope *scope, singa_op op, const void *parameters, size_t parameter_size,
                  struct update *update)
{
    singa_call call = {
        .size = sizeof call,
        .op = op,
        .parameters = parameters,
        .parameter_size = parameter_size,
        .input_count = SINGA_INPUT_GRADIENTS + update->count,
        .output_count = (1 + update->moments) * update->count,
        .inputs = update->inputs,
        .outputs = update->outputs,
    };
    singa_apply(scope, &call);
}

static void apply_sgd(singa_scope *scope, const singa_recipe *recipe, struct update *update,
                      bool nesterov)
{
    singa_sgd_parameters parameters = {
        .count = update->count,
        .nesterov = nesterov,
        .momentum = recipe->momentum,
        .weight_decay = update->weight_decay,
    };
    apply(scope, SINGA_OP_SGD_STEP, &parameters, sizeof parameters, update);
}

static void apply_adam(singa_scope *scope, const singa_recipe *recipe, struct update *update,
                       bool decoupled)
{
    singa_adam_parameters parameters = {
        .count = update->count,
        .decoupled = decoupled,
        .beta1 = recipe->beta1,
        .beta2 = recipe->beta2,
        .epsilon = recipe->epsilon,
        .weight_decay = update->weight_decay,
    };
    apply(scope, SINGA_OP_ADAM_STEP, &parameters, sizeof parameters, update);
}

static void sgd(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    apply_sgd(scope, recipe, update, false);
}

/* Without momentum there is nothing to look ahead by, and this is plain SGD. */
static void nesterov(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    apply_sgd(scope, recipe, update, recipe->momentum > 0);
}

static void adam(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    apply_adam(scope, recipe, update, false);
}

static void adamw(singa_scope *scope, const singa_recipe *recipe, struct update *update)
{
    apply_adam(scope, recipe, update, true);
}

static const struct optimizer_kind kinds[] = {
    {.name = "sgd", .has_momentum = true, .update = sgd},
    {.name = "nesterov", .has_momentum = true, .update = nesterov},
    {.name = "adagrad", .moments = 1, .epsilon = 1e-10, .update = adagrad},
    {.name = "rmsprop",
     .moments = 1,
     .has_momentum = true,
     .has_centering = true,
     .epsilon = 1e-8,
     .update = rmsprop},
    {.name = "adam", .moments = 2, .counts_steps = true, .epsilon = 1e-8, .update = adam},
    {.name = "adamw", .moments = 2, .counts_steps = true, .epsilon = 1e-8, .update = adamw},
};

const struct catalog optimizer_catalog = CATALOG("optimizer", kinds);
