/* The inside of a trainer: passes.c has the ops for one batch, trainer.c runs them, and fit.c loops
 * over data sets. */
#ifndef SINGA_MODEL_TRAINER_H
#define SINGA_MODEL_TRAINER_H

#include <singa/train.h>

/* A run needs four: full and short batches, in both modes. */
enum { MAX_PASSES = 8 };

/* What a batch gives. Training gives only its loss. In scoring, the mean loss and the accuracy are
 * fractions whose terms add up over batches; the second is missing if the targets are not classes.
 */
enum { RESULT_LOSS, RESULT_WEIGHT, RESULT_CORRECT, RESULT_COUNTED, RESULT_COUNT };
struct results {
    singa_tensor *at[RESULT_COUNT];
};

/* Their values, with NaN for those that are missing. */
struct readings {
    double at[RESULT_COUNT];
};

/* The work on one shape of batch in one mode. Batches are copied into `samples` and `targets`, so
 * that one plan serves them all, wherever they lie and whatever their strides. */
struct pass {
    singa_mode mode;
    singa_tensor *samples;
    singa_tensor *targets;
    singa_plan *plan; /* NULL when eager */
    struct results results;
    uint64_t last_use;
};

struct singa_trainer {
    singa_module *model;
    singa_recipe recipe;
    singa_loss_options loss_options; /* the recipe points here */
    singa_optimizer *optimizer;
    struct pass passes[MAX_PASSES];
    uint64_t uses;

    int64_t steps; /* taken so far */
    double loss;   /* of the last of them */
    double rate;

    singa_scores scores; /* apart from the run's own, since a callback may evaluate */
    singa_scores test;
    singa_report report;
};

struct results pass_issue(singa_scope *scope, singa_trainer *trainer, const struct pass *pass);

/* singa_train_step in a run of so many steps, or of unknown length if negative. */
double trainer_step(singa_scope *scope, singa_trainer *trainer, singa_batch batch, int64_t length);
struct readings trainer_score(singa_scope *scope, singa_trainer *trainer, singa_batch batch);
void trainer_measure(singa_scope *scope, const singa_trainer *trainer, singa_batch batch,
                     singa_metrics *metrics);

#endif
