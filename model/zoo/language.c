/* Language models: two LSTM layers of 256, and a GPT of four blocks of 128. */
#include "zoo.h"

#include <singa/sequence.h>

singa_module *build_lstm(singa_scope *scope, singa_module *input, singa_shape shape,
                         int64_t outputs)
{
    (void)input;
    (void)shape;
    enum { EMBEDDING = 64, WIDTH = 256 };
    singa_rnn_options stacked = SINGA_RNN_DEFAULTS;
    stacked.depth = 2;
    /* clang-format off */
    return singa_sequential(scope,
        singa_named(scope, "embed", singa_embedding_layer(scope, outputs, EMBEDDING, -1)),
        singa_named(scope, "rnn",
                    singa_rnn_layer(scope, SINGA_CELL_LSTM, EMBEDDING, WIDTH, &stacked)),
        singa_named(scope, "head", singa_linear_layer(scope, WIDTH, outputs, true)));
    /* clang-format on */
}

static singa_module *causal_blocks(singa_scope *scope, int64_t width)
{
    enum { BLOCKS = 4, HEADS = 4 };
    singa_transformer_options causal = SINGA_TRANSFORMER_DEFAULTS;
    causal.causal = true;
    singa_module *blocks[BLOCKS];
    for (int index = 0; index < BLOCKS; index++)
        blocks[index] = singa_transformer_layer(scope, width, HEADS, &causal);
    return singa_sequential_of(scope, blocks, BLOCKS);
}

singa_module *build_gpt(singa_scope *scope, singa_module *input, singa_shape shape, int64_t outputs)
{
    (void)input;
    enum { WIDTH = 128 };
    /* clang-format off */
    return singa_sequential(scope,
        singa_named(scope, "token", singa_embedding_layer(scope, outputs, WIDTH, -1)),
        singa_named(scope, "position", singa_position_layer(scope, shape.sizes[0], WIDTH)),
        singa_named(scope, "blocks", causal_blocks(scope, WIDTH)),
        singa_named(scope, "norm", singa_layer_norm_layer(scope, WIDTH, 1e-5)),
        singa_named(scope, "head", singa_linear_layer(scope, WIDTH, outputs, false)));
    /* clang-format on */
}
