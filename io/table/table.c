/* A table's rows of data: each of the right length, and without comments, totals and footers. */
#include "table.h"
#include "cell.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

table_reader table_open(singa_scope *scope, const table_layout *layout)
{
    return (table_reader){.layout = layout,
                          .file = csv_open(scope, layout->path, layout->delimiter)};
}

static void drop_held(table_reader *reader)
{
    for (int index = 0; index < reader->held_count; index++)
        free(reader->held[index].cells);
    reader->held_count = 0;
    reader->given_count = 0;
}

void table_close(table_reader *reader)
{
    drop_held(reader);
    csv_close(&reader->file);
}

void table_fail(singa_scope *scope, const table_layout *layout, int64_t line, int64_t column,
                const char *format, ...)
{
    char cause[sizeof(item_list) + 512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    bool is_named = column < layout->header.reach && layout->header.cells[column].length > 0;
    singa_fail(scope, SINGA_ERROR_FORMAT, "line %" PRId64 ", column %" PRId64 "%s%s%s: %s", line,
               column + 1, is_named ? " (" : "",
               is_named ? excerpt_of(layout->header.cells[column]).text : "", is_named ? ")" : "",
               cause);
}

/* A row with one delimiter more or less than the others may have shifted, even if it ends empty. */
static bool has_right_length(const table_layout *layout, const csv_row *row)
{
    return row->count == layout->cells ? row->reach <= layout->width
                                       : row->count == layout->width && row->reach == row->count;
}

static bool check_length(singa_scope *scope, const table_layout *layout, const csv_row *row)
{
    if (has_right_length(layout, row))
        return true;
    if (row->count == layout->cells)
        table_fail(scope, layout, row->line, row->reach - 1,
                   "\"%s\" lies beyond the table's %" PRId64 " columns",
                   excerpt_of(row->cells[row->reach - 1]).text, layout->width);
    else
        table_fail(scope, layout, row->line, MIN(row->count, layout->cells),
                   "this row has %" PRId64 " cell%s, but the others have %" PRId64 "; %s",
                   row->count, row->count == 1 ? "" : "s", layout->cells,
                   row->count < layout->cells ? "an empty cell needs its delimiter too"
                                              : "a cell that holds the delimiter needs quotes");
    return false;
}

/* Files that were joined repeat their header. */
static bool repeats_header(const table_layout *layout, const csv_row *row)
{
    if (row->reach != layout->header.reach)
        return false;
    for (int64_t column = 0; column < row->reach; column++)
        if (!spans_equal(row->cells[column], layout->header.cells[column]))
            return false;
    return true;
}

static bool is_comment(const table_layout *layout, const csv_row *row)
{
    text_span first = row->cells[0];
    return first.length > 0 && first.text[0] == '#' &&
           (!has_right_length(layout, row) ||
            (layout->is_numeric[0] && first.length > 1 && first.text[1] == ' '));
}

/* Right under the header, dashes underline it, or stand among units for the columns that have none.
 * A short dash among words is a value, as in a table of + and -. */
static bool is_rule(const table_layout *layout, const csv_row *row)
{
    enum { LEAST_UNDERLINE = 3 };
    static const char *const units[] = {"$", "\u20AC", "\u00A3", "\u00A5", "%", NULL};
    if (!layout->header.cells || row->line != layout->first_line)
        return false;
    bool is_no_data = false;
    for (int64_t column = 0; column < MIN(row->reach, layout->cells); column++) {
        text_span cell = row->cells[column];
        size_t dashes = 0;
        while (dashes < cell.length && (cell.text[dashes] == '-' || cell.text[dashes] == '='))
            dashes++;
        if (dashes < cell.length && !span_is_word(cell, units))
            return false;
        is_no_data |= dashes >= LEAST_UNDERLINE || (cell.length > 0 && layout->is_numeric[column]);
    }
    return is_no_data && row->reach <= layout->cells;
}

static bool is_total(text_span cell)
{
    static const char *const colons[] = {":", NULL};
    static const char *const totals[] = {"total",  "totals", "grand total", "subtotal",
                                         "sum",    "summe",  "gesamt",      "totaal",
                                         "totale", "somme",  NULL};
    span_drop_suffix(&cell, colons);
    return span_is_word(cell, totals);
}

/* It starts with a word, and is a total, or a remark with little or nothing beside it. */
static bool may_be_footer(table_reader *reader, const csv_row *row)
{
    /* Also ratings, so they count only where no rating could stand. */
    static const char *const averages[] = {"average", "mean", "median", "min", "max", NULL};
    const table_layout *layout = reader->layout;
    int64_t column = 0;
    while (row->cells[column].length == 0)
        column++;
    text_span first = row->cells[column];
    bool is_whole = has_right_length(layout, row);
    bool is_set_apart = row->follows_blank || reader->held_count > 0;
    if (is_whole && row->reach == layout->width && is_digit(first.text[first.length - 1]))
        return false;
    if (is_total(first))
        return !reader->has_total_within;
    bool is_among_numbers = column < layout->cells && layout->is_numeric[column];
    if ((is_among_numbers || reader->held_count > 0) && span_is_word(first, averages))
        return true;
    if (layout->width == 1 || (is_whole && !is_among_numbers && !is_set_apart) ||
        (is_whole && row->reach == layout->width) || cell_is_number(first) ||
        cell_lacks_number(first))
        return false;
    int64_t filled = csv_row_filled(row);
    if (filled == 1)
        return true;
    /* A remark may hold a delimiter. A row that was cut short holds numbers. */
    for (column++; !is_set_apart && column < row->reach; column++)
        if (cell_is_number(row->cells[column]))
            return false;
    return !is_whole || is_among_numbers;
}

bool table_next(singa_scope *scope, table_reader *reader, csv_row *row)
{
    const table_layout *layout = reader->layout;
    if (reader->given_count > 0 && reader->given_count == reader->held_count)
        drop_held(reader);
    while (reader->given_count == 0) {
        if (!csv_next(scope, &reader->file, row))
            return false;
        if (row->line < layout->first_line || is_comment(layout, row) || is_rule(layout, row) ||
            repeats_header(layout, row))
            continue;
        bool is_data = reader->held_count == FOOTER_ROWS || !may_be_footer(reader, row);
        if (is_data && reader->held_count == 0)
            return check_length(scope, layout, row);
        reader->held[reader->held_count++] = csv_row_copy(scope, row);
        if (is_data)
            break;
    }
    if (failed(scope))
        return false;
    *row = reader->held[reader->given_count++];
    reader->has_total_within |= is_total(row->cells[0]);
    return check_length(scope, layout, row);
}

void table_report(const table_reader *reader)
{
    const table_layout *layout = reader->layout;
    if (layout->title_line > 0)
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: the table starts in line %" PRId64 "; what is above is left out",
                          layout->path,
                          layout->header.cells ? layout->header.line : layout->first_line);
    if (reader->held_count == 0)
        return;
    const text_span *first = reader->held[0].cells;
    while (first->length == 0)
        first++;
    singa_log_message(SINGA_LOG_WARNING,
                      "%s: the total or footer from line %" PRId64 " on (\"%s\") is left out",
                      layout->path, reader->held[0].line, excerpt_of(*first).text);
}
