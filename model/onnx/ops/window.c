/* Windows: from attributes to geometry, and from images to patches and back. */
#include "onnx/ops/window.h"

const struct side unit_side = {.size = 1, .kernel = 1, .stride = 1, .dilation = 1};

static const struct {
    const char *name;
    size_t per_side;
    int64_t least;
} lists[] = {
    {"kernel_shape", 1, 1}, {"strides", 1, 1},        {"dilations", 1, 1},
    {"pads", 2, 0},         {"output_padding", 1, 0}, {"output_shape", 1, 1},
};

static enum auto_pad auto_pad_of(const struct onnx_node *node)
{
    return place_among(onnx_text(node, "auto_pad", "NOTSET"), AUTO_PADS);
}

void check_window(struct onnx_problems *problems, const struct onnx_node *node)
{
    for (size_t row = 0; row < COUNT_OF(lists); row++) {
        struct onnx_integers list = onnx_integers(node, lists[row].name);
        if (list.count > MOST_SIDES * lists[row].per_side) {
            onnx_refuse(problems, node, WINDOW_LIMITS);
            return;
        }
        for (size_t index = 0; index < list.count; index++)
            if (list.values[index] < lists[row].least || list.values[index] > LONGEST_SIDE)
                onnx_refuse(problems, node, "%" PRId64 " in %s", list.values[index],
                            lists[row].name);
    }
    struct onnx_integers pads = onnx_integers(node, "pads");
    for (size_t index = 0; index < pads.count; index++)
        if (pads.values[index] != 0 && auto_pad_of(node) != PAD_AS_GIVEN) {
            onnx_refuse(problems, node, "both pads and auto_pad");
            return;
        }
}

int64_t side_extent(const struct side *side)
{
    return (side->kernel - 1) * side->dilation + 1;
}

int64_t side_count(const struct side *side)
{
    int64_t slack = side->before + side->size + side->after - side_extent(side);
    if (side->rounds_up)
        slack += side->stride - 1;
    if (slack < 0)
        return 0;
    int64_t last = slack / side->stride;
    bool starts_outside = side->rounds_up && last * side->stride >= side->before + side->size;
    return starts_outside ? last : last + 1;
}

void split_padding(struct side *side, int64_t total, enum auto_pad auto_pad)
{
    side->before = auto_pad == PAD_SAME_UPPER ? total / 2 : total - total / 2;
    side->after = total - side->before;
}

static int64_t listed(const struct onnx_node *node, const char *name, int index, int64_t fallback)
{
    struct onnx_integers list = onnx_integers(node, name);
    return list.count ? list.values[index] : fallback;
}

bool read_window(singa_scope *scope, const struct onnx_node *node, singa_shape image,
                 const singa_shape *weight, struct window *window)
{
    int rank = image.rank - FIRST_SIDE_AXIS;
    *window = (struct window){.rank = rank, .auto_pad = auto_pad_of(node)};
    if (rank < 1 || rank > MOST_SIDES) {
        singa_fail(scope, rank < 1 ? SINGA_ERROR_ARGUMENT : SINGA_ERROR_UNSUPPORTED,
                   "the image %s must be [N, C] and 1 to %d more axes",
                   singa_format_shape(image).text, MOST_SIDES);
        return false;
    }
    for (size_t row = 0; row < COUNT_OF(lists); row++) {
        size_t count = onnx_integers(node, lists[row].name).count;
        require(scope, count == 0 || count == rank * lists[row].per_side,
                "%s has %zu values, but the image has %d sides", lists[row].name, count, rank);
    }
    if (!require(scope, !weight || weight->rank == image.rank,
                 "the kernel and the image differ in their number of axes"))
        return false;

    for (int index = 0; index < rank; index++) {
        int64_t kernel = weight ? weight->sizes[FIRST_SIDE_AXIS + index] : 0;
        struct side *side = &window->sides[index];
        *side = (struct side){
            .size = image.sizes[FIRST_SIDE_AXIS + index],
            .kernel = listed(node, "kernel_shape", index, kernel),
            .stride = listed(node, "strides", index, 1),
            .dilation = listed(node, "dilations", index, 1),
            .before = listed(node, "pads", index, 0),
            .after = listed(node, "pads", rank + index, 0),
            .rounds_up = window->auto_pad == PAD_AS_GIVEN && onnx_integer(node, "ceil_mode", 0),
        };
        require(scope, !weight || side->kernel == kernel, "kernel_shape is not the weight's");
        if (!require(scope,
                     side->size >= 1 && side->size <= LONGEST_SIDE && side->kernel >= 1 &&
                         side->kernel <= LONGEST_SIDE && side_extent(side) <= LONGEST_SIDE,
                     "the image and the window must span from 1 to 2^31 - 1 cells on each side"))
            return false;
        int64_t last_start = (side->size - 1) / side->stride * side->stride;
        int64_t missing = last_start + side_extent(side) - side->size;
        if (window->auto_pad >= PAD_SAME_UPPER && missing > 0)
            split_padding(side, missing, window->auto_pad);
    }
    return true;
}

singa_tensor *tap_places(singa_scope *scope, const struct side *side)
{
    require(scope, side_count(side) > 0,
            "the window spans %" PRId64 " cells, more than the image's %" PRId64
            " with its padding",
            side_extent(side), side->size);
    singa_tensor *taps = MUL(counting(scope, side->kernel), NUMBER(side->dilation));
    singa_tensor *starts = MUL(counting(scope, side_count(side)), NUMBER(side->stride));
    return singa_flatten(scope, ADD(singa_unsqueeze(scope, taps, 1), starts), 0);
}

singa_tensor *unfold_side(singa_scope *scope, singa_tensor *x, int axis, const struct side *side,
                          double padding)
{
    int64_t outer = cells_between(x, 0, axis);
    int64_t inner = cells_between(x, axis + 1, singa_tensor_rank(x));
    int64_t amounts[] = {0, 0, side->before, side->after + (side->rounds_up ? side->stride : 0)};
    x = singa_pad(scope, RESHAPE(x, outer, side->size, inner), amounts, COUNT_OF(amounts),
                  SINGA_PAD_CONSTANT, padding);
    singa_tensor *patches = singa_index_select(scope, x, 1, tap_places(scope, side));
    return RESHAPE(patches, outer, side->kernel, side_count(side), inner);
}

singa_tensor *fold_side(singa_scope *scope, singa_tensor *patches, const struct side *side)
{
    int64_t outer = singa_tensor_size(patches, 0);
    int64_t inner = singa_tensor_size(patches, 3);
    singa_tensor *places = singa_unsqueeze(scope, tap_places(scope, side), 1);
    singa_shape shape = SINGA_SHAPE(outer, singa_tensor_count(places), inner);
    singa_shape padded = SINGA_SHAPE(outer, side->before + side->size + side->after, inner);
    singa_tensor *sums =
        singa_scatter_add(scope, singa_zeros(scope, singa_tensor_dtype(patches), padded), 1,
                          singa_expand(scope, places, shape), singa_reshape(scope, patches, shape));
    return singa_slice(scope, sums, 1, side->before, side->before + side->size, 1);
}
