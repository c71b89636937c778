/* Noticing an update that ruined the weights, when no next step is there to show it. */
#include "optim/optim.h"
#include "support.h"
#include "trainer.h"

#include <inttypes.h>
#include <math.h>
#include <singa/autograd.h>

static const char advice[] = "try a lower learning rate or clipping";

/* x - x is 0 for a finite x, and NaN for any other. */
static bool is_finite(singa_scope *scope, singa_tensor *x)
{
    singa_mark mark = singa_scope_mark(scope);
    x = singa_detach(scope, x);
    double sum = singa_item(scope, singa_sum(scope, singa_sub(scope, x, x), SINGA_ALL_AXES, false));
    singa_scope_unwind(scope, mark, NULL);
    return !isnan(sum);
}

static bool has_nan(singa_scope *scope, singa_tensor *x)
{
    singa_mark mark = singa_scope_mark(scope);
    double count =
        singa_item(scope, singa_sum(scope, singa_ne(scope, x, x), SINGA_ALL_AXES, false));
    singa_scope_unwind(scope, mark, NULL);
    return count > 0;
}

void fail_as_ruined(singa_scope *scope, const char *buffer)
{
    if (buffer)
        singa_fail(scope, SINGA_ERROR_NUMERIC, "%s holds NaN; %s", buffer, advice);
    else
        singa_fail(scope, SINGA_ERROR_NUMERIC, "the weights are no longer finite; %s", advice);
}

/* What is not trained may be infinite on purpose, as a mask is. */
void check_weights(singa_scope *scope, const singa_module *model,
                   singa_optimizer *const *optimizers, size_t count)
{
    for (size_t number = 0; number < count; number++)
        for (size_t index = 0; index < optimizers[number]->count; index++)
            if (!is_finite(scope, optimizers[number]->states[index].tensors[0]))
                fail_as_ruined(scope, NULL);
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        if (member.role == SINGA_BUFFER &&
            singa_dtype_is_float(singa_tensor_dtype(member.tensor)) &&
            has_nan(scope, member.tensor))
            fail_as_ruined(scope, member.name);
}

/* Finite weights can still be too large to use. Evaluation would raise false alarms while batch
 * norm's running statistics lag, so this is a training pass whose traces are undone. */
static void check_loss(singa_scope *scope, singa_trainer *trainer, const struct pass *pass)
{
    struct rehearsal rehearsal = rehearsal_begin(scope, trainer->model);
    double loss = pass_try(scope, trainer, pass);
    rehearsal_end(scope, trainer->model, rehearsal);
    if (!isfinite(loss))
        singa_fail(scope, SINGA_ERROR_NUMERIC, "after its update the loss is %s; %s",
                   isnan(loss) ? "NaN" : "infinite", advice);
}

void trainer_check_update(singa_scope *scope, singa_trainer *trainer)
{
    if (failed(scope))
        return;
    check_weights(scope, trainer->model, &trainer->optimizer, 1);
    for (const struct pass *pass = trainer->passes; pass < trainer->passes + MAX_PASSES; pass++)
        if (trainer->unchecked_use && pass->last_use == trainer->unchecked_use)
            check_loss(scope, trainer, pass);
    if (singa_fail_context(scope, "step %" PRId64, trainer->place.steps) == SINGA_OK)
        trainer->unchecked_use = 0;
}
