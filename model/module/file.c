/* Model files: safetensors whose metadata holds all that is needed to rebuild the model. */
#include "io/json/text.h"
#include "onnx/import.h"
#include "support.h"
#include "tree.h"
#include "weights.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char file_version[] = "1";

enum { VERSION, ARCHITECTURE, INPUT_SHAPE, CLASS_NAMES, LOSS, PREPARATION, KEY_COUNT };
static const char *const keys[KEY_COUNT] = {
    [VERSION] = MODEL_VERSION_KEY,
    [ARCHITECTURE] = "singa.architecture",
    [INPUT_SHAPE] = "singa.input_shape",
    [CLASS_NAMES] = "singa.class_names",
    [LOSS] = "singa.loss",
    [PREPARATION] = "singa.preparation",
};
static const char graph_key[] =
    "singa.onnx"; /* an imported model's, without its initializers' data */

/* ---- Saving ---- */

static json_t *collect(singa_scope *scope, const char *const values[KEY_COUNT])
{
    json_t *metadata = json_object();
    for (int key = 0; key < KEY_COUNT; key++) {
        if (!values[key])
            continue;
        if (key == ARCHITECTURE && strlen(values[key]) > MAX_JSON_BYTES)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s is over %d bytes long, and would not load",
                       keys[key], MAX_JSON_BYTES);
        if (json_object_set_new(metadata, keys[key], json_string_nocheck(values[key])) != 0)
            out_of_memory(scope);
    }
    return metadata;
}

static json_t *collect_info(singa_scope *scope, const singa_module *module,
                            const char *architecture)
{
    const singa_module_info *info = &module->info;
    singa_shape_text input_shape = singa_format_shape(info->input_shape);
    char *class_names = info->class_count ? write_json(module->class_names, 0) : NULL;
    if (info->class_count && !class_names)
        out_of_memory(scope);

    const char *const values[KEY_COUNT] = {
        [VERSION] = file_version,
        [ARCHITECTURE] = architecture,
        [INPUT_SHAPE] = info->input_shape.rank ? input_shape.text : NULL,
        [CLASS_NAMES] = class_names,
        [LOSS] = info->loss,
        [PREPARATION] = info->preparation,
    };
    json_t *metadata = collect(scope, values);
    free(class_names);
    return metadata;
}

json_t *model_info_metadata(singa_scope *scope, const singa_module *module)
{
    return collect_info(scope, module, NULL);
}

static void refuse_imported_layers(singa_scope *scope, const singa_module *module)
{
    for (size_t index = 0; index < module->child_count; index++) {
        if (module->children[index]->imported.model)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "an imported model is saved only by itself, not as the layer %s",
                       module_path(module->children[index]).text);
        refuse_imported_layers(scope, module->children[index]);
    }
}

json_t *model_metadata(singa_scope *scope, const singa_module *module)
{
    char *architecture = singa_module_describe(scope, module);
    if (!architecture)
        return NULL;
    refuse_imported_layers(scope, module);
    json_t *metadata = collect_info(scope, module, architecture);
    free(architecture);

    const struct imported *imported = &module->imported;
    char *graph = imported->model ? imported->encode(scope, imported->model) : NULL;
    if (graph && json_object_set_new(metadata, graph_key, json_string_nocheck(graph)) != 0)
        out_of_memory(scope);
    free(graph);
    return metadata;
}

singa_metadata *metadata_pairs(singa_scope *scope, json_t *metadata)
{
    singa_metadata *pairs = allocate(scope, json_object_size(metadata), sizeof *pairs);
    if (!pairs)
        return NULL;
    size_t pair_count = 0;
    for (void *at = json_object_iter(metadata); at; at = json_object_iter_next(metadata, at))
        pairs[pair_count++] = (singa_metadata){json_object_iter_key(at),
                                               json_string_value(json_object_iter_value(at))};
    return pairs;
}

void save_with_metadata(singa_scope *scope, const char *path, const singa_named_tensor *tensors,
                        size_t count, json_t *metadata)
{
    singa_metadata *pairs = metadata_pairs(scope, metadata);
    if (pairs)
        singa_save_safetensors(scope, path, tensors, count, pairs, json_object_size(metadata));
    free(pairs);
}

singa_status singa_save_model(singa_scope *scope, const char *path, const singa_module *module)
{
    json_t *metadata = model_metadata(scope, module);
    if (!metadata)
        return singa_scope_status(scope);
    singa_named_tensor *tensors = allocate(scope, module->member_count, sizeof *tensors);
    size_t count = 0;
    for (size_t index = 0; tensors && index < module->member_count; index++) {
        singa_member member = singa_module_member(module, index);
        if (member.role != SINGA_CONSTANT)
            tensors[count++] = (singa_named_tensor){member.name, member.tensor};
    }
    save_with_metadata(scope, path, tensors, count, metadata);
    free(tensors);
    json_decref(metadata);
    return singa_scope_status(scope);
}

/* ---- Loading ---- */

/* The list under a key, all of whose items have one type; or NULL if the key is absent. */
static json_t *read_list(singa_scope *scope, const char *text, int key, json_type type, size_t most)
{
    if (!text || failed(scope))
        return NULL;
    json_t *list = parse_json(scope, text);
    bool valid = json_is_array(list) && json_array_size(list) <= most;
    for (size_t index = 0; valid && index < json_array_size(list); index++)
        valid = json_typeof(json_array_get(list, index)) == type;
    if (valid)
        return list;
    singa_fail(scope, SINGA_ERROR_FORMAT, "not a list of at most %zu %s", most,
               type == JSON_STRING ? "strings" : "integers");
    singa_fail_context(scope, "%s", keys[key]);
    json_decref(list);
    return NULL;
}

bool model_version_is_known(singa_scope *scope, const char *version)
{
    if (!version || strcmp(version, file_version) == 0)
        return true;
    singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
               "%s is \"%.20s\", not \"%s\"; a later singa may read it", keys[VERSION], version,
               file_version);
    return false;
}

void model_read_info(singa_scope *scope, singa_module *module, metadata_finder *find,
                     const void *source)
{
    const char *texts[KEY_COUNT];
    for (int key = 0; key < KEY_COUNT; key++)
        texts[key] = find(source, keys[key]);
    json_t *sizes = read_list(scope, texts[INPUT_SHAPE], INPUT_SHAPE, JSON_INTEGER, SINGA_MAX_RANK);
    json_t *classes =
        read_list(scope, texts[CLASS_NAMES], CLASS_NAMES, JSON_STRING, MAX_JSON_BYTES);
    const char **names = allocate(scope, json_array_size(classes), sizeof *names);

    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = singa_module_get_info(module, &SINGA_MODULE_INFO_DEFAULTS)->input_shape;
    if (sizes)
        info.input_shape.rank = json_array_size(sizes);
    for (int axis = 0; sizes && axis < info.input_shape.rank; axis++)
        info.input_shape.sizes[axis] = json_integer_value(json_array_get(sizes, axis));
    info.class_count = json_array_size(classes);
    for (int64_t index = 0; names && index < info.class_count; index++)
        names[index] = json_string_value(json_array_get(classes, index));
    info.class_names = names;
    info.loss = texts[LOSS];
    info.preparation = texts[PREPARATION];
    singa_module_set_info(scope, module, &info);

    free((void *)names);
    json_decref(classes);
    json_decref(sizes);
}

static const char *find_in_archive(const void *archive, const char *key)
{
    return singa_archive_metadata(archive, key);
}

static singa_module *read_metadata(singa_scope *scope, singa_archive *archive,
                                   const singa_load_options *options)
{
    const char *version = singa_archive_metadata(archive, keys[VERSION]);
    const char *architecture = singa_archive_metadata(archive, keys[ARCHITECTURE]);
    if (!model_version_is_known(scope, version))
        return NULL;
    if (!version || !architecture) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it has no %s, so it is not a model; load it as weights into a model instead",
                   keys[version ? ARCHITECTURE : VERSION]);
        return NULL;
    }
    const char *graph = singa_archive_metadata(archive, graph_key);
    singa_module *module = graph ? onnx_restore(scope, graph, archive, options)
                                 : module_declare_from(scope, architecture, options);
    singa_fail_context(scope, "%s", graph ? graph_key : keys[ARCHITECTURE]);
    model_read_info(scope, module, find_in_archive, archive);
    return module_finish(scope, module);
}

/* Takes over the saved model, whose loading has shown that the file holds what it describes. */
static singa_module *renew_head(singa_scope *scope, singa_module *saved, singa_archive *archive,
                                const char *path, const singa_load_options *options)
{
    singa_module *module =
        singa_module_parse(scope, singa_archive_metadata(archive, keys[ARCHITECTURE]), options);
    if (singa_module_set_info(scope, module, &saved->info) == SINGA_OK)
        weights_replace(scope, module, archive, path, options);
    singa_module_destroy(saved);
    return module;
}

/* Takes over the archive. */
static singa_module *load(singa_scope *scope, singa_archive *archive, const char *path,
                          const singa_load_options *options)
{
    if (!archive)
        return NULL;
    singa_module *module = read_metadata(scope, archive, options);
    singa_fail_context(scope, "%s", path);
    if (module && module->imported.model) {
        if (!options->for_inference && !options->new_head)
            weights_check(scope, module, archive, path);
    } else if (module) {
        if (weights_realize(scope, module, archive, path) == SINGA_OK && options->new_head)
            module = renew_head(scope, module, archive, path, options);
    }
    singa_archive_close(archive);
    return module;
}

/* Takes over the module. */
static singa_module *finish(singa_scope *scope, singa_module *module,
                            const singa_load_options *options)
{
    if (module && options->new_head) {
        singa_module_info info = module->info;
        info.class_count = 0;
        info.loss = NULL;
        singa_module_set_info(scope, module, &info);
    }
    return module_finish(scope, module);
}

/* An ONNX model starts with the key of its version. A safetensors file may start with that byte
 * too, as part of its header's length, whose upper half is zero. */
enum { HEAD_BYTES = 8, IR_VERSION_KEY = 0x08 };
static bool is_onnx(const uint8_t *head, size_t bytes)
{
    static const uint8_t zeros[HEAD_BYTES / 2];
    return head && bytes > 0 && head[0] == IR_VERSION_KEY &&
           (bytes < HEAD_BYTES || memcmp(head + sizeof zeros, zeros, sizeof zeros) != 0);
}

static bool is_onnx_file(const char *path)
{
    uint8_t head[HEAD_BYTES];
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return false;
    ssize_t bytes = pread(descriptor, head, sizeof head, 0);
    close(descriptor);
    return bytes > 0 && is_onnx(head, bytes);
}

singa_module *singa_load_model(singa_scope *scope, const char *path,
                               const singa_load_options *options)
{
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    if (singa_merge_options(scope, &merged, options) != SINGA_OK)
        return NULL;
    if (!is_onnx_file(path))
        return finish(scope, load(scope, singa_archive_open(scope, path), path, &merged), &merged);
    singa_module *module = onnx_load(scope, path, NULL, 0, &merged);
    singa_fail_context(scope, "%s", path);
    return finish(scope, module, &merged);
}

singa_module *singa_load_model_memory(singa_scope *scope, const void *data, size_t bytes,
                                      const singa_load_options *options)
{
    const char *name = "the model in memory";
    singa_load_options merged = SINGA_LOAD_DEFAULTS;
    if (singa_merge_options(scope, &merged, options) != SINGA_OK)
        return NULL;
    if (!is_onnx(data, bytes)) {
        singa_archive *archive = singa_archive_open_memory(scope, name, data, bytes);
        return finish(scope, load(scope, archive, name, &merged), &merged);
    }
    singa_module *module = onnx_load(scope, NULL, data, bytes, &merged);
    singa_fail_context(scope, "%s", name);
    return finish(scope, module, &merged);
}
