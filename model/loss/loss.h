/* The losses that a recipe can name. */
#ifndef SINGA_MODEL_LOSS_H
#define SINGA_MODEL_LOSS_H

#include <singa/optim.h>

struct loss {
    const char *name;
    singa_tensor *(*compute)(singa_scope *scope, singa_tensor *output, singa_tensor *targets);
};

/* The loss that the recipe asks for, as a tensor of one value. */
singa_tensor *loss_compute(singa_scope *scope, const singa_recipe *recipe, singa_tensor *output,
                           singa_tensor *targets);

#endif
