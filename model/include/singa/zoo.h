/* The built-in models, which singa_catalog_at lists. docs/models.md describes them. */
#ifndef SINGA_ZOO_H
#define SINGA_ZOO_H

#include <singa/optim.h>

SINGA_BEGIN_DECLARATIONS

/* A model that takes no tokens starts with a singa_scaling_layer, named "input", which gets these.
 */
typedef struct singa_zoo_options {
    size_t size;
    const double *means;
    const double *deviations;
    int64_t channels;
} singa_zoo_options;
#define SINGA_ZOO_DEFAULTS                                                                         \
    SINGA_LITERAL(singa_zoo_options, sizeof(singa_zoo_options), NULL, NULL, 0)

/* `input_shape` is that of one sample, and goes into the model's info. For a model of
 * tokens it is [context], and `outputs` is the number of tokens. `options` may be NULL. */
SINGA_API singa_module *singa_zoo_model(singa_scope *scope, const char *name,
                                        singa_shape input_shape, int64_t outputs,
                                        const singa_zoo_options *options);

/* The default context of a model that takes tokens. 0 for any other name, or NULL. */
SINGA_API int64_t singa_zoo_context(const char *name);

/* Overwrites a recipe, which must start from SINGA_RECIPE_DEFAULTS, with the model's own. A NULL
 * name gives a recipe that suits most other models. */
SINGA_API singa_status singa_zoo_recipe(singa_scope *scope, const char *name, singa_recipe *recipe);

SINGA_END_DECLARATIONS

#endif
