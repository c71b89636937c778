/* Inspecting files of tensors, and images. */
#include "inspect.h"
#include "layer_table.h"
#include "model.h"

#include <singa/checkpoint.h>
#include <singa/extend.h>
#include <singa/image.h>
#include <singa/onnx.h>

#include <stdio.h>
#include <string.h>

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
        json_t *item = tensor_as_json(entry->name, entry->stored_type, entry->shape);
        json_put(item, "loadable", json_boolean(entry->loadable));
        json_push(tensors, item);
    }
    json_t *metadata = json_object();
    const singa_metadata *pair;
    for (size_t index = 0; (pair = singa_archive_metadata_at(archive, index)); index++)
        json_put(metadata, pair->key, json_text(pair->value));

    json_t *result = begin_result(path, singa_archive_format(archive));
    json_put(result, "tensors", tensors);
    json_put(result, "metadata", metadata);
    return result;
}

void inspect_archive(const inspection *job)
{
    singa_archive *archive = singa_archive_open(job->scope, job->path);
    if (singa_archive_metadata(archive, "singa.checkpoint.version"))
        singa_checkpoint_verify(job->scope, job->path);
    else
        singa_archive_verify(job->scope, archive);
    bool is_sound = singa_scope_status(job->scope) == SINGA_OK;
    if (is_sound && job->as_json)
        print_json(archive_as_json(archive, job->path));
    else if (is_sound)
        print_archive(archive, job->path);
    singa_archive_close(archive);
}

static void show_tensor(const inspection *job, const char *format, singa_tensor *tensor)
{
    const char *type = singa_dtype_name(singa_tensor_dtype(tensor));
    singa_shape shape = singa_tensor_shape(tensor);
    if (tensor && job->as_json) {
        json_t *result = begin_result(job->path, format);
        json_put(result, "tensors", json_pack("[o]", tensor_as_json("", type, shape)));
        print_json(result);
    } else if (tensor) {
        print_result("%s: %s, %s %s", job->path, format, type, singa_format_shape(shape).text);
    }
}

void inspect_onnx_tensor(const inspection *job)
{
    show_tensor(job, "onnx-tensor", singa_load_onnx_tensor(job->scope, job->path));
}

void inspect_image(const inspection *job)
{
    show_tensor(job, "image", singa_load_image(job->scope, job->path, 0));
}
