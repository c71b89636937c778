/* What all losses do alike: read their options, widen their operands, and reduce. */
#include "loss.h"
#include "support.h"

#include <math.h>

static void refuse_others(singa_scope *scope, const char *name, unsigned has,
                          const singa_loss_options *options)
{
    singa_loss_options defaults = SINGA_LOSS_DEFAULTS;
    const struct {
        const char *name;
        unsigned flag;
        bool is_set;
    } all[] = {
        {"weight", HAS_WEIGHT, options->weight != NULL},
        {"positive weight", HAS_POSITIVE_WEIGHT, options->positive_weight != NULL},
        {"ignored label", HAS_IGNORED_LABEL, options->ignored_label != defaults.ignored_label},
        {"label smoothing", HAS_SMOOTHING, options->label_smoothing != defaults.label_smoothing},
        {"delta", HAS_DELTA, options->delta != defaults.delta},
        {"margin", HAS_MARGIN, options->margin != defaults.margin},
    };
    for (size_t index = 0; index < COUNT_OF(all); index++)
        if (all[index].is_set && !(has & all[index].flag))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s has no %s", name, all[index].name);
}

singa_loss_options loss_options_read(singa_scope *scope, const char *name, unsigned has,
                                     const singa_loss_options *given)
{
    singa_loss_options options = SINGA_LOSS_DEFAULTS;
    singa_merge_options(scope, &options, given);
    refuse_others(scope, name, has, &options);
    if ((unsigned)options.reduction > SINGA_LOSS_NONE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: unknown reduction %d", name,
                   (int)options.reduction);
    if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "%s: the label smoothing must be from 0 to 1, not %g", name,
                   options.label_smoothing);
    if (!(options.delta > 0 && isfinite(options.delta)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: delta must be finite and above 0, not %g",
                   name, options.delta);
    if (!isfinite(options.margin))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the margin cannot be %g", name,
                   options.margin);
    return options;
}

singa_tensor *widen(singa_scope *scope, singa_tensor *x)
{
    return singa_tensor_dtype(x) == SINGA_FLOAT64 ? x : singa_cast(scope, x, SINGA_FLOAT32);
}

singa_tensor *reduce_losses(singa_scope *scope, singa_tensor *losses,
                            singa_loss_reduction reduction)
{
    if (reduction == SINGA_LOSS_NONE)
        return losses;
    return reduction == SINGA_LOSS_SUM ? singa_sum(scope, losses, SINGA_ALL_AXES, false)
                                       : singa_mean(scope, losses, SINGA_ALL_AXES, false);
}
