/* A table in a CSV file. Rows are stored as they were read, and scaled and spread into one-hot
 * inputs as they are served. */
#include "table/load.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Enough to be sure that a column whose words seldom recur has too many for categories. */
enum { FIRST_SURVEY_ROWS = 2 * MOST_FOUND_CATEGORIES + 2 };

typedef struct table_source {
    table_schema schema;
    row_store rows;
} table_source;

static bool has_table_name(const char *path)
{
    static const char *const extensions[] = {".csv", ".tsv", ".tab", NULL};
    static const char *const packed[] = {".gz", ".GZ", NULL};
    text_span name = span_of(path);
    span_drop_suffix(&name, packed);
    const char *dot = memrchr(name.text, '.', name.length);
    return dot && span_is_word((text_span){dot, name.text + name.length - dot}, extensions);
}

static bool has_table_content(singa_scope *scope, const char *path,
                              const singa_dataset_options *options)
{
    singa_scope *trial = singa_scope_create("none");
    header_hints hints = schema_hints(trial, &(table_schema){0}, options);
    table_layout layout = layout_find(trial, path, &hints);
    bool is_table = layout.is_regular;
    layout_free(&layout);
    dictionary_free(&hints.names);
    if (singa_scope_status(trial) == SINGA_ERROR_MEMORY)
        singa_fail(scope, SINGA_ERROR_MEMORY, "%s", singa_scope_error(trial));
    singa_scope_destroy(trial);
    return is_table;
}

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    return has_table_name(path) || options->label ||
           (options->preparation && preparation_is_table(scope, options->preparation)) ||
           (S_ISREG(status.st_mode) && has_table_content(scope, path, options));
}

/* ---- Serving ---- */

static float standardise(const table_column *column, double value)
{
    return isnan(value) ? 0 : (float)((value - column->mean) / column->deviation);
}

static int64_t place_of(const table_column *column, double value)
{
    if (!(value >= 0))
        return UNSEEN;
    return column->places ? column->places[(int64_t)value] : (int64_t)value;
}

static void read_sample(singa_scope *scope, const void *state, const sample_request *request,
                        void *sample, void *target)
{
    const table_source *table = state;
    const table_schema *schema = &table->schema;
    const double *value =
        rows_view(scope, &table->rows, request->index, 1, &request->space->stored);
    if (!value)
        return;
    bool has_number = schema->label && schema->label->type == COLUMN_TARGET;
    memset(target, 0, has_number ? sizeof(float) : sizeof(int64_t));
    float *input = sample;
    for (int64_t index = 0; index < schema->count; index++) {
        const table_column *column = &schema->columns[index];
        if (!column_is_stored(column))
            continue;
        if (column->type == COLUMN_NUMBER) {
            *input++ = standardise(column, *value);
        } else if (column->type == COLUMN_CATEGORY) {
            int64_t place = place_of(column, *value);
            memset(input, 0, column->names.count * sizeof *input);
            if (place >= 0)
                input[place] = 1;
            input += column->names.count;
        } else if (has_number) {
            *(float *)target = standardise(column, *value);
        } else {
            *(int64_t *)target = place_of(column, *value);
        }
        value++;
    }
}

static void expect(const void *state, int64_t index)
{
    rows_expect(&((const table_source *)state)->rows, index);
}

static void clear(table_source *table)
{
    schema_free(&table->schema);
    rows_free(&table->rows);
}

static void share(singa_scope *scope, void *state, sample_cache *cache)
{
    rows_share(scope, &((table_source *)state)->rows, cache);
}

static void release(void *state)
{
    clear(state);
    free(state);
}

static const source_methods methods = {
    .read = read_sample, .expect = expect, .share = share, .release = release};

/* ---- Opening ---- */

static void check_options(singa_scope *scope, const singa_dataset_options *options)
{
    if ((unsigned)options->label_kind > SINGA_LABEL_NONE ||
        (unsigned)options->missing > SINGA_MISSING_REFUSE)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "`label_kind` or `missing` has an unknown value");
    if (options->decimal_mark && options->decimal_mark != '.' && options->decimal_mark != ',')
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the decimal mark must be '.' or ','");
}

static void read_table(singa_scope *scope, const singa_dataset *dataset, const char *path,
                       table_source *table, int64_t survey_rows)
{
    const singa_dataset_options *options = &dataset->options;
    table_schema *schema = &table->schema;
    if (options->preparation)
        schema_from_preparation(scope, schema, options->preparation);
    header_hints hints = schema_hints(scope, schema, options);
    table_layout layout = layout_find(scope, path, &hints);
    dictionary_free(&hints.names);
    schema_bind(scope, schema, &layout, options);
    schema_survey(scope, schema, &layout, options->decimal_mark, survey_rows);
    schema->delimiter = layout.delimiter;
    table->rows = table_load(scope, schema, &layout, dataset);
    layout_free(&layout);
}

static void describe_classes(singa_scope *scope, singa_dataset *dataset, const dictionary *classes)
{
    const char **names = allocate_zeroed(scope, classes->count, sizeof *names);
    for (int64_t index = 0; names && index < classes->count; index++)
        names[index] = classes->entries[index].word.text;
    dataset_name_classes(scope, dataset, names, classes->count);
    free(names);
}

static void describe(singa_scope *scope, singa_dataset *dataset, const table_schema *schema)
{
    singa_dataset_info *info = &dataset->info;
    const char *given_preparation =
        dataset->options.new_label ? NULL : dataset->options.preparation;
    info->preparation = given_preparation ? format_text(scope, "%s", given_preparation)
                                          : schema_to_preparation(scope, schema);
    int64_t inputs = 0;
    for (int64_t index = 0; index < schema->count; index++)
        inputs += column_inputs(&schema->columns[index]);
    info->sample_dtype = SINGA_FLOAT32;
    info->sample_shape = SINGA_SHAPE(inputs);

    const table_column *label = schema->label;
    if (label && label->type == COLUMN_TARGET) {
        info->target_dtype = SINGA_FLOAT32;
        info->target_shape = SINGA_SHAPE(1);
        info->target_mean = label->mean;
        info->target_deviation = label->deviation;
        return;
    }
    info->target_dtype = SINGA_INT64;
    info->target_shape = SINGA_SCALAR_SHAPE;
    info->classes = 1;
    if (label && label->names.count > 0)
        describe_classes(scope, dataset, &label->names);
}

/* The first rows nearly always tell what the rest is like, so that one pass reads the file. If they
 * are in doubt or the rest contradicts them, all the rows decide, and only then is an error real.
 */
static void open_table(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    check_options(scope, &dataset->options);
    table_source *table = allocate_zeroed(scope, 1, sizeof *table);
    if (!table)
        return;
    read_table(scope, dataset, path, table, FIRST_SURVEY_ROWS);
    if (singa_scope_status(scope) == SINGA_ERROR_FORMAT) {
        singa_scope_clear_error(scope);
        clear(table);
        read_table(scope, dataset, path, table, INT64_MAX);
    }
    dataset->sources[SINGA_SPLIT_TRAIN] = (sample_source){
        .methods = &methods,
        .state = table,
        .count = table->rows.count,
        .is_slow = table->rows.on_disk,
    };
    dataset->info.streamed = table->rows.on_disk;
    if (!failed(scope))
        describe(scope, dataset, &table->schema);
    singa_fail_context(scope, "%s", path);
}

const dataset_format csv_file_format = {
    .name = "csv",
    .recognise = recognise,
    .open = open_table,
};
