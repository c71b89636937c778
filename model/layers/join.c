/* Layers that make one tensor of several: those that a graph gives them, or the results of their
 * children, which all get the same input. */
#include "builtin.h"
#include "support.h"

#include <stdlib.h>

struct join {
    singa_tensor *(*combine)(singa_scope *scope, singa_tensor *a, singa_tensor *b); /* or NULL */
    int64_t axis;                                                                   /* of concat */
};

static const singa_setting concat_keys[] = {AXIS_SETTING(offsetof(struct join, axis)), {0}};

static singa_tensor *join(singa_scope *scope, const singa_module *module,
                          singa_tensor *const *inputs, size_t count, singa_mode mode)
{
    (void)mode;
    const struct join *settings = singa_module_settings(module);
    if (!settings->combine)
        return singa_concat(scope, inputs, count, (int)settings->axis);
    singa_tensor *y = inputs[0];
    for (size_t index = 1; index < count; index++) {
        /* Broadcasting across ranks would pair the batch with another axis. */
        if (singa_tensor_rank(inputs[index]) != singa_tensor_rank(y))
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "the inputs %s and %s differ in their axes",
                       singa_format_shape(singa_tensor_shape(y)).text,
                       singa_format_shape(singa_tensor_shape(inputs[index])).text);
        y = settings->combine(scope, y, inputs[index]);
    }
    return y;
}

static singa_tensor *forward(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode)
{
    size_t count = 0;
    while (singa_module_child(module, count))
        count++;
    if (count < 2)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "it needs two or more \"layers\" or, in a graph, names under \"from\"");
    singa_tensor **results = allocate(scope, count, sizeof *results);
    if (!results)
        return NULL;
    for (size_t index = 0; index < count; index++)
        results[index] = singa_forward(scope, singa_module_child(module, index), x, mode);
    singa_tensor *y = join(scope, module, results, count, mode);
    free(results);
    return y;
}

#define JOIN(name, keys, ...)                                                                      \
    LAYER_TYPE(name, keys, struct join, &(const struct join){__VA_ARGS__},                         \
               .most_children = SIZE_MAX, .forward = forward, .join = join)

const singa_layer_type *const join_layers[] = {
    JOIN("add", NULL, .combine = singa_add),
    JOIN("multiply", NULL, .combine = singa_mul),
    JOIN("concat", concat_keys, .axis = 1),
    NULL,
};
