/* Rewrites that speed up a model for inference. */
#include "onnx/op.h"

void onnx_rewrite(singa_scope *scope, struct onnx_model *model, struct onnx_graph *graph)
{
    (void)scope;
    (void)model;
    (void)graph;
}
