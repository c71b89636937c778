/* A sparse tensor from a CSV file, whose columns hold ids and a value. Every rank reads every row,
 * so that all number the ids alike, and keeps its share. */
#include "reading.h"
#include "table/schema.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Nearly always enough to tell the decimal mark. If not, the whole file is surveyed. */
enum { SURVEYED_ROWS = 4096 };

typedef struct table_job {
    singa_scope *scope;
    const singa_nonzeros_options *options;
    nonzeros_store *store;
    table_layout layout;
    int order;
    int64_t id_columns[SINGA_MAX_RANK];
    int64_t value_column; /* or -1 */
    number_style style;
} table_job;

/* ---- Choosing columns ---- */

static void add_hint(singa_scope *scope, header_hints *hints, text_span name)
{
    char *folded = fold_name(scope, name);
    if (folded)
        dictionary_add(scope, &hints->names, span_of(folded));
    free(folded);
}

static table_layout find_layout(singa_scope *scope, const char *path,
                                const singa_nonzeros_options *options)
{
    header_hints hints = {0};
    for (const char *list = options->id_columns; list && *list;)
        add_hint(scope, &hints, next_listed(&list));
    if (options->value_column)
        add_hint(scope, &hints, span_of(options->value_column));
    table_layout layout = layout_find(scope, path, &hints);
    dictionary_free(&hints.names);
    return layout;
}

static void add_mode(table_job *job, int64_t column)
{
    bool is_taken = column == job->value_column;
    for (int mode = 0; mode < job->order; mode++)
        is_taken |= column == job->id_columns[mode];
    if (failed(job->scope))
        return;
    if (is_taken)
        singa_fail(job->scope, SINGA_ERROR_ARGUMENT, "the column \"%s\" is asked for twice",
                   excerpt_of(job->layout.names.entries[column].word).text);
    else if (job->order == SINGA_MAX_RANK)
        singa_fail(job->scope, SINGA_ERROR_FORMAT,
                   "a tensor has at most %d modes; name their columns in `id_columns` (--ids)",
                   SINGA_MAX_RANK);
    else
        job->id_columns[job->order++] = column;
}

static void choose_columns(table_job *job)
{
    const char *ids = job->options->id_columns;
    const char *value = job->options->value_column;
    job->value_column = ids ? -1 : job->layout.width - 1;
    if (value)
        job->value_column = layout_column(job->scope, &job->layout, span_trim(span_of(value)),
                                          "`value_column` (--value)");
    for (const char *list = ids; list && *list;)
        add_mode(job, layout_column(job->scope, &job->layout, next_listed(&list),
                                    "`id_columns` (--ids)"));
    for (int64_t column = 0; !ids && column < job->layout.width; column++)
        if (column != job->value_column)
            add_mode(job, column);
    if (job->order == 0)
        singa_fail(job->scope, SINGA_ERROR_FORMAT, "it has no column of ids beside the values");
}

static void survey_style(table_job *job, int64_t rows)
{
    table_column column = {.type = COLUMN_NUMBER, .source = job->value_column};
    table_schema schema = {.columns = &column, .count = 1};
    schema_survey(job->scope, &schema, &job->layout, job->options->decimal_mark, rows);
    job->style = schema.style;
}

/* ---- Reading rows ---- */

static int32_t read_id(table_job *job, const csv_row *row, int mode)
{
    int64_t column = job->id_columns[mode];
    if (row->cells[column].length == 0)
        table_fail(job->scope, &job->layout, row->line, column, "the id is empty");
    int64_t index = dictionary_add(job->scope, &job->store->ids[mode], row->cells[column]);
    if (index == INT32_MAX)
        table_fail(job->scope, &job->layout, row->line, column,
                   "a column may have at most %d different ids", INT32_MAX);
    return (int32_t)index;
}

static double read_value(table_job *job, const csv_row *row)
{
    double value = 1;
    if (job->value_column < 0)
        return value;
    text_span cell = row->cells[job->value_column];
    bool is_number = cell_read_number(cell, job->style, &value);
    if (!is_number && cell_lacks_number(cell))
        table_fail(job->scope, &job->layout, row->line, job->value_column,
                   "the value is missing (\"%s\"); leave the row out if the entry is unknown",
                   excerpt_of(cell).text);
    else if (!is_number || !isfinite(value))
        table_fail(job->scope, &job->layout, row->line, job->value_column,
                   "the value \"%s\" is not %s", excerpt_of(cell).text,
                   is_number ? "finite" : "a number");
    return value;
}

static void read_rows(table_job *job)
{
    singa_nonzeros *x = &job->store->shown;
    int rank = singa_comm_rank(job->options->comm);
    int ranks = singa_comm_size(job->options->comm);
    table_reader reader = table_open(job->scope, &job->layout);
    x->count = 0;
    csv_row row;
    for (int owner = 0; !failed(job->scope) && table_next(job->scope, &reader, &row);) {
        if (!store_reserve(job->scope, job->store, x->count + 1))
            break;
        for (int mode = 0; mode < job->order; mode++)
            x->indices[mode][x->count] = read_id(job, &row, mode);
        x->values[x->count] = read_value(job, &row);
        x->count += owner == rank;
        owner = owner + 1 < ranks ? owner + 1 : 0;
    }
    if (!failed(job->scope) && rank == 0)
        table_report(&reader);
    table_close(&reader);
}

static void show_ids(table_job *job, int mode)
{
    singa_nonzeros *x = &job->store->shown;
    const dictionary *ids = &job->store->ids[mode];
    const char **texts = allocate_zeroed(job->scope, ids->count, sizeof *texts);
    for (int64_t index = 0; texts && index < ids->count; index++)
        texts[index] = ids->entries[index].word.text;
    x->ids[mode] = texts;
    x->shape.sizes[mode] = ids->count;
    x->mode_names[mode] =
        format_text(job->scope, "%s", job->layout.names.entries[job->id_columns[mode]].word.text);
}

void read_table(singa_scope *scope, const char *path, const singa_nonzeros_options *options,
                nonzeros_store *store)
{
    table_job job = {scope, options, store, .layout = find_layout(scope, path, options)};
    if (!failed(scope))
        choose_columns(&job);
    store->shown.format = "csv";
    store->shown.shape.rank = job.order;
    if (!failed(scope)) {
        survey_style(&job, SURVEYED_ROWS);
        read_rows(&job);
        /* The ids met so far would get the same numbers again, so they can stay. */
        if (singa_scope_status(scope) == SINGA_ERROR_FORMAT) {
            singa_scope_clear_error(scope);
            survey_style(&job, INT64_MAX);
            read_rows(&job);
        }
    }
    for (int mode = 0; mode < job.order && !failed(scope); mode++)
        show_ids(&job, mode);
    layout_free(&job.layout);
}
