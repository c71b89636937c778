/* Dropout. */
#include "onnx/ops/network.h"

enum { DATA, RATIO, TRAINING_MODE };

/* False if the node surely passes its data on. A flag that comes with the data is obeyed in any
 * mode. */
static bool may_drop(struct onnx_call *call)
{
    if (call->node->opset < 12)
        return call->mode == SINGA_TRAINING && !onnx_integer(call->node, "is_test", 0);
    if (!onnx_has_input(call, TRAINING_MODE))
        return false;
    if (onnx_input_source(call, TRAINING_MODE) != ONNX_COMPUTED && call->mode != SINGA_TRAINING)
        return false;
    return !onnx_is_known(call, TRAINING_MODE) || onnx_input_integer(call, TRAINING_MODE, 0);
}

/* The share to drop. It stays on the device, so that a plan can take it as an input. */
static singa_tensor *ratio_of(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *ratio = float_input(call, RATIO);
    if (!ratio || onnx_is_known(call, RATIO)) {
        double known = onnx_input_real(call, RATIO, onnx_real(call->node, "ratio", 0.5));
        require(scope, known >= 0 && known < 1, "the ratio is %g, but must be in [0, 1)", known);
        ratio = NUMBER(known);
    }
    ratio = singa_reshape(scope, singa_cast(scope, ratio, SINGA_FLOAT32), SINGA_SCALAR_SHAPE);
    if (!onnx_has_input(call, TRAINING_MODE) || onnx_is_known(call, TRAINING_MODE))
        return ratio;
    singa_tensor *drops = singa_reshape(scope, onnx_input(call, TRAINING_MODE), SINGA_SCALAR_SHAPE);
    return WHERE(drops, ratio, NUMBER(0));
}

static singa_tensor *run_dropout(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, DATA);
    singa_shape shape = singa_tensor_shape(x);
    singa_dtype mask_dtype = call->node->opset < 10 ? singa_tensor_dtype(x) : SINGA_BOOL;
    if (!may_drop(call)) {
        if (onnx_has_output(call, 1))
            onnx_set_output(call, 1, singa_full(scope, mask_dtype, shape, 1));
        return x;
    }
    singa_tensor *ratio = ratio_of(scope, call);
    if (onnx_attribute(call->node, "seed") && singa_item(scope, ratio) != 0)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "a node's own seed is not supported: masks come from the scope's stream");
    singa_tensor *kept = singa_ge(scope, singa_rand(scope, SINGA_FLOAT32, shape), ratio);
    if (onnx_has_output(call, 1))
        onnx_set_output(call, 1, singa_cast(scope, kept, mask_dtype));
    return cast_like(scope, DIV(MUL(widened(scope, x), kept), SUB(NUMBER(1), ratio)), x);
}

const struct onnx_op onnx_dropout_ops[] = {
    {.name = "Dropout",
     .run = run_dropout,
     .inputs = "p",
     .most_outputs = 2,
     .until = 11,
     .rules = ONNX_RULES({.name = "is_test", .kind = ONNX_INTEGER, .until = 6},
                         {.name = "ratio", .kind = ONNX_REAL}),
     .is_random = true},
    {.name = "Dropout",
     .run = run_dropout,
     .inputs = "pXX",
     .most_outputs = 2,
     .since = 12,
     .rules = ONNX_RULES({.name = "seed", .kind = ONNX_INTEGER}),
     .limits = "a `seed`, when it drops anything",
     .is_random = true},
    {0},
};
