/* What a command line says about a model and its data. */
#ifndef SINGA_CLI_REQUEST_H
#define SINGA_CLI_REQUEST_H

#include "reading.h"

typedef enum model_kind { MODEL_BUILT_IN, MODEL_DESCRIBED, MODEL_SAVED } model_kind;
model_kind kind_of_model(const char *name);

/* For a built-in or described model that was given no weights. */
const char *advice_for_untrained(const char *name);

/* The model in a run's folder, or else the path as it is. The caller frees it. */
char *model_path(const char *path);

typedef struct model_request {
    const char *name;
    const char *data;
    const char *weights; /* or NULL */
    const char *loss;    /* or NULL */
    singa_dataset_options reading;
    bool normalize;
    bool new_head;
    bool wants_numbers; /* for labels, by --label-kind */
    bool only_scores;   /* so that the training split may go unread */
} model_request;

/* A command's table of options starts with these rows, or with some of them. */
enum {
    DATA = READING_OPTION_COUNT,
    WEIGHTS,
    NORMALIZE,
    LOSS,
    PRECISION,
    POOL,
    NEW_HEAD,
    VALIDATION,
    AUGMENT,
    TRAINING_TRANSFORM,
    MODEL_OPTION_COUNT
};

/* clang-format off */
#define WEIGHTS_OPTION                                                                             \
    [WEIGHTS] = {"--weights", "FILE", "take the weights from this file", .kind = OPTION_TEXT}
#define SCORING_OPTIONS                                                                            \
    READING_OPTIONS,                                                                               \
    [DATA] = {"--data", "DATA", "images, CSV, text, .npz, IDX, CIFAR, records, LIBSVM",            \
              .kind = OPTION_TEXT, .required = true},                                              \
    WEIGHTS_OPTION,                                                                                \
    [POOL] = {"--pool", "POOL", "keep decoded data, and checkpoints, in this pool",                \
              .kind = OPTION_TEXT},                                                                \
    [NORMALIZE] = {"--normalize", .help = "give each input channel mean 0 and deviation 1"},       \
    [LOSS] = {"--loss", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_LOSSES},               \
    [PRECISION] = {"--precision", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_PRECISIONS}
#define MODEL_OPTIONS                                                                              \
    SCORING_OPTIONS,                                                                               \
    [NEW_HEAD] = {"--new-head", .help = "start the last layer afresh, for this data"},             \
    [VALIDATION] = {"--validation", "FRACTION", "of the training samples, to hold out and score",  \
                    .kind = OPTION_REAL},                                                          \
    [AUGMENT] = {"--augment", .help = "crop and mirror the training images at random"},            \
    [TRAINING_TRANSFORM] = {"--training-transform", "T", "instead, as 'random-crop:32 mirror'",    \
                            .kind = OPTION_TEXT}
/* clang-format on */

/* From the operand and those options. Returns EXIT_SUCCESS, or a usage error for a request that
 * cannot be right. */
int read_model_request(const invocation *call, model_request *request);

#endif
