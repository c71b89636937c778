/* Scoring a model with the metrics that suit its targets. */
#ifndef SINGA_CLI_SCORES_H
#define SINGA_CLI_SCORES_H

#include "sheet.h"

#include <singa/train.h>

/* Whether the exponential of the loss is the perplexity of a language model. */
bool has_perplexity(const singa_dataset *data, const singa_recipe *recipe);

/* The loss, the accuracy and, if asked, the perplexity. */
score_sheet sheet_of_scores(const singa_scores *scores, bool perplexity);

/* Those, and the metrics that suit the targets. Returns whether it went well. */
typedef struct scoring {
    singa_module *model;
    const singa_dataset *data;
    singa_dataset_split split;
    const singa_recipe *recipe;
    bool confusion;
} scoring;
bool sheet_measure(singa_scope *scope, const scoring *task, score_sheet *sheet);

#endif
