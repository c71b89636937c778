/* The means and deviations by which a model scales its input. They are settings of a layer, so
 * they travel in the model's description and not among its weights. */
#ifndef SINGA_CLI_SCALING_H
#define SINGA_CLI_SCALING_H

#include <singa/data.h>

#include <jansson.h>

typedef struct input_scaling {
    int64_t channels; /* 0 for none */
    double *means;
    double *deviations;
} input_scaling;

/* What gives each channel of the training split mean 0 and deviation 1. */
input_scaling scaling_measure(singa_scope *scope, const singa_dataset *data);
/* That of the first scaling layer in a description, which may be NULL or malformed. */
input_scaling scaling_described(const char *description);
void scaling_free(input_scaling *scaling);

bool scaling_equals(const input_scaling *a, const input_scaling *b);

/* Fills in a net's scaling layer, unless that has values, or puts one at the start of a sequential
 * net. Returns whether the net changed. */
bool scaling_add(json_t *net, const input_scaling *scaling);

#endif
