/* Inspecting a record file or an LMDB database: how much it holds, and its first records. */
#include "inspect.h"

#include <singa/extend.h>
#include <singa/image.h>
#include <singa/records.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { SHOWN_RECORDS = 10 };

typedef struct record_survey {
    bool has_images; /* as its first record says */
    int64_t count;
    int64_t bytes;
    int64_t classes;
    json_t *first;
} record_survey;

static singa_image_record *check_image(singa_scope *scope, record_survey *survey,
                                       const singa_record *record)
{
    if (survey->count > 0 && !survey->has_images)
        return NULL;
    singa_image_record *image =
        singa_image_record_decode(scope, record->value, record->value_bytes);
    if (survey->count == 0) {
        survey->has_images = image != NULL;
        singa_scope_clear_error(scope);
    }
    if (!image)
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    singa_image_decode(scope, image->file, image->file_bytes, 0);
    singa_scope_unwind(scope, mark, NULL);
    if (image->label_count > 0)
        survey->classes = MAX(survey->classes, (int64_t)image->labels[0] + 1);
    return image;
}

/* Keys are often binary numbers, and a zero would end the text. */
static json_t *key_as_json(const singa_record *record)
{
    char *key = text_format("%s", "");
    for (size_t index = 0; index < MIN(record->key_bytes, SHOWN_BYTES); index++)
        text_append(&key, record->key[index] ? "%c" : "\\x%02x", record->key[index]);
    char *visible = text_visible(key);
    json_t *value = json_text(visible);
    free(visible);
    free(key);
    return value;
}

static json_t *record_as_json(const singa_record *record, const singa_image_record *image)
{
    json_t *item = must(json_pack("{s:o, s:I}", "key", key_as_json(record), "bytes",
                                  (json_int_t)record->value_bytes));
    if (image) {
        json_put(item, "shape", shape_as_json(image->shape));
        json_put(item, "label", image->label_count ? json_integer(image->labels[0]) : json_null());
        json_put(item, "class", json_text(image->class_name));
    }
    return item;
}

static void add_cell(text_table *table, const json_t *value)
{
    char *text = json_is_string(value) ? text_format("%s", json_string_value(value))
                                       : must(json_dumps(value, JSON_ENCODE_ANY));
    table_add(table, "%s", json_is_null(value) ? "" : text);
    free(text);
}

static void print_survey(const inspection *job, const char *format, const record_survey *survey)
{
    static const char *const keys[] = {"key", "bytes", "shape", "label", "class"};
    text_table table = {
        .headings = {"key", ">bytes", survey->has_images ? "shape" : NULL, ">label", "class"}};
    print_result("%s: %s, %s %s%s, %s bytes of values", job->path, format,
                 text_count(survey->count).text, survey->has_images ? "image" : "record",
                 plural(survey->count), text_count(survey->bytes).text);
    if (survey->classes > 0)
        print_result("labels from 0 to %" PRId64, survey->classes - 1);
    for (size_t index = 0; index < json_array_size(survey->first); index++) {
        const json_t *item = json_array_get(survey->first, index);
        for (size_t column = 0; column < json_object_size(item); column++)
            add_cell(&table, json_object_get(item, keys[column]));
    }
    if (survey->count > 0) {
        putchar('\n');
        table_print(&table);
    }
    if (survey->count > SHOWN_RECORDS)
        print_result("and %s more", text_count(survey->count - SHOWN_RECORDS).text);
}

void inspect_records(const inspection *job)
{
    singa_scope *scope = job->scope;
    record_survey survey = {.first = must(json_array())};
    singa_reader *reader = singa_reader_open(scope, job->path, SINGA_RECORDS_BY_CONTENT);
    const char *format = singa_reader_format(reader) == SINGA_RECORDS_LMDB ? "lmdb" : "records";
    for (const singa_record *record; (record = singa_reader_next(scope, reader)); survey.count++) {
        singa_image_record *image = check_image(scope, &survey, record);
        singa_fail_context(scope, "%s: record %" PRId64, job->path, survey.count + 1);
        if (survey.count < SHOWN_RECORDS)
            json_push(survey.first, record_as_json(record, image));
        survey.bytes += record->value_bytes;
        free(image);
    }
    singa_reader_close(reader);

    bool is_sound = singa_scope_status(scope) == SINGA_OK;
    if (is_sound && job->as_json) {
        json_t *result = begin_result(job->path, format);
        json_put(result, "records", json_integer(survey.count));
        json_put(result, "bytes", json_integer(survey.bytes));
        json_put(result, "images", json_boolean(survey.has_images));
        json_put(result, "classes", json_integer(survey.classes));
        json_put(result, "first", json_incref(survey.first));
        print_json(result);
    } else if (is_sound) {
        print_survey(job, format, &survey);
    }
    json_decref(survey.first);
}
