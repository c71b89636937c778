/* A pre-norm transformer block:
 * x += out(attention(qkv(norm1(x)))), then x += down(gelu_tanh(up(norm2(x)))) */
#include "heads.h"

/* The usual ratio of the hidden width to the block's. */
enum { EXPANSION = 4 };
/* nn.LayerNorm's default. */
static const double epsilon = 1e-5;

struct transformer {
    struct heads heads;
    int64_t hidden;
};

#define AT(field) offsetof(struct transformer, field)
static const singa_setting settings[] = {
    {"width", SINGA_SETTING_INTEGER, AT(heads.width), 1, MAX_FEATURES},
    {"heads", SINGA_SETTING_INTEGER, AT(heads.count), 1, MAX_FEATURES},
    {"hidden", SINGA_SETTING_INTEGER, AT(hidden), 0, MAX_FEATURES},
    {"dropout", SINGA_SETTING_REAL, AT(heads.dropout), 0, 1},
    {"causal", SINGA_SETTING_FLAG, AT(heads.causal), 0, 1},
    {0},
};

/* The parts are declared in this order, each as a weight and then a bias. */
enum part { NORM1, NORM2, QKV, OUT, UP, DOWN, PARTS };

static singa_tensor *weight_of(const singa_module *module, enum part part)
{
    return singa_module_member(module, 2 * (size_t)part).tensor;
}

static singa_tensor *bias_of(const singa_module *module, enum part part)
{
    return singa_module_member(module, 2 * (size_t)part + 1).tensor;
}

static void declare(singa_scope *scope, singa_module *module)
{
    const struct transformer *block = singa_module_settings(module);
    check_heads(scope, &block->heads);
    int64_t width = block->heads.width;
    int64_t hidden = block->hidden ? block->hidden : EXPANSION * width;
    const struct {
        const char *weight;
        const char *bias;
        singa_shape shape;
    } parts[PARTS] = {
        [NORM1] = {"norm1.weight", "norm1.bias", SINGA_SHAPE(width)},
        [NORM2] = {"norm2.weight", "norm2.bias", SINGA_SHAPE(width)},
        [QKV] = {"qkv.weight", "qkv.bias", SINGA_SHAPE(PROJECTIONS * width, width)},
        [OUT] = {"out.weight", "out.bias", SINGA_SHAPE(width, width)},
        [UP] = {"up.weight", "up.bias", SINGA_SHAPE(hidden, width)},
        [DOWN] = {"down.weight", "down.bias", SINGA_SHAPE(width, hidden)},
    };
    for (enum part part = NORM1; part < PARTS; part++) {
        singa_shape shape = parts[part].shape;
        declare_parameter(scope, module, parts[part].weight, shape);
        declare_parameter(scope, module, parts[part].bias, SINGA_SHAPE(shape.sizes[0]));
    }
}

static void initialize(singa_scope *scope, singa_module *module)
{
    singa_init_constant(scope, weight_of(module, NORM1), 1);
    singa_init_constant(scope, weight_of(module, NORM2), 1);
    for (enum part part = QKV; part < PARTS; part++)
        initialize_affine(scope, weight_of(module, part), bias_of(module, part));
}

static singa_tensor *normalize(singa_scope *scope, const singa_module *module, enum part part,
                               singa_tensor *x)
{
    return singa_layer_norm(scope, x, 1, weight_of(module, part), bias_of(module, part), epsilon);
}

static singa_tensor *project(singa_scope *scope, const singa_module *module, enum part part,
                             singa_tensor *x)
{
    return singa_linear(scope, x, weight_of(module, part), bias_of(module, part));
}

static singa_tensor *add_branch(singa_scope *scope, singa_tensor *x, singa_tensor *branch,
                                double dropout)
{
    return singa_add(scope, x, dropout > 0 ? singa_dropout(scope, branch, dropout) : branch);
}

static singa_tensor *run_block(singa_scope *scope, const singa_module *module, singa_tensor *x,
                               singa_mode mode, struct memory *memory)
{
    const struct transformer *block = singa_module_settings(module);
    double dropout = mode == SINGA_TRAINING ? block->heads.dropout : 0;
    expect_sequence(scope, x, "input", block->heads.width);

    singa_tensor *packed = project(scope, module, QKV, normalize(scope, module, NORM1, x));
    singa_tensor *mixed = attend_packed(scope, &block->heads, packed, NULL, mode, memory);
    x = add_branch(scope, x, project(scope, module, OUT, mixed), dropout);

    singa_tensor *wide = project(scope, module, UP, normalize(scope, module, NORM2, x));
    return add_branch(scope, x, project(scope, module, DOWN, singa_gelu_tanh(scope, wide)),
                      dropout);
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    return run_block(scope, module, x, mode, NULL);
}

singa_tensor *transformer_step(singa_scope *scope, const singa_module *module, singa_tensor *x,
                               struct memory *memory)
{
    return run_block(scope, module, x, SINGA_EVALUATION, memory);
}

const singa_layer_type transformer_type = {
    .size = sizeof(singa_layer_type),
    .name = "transformer",
    .settings = settings,
    .settings_size = sizeof(struct transformer),
    .declare = declare,
    .initialize = initialize,
    .forward = forward,
    .input_key = "width",
    .input_axis = -1,
};

singa_module *singa_transformer_layer(singa_scope *scope, int64_t width, int64_t heads,
                                      const singa_transformer_options *options)
{
    singa_transformer_options merged = SINGA_TRANSFORMER_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    struct transformer block = {{width, heads, merged.dropout, merged.causal}, merged.hidden};
    return singa_module_create(scope, &transformer_type, &block, NULL, 0);
}
