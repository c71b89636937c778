/* The ops that give the same elements another shape or order. Most are views. */
#include "onnx/ops/tensor.h"

static singa_tensor *run_reshape(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_shape shape = onnx_shape(scope, onnx_input_integers(call, 1));
    bool zero_copies = !onnx_integer(call->node, "allowzero", 0);
    for (int axis = 0; zero_copies && axis < shape.rank; axis++) {
        if (shape.sizes[axis] != 0)
            continue;
        if (axis >= singa_tensor_rank(x))
            return invalid(scope, "a size of 0 copies axis %d, which %s lacks", axis,
                           SHAPE_TEXT(x));
        shape.sizes[axis] = singa_tensor_size(x, axis);
    }
    return singa_reshape(scope, x, shape);
}

static singa_tensor *run_flatten(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int rank = singa_tensor_rank(x);
    int axis = onnx_integer(call->node, "axis", 1) == rank ? rank : axis_of(call, x, 1);
    return RESHAPE(x, cells_between(x, 0, axis), cells_between(x, axis, rank));
}

static bool contains(singa_axes axes, int axis)
{
    for (int index = 0; index < axes.count; index++)
        if (axes.axes[index] == axis)
            return true;
    return false;
}

static singa_tensor *run_squeeze(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    struct onnx_integers list = listed(call, "axes", 1);
    singa_axes axes = distinct_axes(scope, list, singa_tensor_rank(x));
    singa_shape shape = {0};
    for (int axis = 0; axis < singa_tensor_rank(x); axis++) {
        int64_t size = singa_tensor_size(x, axis);
        bool goes = list.values ? contains(axes, axis) : size == 1;
        if (goes && size != 1)
            return invalid(scope, "axis %d of %s has not the size 1", axis, SHAPE_TEXT(x));
        if (!goes)
            shape.sizes[shape.rank++] = size;
    }
    return singa_reshape(scope, x, shape);
}

static singa_tensor *run_unsqueeze(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    struct onnx_integers list = listed(call, "axes", 1);
    if (list.count > (size_t)(SINGA_MAX_RANK - singa_tensor_rank(x)))
        return invalid(scope, "the result would have more than %d axes", SINGA_MAX_RANK);
    singa_shape shape = {.rank = singa_tensor_rank(x) + (int)list.count};
    singa_axes axes = distinct_axes(scope, list, shape.rank);
    int next = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.sizes[axis] = contains(axes, axis) ? 1 : singa_tensor_size(x, next++);
    return singa_reshape(scope, x, shape);
}

static singa_tensor *run_transpose(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int rank = singa_tensor_rank(x);
    struct onnx_integers list = onnx_integers(call->node, "perm");
    singa_axes order = distinct_axes(scope, list, rank);
    for (int axis = rank - 1; !list.values && axis >= 0; axis--)
        order.axes[order.count++] = axis;
    return singa_permute(scope, x, order);
}

/* The shape broadcasts too: it may be shorter than x's, or have a 1 where x has more. */
static singa_tensor *run_expand(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_shape given = onnx_shape(scope, onnx_input_integers(call, 1));
    int rank = singa_tensor_rank(x);
    singa_shape shape = rank > given.rank ? singa_tensor_shape(x) : given;
    for (int back = 1; back <= rank && back <= given.rank; back++) {
        int64_t size = given.sizes[given.rank - back];
        shape.sizes[shape.rank - back] = size == 1 ? singa_tensor_size(x, -back) : size;
    }
    return singa_expand(scope, x, shape);
}

static singa_tensor *run_tile(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    singa_shape repeats = onnx_shape(scope, onnx_input_integers(call, 1));
    if (repeats.rank != singa_tensor_rank(x))
        return invalid(scope, "there are %d repeats for the shape %s", repeats.rank, SHAPE_TEXT(x));
    return singa_tile(scope, x, repeats);
}

/* ---- Between [N, C b b, H, W] and [N, C, H b, W b] ---- */

/* So that its square cannot overflow. Real blocks are a few pixels wide. */
enum { LARGEST_BLOCK = 1 << 15 };

static void check_block(struct onnx_problems *problems, const struct onnx_node *node)
{
    int64_t block = onnx_integer(node, "blocksize", 0);
    if (block < 1 || block > LARGEST_BLOCK)
        onnx_refuse(problems, node, "a blocksize outside 1 to %d", LARGEST_BLOCK);
}

static singa_tensor *run_depth_to_space(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int64_t block = onnx_integer(call->node, "blocksize", 1);
    if (singa_tensor_rank(x) != 4 || singa_tensor_size(x, 1) % (block * block) != 0)
        return invalid(scope, "%s is not [N, C, H, W] with C a multiple of %" PRId64, SHAPE_TEXT(x),
                       block * block);
    int64_t batch = singa_tensor_size(x, 0);
    int64_t channels = singa_tensor_size(x, 1) / (block * block);
    int64_t height = singa_tensor_size(x, 2);
    int64_t width = singa_tensor_size(x, 3);
    if (says(call, "mode", "CRD")) {
        x = RESHAPE(x, batch, channels, block, block, height, width);
        x = singa_permute(scope, x, SINGA_AXES(0, 1, 4, 2, 5, 3));
    } else {
        x = RESHAPE(x, batch, block, block, channels, height, width);
        x = singa_permute(scope, x, SINGA_AXES(0, 3, 4, 1, 5, 2));
    }
    return RESHAPE(x, batch, channels, cells_between(x, 2, 4), cells_between(x, 4, 6));
}

static singa_tensor *run_space_to_depth(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = onnx_input(call, 0);
    int64_t block = onnx_integer(call->node, "blocksize", 1);
    if (singa_tensor_rank(x) != 4 || singa_tensor_size(x, 2) % block != 0 ||
        singa_tensor_size(x, 3) % block != 0)
        return invalid(scope, "%s is not [N, C, H, W] with H and W multiples of %" PRId64,
                       SHAPE_TEXT(x), block);
    int64_t batch = singa_tensor_size(x, 0);
    int64_t channels = singa_tensor_size(x, 1);
    int64_t height = singa_tensor_size(x, 2) / block;
    int64_t width = singa_tensor_size(x, 3) / block;
    x = RESHAPE(x, batch, channels, height, block, width, block);
    x = singa_permute(scope, x,
                      says(call, "mode", "CRD") ? SINGA_AXES(0, 1, 3, 5, 2, 4)
                                                : SINGA_AXES(0, 3, 5, 1, 2, 4));
    return RESHAPE(x, batch, cells_between(x, 1, 4), height, width);
}

#define BLOCK_RULES(mode_since)                                                                    \
    ONNX_RULES({"blocksize", ONNX_INTEGER, .is_required = true},                                   \
               {"mode", ONNX_TEXT, "DCR|CRD", .since = (mode_since)})

const struct onnx_op onnx_view_ops[] = {
    {"DepthToSpace", run_depth_to_space, "p", .rules = BLOCK_RULES(11), .check = check_block},
    {"Expand", run_expand, "px", .since = 8},
    {"Flatten", run_flatten, "p", .rules = ONNX_RULES({"axis", ONNX_INTEGER})},
    {"Reshape", run_reshape, "px", .rules = ONNX_RULES({FLAG("allowzero"), .since = 14})},
    {"SpaceToDepth", run_space_to_depth, "p", .rules = BLOCK_RULES(28), .check = check_block},
    {"Squeeze", run_squeeze, "p", .until = 12, .rules = ONNX_RULES({"axes", ONNX_INTEGERS})},
    {"Squeeze", run_squeeze, "pX", .since = 13},
    {"Tile", run_tile, "px"},
    {"Transpose", run_transpose, "p", .rules = ONNX_RULES({"perm", ONNX_INTEGERS})},
    {"Unsqueeze", run_unsqueeze, "p", .until = 12,
     .rules = ONNX_RULES({"axes", ONNX_INTEGERS, .is_required = true})},
    {"Unsqueeze", run_unsqueeze, "px", .since = 13},
    {0},
};
