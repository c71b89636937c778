/* What a model's first output stands for: logits, probabilities or plain numbers. */
#ifndef SINGA_CLI_OUTPUT_KIND_H
#define SINGA_CLI_OUTPUT_KIND_H

#include <singa/module.h>

/* ---- By its loss, which is a name. For NULL each question is answered with false. ---- */

bool is_loss_of_classes(const char *loss); /* of one class among several */
bool is_loss_of_bits(const char *loss);    /* of yes or no, for each output */
bool is_loss_of_numbers(const char *loss);
bool is_loss_on_probabilities(const char *loss);
/* The same loss, for a model that lacks its last softmax or sigmoid. */
const char *loss_on_logits(const char *loss);
void set_loss(singa_scope *scope, singa_module *model, const char *loss);

/* ---- By its last op, which tracing finds in every kind of model ---- */

typedef enum model_ending { ENDS_OTHERWISE, ENDS_IN_SOFTMAX, ENDS_IN_SIGMOID } model_ending;

/* An output is among a model's last results, so only so many of those are remembered. */
enum { WATCHED_RESULTS = 64 };

typedef struct ending_watch {
    struct watched_result {
        const singa_tensor *tensor; /* only compared, since it may be gone */
        model_ending ending;
    } results[WATCHED_RESULTS];
    size_t count;
} ending_watch;

/* Run the model between the two. */
void ending_watch_begin(singa_scope *scope, ending_watch *watch);
model_ending ending_watch_end(singa_scope *scope, ending_watch *watch, singa_tensor *output);

#endif
