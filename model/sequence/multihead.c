/* nn.MultiheadAttention: projections of the query, key and value, attention, and one more. */
#include "heads.h"

#include <inttypes.h>
#include <math.h>

struct multihead {
    struct heads heads;
    bool bias;
};

static const struct multihead defaults = {.bias = true};

#define AT(field) offsetof(struct multihead, field)
static const singa_setting settings[] = {
    {"width", SINGA_SETTING_INTEGER, AT(heads.width), 1, MAX_FEATURES},
    {"heads", SINGA_SETTING_INTEGER, AT(heads.count), 1, MAX_FEATURES},
    {"dropout", SINGA_SETTING_REAL, AT(heads.dropout), 0, 1},
    {"causal", SINGA_SETTING_FLAG, AT(heads.causal), 0, 1},
    {"bias", SINGA_SETTING_FLAG, AT(bias), 0, 1},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct multihead *multihead = singa_module_settings(module);
    int64_t width = multihead->heads.width;
    check_heads(scope, &multihead->heads);
    declare_parameter(scope, module, "in_proj_weight", SINGA_SHAPE(PROJECTIONS * width, width));
    if (multihead->bias)
        declare_parameter(scope, module, "in_proj_bias", SINGA_SHAPE(PROJECTIONS * width));
    declare_parameter(scope, module, "out_proj.weight", SINGA_SHAPE(width, width));
    if (multihead->bias)
        declare_parameter(scope, module, "out_proj.bias", SINGA_SHAPE(width));
}

/* The biases stay zero. */
static void initialize(singa_scope *scope, singa_module *module)
{
    singa_init(scope, singa_module_tensor(module, "in_proj_weight"), "xavier_uniform", NULL);
    initialize_affine(scope, singa_module_tensor(module, "out_proj.weight"), NULL);
}

/* ---- Masks ---- */

static singa_tensor *as_scores(singa_scope *scope, singa_tensor *mask, const char *what)
{
    singa_dtype dtype = singa_tensor_dtype(mask);
    if (dtype == SINGA_BOOL)
        return singa_where(scope, mask, singa_scalar(scope, -INFINITY), singa_scalar(scope, 0));
    if (!singa_dtype_is_float(dtype))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the %s is %s, but must be bool or hold floats",
                   what, singa_dtype_name(dtype));
    return mask;
}

/* Both masks as one to add to the scores, which have the shape [B, heads, L, S]. NULL for none. */
static singa_tensor *merge_masks(singa_scope *scope, singa_tensor *mask, singa_tensor *padding,
                                 singa_shape scores)
{
    int64_t batch = scores.sizes[0];
    int64_t keys = scores.sizes[3];
    singa_shape shared = SINGA_SHAPE(scores.sizes[2], keys);
    singa_shape separate = SINGA_SHAPE(batch * scores.sizes[1], scores.sizes[2], keys);
    if (mask && same_shape(singa_tensor_shape(mask), separate))
        mask = singa_reshape(scope, mask, scores);
    else if (mask && !same_shape(singa_tensor_shape(mask), shared))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the mask is %s, but must be %s or %s",
                   singa_format_shape(singa_tensor_shape(mask)).text,
                   singa_format_shape(shared).text, singa_format_shape(separate).text);
    if (mask)
        mask = as_scores(scope, mask, "mask");
    if (!padding)
        return mask;

    if (!same_shape(singa_tensor_shape(padding), SINGA_SHAPE(batch, keys)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the padding is %s, but must be [%" PRId64 ", %" PRId64 "]",
                   singa_format_shape(singa_tensor_shape(padding)).text, batch, keys);
    padding =
        singa_reshape(scope, as_scores(scope, padding, "padding"), SINGA_SHAPE(batch, 1, 1, keys));
    return mask ? singa_add(scope, mask, padding) : padding;
}

/* ---- Running ---- */

/* Through `count` of the three projections, starting with `first`. */
static singa_tensor *project_input(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                   int first, int count)
{
    singa_tensor *weight = singa_module_tensor(module, "in_proj_weight");
    singa_tensor *bias = singa_module_tensor(module, "in_proj_bias");
    int64_t width = singa_tensor_size(weight, 1);
    if (count < PROJECTIONS) {
        weight = singa_slice(scope, weight, 0, first * width, (first + count) * width, 1);
        bias = bias ? singa_slice(scope, bias, 0, first * width, (first + count) * width, 1) : NULL;
    }
    return singa_linear(scope, x, weight, bias);
}

static singa_tensor *project_output(singa_scope *scope, const singa_module *module, singa_tensor *y)
{
    return singa_linear(scope, y, singa_module_tensor(module, "out_proj.weight"),
                        singa_module_tensor(module, "out_proj.bias"));
}

static singa_tensor *attend_to_self(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                    singa_tensor *mask, singa_mode mode, struct memory *memory)
{
    const struct multihead *multihead = singa_module_settings(module);
    expect_sequence(scope, x, "input", multihead->heads.width);
    singa_tensor *packed = project_input(scope, module, x, QUERY, PROJECTIONS);
    return project_output(scope, module,
                          attend_packed(scope, &multihead->heads, packed, mask, mode, memory));
}

singa_tensor *singa_multihead_forward(singa_scope *scope, const singa_module *module,
                                      singa_tensor *query, singa_tensor *key, singa_tensor *value,
                                      singa_tensor *mask, singa_tensor *padding, singa_mode mode)
{
    static const char *const names[PROJECTIONS] = {"query", "key", "value"};
    if (!is_layer(module, &multihead_type)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the module is not a multihead layer");
        return NULL;
    }
    const struct multihead *multihead = singa_module_settings(module);
    singa_tensor *parts[PROJECTIONS] = {query, key, value};
    for (int part = QUERY; part < PROJECTIONS; part++)
        expect_sequence(scope, parts[part], names[part], multihead->heads.width);

    singa_mark mark = singa_scope_mark(scope);
    mask = merge_masks(scope, mask, padding,
                       SINGA_SHAPE(singa_tensor_size(query, 0), multihead->heads.count,
                                   singa_tensor_size(query, 1), singa_tensor_size(key, 1)));
    if (query == key && key == value)
        return singa_scope_unwind(scope, mark,
                                  attend_to_self(scope, module, query, mask, mode, NULL));
    for (int part = QUERY; part < PROJECTIONS; part++)
        parts[part] = project_input(scope, module, parts[part], part, 1);
    singa_tensor *y = attend(scope, &multihead->heads, parts, mask, mode);
    return singa_scope_unwind(scope, mark, project_output(scope, module, y));
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    return attend_to_self(scope, module, x, NULL, mode, NULL);
}

singa_tensor *multihead_step(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             struct memory *memory)
{
    return attend_to_self(scope, module, x, NULL, SINGA_EVALUATION, memory);
}

const singa_layer_type multihead_type = {
    .size = sizeof(singa_layer_type),
    .name = "multihead",
    .settings = settings,
    .settings_size = sizeof(struct multihead),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize,
    .forward = forward,
    .input_key = "width",
    .input_axis = -1,
};

singa_module *singa_multihead_layer(singa_scope *scope, int64_t width, int64_t heads,
                                    const singa_multihead_options *options)
{
    singa_multihead_options merged = SINGA_MULTIHEAD_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    struct multihead multihead = {{width, heads, merged.dropout, merged.causal}, merged.bias};
    return singa_module_create(scope, &multihead_type, &multihead, NULL, 0);
}
