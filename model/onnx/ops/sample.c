/* Reading images at places that are data: GridSample and its grids, RoiAlign and DeformConv. */
#include "onnx/ops/window.h"

#define MODES "nearest|linear|cubic"
#define FIRST_MODES "nearest|bilinear|bicubic"
enum mode { NEAREST, LINEAR, CUBIC };

#define PADDINGS "zeros|border|reflection"
enum padding { ZEROS, BORDER, REFLECTION };

/* The cells around each of some points, and their weights: [T, ...], where the points broadcast. */
struct taps {
    singa_tensor *cells;
    singa_tensor *weights;
};

/* Keys' cubic with the coefficient -3/4, at distances up to 2. */
static singa_tensor *cubic_weights(singa_scope *scope, singa_tensor *d)
{
    singa_tensor *near = ADD(MUL(SUB(MUL(d, NUMBER(1.25)), NUMBER(2.25)), MUL(d, d)), NUMBER(1));
    singa_tensor *rest = SUB(d, NUMBER(2));
    singa_tensor *far = MUL(MUL(SUB(d, NUMBER(1)), NUMBER(-0.75)), MUL(rest, rest));
    return WHERE(singa_le(scope, d, NUMBER(1)), near, far);
}

/* Along one side, for places that count in cells. The cells may lie outside the image. */
static struct taps taps_around(singa_scope *scope, singa_tensor *places, enum mode mode)
{
    places = singa_unsqueeze(scope, places, 0);
    singa_tensor *fixed = singa_detach(scope, places);
    if (mode == NEAREST)
        return (struct taps){singa_cast(scope, singa_round(scope, fixed), SINGA_INT64),
                             singa_full_like(scope, fixed, 1)};
    int reach = mode == CUBIC ? 2 : 1;
    singa_tensor *steps =
        along_axis(scope, singa_arange(scope, SINGA_INT64, 1 - reach, 1 + reach, 1), places, 0);
    singa_tensor *left = singa_floor(scope, fixed);
    /* Not by abs, which has no slope for a place that lies on a cell. */
    singa_tensor *past = SUB(SUB(places, left), steps);
    singa_tensor *distances =
        WHERE(singa_gt(scope, steps, NUMBER(0)), singa_neg(scope, past), past);
    return (struct taps){ADD(singa_cast(scope, left, SINGA_INT64), steps),
                         mode == CUBIC ? cubic_weights(scope, distances)
                                       : SUB(NUMBER(1), distances)};
}

/* Every pair of a tap so far and a tap along the next side, which has `size` cells. */
static struct taps add_side(singa_scope *scope, struct taps taps, struct taps side, int64_t size)
{
    if (!taps.cells)
        return side;
    singa_tensor *pairs[] = {
        ADD(MUL(singa_unsqueeze(scope, taps.cells, 1), NUMBER(size)), side.cells),
        MUL(singa_unsqueeze(scope, taps.weights, 1), side.weights)};
    singa_shape shape = singa_tensor_shape(singa_select(scope, pairs[0], 0, 0));
    shape.sizes[0] = cells_between(pairs[0], 0, 2);
    return (struct taps){singa_reshape(scope, pairs[0], shape),
                         singa_reshape(scope, pairs[1], shape)};
}

/* Images [N, C, ...] and taps [T, N, P] -> the weighted cells [T, N, C, P] */
static singa_tensor *read_taps(singa_scope *scope, singa_tensor *images, struct taps taps)
{
    singa_tensor *cells = singa_flatten(scope, images, FIRST_SIDE_AXIS);
    singa_tensor *index = singa_flatten(scope, singa_transpose(scope, taps.cells, 0, 1), 1);
    singa_shape shape = singa_tensor_shape(cells);
    shape.sizes[2] = singa_tensor_size(index, 1);
    cells =
        singa_gather(scope, cells, 2, singa_expand(scope, singa_unsqueeze(scope, index, 1), shape));
    cells = RESHAPE(cells, shape.sizes[0], shape.sizes[1], singa_tensor_size(taps.cells, 0),
                    singa_tensor_size(taps.cells, 2));
    return MUL(singa_permute(scope, cells, SINGA_AXES(2, 0, 1, 3)),
               singa_unsqueeze(scope, taps.weights, 2));
}

/* With ZEROS, the result counts in an image that has a frame of one cell. */
static singa_tensor *bring_inside(singa_scope *scope, singa_tensor *cells, int64_t size,
                                  enum padding padding, bool aligns_corners)
{
    if (padding == ZEROS)
        return ADD(singa_clamp(scope, cells, -1, (double)size), NUMBER(1));
    if (padding == BORDER)
        return singa_clamp(scope, cells, 0, (double)(size - 1));
    int64_t period = 2 * (size - aligns_corners);
    cells = singa_remainder(scope, cells, NUMBER(period));
    return singa_minimum(scope, cells, SUB(NUMBER(period - !aligns_corners), cells));
}

/* Images [N, C, ...], at the places [N, P] of each side -> [N, C, P] */
static singa_tensor *interpolate(singa_scope *scope, singa_tensor *images,
                                 singa_tensor *const *places, enum mode mode, enum padding padding,
                                 bool aligns_corners)
{
    int sides = singa_tensor_rank(images) - FIRST_SIDE_AXIS;
    int64_t frame = padding == ZEROS;
    struct taps taps = {0};
    for (int index = 0; index < sides; index++) {
        int64_t size = singa_tensor_size(images, FIRST_SIDE_AXIS + index);
        struct taps side = taps_around(scope, places[index], mode);
        side.cells = bring_inside(scope, side.cells, size, padding, aligns_corners);
        taps = add_side(scope, taps, side, size + 2 * frame);
    }
    int64_t amounts[2 * MOST_SIDES] = {frame, frame, frame, frame, frame, frame};
    images = singa_pad(scope, images, amounts, 2 * (size_t)sides, SINGA_PAD_CONSTANT, 0);
    return singa_sum(scope, read_taps(scope, images, taps), SINGA_AXES(0), false);
}

/* The grid [N, ..., sides] runs from -1 to 1, and lists the last side first. */
static singa_tensor *run_grid_sample(singa_scope *scope, struct onnx_call *call)
{
    const struct onnx_node *node = call->node;
    singa_tensor *x = float_input(call, 0);
    singa_tensor *grid = widened(scope, float_input(call, 1));
    int rank = singa_tensor_rank(x);
    int sides = rank - FIRST_SIDE_AXIS;
    require_rank(scope, x, "X", FIRST_SIDE_AXIS + 1, FIRST_SIDE_AXIS + MOST_SIDES);
    if (!require(scope,
                 singa_tensor_rank(grid) == rank && singa_tensor_size(grid, -1) == sides &&
                     singa_tensor_size(grid, 0) == singa_tensor_size(x, 0),
                 "the grid %s does not fit X %s", SHAPE_TEXT(grid), SHAPE_TEXT(x)))
        return NULL;
    bool aligns_corners = onnx_integer(node, "align_corners", 0);
    singa_shape shape = singa_tensor_shape(x);
    singa_tensor *places[MOST_SIDES] = {0};
    for (int index = 0; index < sides; index++) {
        int64_t size = shape.sizes[FIRST_SIDE_AXIS + index];
        shape.sizes[FIRST_SIDE_AXIS + index] = singa_tensor_size(grid, 1 + index);
        singa_tensor *place =
            singa_flatten(scope, singa_select(scope, grid, -1, sides - 1 - index), 1);
        place = MUL(ADD(place, NUMBER(1)), NUMBER(size - aligns_corners));
        places[index] = MUL(SUB(place, NUMBER(!aligns_corners)), NUMBER(0.5));
    }
    const char *name = onnx_text(node, "mode", NULL);
    enum mode mode = name ? place_among(name, node->opset < 20 ? FIRST_MODES : MODES) : LINEAR;
    enum padding padding = place_among(onnx_text(node, "padding_mode", "zeros"), PADDINGS);
    singa_tensor *y = interpolate(scope, x, places, mode, padding, aligns_corners);
    return cast_like(scope, singa_reshape(scope, y, shape), x);
}

static singa_tensor *run_affine_grid(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *theta = float_input(call, 0);
    singa_tensor *wide = widened(scope, theta);
    singa_shape image = onnx_shape(scope, onnx_input_integers(call, 1));
    int sides = image.rank - FIRST_SIDE_AXIS;
    if (!require(scope, sides == 2 || sides == 3, "size must hold 4 or 5 values") ||
        !require_shape(scope, theta, "theta", SINGA_SHAPE(image.sizes[0], sides, sides + 1)))
        return NULL;
    bool aligns_corners = onnx_integer(call->node, "align_corners", 0);
    for (int index = 0; index < sides; index++)
        wide = singa_unsqueeze(scope, wide, 1);

    singa_tensor *grid = singa_select(scope, wide, -1, sides);
    for (int index = 0; index < sides; index++) {
        int64_t size = image.sizes[FIRST_SIDE_AXIS + index];
        if (!require(scope, size >= 0, "a size is negative"))
            return NULL;
        singa_tensor *cells = cast_like(scope, counting(scope, size), wide);
        singa_tensor *places = DIV(SUB(MUL(cells, NUMBER(2)), NUMBER(size - 1)),
                                   NUMBER(fmax((double)(size - aligns_corners), 1)));
        grid = ADD(grid, MUL(singa_select(scope, wide, -1, sides - 1 - index),
                             along_axis(scope, places, grid, 1 + index)));
    }
    return cast_like(scope, grid, theta);
}

/* One side of the regions. Each of its bins is sampled at some places, up to `most`. */
struct samples {
    int64_t bins;
    int64_t most;
    singa_tensor *is_used; /* [R, 1, most] */
    struct taps taps;      /* [2, R, bins, most] */
};

static struct samples sample_regions(singa_scope *scope, struct onnx_call *call,
                                     singa_tensor *regions, int side)
{
    const struct onnx_node *node = call->node;
    double size = (double)singa_tensor_size(onnx_input(call, 0), FIRST_SIDE_AXIS + side);
    const char *mapping = onnx_text(node, "coordinate_transformation_mode", "half_pixel");
    bool is_half_pixel = node->opset >= 16 && place_among(mapping, "half_pixel") == 0;
    struct samples samples = {.bins =
                                  onnx_integer(node, side ? "output_width" : "output_height", 1),
                              .most = onnx_integer(node, "sampling_ratio", 0)};
    regions = SUB(MUL(regions, NUMBER(onnx_real(node, "spatial_scale", 1))),
                  NUMBER(is_half_pixel ? 0.5 : 0));
    singa_tensor *start = RESHAPE(singa_select(scope, regions, 1, 1 - side), -1, 1, 1);
    singa_tensor *length = SUB(RESHAPE(singa_select(scope, regions, 1, 3 - side), -1, 1, 1), start);
    singa_tensor *bin =
        DIV(is_half_pixel ? length : singa_maximum(scope, length, NUMBER(1)), NUMBER(samples.bins));

    singa_tensor *count = singa_full_like(scope, bin, (double)samples.most);
    if (samples.most == 0) {
        count = singa_ceil(scope, bin);
        double most = singa_item(scope, singa_max(scope, count, SINGA_ALL_AXES, false));
        samples.most = require(scope, most <= LONGEST_SIDE, "a region is too large")
                           ? (int64_t)fmax(most, 1)
                           : 1;
    }
    singa_tensor *steps = counting(scope, samples.most);
    samples.is_used = singa_lt(scope, steps, count);
    singa_tensor *within =
        DIV(MUL(ADD(steps, NUMBER(0.5)), bin), singa_maximum(scope, count, NUMBER(1)));
    singa_tensor *places =
        ADD(ADD(start, MUL(singa_unsqueeze(scope, counting(scope, samples.bins), 1), bin)), within);

    singa_tensor *inside = singa_clamp(scope, places, 0, size - 1);
    samples.taps = taps_around(scope, inside, LINEAR);
    samples.taps.cells = singa_clamp(scope, samples.taps.cells, 0, size - 1);
    singa_tensor *is_near = singa_le(scope, singa_abs(scope, SUB(places, inside)), NUMBER(1));
    samples.taps.weights = MUL(samples.taps.weights, is_near);
    return samples;
}

/* Gives a side's last two axes their place in [..., R, rows, samples, columns, samples]. */
static singa_tensor *spread(singa_scope *scope, singa_tensor *x, int side)
{
    return singa_unsqueeze(scope, singa_unsqueeze(scope, x, side ? -3 : -1), side ? -3 : -1);
}

static singa_tensor *run_roi_align(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *regions = widened(scope, float_input(call, 1));
    int64_t count = singa_tensor_size(regions, 0);
    int64_t channels = singa_tensor_size(x, 1);
    require_rank(scope, x, "X", 4, 4);
    require_shape(scope, regions, "rois", SINGA_SHAPE(count, 4));
    if (!require_shape(scope, onnx_input(call, 2), "batch_indices", SINGA_SHAPE(count)))
        return NULL;
    if (count == 0)
        return singa_zeros(scope, singa_tensor_dtype(x),
                           SINGA_SHAPE(0, channels, onnx_integer(call->node, "output_height", 1),
                                       onnx_integer(call->node, "output_width", 1)));

    /* The batch is one more side, with one tap. */
    singa_tensor *image =
        RESHAPE(singa_cast(scope, onnx_input(call, 2), SINGA_INT64), 1, count, 1, 1, 1, 1);
    struct taps taps = {image, cast_like(scope, singa_full_like(scope, image, 1), regions)};
    singa_tensor *is_used = singa_full(scope, SINGA_BOOL, SINGA_SCALAR_SHAPE, true);
    struct samples sides[2];
    for (int side = 0; side < 2; side++) {
        sides[side] = sample_regions(scope, call, regions, side);
        struct taps next = {spread(scope, sides[side].taps.cells, side),
                            spread(scope, sides[side].taps.weights, side)};
        taps = add_side(scope, taps, next, singa_tensor_size(x, FIRST_SIDE_AXIS + side));
        is_used = singa_logical_and(scope, is_used, spread(scope, sides[side].is_used, side));
    }
    taps = (struct taps){RESHAPE(taps.cells, 4, 1, -1), RESHAPE(taps.weights, 4, 1, -1)};
    singa_tensor *terms =
        read_taps(scope, singa_unsqueeze(scope, singa_transpose(scope, x, 0, 1), 0), taps);
    terms = RESHAPE(terms, 4, channels, count, sides[0].bins, sides[0].most, sides[1].bins,
                    sides[1].most);

    singa_tensor *used = singa_sum(scope, is_used, SINGA_AXES(2, 4), false);
    singa_axes within_bins = SINGA_AXES(0, 4, 6);
    singa_tensor *y;
    if (place_among(onnx_text(call->node, "mode", "avg"), "max") == 0)
        y = singa_max(scope, WHERE(is_used, terms, NUMBER(-INFINITY)), within_bins, false);
    else
        y = DIV(singa_sum(scope, WHERE(is_used, terms, NUMBER(0)), within_bins, false),
                singa_maximum(scope, used, NUMBER(1)));
    y = WHERE(singa_gt(scope, used, NUMBER(0)), y, NUMBER(0));
    return cast_like(scope, singa_transpose(scope, y, 0, 1), x);
}

static void check_roi_align(struct onnx_problems *problems, const struct onnx_node *node)
{
    if (onnx_integer(node, "output_height", 1) < 1 || onnx_integer(node, "output_width", 1) < 1 ||
        onnx_integer(node, "sampling_ratio", 0) < 0)
        onnx_refuse(problems, node, "an empty output or a negative sampling_ratio");
}

/* Samples the image under each shifted tap, and applies the weight as a convolution of one cell. */
static singa_tensor *run_deform_conv(singa_scope *scope, struct onnx_call *call)
{
    singa_tensor *x = float_input(call, 0);
    singa_tensor *weight = widened(scope, float_input(call, 1));
    singa_tensor *offsets = widened(scope, float_input(call, 2));
    singa_tensor *mask = float_input(call, 4);
    singa_shape kernel = singa_tensor_shape(weight);
    int64_t batch = singa_tensor_size(x, 0);
    int64_t channels = singa_tensor_size(x, 1);
    int64_t groups = onnx_integer(call->node, "offset_group", 1);
    struct window window;
    if (!require_rank(scope, x, "X", 4, 4) ||
        !read_window(scope, call->node, singa_tensor_shape(x), &kernel, &window) ||
        !require(scope, groups >= 1 && groups <= channels && channels % groups == 0,
                 "offset_group does not divide the channels"))
        return NULL;
    const struct side *sides = window.sides;
    int64_t rows = side_count(&sides[0]);
    int64_t columns = side_count(&sides[1]);
    /* It bounds the products below, even if the batch is empty. */
    singa_tensor *shifts =
        RESHAPE(offsets, batch, groups, sides[0].kernel, sides[1].kernel, 2, rows, columns);
    if (!shifts)
        return NULL;
    int64_t taps = sides[0].kernel * sides[1].kernel;
    require_shape(scope, offsets, "offset", SINGA_SHAPE(batch, groups * taps * 2, rows, columns));
    require_shape(scope, mask, "mask", SINGA_SHAPE(batch, groups * taps, rows, columns));

    singa_tensor *places[MOST_SIDES] = {0};
    for (int index = 0; index < 2; index++) {
        const struct side *side = &sides[index];
        singa_tensor *cells = SUB(tap_places(scope, side), NUMBER(side->before));
        cells = index ? RESHAPE(cells, side->kernel, 1, columns)
                      : RESHAPE(cells, side->kernel, 1, rows, 1);
        places[index] = RESHAPE(ADD(singa_select(scope, shifts, 4, index), cells), batch * groups,
                                taps * rows * columns);
    }
    singa_tensor *images =
        RESHAPE(x, batch * groups, channels / groups, sides[0].size, sides[1].size);
    singa_tensor *patches = interpolate(scope, images, places, LINEAR, ZEROS, false);
    if (mask)
        patches = MUL(patches, RESHAPE(mask, batch * groups, 1, singa_tensor_size(patches, 2)));
    singa_conv_options options = SINGA_CONV_DEFAULTS;
    options.groups = onnx_integer(call->node, "group", 1);
    singa_tensor *y = singa_conv2d(scope, RESHAPE(patches, batch, -1, rows, columns),
                                   RESHAPE(weight, kernel.sizes[0], -1, 1, 1),
                                   widened(scope, float_input(call, 3)), &options);
    return cast_like(scope, y, x);
}

static const struct onnx_rule deform_rules[] = {
    STRIDE_AND_PAD_RULES,
    {.name = "dilations", .kind = ONNX_INTEGERS},
    {.name = "group", .kind = ONNX_INTEGER},
    {.name = "kernel_shape", .kind = ONNX_INTEGERS},
    {.name = "offset_group", .kind = ONNX_INTEGER},
    {0},
};

static const struct onnx_rule grid_rules[] = {
    {.name = "align_corners", .kind = ONNX_INTEGER},
    {.name = "mode", .kind = ONNX_TEXT, .choices = FIRST_MODES, .until = 19},
    {.name = "mode", .kind = ONNX_TEXT, .choices = MODES, .since = 20},
    {.name = "padding_mode", .kind = ONNX_TEXT, .choices = PADDINGS},
    {0},
};

static const struct onnx_rule region_rules[] = {
    {.name = "coordinate_transformation_mode",
     .kind = ONNX_TEXT,
     .choices = "half_pixel|output_half_pixel",
     .since = 16},
    {.name = "mode", .kind = ONNX_TEXT, .choices = "avg|max"},
    {.name = "output_height", .kind = ONNX_INTEGER},
    {.name = "output_width", .kind = ONNX_INTEGER},
    {.name = "sampling_ratio", .kind = ONNX_INTEGER},
    {.name = "spatial_scale", .kind = ONNX_REAL},
    {0},
};

const struct onnx_op onnx_sample_ops[] = {
    {.name = "AffineGrid",
     .run = run_affine_grid,
     .inputs = "px",
     .since = 20,
     .rules = ONNX_RULES({.name = "align_corners", .kind = ONNX_INTEGER})},
    {.name = "DeformConv",
     .run = run_deform_conv,
     .inputs = "wwxWX",
     .since = 19,
     .rules = deform_rules,
     .check = check_window,
     .limits = "other than 2 spatial axes"},
    {.name = "GridSample",
     .run = run_grid_sample,
     .inputs = "px",
     .since = 16,
     .rules = grid_rules,
     .limits = "integers, or " WINDOW_LIMITS},
    {.name = "RoiAlign",
     .run = run_roi_align,
     .inputs = "pxx",
     .since = 10,
     .rules = region_rules,
     .check = check_roi_align},
    {0},
};
