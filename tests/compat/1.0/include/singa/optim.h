/* Recipes, optimizers and learning-rate schedules, all with PyTorch's definitions. */
#ifndef SINGA_OPTIM_H
#define SINGA_OPTIM_H

#include <singa/comm.h>
#include <singa/loss.h>
#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_optimizer singa_optimizer;

/* The parameters whose names match a pattern, as for fnmatch: "*.bias", "head.*". A parameter
 * belongs to the first group that it matches. A pattern that matches none is an error. */
typedef struct singa_parameter_group {
    const char *pattern;
    double rate_factor;
    double weight_decay; /* negative for the recipe's */
} singa_parameter_group;

/* How to train. Each function reads the parts that it needs, takes NULL for the defaults, and keeps
 * no pointer into it. */
typedef struct singa_recipe {
    size_t size;

    /* The optimizer. */
    const char *optimizer; /* "sgd", "nesterov", "adagrad", "rmsprop", "adam" or "adamw" */
    double rate;
    double momentum; /* of sgd, nesterov and rmsprop */
    double weight_decay;
    double clip;       /* the largest norm of all gradients together, or 0 for no limit */
    double clip_value; /* the same for each value, which is applied first */
    double beta1;      /* of adam and adamw, with the next */
    double beta2;
    double epsilon; /* negative for PyTorch's: 1e-10 in adagrad, and else 1e-8 */
    double alpha;   /* of rmsprop, with the next */
    bool centered;
    const singa_parameter_group *groups;
    size_t group_count;

    /* The schedule, which starts when the linear warm-up ends. */
    const char *schedule; /* "constant", "step", "exponential" or "cosine" */
    double warmup;        /* steps or, if below 1, a share of the run */
    double decay;         /* step and exponential multiply the rate by this... */
    int64_t decay_steps;  /* ...over so many steps; 0 stands for a third of the schedule */

    /* The run. */
    int64_t epochs;
    int64_t steps; /* overrides the epochs, unless negative */
    int64_t batch_size;
    int64_t accumulate; /* batches in a step, which has the gradient of them all as one batch */
    uint64_t seed;      /* of the data's order; weights and dropout follow singa_seed */
    bool shuffle;
    bool evaluate; /* score the test split, if there is one, after each epoch */

    /* The loss: a function of the program's own, or else "cross-entropy", "mse", "l1", "huber",
     * "bce-with-logits", "bce" or "log-loss". NULL stands for mse with float targets, and with
     * integer ones for cross-entropy or, if the model gives one logit, bce-with-logits. */
    const char *loss;
    const singa_loss_options *loss_options; /* may be NULL; a trainer retains their tensors */
    singa_tensor *(*custom_loss)(singa_scope *scope, void *user, singa_tensor *output,
                                 singa_tensor *targets);
    void *custom_loss_user;

    /* Mixed precision. */
    const char *precision; /* "f32", "tf32", "bf16" or "f16" */
    double loss_scale;     /* of f16, at first. An overflow halves it... */
    int64_t growth_steps;  /* ...and so many steps without one double it */

    /* Execution. */
    bool eager;  /* run each op at once instead of replaying a plan */
    bool poison; /* for tests, as in singa_plan_options */

    /* By the loss on the validation split, which these need. */
    int64_t patience; /* end the run after so many epochs without a new lowest; 0 for never */
    bool keep_best;   /* end with the weights of the best epoch */

    /* Several ranks, which only a trainer uses; see docs/distributed.md. */
    bool alone;       /* train in this process only, even under a launcher */
    singa_comm *comm; /* must outlive the trainer; NULL for the whole job of mpirun or srun */
    /* At most one of the ways to send less. */
    const char *transfer;    /* gradients travel as "f32", "f16" or "bf16" */
    double sparse_threshold; /* send a value once its unsent sum is this large */
    double sparse_share;     /* send this share of the unsent sums, the largest */
    int64_t average_every;   /* update locally, and average each weight once in so many steps */
} singa_recipe;
/* clang-format off */
#define SINGA_RECIPE_DEFAULTS                                                                      \
    SINGA_LITERAL(singa_recipe, sizeof(singa_recipe),                                              \
                  "sgd", 1e-3, 0, 0, 0, 0, 0.9, 0.999, -1, 0.99, false, NULL, 0,                   \
                  "constant", 0, 0.1, 0,                                                           \
                  1, -1, 64, 1, 0, true, true,                                                     \
                  NULL, NULL, NULL, NULL,                                                          \
                  "f32", 65536, 2000,                                                              \
                  false, false,                                                                    \
                  0, false,                                                                        \
                  false, NULL, "f32", 0, 0, 0)
/* clang-format on */

/* The names that a recipe, the zoo and a description know, then NULL. */
typedef enum singa_catalog {
    SINGA_OPTIMIZERS = 0,
    SINGA_SCHEDULES = 1,
    SINGA_LOSSES = 2,
    SINGA_MODELS = 3,
    SINGA_PRECISIONS = 4,
    SINGA_LAYERS = 5
} singa_catalog;
SINGA_API const char *singa_catalog_at(singa_catalog catalog, size_t index);

/* Updates those of the module's parameters that now require gradients. All its state is made here,
 * and steps can be recorded in a plan. It belongs to the caller; destroying takes NULL. */
SINGA_API singa_optimizer *singa_optimizer_create(singa_scope *scope, const singa_module *module,
                                                  const singa_recipe *recipe);
/* The same for tensors that require gradients. For groups, their names are "0", "1" and so on. */
SINGA_API singa_optimizer *singa_optimizer_from_tensors(singa_scope *scope,
                                                        singa_tensor *const *tensors, size_t count,
                                                        const singa_recipe *recipe);
SINGA_API void singa_optimizer_destroy(singa_optimizer *optimizer);

/* Recorded steps follow the new rate too. */
SINGA_API singa_status singa_optimizer_set_rate(singa_scope *scope, singa_optimizer *optimizer,
                                                double rate);
/* singa_backward, of the loss times the loss scale if the precision is f16. */
SINGA_API singa_status singa_optimizer_backward(singa_scope *scope, singa_optimizer *optimizer,
                                                singa_tensor *loss);
/* Clips, updates the parameters that have a gradient, and clears those gradients. With f16 it
 * first unscales them and, if one is not finite, lowers the scale instead of updating. */
SINGA_API singa_status singa_optimizer_step(singa_scope *scope, singa_optimizer *optimizer);
/* Works after an error too. */
SINGA_API singa_status singa_optimizer_clear_gradients(singa_scope *scope,
                                                       singa_optimizer *optimizer);
/* The optimizer's own float32 scalar, or NULL unless the precision is f16. */
SINGA_API singa_tensor *singa_optimizer_loss_scale(const singa_optimizer *optimizer);

/* The rate for a step, counted from 0, of a run of `recipe->steps`; NaN after an error. */
SINGA_API double singa_scheduled_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step);

SINGA_END_DECLARATIONS

#endif
