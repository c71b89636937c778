/* A model's first output as predictions: lines of CSV, or objects in a JSON array. */
#ifndef SINGA_CLI_PREDICTIONS_H
#define SINGA_CLI_PREDICTIONS_H

#include "feed.h"

typedef struct prediction_form {
    const singa_module_info *info;
    int64_t top;  /* how many of the likeliest classes to give, or 0 for the values themselves */
    json_t *list; /* NULL to print CSV */
    bool are_probabilities; /* and not logits */
    bool are_numbers;       /* of a regression */
} prediction_form;

/* For the feed's present batch. */
void show_predictions(singa_scope *scope, const prediction_form *form, const input_feed *feed,
                      singa_tensor *output);

#endif
