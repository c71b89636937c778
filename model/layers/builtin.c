/* The tables of built-in layer types, and what several of them share. */
#include "builtin.h"
#include "support.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A new layer's file defines NAME_type, and NAME goes in this list. */
#define EACH_LAYER(LAYER)                                                                          \
    LAYER(batch_norm)                                                                              \
    LAYER(dropout)                                                                                 \
    LAYER(graph)                                                                                   \
    LAYER(linear)                                                                                  \
    LAYER(residual)                                                                                \
    LAYER(scaling)                                                                                 \
    LAYER(sequential)

#define DECLARATION(name) extern const singa_layer_type name##_type;
#define ADDRESS(name) &name##_type,

EACH_LAYER(DECLARATION)

static const singa_layer_type *const single_layers[] = {EACH_LAYER(ADDRESS) NULL};

const singa_layer_type *const *const builtin_tables[] = {
    single_layers, activation_layers, conv_layers,     join_layers, norm_layers,
    pool_layers,   shape_layers,      sequence_layers, NULL,
};

const char *builtin_layer_name(size_t index)
{
    for (size_t table = 0; builtin_tables[table]; table++)
        for (const singa_layer_type *const *type = builtin_tables[table]; *type; type++)
            if (index-- == 0)
                return (*type)->name;
    return NULL;
}

singa_module *singa_layer(singa_scope *scope, const char *format, ...)
{
    if (!present(scope, format, "description"))
        return NULL;
    /* JSON's numbers have a full stop, whatever the program's locale is. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        out_of_memory(scope);
        return NULL;
    }
    locale_t previous = uselocale(plain);
    char *description;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&description, format, arguments);
    va_end(arguments);
    uselocale(previous);
    freelocale(plain);
    if (length < 0) {
        out_of_memory(scope);
        return NULL;
    }
    singa_module *module = singa_module_parse(scope, description, NULL);
    free(description);
    return module;
}

void declare_parameter(singa_scope *scope, singa_module *module, const char *name,
                       singa_shape shape)
{
    singa_module_declare(scope, module, name, SINGA_PARAMETER, SINGA_FLOAT32, shape);
}

void declare_weight(singa_scope *scope, singa_module *module, singa_shape shape, bool bias)
{
    declare_parameter(scope, module, "weight", shape);
    if (bias)
        declare_parameter(scope, module, "bias", SINGA_SHAPE(shape.sizes[0]));
}

void initialize_affine(singa_scope *scope, singa_tensor *weight, singa_tensor *bias)
{
    int64_t fan_in = singa_tensor_count(weight) / singa_tensor_size(weight, 0);
    double bound = 1 / sqrt((double)fan_in);
    singa_init_uniform(scope, weight, -bound, bound);
    singa_init_uniform(scope, bias, -bound, bound);
}

void initialize_weight(singa_scope *scope, singa_module *module)
{
    initialize_affine(scope, singa_module_tensor(module, "weight"),
                      singa_module_tensor(module, "bias"));
}
