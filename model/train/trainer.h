/* The inside of a trainer: trainer.c runs one batch, and fit.c loops over data sets. */
#ifndef SINGA_MODEL_TRAINER_H
#define SINGA_MODEL_TRAINER_H

#include <singa/train.h>

/* A run needs four: full and short batches, in both modes. */
enum { MAX_PASSES = 8 };

/* What a batch gives. `accuracy` is NULL in training, and when the targets are not classes. */
struct results {
    singa_tensor *loss;
    singa_tensor *accuracy;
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

/* singa_train_step in a run of so many steps, or of unknown length if negative. */
double trainer_step(singa_scope *scope, singa_trainer *trainer, singa_batch batch, int64_t length);
singa_scores trainer_score(singa_scope *scope, singa_trainer *trainer, singa_batch batch);

#endif
