/* A module's architecture as JSON text, in both directions. docs/layers.md gives the format. */
#include "reader.h"
#include "support.h"
#include "tree.h"

#include <errno.h>
#include <inttypes.h>
#include <singa/ops.h>
#include <stdio.h>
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
static char *print_exactly(const json_t *root)
{
    char *text = json_dumps(root, JSON_REAL_PRECISION(15));
    json_t *read_back = text ? json_loads(text, 0, NULL) : NULL;
    bool exact = json_equal(root, read_back);
    json_decref(read_back);
    if (exact)
        return text;
    free(text);
    return json_dumps(root, JSON_REAL_PRECISION(17));
}

char *singa_module_describe(singa_scope *scope, const singa_module *module)
{
    if (!present(scope, module, "module"))
        return NULL;
    json_t *root = json_pack("{si}", "version", DESCRIPTION_VERSION);
    char *text = root && describe(module, true, root) ? print_exactly(root) : NULL;
    json_decref(root);
    if (!text)
        out_of_memory(scope);
    return text;
}

/* ---- Reading ---- */

json_t *parse_json(singa_scope *scope, const char *text)
{
    if (strlen(text) > MAX_JSON_BYTES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the JSON is over %d bytes long", MAX_JSON_BYTES);
    if (failed(scope))
        return NULL;
    json_error_t error;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!root)
        singa_fail(scope, SINGA_ERROR_FORMAT, "line %d, column %d: %s", error.line, error.column,
                   error.text);
    return root;
}

/* The root layer's object, without the version. */
static json_t *parse_description(singa_scope *scope, const char *description)
{
    if (!present(scope, description, "description"))
        return NULL;
    /* Some editors start a file with it. */
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(description, byte_order_mark, strlen(byte_order_mark)) == 0)
        description += strlen(byte_order_mark);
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

/* Reads one byte past the limit, so that parse_json refuses a longer file. */
static char *read_text(singa_scope *scope, const char *path)
{
    char *text = allocate(scope, MAX_JSON_BYTES + 2, 1);
    if (!text)
        return NULL;
    FILE *file = fopen(path, "rbe");
    size_t length = file ? fread(text, 1, MAX_JSON_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        singa_fail(scope, SINGA_ERROR_IO, "%s", strerror(errno));
    else if (strlen(text) != length)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it holds a NUL byte, so it is not JSON");
    if (file)
        fclose(file);
    return text;
}

singa_module *singa_load_net(singa_scope *scope, const char *path,
                             const singa_load_options *options)
{
    if (!present(scope, path, "path"))
        return NULL;
    char *text = read_text(scope, path);
    singa_module *module = singa_module_parse(scope, text, options);
    singa_fail_context(scope, "%s", path);
    free(text);
    return module;
}
