/* A module's architecture as JSON, in both directions. docs/training.md gives the format. */
#include "layers/builtin.h"
#include "support.h"
#include "tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DESCRIPTION_VERSION = 1 };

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

struct reader {
    singa_scope *scope;
    const singa_layer_type *const *own_types;
    int64_t layer_count;
    int depth;
    char path[MAX_DEPTH * (MAX_NAME + 1) + 1]; /* of the layer being read; an error leaves it */
};

static const singa_layer_type *find_among(const singa_layer_type *const *types, const char *name)
{
    for (; types && *types; types++)
        if ((*types)->name && strcmp((*types)->name, name) == 0)
            return *types;
    return NULL;
}

static const singa_layer_type *read_type(struct reader *reader, const json_t *object)
{
    const char *name = json_string_value(json_object_get(object, "type"));
    if (!name) {
        singa_fail(reader->scope, SINGA_ERROR_ARGUMENT,
                   "a layer must be an object with a string under \"type\"");
        return NULL;
    }
    const singa_layer_type *type = find_among(reader->own_types, name);
    if (!type)
        type = find_among(builtin_layers, name);
    if (!type)
        type = find_among(sequence_layers, name);
    if (!type) {
        struct list names = {0};
        for (const singa_layer_type *const *known = builtin_layers; *known; known++)
            list_add(&names, "%s", (*known)->name);
        singa_fail(reader->scope, SINGA_ERROR_ARGUMENT,
                   "unknown \"type\" \"%.*s\"; the built-in ones are %s", MAX_NAME, name,
                   list_text(&names));
    }
    return type;
}

static singa_module *read_layer(struct reader *reader, json_t *object);

static singa_module *read_child(struct reader *reader, json_t *object, size_t *number)
{
    const json_t *name = json_object_get(object, "name");
    char *end = strchr(reader->path, '\0');
    const char *dot = end == reader->path ? "" : ".";
    if (json_is_string(name))
        sprintf(end, "%s%.*s", dot, MAX_NAME, json_string_value(name));
    else
        sprintf(end, "%s%zu", dot, (*number)++);

    reader->depth++;
    singa_module *child = read_layer(reader, object);
    reader->depth--;
    if (child)
        *end = '\0';
    return child;
}

static void check_structure(struct reader *reader, const json_t *name, const json_t *layers)
{
    singa_scope *scope = reader->scope;
    reader->layer_count += json_array_size(layers);
    if (name && !json_is_string(name))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"name\" must be a string");
    if (layers && !json_is_array(layers))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"layers\" must be a list");
    if (json_array_size(layers) > 0 && reader->depth == MAX_DEPTH)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"layers\" nest more than %d deep", MAX_DEPTH);
    if (reader->layer_count > MAX_LAYERS)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "there are more than %d \"layers\"", MAX_LAYERS);
}

/* Removes a key, and gives its value to the caller. */
static json_t *take(json_t *object, const char *key)
{
    json_t *value = json_incref(json_object_get(object, key));
    json_object_del(object, key);
    return value;
}

static singa_module *read_layer(struct reader *reader, json_t *object)
{
    singa_scope *scope = reader->scope;
    const singa_layer_type *type = read_type(reader, object);
    if (!type)
        return NULL;
    json_object_del(object, "type");
    json_t *name = take(object, "name");
    json_t *layers = take(object, "layers");
    check_structure(reader, name, layers);
    void *settings = settings_read(scope, type, object);
    singa_fail_context(scope, "%s", type->name);

    singa_module **children = allocate(scope, json_array_size(layers), sizeof *children);
    size_t count = 0;
    size_t number = 0;
    for (; children && count < json_array_size(layers) && !failed(scope); count++)
        children[count] = read_child(reader, json_array_get(layers, count), &number);

    singa_module *module = module_declare(scope, type, settings, children, count);
    if (name)
        module = singa_named(scope, json_string_value(name), module);
    free(children);
    settings_free(type, settings);
    json_decref(layers);
    json_decref(name);
    return module;
}

singa_module *module_declare_from(singa_scope *scope, const char *description,
                                  const singa_load_options *options)
{
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    singa_merge_options(scope, &merged, options);
    json_t *root =
        present(scope, description, "description") ? parse_json(scope, description) : NULL;
    if (!root)
        return NULL;

    json_t *version = take(root, "version");
    if (version && json_integer_value(version) != DESCRIPTION_VERSION)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "the description's \"version\" is not %d; a later singa may read it",
                   DESCRIPTION_VERSION);
    json_decref(version);

    struct reader reader = {
        .scope = scope, .own_types = merged.types, .layer_count = 1, .depth = 1};
    singa_module *module = failed(scope) ? NULL : read_layer(&reader, root);
    if (reader.path[0])
        singa_fail_context(scope, "layer %.*s", MAX_PATH, reader.path);
    json_decref(root);
    return module;
}

singa_module *singa_module_parse(singa_scope *scope, const char *description,
                                 const singa_load_options *options)
{
    singa_module *module = module_declare_from(scope, description, options);
    if (module)
        module_realize(scope, module, false);
    return module_finish(scope, module);
}
