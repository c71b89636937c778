/* The trainer. Under mpirun or srun it trains on all ranks, and each must make the same calls, with
 * the exception of singa_trainer_stop; see docs/distributed.md. */
#ifndef SINGA_TRAIN_H
#define SINGA_TRAIN_H

#include <singa/data.h>
#include <singa/io.h>
#include <singa/loss.h>
#include <singa/metric.h>
#include <singa/optim.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_trainer singa_trainer;

/* ---- What the trainer tells. Later versions may add fields ---- */

/* Means over a whole split, as if it were one batch. */
typedef struct singa_scores {
    int64_t samples;
    double loss;
    double accuracy; /* NaN unless the targets are classes */
} singa_scores;

/* The state of a run after a step. */
typedef struct singa_progress {
    int64_t step; /* from 1 */
    int64_t steps;
    int64_t epoch; /* from 1 */
    int64_t epochs;
    int64_t batch_size;
    double loss;
    double rate;
    double loss_scale; /* for the next step; 1 unless the precision is f16 */
    double seconds;    /* this step's wall time, with the loading of its batch */
    bool epoch_ended;  /* also set on the run's last step */
    bool run_ended;    /* by its length or its patience */

    /* At an epoch's end, for a split that was scored; else NULL. */
    const singa_scores *test;
    const singa_scores *validation;
    int64_t best_epoch; /* the one with the lowest validation loss so far, or 0 */
} singa_progress;

/* Returns false to stop the run. */
typedef bool (*singa_progress_callback)(void *user, const singa_progress *progress);

typedef struct singa_trainer_report {
    int64_t steps;            /* taken by the trainer so far */
    double loss;              /* of the last step, or NaN */
    double step_seconds;      /* the median of singa_progress's, over the last 4096 steps, or NaN */
    bool stopped;             /* by the callback or singa_trainer_stop */
    const singa_scores *test; /* of the final weights, if they were scored; else NULL */
    const singa_scores *validation; /* the same */
    int64_t best_epoch;             /* the one with the lowest validation loss, or 0 */
    bool out_of_patience;           /* which ended the run short of its length */
    int ranks;
    int64_t bytes_sent; /* by this rank, during this call */
    /* An error, such as a corrupt sample, came while a batch was loaded or a split was scored. All
     * ranks have it and no step is half done, so once it is cleared a checkpoint may be saved. */
    bool failed_between_steps;
} singa_trainer_report;

/* ---- The trainer ---- */

/* Records a plan for each shape of batch, and allocates nothing once they have all run. It belongs
 * to the caller, and the model must outlive it. Freeze parameters first. Destroying takes NULL. */
SINGA_API singa_trainer *singa_trainer_create(singa_scope *scope, singa_module *model,
                                              const singa_recipe *recipe);
SINGA_API void singa_trainer_destroy(singa_trainer *trainer);

/* Forward, backward and update at the scheduled rate; returns the loss, or NaN after an error.
 * A loss that is not finite is SINGA_ERROR_NUMERIC, and leaves the parameters as they were.
 * A schedule that depends on the run's length needs the recipe's `steps`. If the recipe
 * accumulates, the batch is the whole step's, and goes through the model `batch_size` at a time.
 * Each of several ranks passes its share, which may be empty, and gets the loss of the whole. */
SINGA_API double singa_train_step(singa_scope *scope, singa_trainer *trainer, singa_tensor *samples,
                                  singa_tensor *targets);

/* Trains until the recipe's epochs, steps or patience are spent; after a stop, another call goes on
 * from there. `callback` may be NULL. Returns NULL after an error. */
SINGA_API const singa_trainer_report *singa_fit(singa_scope *scope, singa_trainer *trainer,
                                                const singa_dataset *data,
                                                singa_progress_callback callback, void *user);
/* The report of the last singa_fit, even if that failed. */
SINGA_API const singa_trainer_report *singa_trainer_get_report(const singa_trainer *trainer);
/* Makes singa_fit return after its present batch, even while it scores; or the next singa_fit at
 * once. Safe in a signal handler and on any thread, and takes NULL. */
SINGA_API void singa_trainer_stop(singa_trainer *trainer);

/* Scores a split, and writes to no module, except that several ranks first make theirs the same.
 * Returns NULL after an error. Reports and scores are the trainer's until its next call. */
SINGA_API const singa_scores *singa_evaluate(singa_scope *scope, singa_trainer *trainer,
                                             const singa_dataset *data, singa_dataset_split split);
/* Adds the model's predictions for a split to the metrics. */
SINGA_API singa_status singa_evaluate_metrics(singa_scope *scope, singa_trainer *trainer,
                                              const singa_dataset *data, singa_dataset_split split,
                                              singa_metrics *metrics);

SINGA_END_DECLARATIONS

#endif
