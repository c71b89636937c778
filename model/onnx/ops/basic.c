/* The ops that compute nothing: Constant, Identity, Shape, Size and the optionals. */
#include "onnx/frame.h"
#include "onnx/model.h"

static singa_tensor *run_constant(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_attribute *value = &call->node->attributes[0];
    switch (value->kind) {
    case ONNX_REAL:
        return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE, &(float){value->real});
    case ONNX_INTEGER:
        return singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &value->integer);
    case ONNX_INTEGERS:
        return singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(value->integers.count),
                                 value->integers.values);
    case ONNX_REALS: {
        singa_shape shape = SINGA_SHAPE(value->reals.count);
        singa_tensor *wide = singa_tensor_from(scope, SINGA_FLOAT64, shape, value->reals.values);
        return singa_cast(scope, wide, SINGA_FLOAT32);
    }
    default:
        return onnx_tensor_attribute(call, "value");
    }
}

static void check_constant(struct onnx_problems *problems, const struct onnx_node *node)
{
    if (node->attribute_count != 1)
        onnx_refuse(problems, node, "%zu values", node->attribute_count);
}

static singa_tensor *run_identity(singa_scope *scope, struct onnx_call *call)
{
    (void)scope;
    struct onnx_frame *frame = call->frame;
    onnx_datum_copy(frame, &frame->data[call->node->outputs[0]->index],
                    onnx_datum_of(frame, call->node->inputs[0]));
    return NULL;
}

static int64_t clip_axis(int64_t axis, int rank)
{
    if (axis < 0)
        return axis < -rank ? 0 : axis + rank;
    return axis > rank ? rank : axis;
}

static singa_tensor *run_shape(singa_scope *scope, struct onnx_call *call)
{
    (void)scope;
    singa_shape shape = singa_tensor_shape(onnx_input(call, 0));
    int64_t start = clip_axis(onnx_integer(call->node, "start", 0), shape.rank);
    int64_t end = clip_axis(onnx_integer(call->node, "end", shape.rank), shape.rank);
    onnx_set_integers(call, 0, SINGA_SHAPE(end > start ? end - start : 0), shape.sizes + start);
    return NULL;
}

static singa_tensor *run_size(singa_scope *scope, struct onnx_call *call)
{
    (void)scope;
    int64_t count = singa_tensor_count(onnx_input(call, 0));
    onnx_set_integers(call, 0, SINGA_SCALAR_SHAPE, &count);
    return NULL;
}

/* An empty optional cannot be made or given, so an optional is just its value. */
static singa_tensor *run_has_element(singa_scope *scope, struct onnx_call *call)
{
    return singa_full(scope, SINGA_BOOL, SINGA_SCALAR_SHAPE, onnx_has_input(call, 0));
}

const struct onnx_op onnx_basic_ops[] = {
    {"Constant", run_constant, "", .check = check_constant,
     .rules = ONNX_RULES({"value", ONNX_TENSOR}, {"value_float", ONNX_REAL, .since = 12},
                         {"value_floats", ONNX_REALS, .since = 12},
                         {"value_int", ONNX_INTEGER, .since = 12},
                         {"value_ints", ONNX_INTEGERS, .since = 12})},
    {"Identity", run_identity, "p"},
    {"Optional", run_identity, "p", .since = 15, .limits = "an empty one"},
    {"OptionalGetElement", run_identity, "p", .since = 15},
    {"OptionalHasElement", run_has_element, "X", .since = 15},
    {"Shape", run_shape, "x",
     .rules = ONNX_RULES({"start", ONNX_INTEGER, .since = 15}, {"end", ONNX_INTEGER, .since = 15})},
    {"Size", run_size, "x"},
    {0},
};
