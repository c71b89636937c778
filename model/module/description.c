/* A module's architecture as JSON text, in both directions. docs/layers.md gives the format. */
#include "io/json/text.h"
#include "reader.h"
#include "support.h"
#include "tree.h"

#include <inttypes.h>
#include <singa/ops.h>
#include <stdlib.h>
#include <string.h>

enum {
    DESCRIPTION_VERSION = 1,
    LARGE_MODEL_VALUES = 1 << 28 /* a GiB; less is not worth a block in the allocator's cache */
};

/* ---- Writing ---- */

/* Returns false when memory runs out. */
static bool describe(const singa_module *module, bool is_root, json_t *object)
{
    if (!is_root && module->named &&
        json_object_set_new(object, "name", json_string(module->name)) != 0)
        return false;
    if (json_object_set_new(object, "type", json_string(module->type.name)) != 0 ||
        !settings_write(&module->type, module->settings, object))
        return false;
    if (!is_root && module->from && json_object_set(object, "from", module->from) != 0)
        return false;
    if (module->init && json_object_set(object, "init", module->init) != 0)
        return false;
    if (module->child_count == 0)
        return true;

    json_t *layers = json_array();
    if (json_object_set_new(object, "layers", layers) != 0)
        return false;
    for (size_t index = 0; index < module->child_count; index++) {
        json_t *layer = json_object();
        if (json_array_append_new(layers, layer) != 0 ||
            !describe(module->children[index], false, layer))
            return false;
    }
    return true;
}

/* Fifteen digits keep 0.1 readable, and are used when they lose nothing. */
static char *print_exactly(singa_scope *scope, const json_t *root)
{
    char *text = write_json(root, JSON_REAL_PRECISION(15));
    json_t *read_back = text ? read_json_string(scope, text, NULL) : NULL;
    bool exact = json_equal(root, read_back);
    bool was_read = read_back != NULL;
    json_decref(read_back);
    if (exact)
        return text;
    free(text);
    return was_read ? write_json(root, JSON_REAL_PRECISION(17)) : NULL;
}

char *singa_module_describe(singa_scope *scope, const singa_module *module)
{
    if (!present(scope, module, "module"))
        return NULL;
    json_t *root = json_pack("{si}", "version", DESCRIPTION_VERSION);
    char *text = root && describe(module, true, root) ? print_exactly(scope, root) : NULL;
    json_decref(root);
    if (!text)
        out_of_memory(scope);
    return text;
}

/* ---- Reading ---- */

/* The root layer's object, without the version. */
static json_t *parse_description(singa_scope *scope, const char *description)
{
    if (!present(scope, description, "description"))
        return NULL;
    json_t *root = parse_json(scope, description);
    const json_t *version = json_object_get(root, "version");
    if (version && json_integer_value(version) != DESCRIPTION_VERSION)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the description's \"version\" is not %d; a later singa may read it",
                   DESCRIPTION_VERSION);
    if (json_object_get(root, "from"))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "only a graph's layers take \"from\"");
    json_object_del(root, "version");
    return root;
}

singa_module *module_declare_from(singa_scope *scope, const char *description,
                                  const singa_load_options *options)
{
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    json_t *root = parse_description(scope, description);
    singa_module *module = read_tree(&(struct reader){.scope = scope, .types = merged.types}, root);
    json_decref(root);
    return module;
}

/* A device grants many tensors that each fit, and the system then kills the process that fills
 * them. Asked for all at once, it refuses; and memory that is never written costs nothing. */
static void check_room(singa_scope *scope, const singa_module *module)
{
    if (module->value_count < LARGE_MODEL_VALUES)
        return;
    singa_mark mark = singa_scope_mark(scope);
    singa_empty(scope, SINGA_FLOAT32, SINGA_SHAPE(module->value_count));
    singa_scope_unwind(scope, mark, NULL);
    singa_fail_context(scope, "the net has %" PRId64 " values", module->value_count);
}

singa_module *singa_module_parse(singa_scope *scope, const char *description,
                                 const singa_load_options *options)
{
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    json_t *root = parse_description(scope, description);
    infer_sizes(scope, root, &merged);
    singa_module *module = read_tree(&(struct reader){.scope = scope, .types = merged.types}, root);
    json_decref(root);
    if (!module)
        return NULL;

    check_room(scope, module);
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = merged.input_shape;
    singa_module_set_info(scope, module, &info);
    module_realize(scope, module, false);
    module_apply_inits(scope, module);
    return module_finish(scope, module);
}

singa_module *singa_load_net(singa_scope *scope, const char *path,
                             const singa_load_options *options)
{
    if (!present(scope, path, "path"))
        return NULL;
    char *text = read_json_file(scope, path);
    singa_module *module = singa_module_parse(scope, text, options);
    singa_fail_context(scope, "%s", path);
    free(text);
    return module;
}
