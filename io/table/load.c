/* Reads a table's rows into a store, and keeps the sums and counts to learn from. */
#include "loading.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Rows go to the store in batches that stay in the cache. */
enum { BATCH_BYTES = 128 * CHUNK_UNIT };

/* ---- Cells ---- */

static double note_missing(singa_scope *scope, table_loader *loader, column_load *load,
                           const csv_row *row)
{
    text_span cell = row->cells[load->source];
    if (loader->policy == SINGA_MISSING_REFUSE)
        table_fail(scope, loader->layout, row->line, load->source,
                   "the value is missing (\"%s\"); supply it, or set `missing` (--missing) to fill "
                   "or drop",
                   excerpt_of(cell).text);
    if (load->column->missing++ == 0)
        load->first_missing_line = row->line;
    loader->drops_row |=
        loader->policy == SINGA_MISSING_DROP || load->column == loader->schema->label;
    return NAN;
}

static const char *remedy_for_word(const table_loader *loader, const table_column *column)
{
    if (column->is_known)
        return "but the model takes numbers from this column; correct or empty it";
    if (column == loader->schema->label)
        return "as the label must be; correct it, or set `label_kind` (--label-kind) to classes";
    return "as most of the column is; correct or empty it, or name the column in `categorical` "
           "(--categorical) or `ignored` (--ignore)";
}

static double read_number(singa_scope *scope, table_loader *loader, column_load *load,
                          const csv_row *row)
{
    text_span cell = row->cells[load->source];
    double value;
    if (cell.length > 0 && cell_read_number(cell, loader->schema->style, &value)) {
        if (fabs(value) > FLT_MAX)
            table_fail(scope, loader->layout, row->line, load->source,
                       "\"%s\" is too large for float32; correct or empty it",
                       excerpt_of(cell).text);
        return value;
    }
    if (cell_lacks_number(cell))
        return note_missing(scope, loader, load, row);
    if (cell_is_number(cell))
        table_fail(scope, loader->layout, row->line, load->source,
                   "\"%s\" is not a number if '%c' marks decimals; correct it, or `decimal_mark` "
                   "(--decimal-mark)",
                   excerpt_of(cell).text, loader->schema->style.decimal_mark);
    else
        table_fail(scope, loader->layout, row->line, load->source, "\"%s\" is not a number, %s",
                   excerpt_of(cell).text, remedy_for_word(loader, load->column));
    return NAN;
}

static item_list list_names(const dictionary *names)
{
    item_list list = {0};
    for (int64_t index = 0; index < names->count; index++)
        list_add(&list, "%s", excerpt_of(names->entries[index].word).text);
    return list;
}

static void refuse_label(singa_scope *scope, const table_loader *loader, const csv_row *row)
{
    const column_load *load = loader->strange_label;
    table_fail(scope, loader->layout, row->line, load->source,
               "\"%s\" is none of the model's classes, which are %s",
               excerpt_of(row->cells[load->source]).text, list_names(&load->column->names).text);
}

static void note_unseen(singa_scope *scope, table_loader *loader, column_load *load,
                        const csv_row *row)
{
    text_span cell = row->cells[load->source];
    if (load->column->type == COLUMN_CLASS) {
        loader->strange_label = load;
    } else if (load->unseen++ == 0) {
        load->first_unseen_line = row->line;
        load->first_unseen = format_text(scope, "%s", excerpt_of(cell).text);
    }
}

static void check_room(singa_scope *scope, const table_loader *loader, const column_load *load,
                       const csv_row *row)
{
    const table_column *column = load->column;
    int most = column->type == COLUMN_CLASS ? MOST_CLASSES : MOST_CATEGORIES;
    if (column->is_guessed && column->type == COLUMN_CATEGORY)
        most = MOST_FOUND_CATEGORIES;
    if (column->is_whole && column->names.count == MOST_FOUND_CLASSES)
        table_fail(scope, loader->layout, row->line, load->source,
                   "with over %d different whole numbers, the label may hold classes or amounts; "
                   "say which with " CLASSES_OR_NUMBERS,
                   MOST_FOUND_CLASSES);
    else if (column->names.count == most)
        table_fail(scope, loader->layout, row->line, load->source,
                   "the column has over %d different values; group them, or leave it out with "
                   "`ignored` (--ignore)",
                   most);
}

static double number_name(singa_scope *scope, table_loader *loader, column_load *load,
                          const csv_row *row, text_span name)
{
    table_column *column = load->column;
    int64_t number = dictionary_find(&column->names, name);
    if (number >= 0)
        return (double)number;
    if (column->is_known && column->type == COLUMN_CLASS &&
        cell_lacks_number(row->cells[load->source]))
        return note_missing(scope, loader, load, row);
    if (column->is_known) {
        note_unseen(scope, loader, load, row);
        return UNSEEN;
    }
    check_room(scope, loader, load, row);
    return (double)dictionary_add(scope, &column->names, name);
}

/* For a cell that is not yet among the column's names as it is spelt. */
static double read_new_name(singa_scope *scope, table_loader *loader, column_load *load,
                            const csv_row *row)
{
    table_column *column = load->column;
    text_span cell = row->cells[load->source];
    name_room room;
    text_span name = cell_canonical(cell, loader->schema->style, &room);
    if (column->is_whole) {
        double value = read_number(scope, loader, load, row);
        if (isnan(value))
            return NAN;
        if (!is_whole_number(value))
            table_fail(scope, loader->layout, row->line, load->source,
                       "\"%s\" is the first label that is no whole number", excerpt_of(cell).text);
    } else if (cell_lacks_name(cell)) {
        return note_missing(scope, loader, load, row);
    }
    if (span_is_ascii(name))
        return number_name(scope, loader, load, row, name);
    char *composed = compose_name(scope, name);
    double number = composed ? number_name(scope, loader, load, row, span_of(composed)) : NAN;
    free(composed);
    return number;
}

/* ---- Rows ---- */

static inline bool read_plain_number(text_span cell, char mark, double *value)
{
    const char *end = cell.text + cell.length;
    return read_short_number(cell.text, cell.length, mark, value) ||
           (scan_number(cell.text, end, mark, value) == end && fabs(*value) <= FLT_MAX);
}

/* Returns whether the row is kept. */
static bool read_row(singa_scope *scope, table_loader *loader, const csv_row *row, double *values)
{
    const char mark = loader->schema->style.decimal_mark;
    loader->drops_row = false;
    loader->strange_label = NULL;
    for (int64_t index = 0; index < loader->width; index++) {
        column_load *load = &loader->loads[index];
        text_span cell = row->cells[load->source];
        if (!load->is_numeric) {
            int64_t number = dictionary_find(&load->column->names, cell);
            values[index] = number >= 0 ? (double)number : read_new_name(scope, loader, load, row);
        } else if (!read_plain_number(cell, mark, &values[index])) {
            values[index] = read_number(scope, loader, load, row);
        }
    }
    if (loader->strange_label && !loader->drops_row)
        refuse_label(scope, loader, row);
    return !loader->drops_row && !failed(scope);
}

/* A class needs its output even if only the validation rows have it. */
static void learn_row(table_loader *loader, const double *values)
{
    bool is_held_out = dataset_holds_out(loader->dataset, loader->kept);
    for (int64_t index = 0; index < loader->width; index++) {
        column_load *load = &loader->loads[index];
        double value = values[index];
        if (isnan(value) || (is_held_out && load->column->type != COLUMN_CLASS))
            continue;
        if (load->is_numeric) {
            if (load->count++ == 0)
                load->origin = value;
            double offset = value - load->origin;
            load->sum += offset;
            load->squares += offset * offset;
        } else if (value >= 0) {
            load->column->names.entries[(int64_t)value].tally++;
        }
    }
}

static void read_rows(singa_scope *scope, table_loader *loader, table_reader *reader,
                      row_store *store)
{
    int64_t room = BATCH_BYTES / store->row_bytes + 1;
    double *batch = allocate_zeroed(scope, room, store->row_bytes);
    int64_t waiting = 0;
    csv_row row;
    while (batch && table_next(scope, reader, &row)) {
        double *values = batch + waiting * loader->width;
        if (!read_row(scope, loader, &row, values)) {
            loader->dropped++;
            continue;
        }
        learn_row(loader, values);
        loader->kept++;
        if (++waiting == room) {
            rows_append(scope, store, batch, waiting);
            waiting = 0;
        }
    }
    if (!failed(scope))
        rows_append(scope, store, batch, waiting);
    free(batch);
    if (loader->kept == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "no row is left, for each of the %" PRId64 " lacks %s", loader->dropped,
                   loader->policy == SINGA_MISSING_DROP ? "a value" : "its label");
}

row_store table_load(singa_scope *scope, table_schema *schema, const table_layout *layout,
                     const singa_dataset *dataset)
{
    const singa_dataset_options *options = &dataset->options;
    table_loader loader = {
        .schema = schema, .layout = layout, .dataset = dataset, .policy = options->missing};
    /* Predictions must line up with the rows. */
    if (options->label_kind == SINGA_LABEL_NONE && loader.policy == SINGA_MISSING_DROP)
        loader.policy = SINGA_MISSING_FILL;
    loader.loads = allocate_zeroed(scope, schema->count, sizeof *loader.loads);
    if (!loader.loads)
        return (row_store){0};
    for (table_column *column = schema->columns; column < schema->columns + schema->count; column++)
        if (column_is_stored(column))
            loader.loads[loader.width++] = (column_load){.source = column->source,
                                                         .is_numeric = column_is_numeric(column),
                                                         .column = column};

    row_store store = rows_create(loader.width * sizeof(double), options->memory_limit);
    table_reader reader = table_open(scope, layout);
    if (loader.width > 0)
        read_rows(scope, &loader, &reader, &store);
    load_settle(scope, &loader);
    if (!failed(scope)) {
        schema->encoding = decoder_encoding(reader.file.decoder);
        table_report(&reader);
        load_report(scope, &loader);
    }
    table_close(&reader);
    for (int64_t index = 0; index < loader.width; index++)
        free(loader.loads[index].first_unseen);
    free(loader.loads);
    return store;
}
