/* The tables of the networks' ops. */
#include "onnx/op.h"

const struct onnx_op *const onnx_network_tables[] = {NULL};
