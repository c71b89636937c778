/* Learned vectors for tokens, and for positions. */
#include "sequence.h"

#include <inttypes.h>
#include <singa/nn.h>

struct embedding {
    int64_t rows;
    int64_t width;
    int64_t padding;
};

enum { NO_PADDING = -1 };

static const struct embedding defaults = {.padding = NO_PADDING};

#define AT(field) offsetof(struct embedding, field)
static const singa_setting token_settings[] = {
    {"tokens", SINGA_SETTING_INTEGER, AT(rows), 1, MAX_FEATURES},
    {"width", SINGA_SETTING_INTEGER, AT(width), 1, MAX_FEATURES},
    {"padding", SINGA_SETTING_INTEGER, AT(padding), NO_PADDING, MAX_FEATURES},
    {0},
};

static const singa_setting position_settings[] = {
    {"context", SINGA_SETTING_INTEGER, AT(rows), 1, MAX_FEATURES},
    {"width", SINGA_SETTING_INTEGER, AT(width), 1, MAX_FEATURES},
    {0},
};

static void declare(singa_scope *scope, singa_module *module)
{
    const struct embedding *embedding = singa_module_settings(module);
    if (embedding->padding >= embedding->rows)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"padding\" is %" PRId64 ", which is not one of the %" PRId64 " tokens",
                   embedding->padding, embedding->rows);
    declare_weight(scope, module, SINGA_SHAPE(embedding->rows, embedding->width), false);
}

static void initialize(singa_scope *scope, singa_module *module)
{
    const struct embedding *embedding = singa_module_settings(module);
    singa_tensor *weight = singa_module_tensor(module, "weight");
    singa_init_normal(scope, weight, 0, 1);
    if (embedding->padding != NO_PADDING)
        singa_init_constant(scope, singa_select(scope, weight, 0, embedding->padding), 0);
}

/* ---- Tokens ---- */

static singa_tensor *embed(singa_scope *scope, const singa_module *module, singa_tensor *x,
                           singa_mode mode)
{
    (void)mode;
    const struct embedding *embedding = singa_module_settings(module);
    return singa_embedding(scope, x, singa_module_tensor(module, "weight"), embedding->padding);
}

const singa_layer_type embedding_type = {
    .size = sizeof(singa_layer_type),
    .name = "embedding",
    .settings = token_settings,
    .settings_size = sizeof(struct embedding),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize,
    .forward = embed,
};

singa_module *singa_embedding_layer(singa_scope *scope, int64_t tokens, int64_t width,
                                    int64_t padding)
{
    struct embedding embedding = {tokens, width, padding};
    return singa_module_create(scope, &embedding_type, &embedding, NULL, 0);
}

/* ---- Positions ---- */

static singa_tensor *add_positions(singa_scope *scope, const singa_module *module, singa_tensor *x,
                                   singa_mode mode)
{
    (void)mode;
    const struct embedding *embedding = singa_module_settings(module);
    int64_t length = singa_tensor_size(x, 1);
    if (expect_sequence(scope, x, "input", embedding->width) && length > embedding->rows)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the input has %" PRId64 " positions, but the \"context\" is %" PRId64, length,
                   embedding->rows);
    singa_tensor *weight = singa_module_tensor(module, "weight");
    return singa_add(scope, x, singa_slice(scope, weight, 0, 0, length, 1));
}

singa_tensor *position_step(singa_scope *scope, const singa_module *module, singa_tensor *x,
                            struct memory *memory)
{
    singa_tensor *weight = singa_module_tensor(module, "weight");
    expect_sequence(scope, x, "input", singa_tensor_size(weight, 1));
    return singa_add(scope, x, singa_index_select(scope, weight, 0, memory->position));
}

const singa_layer_type position_type = {
    .size = sizeof(singa_layer_type),
    .name = "position",
    .settings = position_settings,
    .settings_size = sizeof(struct embedding),
    .defaults = &defaults,
    .declare = declare,
    .initialize = initialize,
    .forward = add_positions,
    .input_key = "width",
    .input_axis = -1,
};

singa_module *singa_position_layer(singa_scope *scope, int64_t context, int64_t width)
{
    struct embedding embedding = {context, width, NO_PADDING};
    return singa_module_create(scope, &position_type, &embedding, NULL, 0);
}
