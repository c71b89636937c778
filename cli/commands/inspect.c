/* singa inspect: the tensors, layers and metadata of a file, a net, or the form of a data set. */
#include "backend.h"
#include "layer_table.h"
#include "model.h"

#include <singa/extend.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPTION_COUNT = DATA + 1 };

static const option options[OPTION_COUNT] = {
    [DATA] = {"--data", "DATA", "build a described or built-in net for this data",
              .kind = OPTION_TEXT},
    READING_OPTIONS,
};

static json_t *shape_as_json(singa_shape shape)
{
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        json_push(sizes, json_integer(shape.sizes[axis]));
    return sizes;
}

/* ---- Archives ---- */

static int64_t count_values(singa_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.sizes[axis];
    return count;
}

static void print_tensors(const singa_archive *archive, const char *path)
{
    text_table table = {.headings = {"tensor", "type", "shape", ">values", ""}};
    size_t count = 0;
    int64_t total = 0;
    for (const singa_entry *entry; (entry = singa_archive_at(archive, count)); count++) {
        table_add(&table, "%s", entry->name[0] ? entry->name : "-");
        table_add(&table, "%s", entry->stored_type);
        table_add(&table, "%s", singa_format_shape(entry->shape).text);
        table_add(&table, "%s", text_count(count_values(entry->shape)).text);
        table_add(&table, "%s", entry->loadable ? "" : "not loadable");
        total += entry->loadable ? count_values(entry->shape) : 0;
    }
    print_result("%s: %s, %zu tensor%s, %s value%s", path, singa_archive_format(archive), count,
                 plural(count), text_count(total).text, plural(total));
    if (count > 0) {
        putchar('\n');
        table_print(&table);
    }
}

static void print_archive(const singa_archive *archive, const char *path)
{
    print_tensors(archive, path);
    bool has_layers = print_layers(singa_archive_metadata(archive, ARCHITECTURE_KEY));
    text_table table = {.headings = {"metadata", "value"}};
    const singa_metadata *pair;
    for (size_t index = 0; (pair = singa_archive_metadata_at(archive, index)); index++) {
        if (has_layers && strcmp(pair->key, ARCHITECTURE_KEY) == 0)
            continue;
        table_add(&table, "%s", pair->key);
        table_add(&table, "%.*s%s", SHOWN_BYTES, pair->value, ellipsis(pair->value));
    }
    if (table.count > 0) {
        putchar('\n');
        table_print(&table);
    }
}

static json_t *archive_as_json(const singa_archive *archive, const char *path)
{
    json_t *tensors = json_array();
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++) {
        json_t *item = json_object();
        json_put(item, "name", json_text(entry->name));
        json_put(item, "dtype", json_text(entry->stored_type));
        json_put(item, "shape", shape_as_json(entry->shape));
        json_put(item, "loadable", json_boolean(entry->loadable));
        json_push(tensors, item);
    }
    json_t *metadata = json_object();
    const singa_metadata *pair;
    for (size_t index = 0; (pair = singa_archive_metadata_at(archive, index)); index++)
        json_put(metadata, pair->key, json_text(pair->value));

    json_t *result = json_object();
    json_put(result, "path", json_text(path));
    json_put(result, "format", json_text(singa_archive_format(archive)));
    json_put(result, "tensors", tensors);
    json_put(result, "metadata", metadata);
    return result;
}

/* ---- Data sets ---- */

static void print_dataset(const singa_dataset_info *info, const char *path)
{
    print_result("%s: %s data set", path, info->format);
    putchar('\n');
    print_result("training samples  %s", text_count(info->sizes[SINGA_TRAIN]).text);
    print_result("test samples      %s", text_count(info->sizes[SINGA_TEST]).text);
    print_result("each sample       %s %s", singa_dtype_name(info->sample_dtype),
                 singa_format_shape(info->sample_shape).text);
    print_result("each target       %s %s", singa_dtype_name(info->target_dtype),
                 singa_format_shape(info->target_shape).text);
    if (info->classes > 0)
        print_result("classes           %s", text_count(info->classes).text);
}

static json_t *dataset_as_json(const singa_dataset_info *info, const char *path)
{
    json_t *result = json_object();
    json_put(result, "path", json_text(path));
    json_put(result, "format", json_text(info->format));
    json_put(result, "train_samples", json_integer(info->sizes[SINGA_TRAIN]));
    json_put(result, "test_samples", json_integer(info->sizes[SINGA_TEST]));
    json_put(result, "sample_dtype", json_text(singa_dtype_name(info->sample_dtype)));
    json_put(result, "sample_shape", shape_as_json(info->sample_shape));
    json_put(result, "target_dtype", json_text(singa_dtype_name(info->target_dtype)));
    json_put(result, "target_shape", shape_as_json(info->target_shape));
    json_put(result, "classes", json_integer(info->classes));
    return result;
}

/* ---- Nets ---- */

static void show_net(const invocation *call, const char *description, const singa_module *model)
{
    int64_t parameters = singa_module_parameters(model);
    if (call->common[COMMON_JSON].given) {
        json_t *result = json_object();
        json_put(result, "path", json_text(call->operand));
        json_put(result, "format", json_text("net"));
        json_put(result, "parameters", model ? json_integer(parameters) : json_null());
        json_put(result, "architecture", json_loads(description, 0, NULL));
        print_json(result);
        return;
    }
    if (model)
        print_result("%s: net, %s parameter%s", call->operand, text_count(parameters).text,
                     plural(parameters));
    else
        print_result("%s: net, as written; --data DATA checks it and infers its sizes",
                     call->operand);
    print_layers(description);
}

static int inspect_built_net(const invocation *call)
{
    model_request request;
    if (read_model_request(call, &request) != EXIT_SUCCESS)
        return EXIT_USAGE;
    singa_scope *scope = open_backend(call);
    model_and_data pair = open_model_and_data(scope, &request);
    char *description = singa_module_describe(scope, pair.model);
    if (description)
        show_net(call, description, pair.model);
    free(description);
    close_model_and_data(&pair);
    return close_scope(scope);
}

static void inspect_written_net(singa_scope *scope, const invocation *call)
{
    json_error_t error;
    json_t *net = read_net(call->operand, &error);
    if (!net && error.line > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "line %d: %s", error.line, error.text);
    else if (!net)
        singa_fail(scope, SINGA_ERROR_IO, "%s", error.text);
    else if (!json_is_string(json_object_get(net, "type")))
        singa_fail(scope, SINGA_ERROR_FORMAT, "not a net, which is an object with a \"type\"");
    if (singa_fail_context(scope, "%s", call->operand) == SINGA_OK) {
        char *description = must(json_dumps(net, 0));
        show_net(call, description, NULL);
        free(description);
    }
    json_decref(net);
}

/* ---- The command ---- */

static void inspect_dataset(singa_scope *scope, const char *path, int64_t context, bool as_json)
{
    singa_dataset_options chosen = SINGA_DATASET_DEFAULTS;
    chosen.context = context;
    singa_dataset *data = singa_dataset_open(scope, path, &chosen);
    if (data && as_json)
        print_json(dataset_as_json(singa_dataset_describe(data), path));
    else if (data)
        print_dataset(singa_dataset_describe(data), path);
    singa_dataset_destroy(data);
}

static void inspect_archive(singa_scope *scope, const char *path, bool as_json)
{
    singa_archive *archive = singa_archive_open(scope, path);
    bool is_sound = singa_archive_verify(scope, archive) == SINGA_OK;
    if (is_sound && as_json)
        print_json(archive_as_json(archive, path));
    else if (is_sound)
        print_archive(archive, path);
    singa_archive_close(archive);
}

static bool is_dataset(const char *path)
{
    struct stat status;
    return text_has_extension(path, ".txt") ||
           (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static int run(const invocation *call)
{
    model_kind kind = kind_of_model(call->operand);
    if (call->values[DATA].given)
        return inspect_built_net(call);
    if (kind == MODEL_BUILT_IN && access(call->operand, F_OK) != 0)
        return usage_error(call, "%s takes its sizes from the data: add --data DATA",
                           call->operand);

    singa_scope *scope = singa_scope_create("none");
    char *path = model_path(call->operand);
    bool as_json = call->common[COMMON_JSON].given;
    if (kind == MODEL_DESCRIBED)
        inspect_written_net(scope, call);
    else if (call->values[CONTEXT].given || is_dataset(path))
        inspect_dataset(scope, path, call->values[CONTEXT].integer, as_json);
    else
        inspect_archive(scope, path, as_json);
    free(path);
    return close_scope(scope);
}

const command inspect_command = {
    .name = "inspect",
    .operand = "FILE",
    .summary = "Show what a file or a data set holds.",
    .details = "FILE is an IDX, .npy, .npz, safetensors or .txt file, a net described in a .json\n"
               "file, or the folder of a run or of a data set. All of it is read, so that damage\n"
               "shows. Only --data needs a backend.",
    .example = "singa inspect runs/cnn/model.safetensors",
    .options = options,
    .option_count = OPTION_COUNT,
    .run = run,
};
