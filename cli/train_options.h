/* The options of singa train, and the recipe that they make. */
#ifndef SINGA_CLI_TRAIN_OPTIONS_H
#define SINGA_CLI_TRAIN_OPTIONS_H

#include "request.h"

#include <singa/train.h>

enum {
    OUT = MODEL_OPTION_COUNT,
    OVERWRITE,
    RESUME,
    CHECKPOINT_EVERY,
    EPOCHS,
    STEPS,
    PATIENCE,
    KEEP_BEST,
    BATCH,
    ACCUMULATE,
    OPTIMIZER,
    RATE,
    MOMENTUM,
    WEIGHT_DECAY,
    CLIP,
    SCHEDULE,
    WARMUP,
    LABEL_SMOOTHING,
    SEED,
    FREEZE,
    NO_SHUFFLE,
    NO_EVAL,
    TRANSFER,
    SPARSE_THRESHOLD,
    SPARSE_SHARE,
    AVERAGE_EVERY,
    EAGER,
    PROFILE,
    TRAIN_OPTION_COUNT
};
_Static_assert(TRAIN_OPTION_COUNT <= (int)MAX_OPTIONS, "an invocation must hold every option");

extern const option train_options[TRAIN_OPTION_COUNT];

/* EXIT_SUCCESS, or a usage error for values that the table alone cannot rule out. */
int check_train_options(const invocation *call);

/* The model's own recipe, as the options amend it. */
singa_recipe make_recipe(singa_scope *scope, const invocation *call);
/* One line, which the caller frees. */
char *describe_recipe(const singa_recipe *recipe);

#endif
