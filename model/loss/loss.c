/* The table of losses, and the choice among them. */
#include "loss.h"
#include "support.h"

struct loss {
    const char *name;
    singa_tensor *(*compute)(singa_scope *scope, singa_tensor *output, singa_tensor *targets,
                             const singa_loss_options *options);
    enum meaning meaning;
};

singa_tensor *logits_of_probabilities(singa_scope *scope, singa_tensor *probabilities)
{
    /* Keeps the logarithm of 0 finite, and its slope too, under any loss scale. */
    static const double least_probability = 1e-30;
    return singa_log(scope, singa_add(scope, widen(scope, probabilities),
                                      singa_scalar(scope, least_probability)));
}

static singa_tensor *log_loss(singa_scope *scope, singa_tensor *probabilities,
                              singa_tensor *targets, const singa_loss_options *options)
{
    return singa_cross_entropy_loss(scope, logits_of_probabilities(scope, probabilities), targets,
                                    options);
}

static const struct loss losses[] = {
    {"cross-entropy", singa_cross_entropy_loss, MEANS_LOGITS},
    {"mse", singa_mse_loss, MEANS_VALUES},
    {"l1", singa_l1_loss, MEANS_VALUES},
    {"huber", singa_huber_loss, MEANS_VALUES},
    {"bce-with-logits", singa_bce_with_logits_loss, MEANS_BINARY_LOGITS},
    {"bce", singa_bce_loss, MEANS_BINARY_PROBABILITIES},
    {"log-loss", log_loss, MEANS_PROBABILITIES},
};

const struct catalog loss_catalog = CATALOG("loss", losses);

static const char *default_name(const singa_tensor *output, const singa_tensor *targets)
{
    if (singa_dtype_is_float(singa_tensor_dtype(targets)))
        return "mse";
    return singa_tensor_count(output) == singa_tensor_count(targets) ? "bce-with-logits"
                                                                     : "cross-entropy";
}

/* NULL for a custom loss, and after an error. */
static const struct loss *choose(singa_scope *scope, const singa_recipe *recipe,
                                 const singa_tensor *output, const singa_tensor *targets)
{
    if (recipe->custom_loss)
        return NULL;
    return catalog_find(scope, &loss_catalog,
                        recipe->loss ? recipe->loss : default_name(output, targets));
}

enum meaning loss_meaning(singa_scope *scope, const singa_recipe *recipe,
                          const singa_tensor *output, const singa_tensor *targets)
{
    const struct loss *loss = choose(scope, recipe, output, targets);
    return loss ? loss->meaning : MEANS_VALUES;
}

static singa_tensor *custom_loss(singa_scope *scope, const singa_recipe *recipe,
                                 singa_tensor *output, singa_tensor *targets)
{
    singa_tensor *loss =
        recipe->custom_loss(scope, recipe->custom_loss_user, widen(scope, output), targets);
    if (present(scope, loss, "custom loss") && singa_tensor_count(loss) != 1)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the custom loss must be one value, not %s",
                   singa_format_shape(singa_tensor_shape(loss)).text);
    return singa_reshape(scope, loss, SINGA_SCALAR_SHAPE);
}

static singa_tensor *reduced_loss(singa_scope *scope, const singa_recipe *recipe,
                                  singa_tensor *output, singa_tensor *targets,
                                  singa_loss_reduction reduction)
{
    const struct loss *loss = choose(scope, recipe, output, targets);
    if (failed(scope))
        return NULL;
    singa_loss_options options = *recipe->loss_options;
    options.reduction = reduction;
    return loss ? loss->compute(scope, output, targets, &options)
                : custom_loss(scope, recipe, output, targets);
}

singa_tensor *loss_compute(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                           singa_tensor *targets)
{
    return reduced_loss(scope, recipe, output, targets, recipe->loss_options->reduction);
}

/* Any other mean weighs all samples alike. */
static bool weighs_labels(enum meaning meaning, const singa_tensor *targets)
{
    bool is_of_classes = meaning == MEANS_LOGITS || meaning == MEANS_PROBABILITIES;
    return is_of_classes && !singa_dtype_is_float(singa_tensor_dtype(targets));
}

singa_tensor *loss_numerator(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                             singa_tensor *targets)
{
    enum meaning meaning = loss_meaning(scope, recipe, output, targets);
    if (weighs_labels(meaning, targets))
        return reduced_loss(scope, recipe, output, targets, SINGA_LOSS_SUM);
    singa_tensor *mean = reduced_loss(scope, recipe, output, targets, SINGA_LOSS_MEAN);
    return singa_mul(scope, mean, loss_denominator(scope, recipe, meaning, targets));
}

singa_tensor *loss_denominator(singa_scope *scope, const singa_recipe *recipe, enum meaning meaning,
                               singa_tensor *targets)
{
    if (weighs_labels(meaning, targets))
        return total_label_weight(scope, targets, recipe->loss_options);
    return singa_full(scope, SINGA_INT64, SINGA_SCALAR_SHAPE,
                      (double)singa_tensor_size(targets, 0));
}
