/* Recipes, optimizers and learning-rate schedules, all with PyTorch's definitions. */
#ifndef SINGA_OPTIM_H
#define SINGA_OPTIM_H

#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_optimizer singa_optimizer;

/* How to train. Each function reads the parts that it needs, takes NULL for the defaults, and keeps
 * no pointer into it. */
typedef struct singa_recipe {
    size_t size;

    /* The optimizer. */
    const char *optimizer; /* "sgd", "nesterov", "adam" or "adamw" */
    double rate;
    double momentum; /* of sgd and nesterov */
    double weight_decay;
    double clip;  /* the largest norm of all gradients together, or 0 for no limit */
    double beta1; /* of adam and adamw, with the next two */
    double beta2;
    double epsilon;

    /* The schedule, which starts when the linear warm-up ends. */
    const char *schedule; /* "constant", "step", "exponential" or "cosine" */
    double warmup;        /* steps or, if below 1, a share of the run */
    double decay;         /* step and exponential multiply the rate by this... */
    int64_t decay_steps;  /* ...over so many steps; 0 stands for a third of the schedule */

    /* The run. */
    int64_t epochs;
    int64_t steps; /* overrides the epochs, unless negative */
    int64_t batch_size;
    uint64_t seed; /* of the data's order; weights and dropout follow singa_seed */
    bool shuffle;
    bool evaluate; /* score the test split, if there is one, after each epoch */

    /* The loss: a function of the program's own, or else "cross-entropy" or "mse". NULL stands for
     * the first with integer targets and the second with float ones. */
    const char *loss;
    singa_tensor *(*custom_loss)(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                                 void *user);
    void *custom_loss_user;

    /* Execution. */
    bool eager;  /* run each op at once instead of replaying a plan */
    bool poison; /* for tests, as in singa_plan_options */
} singa_recipe;
/* clang-format off */
#define SINGA_RECIPE_DEFAULTS                                                                      \
    SINGA_LITERAL(singa_recipe, sizeof(singa_recipe),                                              \
                  "sgd", 1e-3, 0, 0, 0, 0.9, 0.999, 1e-8,                                          \
                  "constant", 0, 0.1, 0,                                                           \
                  1, -1, 64, 0, true, true,                                                        \
                  NULL, NULL, NULL,                                                                \
                  false, false)
/* clang-format on */

/* The names that a recipe and the zoo know, then NULL. */
typedef enum singa_catalog {
    SINGA_OPTIMIZERS = 0,
    SINGA_SCHEDULES = 1,
    SINGA_LOSSES = 2,
    SINGA_MODELS = 3
} singa_catalog;
SINGA_API const char *singa_catalog_at(singa_catalog catalog, size_t index);

/* Updates those of the module's parameters that now require gradients. All its state is made here,
 * and steps can be recorded in a plan. It belongs to the caller; destroying takes NULL. */
SINGA_API singa_optimizer *singa_optimizer_create(singa_scope *scope, const singa_module *module,
                                                  const singa_recipe *recipe);
SINGA_API void singa_optimizer_destroy(singa_optimizer *optimizer);

/* Recorded steps follow the new rate too. */
SINGA_API singa_status singa_optimizer_set_rate(singa_scope *scope, singa_optimizer *optimizer,
                                                double rate);
/* Clips, updates the parameters that have a gradient, and clears those gradients. */
SINGA_API singa_status singa_optimizer_step(singa_scope *scope, singa_optimizer *optimizer);

/* The rate for a step, counted from 0, of a run of `recipe->steps`; NaN after an error. */
SINGA_API double singa_scheduled_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step);

SINGA_END_DECLARATIONS

#endif
