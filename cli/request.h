/* What a command line says about a model and its data. */
#ifndef SINGA_CLI_REQUEST_H
#define SINGA_CLI_REQUEST_H

#include "command.h"

typedef enum model_kind { MODEL_BUILT_IN, MODEL_DESCRIBED, MODEL_SAVED } model_kind;
model_kind kind_of_model(const char *name);

/* The model in a run's folder, or else the path as it is. The caller frees it. */
char *model_path(const char *path);

typedef struct model_request {
    const char *name;
    const char *data;
    const char *weights; /* or NULL */
    const char *loss;    /* or NULL */
    int64_t context;     /* or 0 */
    bool normalize;
    bool only_scores; /* so that the training split may go unread */
} model_request;

/* A command's table of options starts with these rows, or with the first few of them. */
enum { DATA, CONTEXT, WEIGHTS, NORMALIZE, LOSS, PRECISION, MODEL_OPTION_COUNT };

/* clang-format off */
#define CONTEXT_OPTION                                                                             \
    [CONTEXT] = {"--context", "N", "bytes in a sample of text (default: the model's)",             \
                 .kind = OPTION_INTEGER, .least = 1}
#define MODEL_OPTIONS                                                                              \
    [DATA] = {"--data", "DATA", "a folder of IDX files, an .npz with x and y, or text",            \
              .kind = OPTION_TEXT, .required = true},                                              \
    CONTEXT_OPTION,                                                                                \
    [WEIGHTS] = {"--weights", "FILE", "take the weights from this file", .kind = OPTION_TEXT},     \
    [NORMALIZE] = {"--normalize", .help = "give each input channel mean 0 and deviation 1"},       \
    [LOSS] = {"--loss", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_LOSSES},               \
    [PRECISION] = {"--precision", "NAME", "", .kind = OPTION_CHOICE, .catalog = SINGA_PRECISIONS}
/* clang-format on */

/* From the operand and those options. Returns EXIT_SUCCESS, or a usage error for a request that
 * cannot be right. */
int read_model_request(const invocation *call, model_request *request);

#endif
