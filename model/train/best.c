/* The best epoch of a run, and the copies of a model's tensors that keep it. */
#include "module/weights.h"
#include "support.h"
#include "trainer.h"

#include <singa/autograd.h>
#include <singa/extend.h>
#include <stdlib.h>

/* ---- Copies ---- */

size_t count_members(const singa_module *model)
{
    size_t count = 0;
    while (singa_module_member(model, count).name)
        count++;
    return count;
}

static singa_tensor **copy_members(singa_scope *scope, const singa_module *model, bool parameters)
{
    size_t count = count_members(model);
    singa_tensor **copies = allocate(scope, count, sizeof *copies);
    singa_mark mark = singa_scope_mark(scope);
    for (size_t index = 0; copies && index < count; index++) {
        singa_member member = singa_module_member(model, index);
        if (member.role == SINGA_BUFFER || (parameters && member.role == SINGA_PARAMETER))
            copies[index] = singa_retain(singa_clone(scope, singa_detach(scope, member.tensor)));
    }
    singa_scope_unwind(scope, mark, NULL);
    if (!failed(scope))
        return copies;
    copies_destroy(model, copies);
    return NULL;
}

singa_tensor **copies_create(singa_scope *scope, const singa_module *model)
{
    return copy_members(scope, model, true);
}

void copies_restore(singa_scope *scope, const singa_module *model, singa_tensor *const *copies)
{
    bool enabled = singa_set_grad_enabled(scope, false);
    for (size_t index = 0; copies && singa_module_member(model, index).name; index++)
        if (copies[index])
            singa_assign(scope, singa_module_member(model, index).tensor, copies[index]);
    singa_set_grad_enabled(scope, enabled);
}

void copies_destroy(const singa_module *model, singa_tensor **copies)
{
    for (size_t index = 0; copies && singa_module_member(model, index).name; index++)
        singa_release(copies[index]);
    free(copies);
}

struct rehearsal rehearsal_begin(singa_scope *scope, const singa_module *model)
{
    struct rehearsal rehearsal = {.mark = singa_scope_mark(scope)};
    rehearsal.had_gradients = singa_set_grad_enabled(scope, false);
    rehearsal.buffers = copy_members(scope, model, false);
    rehearsal.random_state = singa_clone(scope, singa_random_state(scope));
    return rehearsal;
}

void rehearsal_end(singa_scope *scope, const singa_module *model, struct rehearsal rehearsal)
{
    singa_assign(scope, singa_random_state(scope), rehearsal.random_state);
    copies_restore(scope, model, rehearsal.buffers);
    copies_destroy(model, rehearsal.buffers);
    singa_set_grad_enabled(scope, rehearsal.had_gradients);
    singa_scope_unwind(scope, rehearsal.mark, NULL);
}

/* ---- The best epoch ---- */

void best_consider(singa_scope *scope, singa_trainer *trainer, int64_t epoch, double loss)
{
    struct place *place = &trainer->place;
    place->scored_epoch = epoch;
    if (!(loss < place->best_loss))
        return;
    singa_tensor **best = trainer->recipe.keep_best ? copies_create(scope, trainer->model) : NULL;
    if (failed(scope))
        return;
    copies_destroy(trainer->model, trainer->best);
    trainer->best = best;
    place->best_epoch = epoch;
    place->best_loss = loss;
}

bool is_out_of_patience(const singa_trainer *trainer)
{
    return trainer->recipe.patience > 0 &&
           trainer->place.scored_epoch - trainer->place.best_epoch >= trainer->recipe.patience;
}

void best_enter(singa_scope *scope, singa_trainer *trainer)
{
    if (!trainer->best || trainer->latest)
        return;
    trainer->latest = copies_create(scope, trainer->model);
    copies_restore(scope, trainer->model, trainer->best);
    weights_refresh(scope, trainer->model);
}

/* Versions only grow, so any write changes their sum. */
static uint64_t sum_versions(const singa_module *model)
{
    uint64_t sum = 0;
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        sum += singa_tensor_version(member.tensor);
    return sum;
}

void best_note_writes(singa_trainer *trainer)
{
    trainer->versions = sum_versions(trainer->model);
}

void best_yield_to_program(singa_trainer *trainer)
{
    if (!trainer->latest || trainer->versions == sum_versions(trainer->model))
        return;
    copies_destroy(trainer->model, trainer->latest);
    trainer->latest = NULL;
}

void best_leave(singa_scope *scope, singa_trainer *trainer)
{
    best_yield_to_program(trainer);
    if (!trainer->latest)
        return;
    copies_restore(scope, trainer->model, trainer->latest);
    weights_refresh(scope, trainer->model);
    best_note_writes(trainer); /* so that after an error it can be tried again */
    if (failed(scope))
        return;
    copies_destroy(trainer->model, trainer->latest);
    trainer->latest = NULL;
}
