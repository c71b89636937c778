/* Layers for sequences, and generation from language models. Sequences are batch-first. As in
 * <singa/layers.h>, tensors have PyTorch's names, shapes and initial values, and `options` may be
 * NULL. */
#ifndef SINGA_SEQUENCE_H
#define SINGA_SEQUENCE_H

#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

/* ---- Embeddings ---- */

/* Integers [...] -> [..., width]; weight [tokens, width]. The row `padding` starts as zeros and
 * gets no gradient; -1 stands for none. */
SINGA_API singa_module *singa_embedding_layer(singa_scope *scope, int64_t tokens, int64_t width,
                                              int64_t padding);

/* Adds the first L rows of weight [context, width] to x [B, L, width]. */
SINGA_API singa_module *singa_position_layer(singa_scope *scope, int64_t context, int64_t width);

/* ---- RNN, LSTM and GRU ---- */

typedef struct singa_rnn_options {
    size_t size;
    int64_t depth;  /* stacked layers */
    double dropout; /* between them */
    bool bidirectional;
    bool bias;
    bool last_only; /* return the top layer's last h, [B, directions * hidden] */
} singa_rnn_options;
#define SINGA_RNN_DEFAULTS                                                                         \
    SINGA_LITERAL(singa_rnn_options, sizeof(singa_rnn_options), 1, 0, false, true, false)

/* [B, L, inputs] -> [B, L, directions * hidden]; weight_ih_l0, weight_hh_l0, bias_ih_l0 and on. */
SINGA_API singa_module *singa_rnn_layer(singa_scope *scope, singa_cell cell, int64_t inputs,
                                        int64_t hidden, const singa_rnn_options *options);

/* Runs such a layer. `lengths` is NULL or integers [B]: past them x is ignored and the result is 0.
 * `state`, unless NULL, holds the first h and c [depth * directions, B, hidden] (NULL for zeros)
 * and receives the last. Only an LSTM has a c. */
SINGA_API singa_tensor *singa_rnn_forward(singa_scope *scope, const singa_module *module,
                                          singa_tensor *x, singa_tensor *lengths,
                                          singa_tensor *state[2], singa_mode mode);

/* ---- Attention ---- */

typedef struct singa_multihead_options {
    size_t size;
    double dropout; /* of the attention weights */
    bool causal;    /* a position sees no later one */
    bool bias;
} singa_multihead_options;
#define SINGA_MULTIHEAD_DEFAULTS                                                                   \
    SINGA_LITERAL(singa_multihead_options, sizeof(singa_multihead_options), 0, false, true)

/* Self-attention over [B, L, width]; in_proj_weight, in_proj_bias, out_proj.weight and .bias. */
SINGA_API singa_module *singa_multihead_layer(singa_scope *scope, int64_t width, int64_t heads,
                                              const singa_multihead_options *options);

/* Runs such a layer on query [B, L, width], and key and value [B, S, width]. `mask` is [L, S] or
 * [B * heads, L, S], `padding` is [B, S], and either may be NULL. As in nn.MultiheadAttention, and
 * unlike in singa_attention, true hides a key; floats are added to the scores. A query that sees no
 * key attends to zeros. */
SINGA_API singa_tensor *singa_multihead_forward(singa_scope *scope, const singa_module *module,
                                                singa_tensor *query, singa_tensor *key,
                                                singa_tensor *value, singa_tensor *mask,
                                                singa_tensor *padding, singa_mode mode);

typedef struct singa_transformer_options {
    size_t size;
    int64_t hidden; /* the width between up and down; 0 stands for 4 * width */
    double dropout; /* of the attention weights, and of both branches */
    bool causal;
} singa_transformer_options;
#define SINGA_TRANSFORMER_DEFAULTS                                                                 \
    SINGA_LITERAL(singa_transformer_options, sizeof(singa_transformer_options), 0, 0, false)

/* One block over [B, L, width], whose six parts each have a weight and a bias:
 * x += out(attention(qkv(norm1(x)))), then x += down(gelu_tanh(up(norm2(x)))). */
SINGA_API singa_module *singa_transformer_layer(singa_scope *scope, int64_t width, int64_t heads,
                                                const singa_transformer_options *options);

/* ---- Generation ---- */

/* Runs a causal model, from tokens [B, L] to logits [B, L, classes], one position at a time, and
 * keeps its keys, values and recurrent states. It belongs to the caller and serves one thread at a
 * time. The model must outlive it and is never written to, so decoders may share one. */
typedef struct singa_decoder singa_decoder;

/* `context` is the most tokens that attention sees; 0 stands for the model's own. When it is full,
 * the older half is forgotten. A model with neither attention nor positions forgets nothing.
 * A layer that is not causal is an error that names it. Destroying takes NULL. */
SINGA_API singa_decoder *singa_decoder_create(singa_scope *scope, const singa_module *model,
                                              int64_t context);
SINGA_API void singa_decoder_destroy(singa_decoder *decoder);

/* Forgets all tokens. */
SINGA_API void singa_decoder_reset(singa_decoder *decoder);

/* Appends tokens, and returns the logits [classes] of the next. The decoder owns that tensor, and
 * its next call overwrites it. `count` may be 0 once there are tokens. */
SINGA_API singa_tensor *singa_decoder_feed(singa_scope *scope, singa_decoder *decoder,
                                           const int64_t *tokens, size_t count);

typedef struct singa_sampling {
    size_t size;
    double temperature; /* 0 always takes the likeliest token */
    int64_t top_k;      /* draw from so many of the likeliest; 0 stands for all */
    uint64_t seed;      /* the scope's own random stream is left as it was */
} singa_sampling;
#define SINGA_SAMPLING_DEFAULTS SINGA_LITERAL(singa_sampling, sizeof(singa_sampling), 1, 0, 0)

/* Returns false to stop. */
typedef bool (*singa_token_callback)(void *user, int64_t token);

/* Continues what the decoder was fed, which must be at least one token, by `count` more. Each is
 * drawn, fed and given to the callback. `sampling` may be NULL. */
SINGA_API singa_status singa_generate(singa_scope *scope, singa_decoder *decoder, int64_t count,
                                      const singa_sampling *sampling, singa_token_callback callback,
                                      void *user);

SINGA_END_DECLARATIONS

#endif
