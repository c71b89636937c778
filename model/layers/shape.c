/* Layers that rearrange, cut or stretch their input, and have no tensors. */
#include "builtin.h"

#include <float.h>
#include <inttypes.h>
#include <singa/functions.h>

/* Each type's keys pick the fields that it uses. */
struct shaping {
    singa_tensor *(*apply)(singa_scope *scope, singa_tensor *x, const struct shaping *settings);
    int64_t axis;
    singa_shape list;
    singa_choice mode;
    double value;
    int64_t scale;
    bool align_corners;
    int64_t start;
    int64_t stop;
    int64_t step;
    int64_t parts;
    int64_t part;
};
#define AT(field) offsetof(struct shaping, field)

static singa_tensor *identity(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    (void)scope;
    (void)settings;
    return x;
}

static const singa_setting flatten_keys[] = {AXIS_SETTING(AT(axis)), {0}};

static singa_tensor *flatten(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    return singa_flatten(scope, x, (int)settings->axis);
}

static const singa_setting reshape_keys[] = {
    {"shape", SINGA_SETTING_INTEGERS, AT(list), -1, MAX_FEATURES},
    {0},
};

/* The shape is that of one sample. */
static singa_tensor *reshape(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    if (settings->list.rank == SINGA_MAX_RANK) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"shape\" leaves no axis for the batch");
        return NULL;
    }
    singa_shape shape = SINGA_SHAPE(singa_tensor_size(x, 0));
    for (int axis = 0; axis < settings->list.rank; axis++)
        shape.sizes[shape.rank++] = settings->list.sizes[axis];
    return singa_reshape(scope, x, shape);
}

static const singa_setting permute_keys[] = {
    {"order", SINGA_SETTING_INTEGERS, AT(list), -SINGA_MAX_RANK, SINGA_MAX_RANK - 1},
    {0},
};

static singa_tensor *permute(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    singa_axes order = {.count = settings->list.rank};
    for (int axis = 0; axis < order.count; axis++)
        order.axes[axis] = (int)settings->list.sizes[axis];
    return singa_permute(scope, x, order);
}

static const char *const pad_modes[] = {
    [SINGA_PAD_CONSTANT] = "constant",
    [SINGA_PAD_REFLECT] = "reflect",
    [SINGA_PAD_REPLICATE] = "replicate",
    [SINGA_PAD_CIRCULAR] = "circular",
    NULL,
};
static const singa_setting pad_keys[] = {
    {"padding", SINGA_SETTING_INTEGERS, AT(list), -MAX_WINDOW, MAX_WINDOW},
    {"mode", SINGA_SETTING_CHOICE, AT(mode), 0, 0},
    {"value", SINGA_SETTING_REAL, AT(value), -FLT_MAX, FLT_MAX},
    {0},
};

static singa_tensor *pad(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    return singa_pad(scope, x, settings->list.sizes, settings->list.rank,
                     (singa_pad_mode)settings->mode.index, settings->value);
}

static const char *const resize_modes[] = {
    [SINGA_RESIZE_NEAREST] = "nearest",
    [SINGA_RESIZE_LINEAR] = "linear",
    NULL,
};
static const singa_setting resize_keys[] = {
    {"size", SINGA_SETTING_INTEGERS, AT(list), 1, MAX_FEATURES},
    {"scale", SINGA_SETTING_INTEGER, AT(scale), 0, MAX_WINDOW},
    {"mode", SINGA_SETTING_CHOICE, AT(mode), 0, 0},
    {"align_corners", SINGA_SETTING_FLAG, AT(align_corners), 0, 1},
    {0},
};

static void check_resize(singa_scope *scope, singa_module *module)
{
    const struct shaping *settings = singa_module_settings(module);
    if ((settings->list.rank > 0) == (settings->scale > 0))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it needs either \"size\" or \"scale\"");
    if (settings->align_corners && settings->mode.index != SINGA_RESIZE_LINEAR)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"align_corners\" needs the \"mode\" linear");
}

static int64_t scaled_size(singa_scope *scope, const singa_tensor *x, int axis, int64_t scale)
{
    int64_t size;
    if (__builtin_mul_overflow(singa_tensor_size(x, axis), scale, &size))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s is too large for this \"scale\"",
                   singa_format_shape(singa_tensor_shape(x)).text);
    return size;
}

/* As in PyTorch, a scale or a single size is for every axis after the channels. */
static singa_tensor *resize(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    singa_shape sizes = settings->list;
    if (sizes.rank < 2) {
        sizes.rank = 0;
        for (int axis = 2; axis < singa_tensor_rank(x); axis++)
            sizes.sizes[sizes.rank++] = settings->scale > 0
                                            ? scaled_size(scope, x, axis, settings->scale)
                                            : settings->list.sizes[0];
    }
    if (sizes.rank == 0 || sizes.rank != singa_tensor_rank(x) - 2)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the input %s needs an axis after its channels for each \"size\"",
                   singa_format_shape(singa_tensor_shape(x)).text);
    singa_resize_mode mode = (singa_resize_mode)settings->mode.index;
    return singa_resize(scope, x, sizes,
                        settings->align_corners ? SINGA_RESIZE_LINEAR_ALIGNED : mode);
}

static const singa_setting slice_keys[] = {
    AXIS_SETTING(AT(axis)),
    {"start", SINGA_SETTING_INTEGER, AT(start), -MAX_FEATURES, MAX_FEATURES},
    {"stop", SINGA_SETTING_INTEGER, AT(stop), -MAX_FEATURES, MAX_FEATURES},
    {"step", SINGA_SETTING_INTEGER, AT(step), 1, MAX_FEATURES},
    {0},
};

static singa_tensor *slice(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    return singa_slice(scope, x, (int)settings->axis, settings->start, settings->stop,
                       settings->step);
}

static const singa_setting split_keys[] = {
    AXIS_SETTING(AT(axis)),
    {"parts", SINGA_SETTING_INTEGER, AT(parts), 1, MAX_FEATURES},
    {"part", SINGA_SETTING_INTEGER, AT(part), 0, MAX_FEATURES},
    {0},
};

static void check_split(singa_scope *scope, singa_module *module)
{
    const struct shaping *settings = singa_module_settings(module);
    if (settings->part >= settings->parts)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"part\" must be from 0 to %" PRId64,
                   settings->parts - 1);
}

static singa_tensor *split(singa_scope *scope, singa_tensor *x, const struct shaping *settings)
{
    int64_t size = singa_tensor_size(x, (int)settings->axis);
    if (size % settings->parts != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"parts\" is %" PRId64 ", which must divide axis %" PRId64 " of the input %s",
                   settings->parts, settings->axis, singa_format_shape(singa_tensor_shape(x)).text);
    int64_t length = size / settings->parts;
    return singa_slice(scope, x, (int)settings->axis, settings->part * length,
                       (settings->part + 1) * length, 1);
}

/* ---- The types ---- */

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    (void)mode;
    const struct shaping *settings = singa_module_settings(module);
    return settings->apply(scope, x, settings);
}

#define SHAPING(name, keys, check, ...)                                                            \
    LAYER_TYPE(name, keys, struct shaping, (&(const struct shaping){.apply = __VA_ARGS__}),        \
               .declare = (check), .forward = forward)

/* A default that is out of bounds makes its key required. */
enum { FLATTEN };
const singa_layer_type *const shape_layers[] = {
    [FLATTEN] = SHAPING("flatten", flatten_keys, NULL, flatten, .axis = 1),
    SHAPING("identity", NULL, NULL, identity),
    SHAPING("reshape", reshape_keys, NULL, reshape, .list = {1, {INT64_MIN}}),
    SHAPING("permute", permute_keys, NULL, permute, .list = {1, {INT64_MIN}}),
    SHAPING("pad", pad_keys, NULL, pad, .list = {1, {INT64_MIN}}, .mode = {0, pad_modes}),
    SHAPING("resize", resize_keys, check_resize, resize, .mode = {0, resize_modes}),
    SHAPING("slice", slice_keys, NULL, slice, .axis = 1, .stop = INT32_MAX, .step = 1),
    SHAPING("split", split_keys, check_split, split, .axis = 1, .parts = 2, .part = -1),
    NULL,
};

singa_module *singa_flatten_layer(singa_scope *scope)
{
    return singa_module_create(scope, shape_layers[FLATTEN], NULL, NULL, 0);
}
