/* What a model scored, as named figures that print as text or as JSON. */
#ifndef SINGA_CLI_SCORES_H
#define SINGA_CLI_SCORES_H

#include "print.h"

#include <singa/train.h>

enum { MAX_FIGURES = 12 };

typedef struct score_sheet {
    int64_t samples;
    struct figure {
        const char *key;
        const char *label;
        double value;
    } figures[MAX_FIGURES];
    size_t count;
    json_t *confusion; /* rows of counts, or NULL */
} score_sheet;

/* Whether the exponential of the loss is the perplexity of a language model. */
bool has_perplexity(const singa_dataset *data, const singa_recipe *recipe);

/* The loss, the accuracy and, if asked, the perplexity. */
score_sheet sheet_of_scores(const singa_scores *scores, bool perplexity);

/* Those, and the metrics that suit the targets. Returns whether it went well. */
typedef struct scoring {
    singa_module *model;
    const singa_dataset *data;
    singa_split split;
    const singa_recipe *recipe;
    bool confusion;
} scoring;
bool sheet_measure(singa_scope *scope, const scoring *task, score_sheet *sheet);

/* Each uses the sheet up. */
void sheet_put(json_t *result, score_sheet sheet);
void sheet_print(score_sheet sheet);

#endif
