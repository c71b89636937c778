/* The table of layer types for sequences. */
#include "layers/builtin.h"

const singa_layer_type *const sequence_layers[] = {NULL};
