/* Max and average pooling: over windows, to a given size, or over all positions. */
#include "builtin.h"

/* ---- Over windows. One dimension uses the first of each pair ---- */

struct pool {
    singa_tensor *(*function)(singa_scope *scope, singa_tensor *x,
                              const singa_pooling_options *options);
    singa_pooling_options options;
};

static const struct pool max_line = {singa_max_pool1d, SINGA_POOLING_DEFAULTS};
static const struct pool max_plane = {singa_max_pool2d, SINGA_POOLING_DEFAULTS};
static const struct pool average_line = {singa_avg_pool1d, SINGA_POOLING_DEFAULTS};
static const struct pool average_plane = {singa_avg_pool2d, SINGA_POOLING_DEFAULTS};

/* Only an average has the first. */
/* clang-format off */
#define AT(field) offsetof(struct pool, options.field)
#define KEYS(kind)                                                                                 \
    {{"count_padding", SINGA_SETTING_FLAG, AT(count_padding), 0, 1},                               \
     {"kernel", kind, AT(kernel), 1, MAX_WINDOW},                                                  \
     {"stride", kind, AT(stride), 0, MAX_WINDOW},                                                  \
     {"dilation", kind, AT(dilation), 1, MAX_WINDOW},                                              \
     {"padding", kind, AT(padding), 0, MAX_WINDOW},                                                \
     {"extra_padding", kind, AT(extra_padding), 0, MAX_WINDOW},                                    \
     {"ceil_mode", SINGA_SETTING_FLAG, AT(ceil_mode), 0, 1},                                       \
     {0}}
/* clang-format on */
static const singa_setting line_keys[] = KEYS(SINGA_SETTING_INTEGER);
static const singa_setting plane_keys[] = KEYS(SINGA_SETTING_PAIR);

static singa_tensor *forward_window(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                    singa_mode mode)
{
    (void)mode;
    const struct pool *pool = singa_module_settings(module);
    return pool->function(scope, x, &pool->options);
}

/* ---- To a given size ---- */

struct adaptive {
    singa_tensor *(*line)(singa_scope *scope, singa_tensor *x, int64_t length);
    singa_tensor *(*plane)(singa_scope *scope, singa_tensor *x, int64_t height, int64_t width);
    int64_t size[2];
};

static const singa_setting length_key[] = {
    {"size", SINGA_SETTING_INTEGER, offsetof(struct adaptive, size), 1, MAX_WINDOW},
    {0},
};
static const singa_setting sides_key[] = {
    {"size", SINGA_SETTING_PAIR, offsetof(struct adaptive, size), 1, MAX_WINDOW},
    {0},
};

static singa_tensor *forward_adaptive(singa_scope *scope, const singa_module *module,
                                      singa_tensor *x, singa_mode mode)
{
    (void)mode;
    const struct adaptive *pool = singa_module_settings(module);
    return pool->line ? pool->line(scope, x, pool->size[0])
                      : pool->plane(scope, x, pool->size[0], pool->size[1]);
}

/* ---- Over all positions: [N, C, ...] -> [N, C] ---- */

struct global {
    singa_tensor *(*reduce)(singa_scope *scope, singa_tensor *x, singa_axes axes, bool keep);
};

static singa_tensor *forward_global(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                    singa_mode mode)
{
    (void)mode;
    singa_axes positions = {0};
    for (int axis = 2; axis < singa_tensor_rank(x); axis++)
        positions.axes[positions.count++] = axis;
    if (positions.count == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the input %s has no axis after its channels",
                   singa_format_shape(singa_tensor_shape(x)).text);
    const struct global *pool = singa_module_settings(module);
    return pool->reduce(scope, x, positions, false);
}

/* ---- The types ---- */

#define WINDOW(name, keys, usual)                                                                  \
    LAYER_TYPE(name, keys, struct pool, &(usual), .forward = forward_window)
#define ADAPTIVE(name, keys, function)                                                             \
    LAYER_TYPE(name, keys, struct adaptive, &(const struct adaptive){function},                    \
               .forward = forward_adaptive)
#define GLOBAL(name, function)                                                                     \
    LAYER_TYPE(name, NULL, struct global, &(const struct global){function},                        \
               .forward = forward_global)

enum { MAX_POOL2D, AVG_POOL2D, GLOBAL_AVG_POOL };
const singa_layer_type *const pool_layers[] = {
    [MAX_POOL2D] = WINDOW("max_pool2d", &plane_keys[1], max_plane),
    [AVG_POOL2D] = WINDOW("avg_pool2d", plane_keys, average_plane),
    [GLOBAL_AVG_POOL] = GLOBAL("global_avg_pool", singa_mean),
    GLOBAL("global_max_pool", singa_max),
    WINDOW("max_pool1d", &line_keys[1], max_line),
    WINDOW("avg_pool1d", line_keys, average_line),
    ADAPTIVE("adaptive_max_pool2d", sides_key, .plane = singa_adaptive_max_pool2d),
    ADAPTIVE("adaptive_avg_pool2d", sides_key, .plane = singa_adaptive_avg_pool2d),
    ADAPTIVE("adaptive_max_pool1d", length_key, .line = singa_adaptive_max_pool1d),
    ADAPTIVE("adaptive_avg_pool1d", length_key, .line = singa_adaptive_avg_pool1d),
    NULL,
};

static singa_module *create(singa_scope *scope, const singa_layer_type *type,
                            const singa_pooling_options *options)
{
    struct pool pool = *(const struct pool *)type->defaults;
    singa_merge_options(scope, &pool.options, options);
    return singa_module_create(scope, type, &pool, NULL, 0);
}

singa_module *singa_max_pool2d_layer(singa_scope *scope, const singa_pooling_options *options)
{
    return create(scope, pool_layers[MAX_POOL2D], options);
}

singa_module *singa_avg_pool2d_layer(singa_scope *scope, const singa_pooling_options *options)
{
    return create(scope, pool_layers[AVG_POOL2D], options);
}

singa_module *singa_global_avg_pool_layer(singa_scope *scope)
{
    return singa_module_create(scope, pool_layers[GLOBAL_AVG_POOL], NULL, NULL, 0);
}
