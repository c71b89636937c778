/* Turning a parsed description into a declared tree. */
#include "reader.h"
#include "io/json/text.h"
#include "layers/builtin.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Types ---- */

/* `meant`, unless NULL, is offered the names that are passed over. */
static const singa_layer_type *search_table(const singa_layer_type *const *types, const char *name,
                                            singa_suggestion *meant)
{
    for (; name && types && *types; types++) {
        if ((*types)->name && strcmp((*types)->name, name) == 0)
            return *types;
        if ((*types)->name && meant)
            singa_suggestion_offer(meant, (*types)->name);
    }
    return NULL;
}

static const singa_layer_type *search(const singa_layer_type *const *own_types, const char *name,
                                      singa_suggestion *meant)
{
    const singa_layer_type *type = search_table(own_types, name, meant);
    for (size_t table = 0; !type && builtin_tables[table]; table++)
        type = search_table(builtin_tables[table], name, meant);
    return type;
}

const singa_layer_type *find_layer_type(const singa_layer_type *const *own_types,
                                        const json_t *object)
{
    return search(own_types, json_string_value(json_object_get(object, "type")), NULL);
}

static void refuse_type(struct reader *reader, const json_t *object)
{
    singa_suggestion meant = {.typed = json_string_value(json_object_get(object, "type"))};
    search(reader->types, meant.typed, &meant);
    if (meant.typed)
        singa_fail(reader->scope, SINGA_ERROR_ARGUMENT, "unknown \"type\" \"%.*s\"%s", MAX_NAME,
                   meant.typed, meant.hint[0] ? meant.hint : "; docs/layers.md lists the types");
    else
        singa_fail(reader->scope, SINGA_ERROR_ARGUMENT,
                   "a layer must be an object with a string under \"type\"");
}

/* ---- The keys that any layer may have ---- */

static bool is_list_of_strings(const json_t *list)
{
    for (size_t index = 0; index < json_array_size(list); index++)
        if (!json_is_string(json_array_get(list, index)))
            return false;
    return json_array_size(list) > 0;
}

static void check_structure(struct reader *reader, const json_t *object)
{
    singa_scope *scope = reader->scope;
    const json_t *name = json_object_get(object, "name");
    const json_t *layers = json_object_get(object, "layers");
    const json_t *from = json_object_get(object, "from");
    const json_t *inputs = json_object_get(object, "inputs");
    reader->layer_count += json_array_size(layers);
    if (name && !json_is_string(name))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"name\" must be a string");
    if (from && !json_is_string(from) && !is_list_of_strings(from))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"from\" must be a name or a list of names");
    if (json_is_string(inputs) || is_list_of_strings(inputs))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"inputs\" is a size; the names of layers to read go under \"from\"");
    if (layers && !json_is_array(layers))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"layers\" must be a list");
    if (json_array_size(layers) > 0 && reader->depth + 1 >= MAX_DEPTH)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"layers\" nest more than %d deep", MAX_DEPTH);
    if (reader->layer_count >= MAX_LAYERS)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "there are more than %d \"layers\"", MAX_LAYERS);
}

static void *read_settings(singa_scope *scope, const singa_layer_type *type, json_t *object)
{
    static const char *const common_keys[] = {"type", "name", "layers", "from", "init"};
    json_t *rest = copy_json_object(object);
    if (!rest)
        out_of_memory(scope);
    for (size_t index = 0; index < COUNT_OF(common_keys); index++)
        json_object_del(rest, common_keys[index]);
    void *settings = settings_read(scope, type, rest);
    json_decref(rest);
    return settings;
}

static singa_module *attach_keys(singa_scope *scope, singa_module *module, const json_t *object)
{
    const json_t *name = json_object_get(object, "name");
    json_t *from = json_object_get(object, "from");
    module->init = json_incref(json_object_get(object, "init"));
    module->from = json_is_string(from) ? json_pack("[O]", from) : json_incref(from);
    if (from && !module->from)
        out_of_memory(scope);
    return name ? singa_named(scope, json_string_value(name), module)
                : module_finish(scope, module);
}

/* ---- Layers ---- */

static singa_module *read_layer(struct reader *reader, json_t *object);

static singa_module *read_child(struct reader *reader, json_t *object, size_t *number)
{
    const json_t *name = json_object_get(object, "name");
    char *end = strchr(reader->path.text, '\0');
    const char *dot = end == reader->path.text ? "" : ".";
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

static singa_module *declare_layer(struct reader *reader, const singa_layer_type *type,
                                   json_t *object)
{
    singa_scope *scope = reader->scope;
    void *settings = read_settings(scope, type, object);
    singa_fail_context(scope, "%s", type->name);

    const json_t *layers = json_object_get(object, "layers");
    singa_module **children = allocate(scope, json_array_size(layers), sizeof *children);
    size_t count = 0;
    size_t number = 0;
    for (; children && count < json_array_size(layers) && !failed(scope); count++)
        children[count] = read_child(reader, json_array_get(layers, count), &number);

    singa_module *module = module_declare(scope, type, settings, children, count);
    free(children);
    settings_free(type, settings);
    return module;
}

static singa_module *read_layer(struct reader *reader, json_t *object)
{
    const singa_layer_type *found = find_layer_type(reader->types, object);
    if (!found) {
        refuse_type(reader, object);
        return NULL;
    }
    singa_layer_type type = {.size = sizeof type};
    singa_merge_options(reader->scope, &type, found);
    check_structure(reader, object);
    if (singa_fail_context(reader->scope, "%s", found->name) != SINGA_OK)
        return NULL;

    bool waits = reader->stand_in && type.input_key && !json_object_get(object, type.input_key);
    singa_module *module =
        waits ? reader->stand_in(reader, &type, object) : declare_layer(reader, &type, object);
    return module ? attach_keys(reader->scope, module, object) : NULL;
}

singa_module *read_tree(struct reader *reader, json_t *object)
{
    if (failed(reader->scope))
        return NULL;
    singa_module *module = read_layer(reader, object);
    if (reader->path.text[0])
        singa_fail_context(reader->scope, "layer %.*s", MAX_PATH, reader->path.text);
    return module;
}
