/* The inside of a trainer: passes.c has the ops for one batch, trainer.c runs them, fit.c and
 * scoring.c loop over data sets, best.c follows the validation loss, health.c checks the last
 * update, and parallel/ joins the ranks of a job. */
#ifndef SINGA_MODEL_TRAINER_H
#define SINGA_MODEL_TRAINER_H

#include <singa/checkpoint.h>
#include <stdatomic.h>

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

/* A loader delivers every batch in the same tensors, so a pass takes those as its own. A caller's
 * tensors must never be written to. */
enum origin { FROM_LOADER, FROM_CALLER };

/* What a plan has built in, besides its shapes, and a program may change between steps. */
struct premises {
    bool *requires_grad; /* for each member of the model */
    uint64_t refreshes;
    singa_tensor *random_state; /* of the scope that recorded it; NULL if it draws nothing */
};

/* The work on one shape of batch in one mode. Batches are copied into `samples` and `targets`, so
 * that one plan serves them all, wherever they lie and whatever their strides. */
struct pass {
    singa_mode mode;
    singa_tensor *samples;
    singa_tensor *targets;
    singa_plan *plan; /* NULL when eager */
    struct premises premises;
    struct results results;
    uint64_t last_use;
};

/* Where a run stands, apart from its tensors. The loader's position follows from the steps. */
struct place {
    int64_t steps; /* taken so far */
    double loss;   /* of the last of them, with the next three */
    double rate;
    int64_t batch_size;
    bool is_unreported; /* a stop cut its scoring short, so the callback has not seen it */

    int64_t scored_epoch; /* the last on the validation split, or 0 */
    int64_t best_epoch;
    double best_loss;
};

struct singa_trainer {
    singa_module *model;
    singa_recipe recipe;
    singa_loss_options loss_options; /* the recipe points here */
    singa_optimizer *optimizer;
    struct replica *replica; /* NULL in a single process */
    int rank;
    int ranks;
    struct pass passes[MAX_PASSES];
    bool has_lost_plan; /* so that it is said once */
    uint64_t uses;
    uint64_t unchecked_use; /* that of the last update, until it has been checked; or 0 */
    singa_saver *saver;     /* whose snapshot waits for that check, or for the next step; or NULL */
    atomic_bool must_stop;

    struct place place;
    singa_tensor **best;   /* copies of the model's tensors, if the recipe keeps the best */
    singa_tensor **latest; /* the same, while the model holds the best instead */
    uint64_t versions;     /* the sum of the members', as the trainer left them */

    singa_scores scores; /* apart from the run's own, since a callback may evaluate */
    singa_scores test;
    singa_scores validation;
    singa_trainer_report report;
};

struct results pass_issue(singa_scope *scope, singa_trainer *trainer, const struct pass *pass);
/* The step of a rank that has no samples. It still sums and updates with the others. */
singa_tensor *pass_without_samples(singa_scope *scope, singa_trainer *trainer);
/* A training pass without gradients or an update. Returns the numerator of its loss. */
double pass_try(singa_scope *scope, singa_trainer *trainer, const struct pass *pass);

/* singa_train_step in a run of so many steps, or of unknown length if negative. */
double trainer_step(singa_scope *scope, singa_trainer *trainer, singa_batch batch,
                    enum origin origin, int64_t length);
struct readings trainer_score(singa_scope *scope, singa_trainer *trainer, singa_batch batch);
void trainer_measure(singa_scope *scope, const singa_trainer *trainer, singa_batch batch,
                     singa_metrics *metrics);
/* For this rank's share of each batch. */
singa_loader *scoring_loader(singa_scope *scope, const singa_trainer *trainer,
                             const singa_dataset *data, singa_dataset_split split);
/* Fills and returns `scores`, unless there is no loader, or `stop` is given and becomes true. */
const singa_scores *score_split(singa_scope *scope, singa_trainer *trainer, singa_loader *loader,
                                singa_scores *scores, const atomic_bool *stop);

/* Puts the trainer where a checkpoint was. Takes over `best`, which may be NULL. */
void trainer_move(singa_trainer *trainer, struct place place, singa_tensor **best);

size_t count_members(const singa_module *model);
/* A tensor for each member of the model, or NULL where none is copied. These take NULL. */
singa_tensor **copies_create(singa_scope *scope, const singa_module *model);
void copies_restore(singa_scope *scope, const singa_module *model, singa_tensor *const *copies);
void copies_destroy(const singa_module *model, singa_tensor **copies);

/* Between these two the model may run in training mode, without gradients, and leave no trace. */
struct rehearsal {
    singa_mark mark;
    bool had_gradients;
    singa_tensor **buffers;
    singa_tensor *random_state;
};
struct rehearsal rehearsal_begin(singa_scope *scope, const singa_module *model);
void rehearsal_end(singa_scope *scope, const singa_module *model, struct rehearsal rehearsal);

/* Takes note of an epoch's validation loss. */
void best_consider(singa_scope *scope, singa_trainer *trainer, int64_t epoch, double loss);
bool is_out_of_patience(const singa_trainer *trainer);
/* Gives the model the best weights, if they are kept; and its latest ones back, to train on. */
void best_enter(singa_scope *scope, singa_trainer *trainer);
void best_leave(singa_scope *scope, singa_trainer *trainer);
/* The first follows the trainer's own writes to the model. The second drops the latest weights if
 * the program has written since, as training then goes on from what it wrote. */
void best_note_writes(singa_trainer *trainer);
void best_yield_to_program(singa_trainer *trainer);

/* In checkpoint/saver.c. The snapshot that waits is written, or dropped. Both take NULL. */
void saver_confirm(singa_saver *saver);
void saver_forget_trainer(singa_saver *saver);

/* For a buffer that holds NaN or, without its name, for weights that are not finite. */
void fail_as_ruined(singa_scope *scope, const char *buffer);
/* Both fail with SINGA_ERROR_NUMERIC if the weights are ruined. `model` may be NULL. */
void check_weights(singa_scope *scope, const singa_module *model,
                   singa_optimizer *const *optimizers, size_t count);
void trainer_check_update(singa_scope *scope, singa_trainer *trainer);

#endif
