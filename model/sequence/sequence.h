/* What the sequence layers share, and how the decoder runs them one position at a time. */
#ifndef SINGA_MODEL_SEQUENCE_H
#define SINGA_MODEL_SEQUENCE_H

#include "layers/builtin.h"
#include "support.h"

#include <singa/sequence.h>

extern const singa_layer_type embedding_type;
extern const singa_layer_type position_type;
extern const singa_layer_type rnn_type;
extern const singa_layer_type lstm_type;
extern const singa_layer_type gru_type;
extern const singa_layer_type multihead_type;
extern const singa_layer_type transformer_type;

/* Whether the module is of that type. */
bool is_layer(const singa_module *module, const singa_layer_type *type);

/* Whether x is [batch, length, width]; anything else is made an error. */
bool expect_sequence(singa_scope *scope, const singa_tensor *x, const char *what, int64_t width);

/* ---- Decoding ---- */

/* What one layer keeps of the earlier positions. All that varies is in tensors, so that one
 * recorded step serves every position. */
struct memory {
    singa_tensor *position; /* int64 [1], borrowed; at 0, whatever is kept is stale */
    int64_t context;
    singa_tensor *kept[2]; /* keys and values, or h and c: the first step makes and retains them */
};

/* Evaluates x [1, 1, width] as the position that follows those in the memory. */
typedef singa_tensor *step_function(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                    struct memory *memory);
step_function position_step;
step_function rnn_step;
step_function multihead_step;
step_function transformer_step;

/* A twin of a causal model, on the same weights, that takes one token [1, 1] at a time. */
struct stepper {
    singa_module *root;
    singa_tensor *position;
    int64_t tokens;  /* that its embeddings know */
    int64_t context; /* 0 if it has no limit */
};
/* `context` is as for singa_decoder_create. The stepper must be freed after an error too. */
struct stepper stepper_create(singa_scope *scope, const singa_module *model, singa_tensor *position,
                              int64_t context);
void stepper_free(struct stepper *stepper);

#endif
