/* The checkpoints of singa train: when they are written, and going on from one. */
#include "resume.h"

#include "ranks.h"

#include <stdlib.h>
#include <unistd.h>

/* These stall a run only for a copy. The file is still written as often as without a pool. */
enum { SECONDS_BETWEEN_SNAPSHOTS = 60 };

/* What the command adds to the trainer's state. */
typedef struct own_state {
    singa_named_tensor history;
    singa_metadata augmentation;
} own_state;

static singa_checkpoint describe(const training *run, own_state *own)
{
    own->history = (singa_named_tensor){"history", NULL};
    const option_value *values = run->call->values;
    own->augmentation = (singa_metadata){"--augment", values[AUGMENT].given ? "on" : "off"};
    if (values[TRAINING_TRANSFORM].given)
        own->augmentation.value = values[TRAINING_TRANSFORM].text;
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.trainer = run->trainer;
    checkpoint.data = run->data;
    checkpoint.tensors = &own->history;
    checkpoint.tensor_count = 1;
    checkpoint.settings = &own->augmentation;
    checkpoint.setting_count = 1;
    checkpoint.saver = run->saver;
    return checkpoint;
}

void resume_if_asked(training *run)
{
    singa_scope *scope = run->scope;
    const char *path = run->folder.files[RUN_CHECKPOINT];
    own_state own;
    singa_checkpoint checkpoint = describe(run, &own);
    if (run->pool)
        checkpoint.saver = run->saver =
            singa_saver_create(scope, &checkpoint, run->pool, SECONDS_BETWEEN_CHECKPOINTS);
    singa_mark mark = singa_scope_mark(scope);
    bool resumed =
        run->call->values[RESUME].given && singa_load_checkpoint(scope, path, &checkpoint);
    if (resumed)
        run->history = history_from_tensor(scope, own.history.tensor);
    singa_scope_unwind(scope, mark, NULL);
    run->resumed_steps = (int64_t)run->history.count;
    run->checkpoints = (checkpoint_state){
        .tried = clock_seconds(),
        .is_current =
            resumed && !run->saver && access(run->folder.files[RUN_NEXT_CHECKPOINT], F_OK) != 0,
        .are_stale = run->folder.had_checkpoint && !resumed,
    };
}

static char *write_checkpoint(training *run, bool in_background)
{
    singa_scope *scope = run->scope;
    own_state own;
    singa_checkpoint checkpoint = describe(run, &own);
    singa_mark mark = singa_scope_mark(scope);
    own.history.tensor = history_as_tensor(scope, &run->history);
    singa_status status = (in_background ? singa_checkpoint_snapshot : singa_save_checkpoint)(
        scope, run->folder.files[RUN_CHECKPOINT], &checkpoint);
    singa_scope_unwind(scope, mark, NULL);

    checkpoint_state *state = &run->checkpoints;
    state->tried = clock_seconds();
    state->is_current = status == SINGA_OK && !in_background;
    if (state->is_current && state->are_stale) {
        unlink(run->folder.files[RUN_PREVIOUS_CHECKPOINT]);
        state->are_stale = false;
    }
    if (status != SINGA_ERROR_IO)
        return NULL;
    char *failure = text_format("%s", singa_scope_error(scope));
    singa_scope_clear_error(scope);
    return failure;
}

void checkpoint_if_due(training *run, const singa_progress *progress)
{
    checkpoint_state *state = &run->checkpoints;
    state->is_current = false;
    int64_t every = run->call->values[CHECKPOINT_EVERY].integer;
    int seconds = run->saver ? SECONDS_BETWEEN_SNAPSHOTS : SECONDS_BETWEEN_CHECKPOINTS;
    bool is_due =
        every > 0 ? progress->step % every == 0 : clock_seconds() - state->tried >= seconds;
    /* Until an overwritten run's checkpoints are gone, --resume would go on with that run. */
    is_due |= state->are_stale && progress->step == 1;
    if (!as_first_rank_says(run->scope, run->comm, is_due))
        return;
    bool in_background = run->saver && as_first_rank_says(run->scope, run->comm, !state->are_stale);
    char *failure = write_checkpoint(run, in_background);
    if (failure && !state->are_failing)
        print_note("singa: warning: %s; training goes on, and will try again", failure);
    state->are_failing = failure != NULL;
    free(failure);
}

char *checkpoint_at_end(training *run, const singa_trainer_report *report)
{
    /* A stop during scoring leaves a step that the callback has not seen. */
    bool has_news = !run->checkpoints.is_current || report->steps != (int64_t)run->history.count;
    return as_first_rank_says(run->scope, run->comm, has_news) ? write_checkpoint(run, false)
                                                               : NULL;
}
