/* The built-in layer types, and what several of them share. */
#ifndef SINGA_MODEL_BUILTIN_H
#define SINGA_MODEL_BUILTIN_H

#include <singa/custom.h>
#include <singa/extend.h>
#include <singa/layers.h>
#include <singa/nn.h>

/* Bounds for settings, far above real use, and low enough that sums and products of two fit. */
#define MAX_FEATURES ((double)INT32_MAX)
#define MAX_WINDOW 65536.0

/* clang-format off */
#define AXIS_SETTING(offset)                                                                       \
    {"axis", SINGA_SETTING_INTEGER, (offset), -SINGA_MAX_RANK, SINGA_MAX_RANK - 1}
/* clang-format on */

/* A row of a family's table. The types of a family share their code, and differ in their defaults,
 * which may hold what no key sets, such as a function. */
#define LAYER_TYPE(type_name, keys, settings_type, usual, ...)                                     \
    (&(const singa_layer_type){.size = sizeof(singa_layer_type),                                   \
                               .name = (type_name),                                                \
                               .settings = (keys),                                                 \
                               .settings_size = sizeof(settings_type),                             \
                               .defaults = (usual),                                                \
                               __VA_ARGS__})

/* The types that a description can name. Each table ends with NULL, as does the list of them. */
extern const singa_layer_type *const activation_layers[];
extern const singa_layer_type *const conv_layers[];
extern const singa_layer_type *const join_layers[];
extern const singa_layer_type *const norm_layers[];
extern const singa_layer_type *const pool_layers[];
extern const singa_layer_type *const sequence_layers[];
extern const singa_layer_type *const shape_layers[];
extern const singa_layer_type *const *const builtin_tables[];

void declare_parameter(singa_scope *scope, singa_module *module, const char *name,
                       singa_shape shape);
/* Declares "weight", and a "bias" with one value for each of its rows. */
void declare_weight(singa_scope *scope, singa_module *module, singa_shape shape, bool bias);
/* PyTorch's default for both: uniform within 1 / sqrt(the inputs to one output). */
void initialize_affine(singa_scope *scope, singa_tensor *weight, singa_tensor *bias);
void initialize_weight(singa_scope *scope, singa_module *module);

#endif
