/* The ops of this folder. */
#include "sequence.h"

const cpu_op ISA(sequence_ops)[] = {
    {SINGA_OP_LAYER_NORM, sizeof(singa_layer_norm_parameters), ISA(prepare_layer_norm)},
    {SINGA_OP_LAYER_NORM_GRADIENT, sizeof(singa_layer_norm_parameters), ISA(prepare_layer_norm)},
    {SINGA_OP_ATTENTION, sizeof(singa_attention_parameters), ISA(prepare_attention)},
    {SINGA_OP_ATTENTION_GRADIENT, sizeof(singa_attention_parameters),
     ISA(prepare_attention_gradient)},
    {SINGA_OP_RECURRENT, sizeof(singa_recurrent_parameters), ISA(prepare_recurrent)},
    {SINGA_OP_RECURRENT_GRADIENT, sizeof(singa_recurrent_parameters),
     ISA(prepare_recurrent_gradient)},
    {SINGA_OP_SPARSE_MATMUL, sizeof(singa_sparse_matmul_parameters), ISA(prepare_sparse_matmul)},
    {SINGA_OP_MTTKRP, sizeof(singa_mttkrp_parameters), ISA(prepare_mttkrp)},
    {0},
};
