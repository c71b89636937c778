/* Resize and Upsample, one axis at a time. Which cells an output reads, and their weights, follow
 * from shapes alone, so the host works them out. */
#include "onnx/ops/network.h"

#define MODES "nearest|linear|cubic"
enum mode { NEAREST, LINEAR, CUBIC };

#define ROUNDINGS "round_prefer_floor|round_prefer_ceil|floor|ceil"
enum rounding { HALF_DOWN, HALF_UP, DOWN, UP };

#define MAPPINGS                                                                                   \
    "half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_"   \
    "for_nn|tf_crop_and_resize"
enum mapping {
    HALF_PIXEL,
    SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP
};

#define POLICIES "stretch|not_larger|not_smaller"
enum policy { STRETCH, NOT_LARGER, NOT_SMALLER };

/* Far more cells than any image has along an axis, and few enough for tables on the host. */
static const double longest_axis = 1 << 26;

/* What happens to one axis. */
struct resizing {
    int axis;
    double size;
    double count; /* of the result */
    double scale;
    double start; /* of the crop, as a share of the axis */
    double end;
};

static enum mode mode_of(const struct onnx_node *node)
{
    return place_among(onnx_text(node, "mode", "nearest"), MODES);
}

static enum mapping mapping_of(const struct onnx_node *node)
{
    const char *usual = node->opset < 11 ? "asymmetric" : "half_pixel";
    return place_among(onnx_text(node, "coordinate_transformation_mode", usual), MAPPINGS);
}

/* Where in the input a cell of the output lies. Rounding the quotients to the float32 of the scales
 * keeps on a cell's edge what was meant to be there. */
static double source_of(enum mapping mapping, const struct resizing *resizing, double cell)
{
    double centre = (float)((cell + 0.5) / resizing->scale);
    double last = resizing->size - 1;
    bool is_single = resizing->count == 1;
    switch (mapping) {
    case HALF_PIXEL:
        return centre - 0.5;
    case SYMMETRIC:
        return (float)((cell + 0.5 - resizing->count / 2) / resizing->scale + last / 2);
    case PYTORCH_HALF_PIXEL:
        return is_single ? 0 : centre - 0.5;
    case ALIGN_CORNERS:
        return is_single ? 0 : cell * last / (resizing->count - 1);
    case ASYMMETRIC:
        return (float)(cell / resizing->scale);
    case HALF_PIXEL_FOR_NEAREST:
        return centre;
    default: {
        double share = is_single ? 0.5 : cell / (resizing->count - 1);
        return (float)((resizing->start + share * (resizing->end - resizing->start)) * last);
    }
    }
}

/* The weight of a cell at that distance: a triangle, or Keys' cubic with the coefficient a. */
static double weight_at(enum mode mode, double distance, double a)
{
    double d = fabs(distance);
    if (mode != CUBIC)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/* What each of the `count` cells of the result reads. */
struct taps {
    int64_t count;
    int64_t each;
    int64_t *cells;  /* [each, count] */
    double *weights; /* the same */
    bool *is_inside; /* [count]: false where a crop leaves the input */
};

static void find_taps(const struct onnx_node *node, const struct resizing *resizing, double squeeze,
                      const struct taps *taps)
{
    enum mode mode = mode_of(node);
    enum mapping mapping = mapping_of(node);
    const char *usual = node->opset >= 11     ? "round_prefer_floor"
                        : resizing->scale < 1 ? "ceil"
                                              : "floor";
    enum rounding rounding = place_among(onnx_text(node, "nearest_mode", usual), ROUNDINGS);
    bool excludes_outside = onnx_integer(node, "exclude_outside", 0);
    double a = onnx_real(node, "cubic_coeff_a", -0.75);
    double last = resizing->size - 1;

    for (int64_t index = 0; index < taps->count; index++) {
        double source = source_of(mapping, resizing, (double)index);
        taps->is_inside[index] = source >= 0 && source <= last;
        double nearest[] = {[HALF_DOWN] = ceil(source - 0.5),
                            [HALF_UP] = floor(source + 0.5),
                            [DOWN] = floor(source),
                            [UP] = ceil(source)};
        double first =
            mode == NEAREST ? nearest[rounding] : floor(source) + 1 - (double)taps->each / 2;
        double total = 0;
        for (int64_t tap = 0; tap < taps->each; tap++) {
            double cell = first + (double)tap;
            double within = fmin(fmax(cell, 0), last);
            double weight = excludes_outside && cell != within
                                ? 0
                                : weight_at(mode, (cell - source) * squeeze, a);
            taps->cells[tap * taps->count + index] = (int64_t)within;
            taps->weights[tap * taps->count + index] = weight;
            total += weight;
        }
        for (int64_t tap = 0; tap < taps->each && total != 0; tap++)
            taps->weights[tap * taps->count + index] /= total;
    }
}

/* Narrowed on the host, since a device may lack float64. */
static singa_tensor *upload_weights(singa_scope *scope, struct onnx_call *call, singa_dtype dtype,
                                    const double *weights, int64_t count)
{
    if (dtype == SINGA_FLOAT64)
        return singa_tensor_from(scope, dtype, SINGA_SHAPE(count), weights);
    float *narrow = onnx_scratch(call, (size_t)count, sizeof *narrow);
    for (int64_t index = 0; narrow && index < count; index++)
        narrow[index] = (float)weights[index];
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(count), narrow);
}

static singa_tensor *resize_axis(singa_scope *scope, struct onnx_call *call, singa_tensor *x,
                                 const struct resizing *resizing)
{
    const struct onnx_node *node = call->node;
    enum mode mode = mode_of(node);
    /* Antialiasing stretches the kernel over all the cells that shrink into one. */
    double squeeze = onnx_integer(node, "antialias", 0) ? fmin(resizing->scale, 1) : 1;
    double each = mode == NEAREST ? 1 : 2 * ceil((mode == CUBIC ? 2 : 1) / squeeze);
    if (!require(scope, each * resizing->count <= longest_axis, "axis %d would be too long",
                 resizing->axis))
        return NULL;
    struct taps taps = {.count = (int64_t)resizing->count, .each = (int64_t)each};
    taps.cells = onnx_scratch(call, (size_t)(taps.each * taps.count), sizeof *taps.cells);
    taps.weights = onnx_scratch(call, (size_t)(taps.each * taps.count), sizeof *taps.weights);
    taps.is_inside = onnx_scratch(call, (size_t)taps.count, sizeof *taps.is_inside);
    if (!taps.cells || !taps.weights || !taps.is_inside)
        return NULL;
    find_taps(node, resizing, squeeze, &taps);

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *y = NULL;
    for (int64_t tap = 0; tap < taps.each && !failed(scope); tap++) {
        singa_tensor *cells = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(taps.count),
                                                taps.cells + tap * taps.count);
        singa_tensor *term = singa_index_select(scope, x, resizing->axis, cells);
        if (mode != NEAREST) {
            singa_tensor *weights = upload_weights(scope, call, singa_tensor_dtype(x),
                                                   taps.weights + tap * taps.count, taps.count);
            term = MUL(term, along_axis(scope, weights, x, resizing->axis));
        }
        y = singa_scope_unwind(scope, mark, y ? ADD(y, term) : term);
    }
    if (mapping_of(node) != CROP)
        return y;
    singa_tensor *is_inside =
        singa_tensor_from(scope, SINGA_BOOL, SINGA_SHAPE(taps.count), taps.is_inside);
    singa_tensor *outside = singa_full(scope, singa_tensor_dtype(x), SINGA_SCALAR_SHAPE,
                                       onnx_real(node, "extrapolation_value", 0));
    return WHERE(along_axis(scope, is_inside, x, resizing->axis), y, outside);
}

static void keep_aspect_ratio(const struct onnx_node *node, struct resizing *resizings,
                              size_t count)
{
    enum policy policy =
        place_among(onnx_text(node, "keep_aspect_ratio_policy", "stretch"), POLICIES);
    if (policy == STRETCH)
        return;
    double scale = NAN; /* which fmin and fmax pass over */
    for (size_t index = 0; index < count; index++)
        scale = (policy == NOT_LARGER ? fmin : fmax)(scale, resizings[index].scale);
    for (size_t index = 0; index < count; index++) {
        resizings[index].scale = scale;
        resizings[index].count = round(scale * resizings[index].size);
    }
}

/* Returns how many axes are listed, or 0 after an error. */
static size_t read_resizings(singa_scope *scope, struct onnx_call *call, const singa_tensor *x,
                             struct resizing *resizings)
{
    const struct onnx_node *node = call->node;
    int rank = singa_tensor_rank(x);
    bool crops = mapping_of(node) == CROP;
    struct onnx_integers axes = onnx_integers(node, "axes");
    struct onnx_reals crop = crops ? onnx_input_reals(call, 1) : (struct onnx_reals){0};
    struct onnx_reals scales = node->opset < 9 ? onnx_reals(node, "scales")
                                               : onnx_input_reals(call, node->opset < 11 ? 1 : 2);
    struct onnx_reals sizes = onnx_input_reals(call, 3);
    size_t count = axes.count ? axes.count : (size_t)rank;
    require(scope, count <= (size_t)rank, "there are more axes than the input has");
    require(scope, !crops || crop.count == 2 * count, "roi must hold %zu values", 2 * count);
    if (!require(scope, scales.count + sizes.count == count && !(scales.count && sizes.count),
                 "just one of scales and sizes must be given, with %zu values", count))
        return 0;

    unsigned seen = 0;
    for (size_t index = 0; index < count; index++) {
        struct resizing *resizing = &resizings[index];
        resizing->axis = axes.count ? onnx_axis(scope, axes.values[index], rank) : (int)index;
        require(scope, !(seen & 1U << resizing->axis), "axis %d is listed twice", resizing->axis);
        seen |= 1U << resizing->axis;
        resizing->size = (double)singa_tensor_size(x, resizing->axis);
        resizing->start = crops ? crop.values[index] : 0;
        resizing->end = crops ? crop.values[count + index] : 1;
        if (sizes.count) {
            resizing->count = sizes.values[index];
            resizing->scale = resizing->count / fmax(resizing->size, 1);
        } else {
            resizing->scale = scales.values[index];
            require(scope, resizing->scale > 0, "the scale %g is not positive", resizing->scale);
            resizing->count = floorf(
                (float)(resizing->size * (resizing->end - resizing->start) * resizing->scale));
        }
    }
    if (sizes.count)
        keep_aspect_ratio(node, resizings, count);
    return failed(scope) ? 0 : count;
}

static singa_tensor *run_resize(singa_scope *scope, struct onnx_call *call)
{
    bool is_nearest = mode_of(call->node) == NEAREST;
    singa_tensor *x = is_nearest ? onnx_input(call, 0) : float_input(call, 0);
    singa_tensor *y = is_nearest ? x : widened(scope, x);
    struct resizing resizings[SINGA_MAX_RANK];
    for (size_t left = read_resizings(scope, call, x, resizings); left > 0; left--) {
        const struct resizing *resizing = &resizings[left - 1];
        if (!require(scope, resizing->count == 0 || (resizing->count > 0 && resizing->size > 0),
                     "axis %d of %s cannot take the size %g", resizing->axis, SHAPE_TEXT(x),
                     resizing->count))
            return NULL;
        if (resizing->count == 0)
            y = singa_slice(scope, y, resizing->axis, 0, 0, 1);
        else if (resizing->scale != 1 || resizing->start != 0 || resizing->end != 1)
            y = resize_axis(scope, call, y, resizing);
    }
    return cast_like(scope, y, x);
}

static void check_resize(struct onnx_problems *problems, const struct onnx_node *node)
{
    if (mode_of(node) == NEAREST && onnx_integer(node, "antialias", 0))
        onnx_refuse(problems, node, "antialias in the mode nearest");
}

static const struct onnx_rule first_rules[] = {
    {.name = "mode", .kind = ONNX_TEXT, .choices = "nearest|linear"},
    {.name = "scales", .kind = ONNX_REALS, .until = 8},
    {0},
};

static const struct onnx_rule resize_rules[] = {
    {.name = "antialias", .kind = ONNX_INTEGER, .since = 18},
    {.name = "axes", .kind = ONNX_INTEGERS, .since = 18},
    {.name = "coordinate_transformation_mode", .kind = ONNX_TEXT, .choices = MAPPINGS},
    {.name = "cubic_coeff_a", .kind = ONNX_REAL},
    {.name = "exclude_outside", .kind = ONNX_INTEGER},
    {.name = "extrapolation_value", .kind = ONNX_REAL},
    {.name = "keep_aspect_ratio_policy", .kind = ONNX_TEXT, .choices = POLICIES, .since = 18},
    {.name = "mode", .kind = ONNX_TEXT, .choices = MODES},
    {.name = "nearest_mode", .kind = ONNX_TEXT, .choices = ROUNDINGS},
    {0},
};

#define RESIZE_LIMITS "integers, unless the mode is `nearest`"

const struct onnx_op onnx_resize_ops[] = {
    {.name = "Resize",
     .run = run_resize,
     .inputs = "px",
     .since = 10,
     .until = 10,
     .rules = first_rules,
     .limits = RESIZE_LIMITS},
    {.name = "Resize",
     .run = run_resize,
     .inputs = "pXXX",
     .since = 11,
     .rules = resize_rules,
     .check = check_resize,
     .limits = RESIZE_LIMITS},
    {.name = "Upsample",
     .run = run_resize,
     .inputs = "pX",
     .since = 7,
     .until = 9,
     .rules = first_rules,
     .limits = RESIZE_LIMITS},
    {0},
};
