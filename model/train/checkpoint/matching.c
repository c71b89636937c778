/* Whether the JSON that a checkpoint holds means what this run's does. The texts may differ, since
 * another release, another compiler or another Jansson may have written it. */
#include "checkpoint.h"
#include "io/json/text.h"
#include "module/tree.h"

#include <math.h>
#include <stdlib.h>

/* Relative. A deviation comes from a sum over all samples, each term of which is rounded otherwise
 * if the compiler fuses it. This allows some thousands of last places for that, and is still far
 * below what float32 samples can show. */
static const double rounding_tolerance = 1e-12;

static bool same_value(json_t *first, json_t *second);

static bool same_items(const json_t *first, const json_t *second)
{
    for (size_t index = 0; index < json_array_size(first); index++)
        if (!same_value(json_array_get(first, index), json_array_get(second, index)))
            return false;
    return json_array_size(first) == json_array_size(second);
}

static bool same_members(json_t *first, const json_t *second)
{
    for (void *at = json_object_iter(first); at; at = json_object_iter_next(first, at))
        if (!same_value(json_object_iter_value(at),
                        json_object_get(second, json_object_iter_key(at))))
            return false;
    return json_object_size(first) == json_object_size(second);
}

/* As json_equal, but for rounding. False if either is NULL. */
static bool same_value(json_t *first, json_t *second)
{
    if (json_is_array(first) && json_is_array(second))
        return same_items(first, second);
    if (json_is_object(first) && json_is_object(second))
        return same_members(first, second);
    if (!json_is_real(first) || !json_is_real(second))
        return json_equal(first, second);
    double one = json_real_value(first);
    double other = json_real_value(second);
    return fabs(one - other) <= rounding_tolerance * fmax(fabs(one), fabs(other));
}

/* A type may have gained settings since. Where the trees differ, what is added changes nothing. */
static void add_defaults(singa_scope *scope, const singa_module *module, json_t *layer)
{
    if (!json_is_object(layer))
        return;
    settings_add_defaults(scope, &module->type, layer);
    const json_t *layers = json_object_get(layer, "layers");
    for (size_t index = 0; index < module->child_count; index++)
        add_defaults(scope, module->children[index], json_array_get(layers, index));
}

bool same_architecture(singa_scope *scope, const singa_module *model, const char *saved)
{
    if (!model || !saved)
        return !model && !saved;
    char *wanted = singa_module_describe(scope, model);
    json_t *before = read_json_string(scope, saved, NULL);
    json_t *now = read_json_string(scope, wanted, NULL);
    add_defaults(scope, model, before);
    bool same = same_value(before, now);
    json_decref(now);
    json_decref(before);
    free(wanted);
    return same;
}

/* Why a table's column is ignored is a message, whose wording may change. */
static json_t *read_without_reasons(singa_scope *scope, const char *preparation)
{
    json_t *root = read_json_string(scope, preparation, NULL);
    const json_t *columns = json_object_get(root, "columns");
    for (size_t index = 0; index < json_array_size(columns); index++)
        json_object_del(json_array_get(columns, index), "reason");
    return root;
}

bool same_preparation(singa_scope *scope, const char *saved, const char *wanted)
{
    json_t *before = read_without_reasons(scope, saved);
    json_t *now = read_without_reasons(scope, wanted);
    bool same = same_value(before, now);
    json_decref(now);
    json_decref(before);
    return same;
}
