/* The table of layer types for sequences. */
#include "sequence.h"

const singa_layer_type *const sequence_layers[] = {
    &embedding_type, &gru_type, &lstm_type,        &multihead_type,
    &position_type,  &rnn_type, &transformer_type, NULL,
};
