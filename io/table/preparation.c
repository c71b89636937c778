/* A schema as JSON, to be saved with a model. What comes back is checked like any other input. */
#include "schema.h"
#include "json/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { VERSION = 1 };

static const char *const type_names[] = {[COLUMN_IGNORED] = "ignored",
                                         [COLUMN_NUMBER] = "number",
                                         [COLUMN_CATEGORY] = "category",
                                         [COLUMN_TARGET] = "target",
                                         [COLUMN_CLASS] = "class"};

const char *const omission_reasons[OMISSION_COUNT] = {
    [OMITTED_AS_ASKED] = "as asked",
    [OMITTED_IDENTIFIER] = "row numbers or identifiers",
    [OMITTED_EMPTY] = "no values",
    [OMITTED_DATES] = "dates or times",
    [OMITTED_TEXT] = "free text or identifiers, too varied for categories",
};

/* ---- Writing: Jansson's setters take NULL and fail, so one check at the end serves ---- */

static json_t *unless_failed(json_t *value, int failures)
{
    if (failures == 0)
        return value;
    json_decref(value);
    return NULL;
}

static json_t *names_to_json(const dictionary *names)
{
    json_t *array = json_array();
    int failures = 0;
    for (int64_t index = 0; index < names->count; index++)
        failures |= json_array_append_new(array, json_string(names->entries[index].word.text));
    return unless_failed(array, failures);
}

static json_t *column_to_json(const table_column *column)
{
    json_t *object = json_pack("{ssss}", "name", column->name, "type", type_names[column->type]);
    int failures = 0;
    if (column_is_numeric(column)) {
        failures |= json_object_set_new(object, "mean", json_real(column->mean));
        failures |= json_object_set_new(object, "deviation", json_real(column->deviation));
    }
    if (column->type == COLUMN_CATEGORY)
        failures |= json_object_set_new(object, "categories", names_to_json(&column->names));
    if (column->type == COLUMN_IGNORED)
        failures |=
            json_object_set_new(object, "reason", json_string(omission_reasons[column->reason]));
    else
        failures |= json_object_set_new(object, "missing", json_integer(column->missing));
    return unless_failed(object, failures);
}

char *schema_to_preparation(singa_scope *scope, const table_schema *schema)
{
    if (failed(scope))
        return NULL;
    json_t *root = json_pack("{si ss s{ss ss# ss# sb sb} s[]}", "version", VERSION, "kind", "table",
                             "file", "encoding", schema->encoding, "delimiter", &schema->delimiter,
                             1, "decimal_mark", &schema->style.decimal_mark, 1, "thousands",
                             schema->style.has_groups, "header", schema->has_header, "columns");
    json_t *columns = json_object_get(root, "columns");
    int failures = 0;
    for (int64_t index = 0; index < schema->count; index++)
        failures |= json_array_append_new(columns, column_to_json(&schema->columns[index]));
    char *text = failures ? NULL : write_json(root, JSON_COMPACT);
    json_decref(root);
    if (!text)
        singa_fail(scope, SINGA_ERROR_MEMORY,
                   "cannot write the preparation: memory ran out, or a name is not Unicode");
    return text;
}

/* ---- Reading ---- */

static bool is_table(const json_t *root)
{
    const char *kind = json_string_value(json_object_get(root, "kind"));
    return kind && strcmp(kind, "table") == 0;
}

bool preparation_is_table(singa_scope *scope, const char *json)
{
    json_t *root = read_json_string(scope, json, NULL);
    bool result = is_table(root);
    json_decref(root);
    return result;
}

static void read_categories(singa_scope *scope, table_column *column, const json_t *names)
{
    if (!json_is_array(names) || json_array_size(names) > MOST_CATEGORIES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it needs a list of up to %d categories",
                   MOST_CATEGORIES);
    for (size_t index = 0; index < json_array_size(names) && !failed(scope); index++) {
        const char *name = json_string_value(json_array_get(names, index));
        if (!name || dictionary_add(scope, &column->names, span_of(name)) != (int64_t)index)
            singa_fail(scope, SINGA_ERROR_FORMAT, "category %zu is not text, or comes twice",
                       index + 1);
    }
}

static void read_column(singa_scope *scope, table_column *column, json_t *object)
{
    const char *name;
    const char *type;
    *column = (table_column){.is_known = true, .mean = NAN};
    if (!unpack_json(scope, object, "{ss ss s?F s?F}", "name", &name, "type", &type, "mean",
                     &column->mean, "deviation", &column->deviation))
        return;
    column->name = format_text(scope, "%s", name);
    size_t row = 0;
    while (row < COUNT_OF(type_names) && strcmp(type, type_names[row]) != 0)
        row++;
    if (row == COUNT_OF(type_names))
        singa_fail(scope, SINGA_ERROR_FORMAT, "unknown type \"%s\"",
                   excerpt_of(span_of(type)).text);
    else
        column->type = (column_type)row;
    if (column_is_numeric(column) && !(fabs(column->mean) <= FLT_MAX && column->deviation > 0))
        singa_fail(scope, SINGA_ERROR_FORMAT, "it needs a mean, and a deviation above 0");
    const char *reason = json_string_value(json_object_get(object, "reason"));
    for (omission known = 0; reason && known < OMISSION_COUNT; known++)
        if (strcmp(reason, omission_reasons[known]) == 0)
            column->reason = known;
    if (column->type == COLUMN_CATEGORY)
        read_categories(scope, column, json_object_get(object, "categories"));
}

static void read_columns(singa_scope *scope, table_schema *schema, const json_t *columns)
{
    size_t count = json_array_size(columns);
    if (count == 0 || count > MAX_COLUMNS)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it needs a list of 1 to %d columns", MAX_COLUMNS);
    schema->columns = allocate_zeroed(scope, count, sizeof *schema->columns);
    while (schema->columns && (size_t)schema->count < count && !failed(scope)) {
        table_column *column = &schema->columns[schema->count];
        read_column(scope, column, json_array_get(columns, schema->count++));
        if (column->type == COLUMN_TARGET || column->type == COLUMN_CLASS) {
            if (schema->label)
                singa_fail(scope, SINGA_ERROR_FORMAT, "it is a second label");
            schema->label = column;
        }
        singa_fail_context(scope, "column %" PRId64, schema->count);
    }
}

static void read_root(singa_scope *scope, table_schema *schema, json_t *root)
{
    const char *delimiter;
    const char *mark;
    int has_groups;
    int has_header;
    json_t *columns;
    if (!is_table(root)) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is not for a table, which this data is");
    } else if (json_integer_value(json_object_get(root, "version")) != VERSION) {
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "its version is not %d, which is the one that this singa reads", VERSION);
    } else if (unpack_json(scope, root, "{s{ss ss sb sb} so}", "file", "delimiter", &delimiter,
                           "decimal_mark", &mark, "thousands", &has_groups, "header", &has_header,
                           "columns", &columns)) {
        schema->delimiter = *delimiter;
        schema->style = (number_style){*mark, has_groups};
        schema->has_header = has_header;
        read_columns(scope, schema, columns);
    }
}

void schema_from_preparation(singa_scope *scope, table_schema *schema, const char *json)
{
    if (failed(scope))
        return;
    struct json_flaw flaw;
    json_t *root = read_json_string(scope, json, &flaw);
    if (root)
        read_root(scope, schema, root);
    else
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is not JSON: %s", flaw.text);
    json_decref(root);
    schema->is_prepared = true;
    singa_fail_context(scope, "the model's preparation");
}
