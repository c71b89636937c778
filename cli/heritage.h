/* What a trained model hands on to a command: how its data was read, and how it scales that. */
#ifndef SINGA_CLI_HERITAGE_H
#define SINGA_CLI_HERITAGE_H

#include "scaling.h"

#include <singa/io.h>
#include <singa/module.h>

/* Where a saved model's metadata has its description. */
#define ARCHITECTURE_KEY "singa.architecture"

typedef struct heritage {
    singa_module_info info; /* borrowed from the weights if we wrote them, or from the model */
    input_scaling scaling;  /* of the weights */
    bool is_foreign;        /* there are weights, and another framework wrote them */
    singa_archive *weights;
    json_t *class_list;
    const char **class_names;
} heritage;

/* Either may be NULL. The model must outlive the use of the info. */
heritage heritage_read(singa_scope *scope, const singa_module *saved, const char *weights_path);
void heritage_free(heritage *known);

/* Whether its data was prepared as this kind, such as "image". */
bool heritage_is_for(const heritage *known, const char *kind);
/* Whether it was trained on a CSV or a LIBSVM file. */
bool heritage_takes_table(const heritage *known);

#endif
