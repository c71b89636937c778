/* Inspecting data sets: their sizes, shapes and classes, and a table's columns. */
#include "inspect.h"

#include <singa/extend.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *preparation_of(const singa_dataset_info *info)
{
    return info->preparation ? must(json_loads(info->preparation, 0, NULL)) : json_null();
}

static void print_class_names(const singa_dataset_info *info)
{
    char *names = text_format("%s", info->class_names[0]);
    for (int64_t label = 1; label < info->classes && strlen(names) <= SHOWN_BYTES; label++)
        text_append(&names, ", %s", info->class_names[label]);
    print_result("class names       %.*s%s", SHOWN_BYTES, names, ellipsis(names));
    free(names);
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void add_column(text_table *table, const json_t *column)
{
    const json_t *mean = json_object_get(column, "mean");
    const json_t *categories = json_object_get(column, "categories");
    table_add(table, "%s", text_at(column, "name"));
    table_add(table, "%s", text_at(column, "type"));
    table_add(table, "%s", text_count(json_integer_value(json_object_get(column, "missing"))).text);
    if (mean)
        table_add(table, "mean %.6g, deviation %.6g", json_number_value(mean),
                  json_number_value(json_object_get(column, "deviation")));
    else if (categories)
        table_add(table, "%zu different", json_array_size(categories));
    else
        table_add(table, "%s", text_at(column, "reason"));
}

static void print_columns(const json_t *preparation)
{
    const json_t *file = json_object_get(preparation, "file");
    const char *delimiter = text_at(file, "delimiter");
    print_result("file              %s, '%s' between cells, '%s' in numbers, %s header",
                 text_at(file, "encoding"), *delimiter == '\t' ? "\\t" : delimiter,
                 text_at(file, "decimal_mark"),
                 json_is_true(json_object_get(file, "header")) ? "a" : "no");
    text_table table = {.headings = {"column", "type", ">missing", "values"}};
    const json_t *columns = json_object_get(preparation, "columns");
    for (size_t index = 0; index < json_array_size(columns); index++)
        add_column(&table, json_array_get(columns, index));
    putchar('\n');
    table_print(&table);
}

static void print_dataset(const singa_dataset_info *info, const char *path)
{
    print_result("%s: %s data set", path, info->format);
    putchar('\n');
    print_result("training samples  %s", text_count(info->sizes[SINGA_SPLIT_TRAIN]).text);
    print_result("test samples      %s", text_count(info->sizes[SINGA_SPLIT_TEST]).text);
    print_result("each sample       %s %s", singa_dtype_name(info->sample_dtype),
                 singa_format_shape(info->sample_shape).text);
    print_result("each target       %s %s", singa_dtype_name(info->target_dtype),
                 singa_format_shape(info->target_shape).text);
    if (info->classes > 0)
        print_result("classes           %s", text_count(info->classes).text);
    if (info->class_names)
        print_class_names(info);
    json_t *preparation = preparation_of(info);
    const char *transform = json_string_value(json_object_get(preparation, "transform"));
    if (transform && *transform)
        print_result("transform         %s", transform);
    if (json_is_array(json_object_get(preparation, "columns")))
        print_columns(preparation);
    json_decref(preparation);
}

static json_t *dataset_as_json(const singa_dataset_info *info, const char *path)
{
    json_t *result = begin_result(path, info->format);
    json_put(result, "train_samples", json_integer(info->sizes[SINGA_SPLIT_TRAIN]));
    json_put(result, "test_samples", json_integer(info->sizes[SINGA_SPLIT_TEST]));
    json_put(result, "sample_dtype", json_text(singa_dtype_name(info->sample_dtype)));
    json_put(result, "sample_shape", shape_as_json(info->sample_shape));
    json_put(result, "target_dtype", json_text(singa_dtype_name(info->target_dtype)));
    json_put(result, "target_shape", shape_as_json(info->target_shape));
    json_put(result, "classes", json_integer(info->classes));
    json_t *names = info->class_names ? json_array() : json_null();
    for (int64_t label = 0; info->class_names && label < info->classes; label++)
        json_push(names, json_text(info->class_names[label]));
    json_put(result, "class_names", names);
    json_put(result, "preparation", preparation_of(info));
    return result;
}

/* A table without a label is still worth seeing. */
static singa_dataset *open_labelled_or_not(const inspection *job)
{
    singa_dataset_options options = read_dataset_options(job->call);
    singa_dataset *data = singa_dataset_open(job->scope, job->path, &options);
    if (data || options.label || options.label_kind != SINGA_LABEL_BY_CONTENT)
        return data;
    singa_scope *second = singa_scope_create("none");
    options.label_kind = SINGA_LABEL_NONE;
    data = singa_dataset_open(second, job->path, &options);
    singa_scope_destroy(second);
    if (data)
        print_note("singa: warning: %s", singa_scope_error(job->scope));
    if (data)
        singa_scope_clear_error(job->scope);
    return data;
}

static void read_through(singa_scope *scope, const singa_dataset *data, singa_dataset_split split)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.shuffle = false;
    singa_loader *loader = singa_loader_create(scope, data, split, &options);
    int64_t left = loader ? singa_loader_batches(loader) : 0;
    while (left > 0 && singa_loader_next(scope, loader).samples)
        left--;
    singa_loader_destroy(loader);
}

void inspect_dataset(const inspection *job)
{
    singa_dataset *data = open_labelled_or_not(job);
    const singa_dataset_info *info = singa_dataset_get_info(data);
    for (singa_dataset_split split = SINGA_SPLIT_TRAIN; split <= SINGA_SPLIT_TEST; split++)
        if (info->streamed && info->sizes[split] > 0)
            read_through(job->scope, data, split);
    bool is_sound = singa_scope_status(job->scope) == SINGA_OK;
    if (is_sound && job->as_json)
        print_json(dataset_as_json(info, job->path));
    else if (is_sound)
        print_dataset(info, job->path);
    singa_dataset_close(data);
}
