/* Finds the header and the first row of data among a file's first rows. */
#include "cell.h"
#include "dialect.h"
#include "table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* NumPy writes the header as a comment. */
static const char *const comment_marks[] = {"# ", NULL};

typedef struct search {
    const opening *start;
    const header_hints *hints;
    int64_t reach; /* the farthest of the rows with the usual number of cells */
    int64_t used_columns;
    int64_t numeric_columns;
    bool *is_numeric;
} search;

/* A row's cells in the numeric columns. */
typedef struct row_content {
    int64_t numbers;
    int64_t words;
    int64_t first_word;
} row_content;

static bool fits(const search *find, const csv_row *row)
{
    return row->count >= find->reach && row->reach <= find->start->cells;
}

static bool is_full(const search *find, const csv_row *row)
{
    return 2 * csv_row_filled(row) > find->used_columns;
}

static bool has_number(const csv_row *row)
{
    for (int64_t column = 0; column < row->reach; column++)
        if (cell_is_number(row->cells[column]))
            return true;
    return false;
}

/* Words count from the first number on, so that titles and the header have no say. */
static void find_numeric_columns(search *find)
{
    const opening *start = find->start;
    int first = 0;
    while (first < start->count &&
           (start->rows[first].count != start->cells || !has_number(&start->rows[first])))
        first++;
    for (int64_t column = 0; column < start->cells; column++) {
        int numbers = 0;
        int words = 0;
        bool is_used = false;
        for (int index = 0; index < start->count; index++) {
            if (start->rows[index].count != start->cells)
                continue;
            text_span cell = start->rows[index].cells[column];
            is_used |= cell.length > 0;
            if (index >= first && cell_is_number(cell))
                numbers++;
            else if (index >= first && !cell_lacks_number(cell))
                words++;
        }
        find->is_numeric[column] = numbers > 0 && numbers >= words;
        find->numeric_columns += find->is_numeric[column];
        find->used_columns += is_used;
        find->reach = is_used ? column + 1 : find->reach;
    }
}

static row_content content_of(const search *find, const csv_row *row)
{
    row_content content = {0};
    for (int64_t column = 0; column < MIN(row->reach, find->reach); column++) {
        if (!find->is_numeric[column] || cell_lacks_number(row->cells[column]))
            continue;
        if (cell_is_number(row->cells[column]))
            content.numbers++;
        else if (content.words++ == 0)
            content.first_word = column;
    }
    return content;
}

static bool recurs(const search *find, const csv_row *row, int64_t column, text_span cell)
{
    const csv_row *end = find->start->rows + find->start->count;
    for (const csv_row *other = row + 1; other < end; other++)
        if (column < other->count && spans_equal(other->cells[column], cell))
            return true;
    return false;
}

/* Beside numbers, a lone y is rather a yes, and the 3 that names the label is rather its place. */
static int64_t count_expected_names(singa_scope *scope, const search *find, const csv_row *row)
{
    bool has_numbers = content_of(find, row).numbers > 0;
    int64_t found = 0;
    bool has_lone_name = false; /* if all of them come again below, they are data */
    for (int64_t column = 0; column < row->reach; column++) {
        text_span cell = row->cells[column];
        if (column == 0 && find->hints->are_trained)
            span_drop_prefix(&cell, comment_marks);
        double number;
        bool is_place = cell_read_number(cell, (number_style){'.', false}, &number) &&
                        number <= (double)find->start->cells;
        if (is_place || (cell.length == 1 && has_numbers))
            continue;
        char *name = fold_name(scope, cell);
        if (name && dictionary_find(&find->hints->names, span_of(name)) >= 0) {
            found++;
            has_lone_name |= !recurs(find, row, column, cell);
        }
        free(name);
    }
    return has_lone_name ? found : 0;
}

typedef struct number_run {
    int64_t length; /* 0 unless each of the row's numbers is whole, and one more than the last */
    double first;
    bool has_fraction;
} number_run;

static number_run run_of(const search *find, const csv_row *row)
{
    number_run run = {0};
    bool counts_up = true;
    for (int64_t column = 0; column < MIN(row->reach, find->reach); column++) {
        text_span cell = row->cells[column];
        double value;
        if (!find->is_numeric[column] || !cell_is_number(cell))
            continue;
        bool is_whole = scan_number(cell.text, cell.text + cell.length, '\0', &value) ==
                        cell.text + cell.length;
        run.has_fraction |= !is_whole;
        if (is_whole && run.length == 0)
            run.first = value;
        counts_up &= is_whole && value == run.first + (double)run.length;
        run.length++;
    }
    run.length = counts_up ? run.length : 0;
    return run;
}

/* pandas numbers columns that have no names from 0, and people name columns by years. */
static bool is_numbered_header(singa_scope *scope, const search *find, const csv_row *row)
{
    if (row + 1 == find->start->rows + find->start->count)
        return false;
    number_run run = run_of(find, row);
    number_run next = run_of(find, row + 1);
    if (run.length > 0 && run.first == 0 && row->cells[0].length == 0 && find->is_numeric[0])
        return true;
    if (run.length < 3 || next.length > 0)
        return false;
    bool is_like_pandas = run.first == 0 && next.has_fraction;
    if (is_like_pandas == find->hints->is_only_matrix)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "line %" PRId64
                   ", column 1: this row counts up from %.0f, so it may be a header "
                   "or data; give the columns names that are not numbers, in its place or above it",
                   row->line, run.first);
    return is_like_pandas;
}

/* The first full row without a word among its numbers. In a table of words, the first full row. */
static const csv_row *find_plain_row(const search *find)
{
    const csv_row *row = find->start->rows;
    for (; row < find->start->rows + find->start->count - 1; row++) {
        row_content content = content_of(find, row);
        if (fits(find, row) && is_full(find, row) && content.words == 0 &&
            (content.numbers > 0 || find->numeric_columns == 0))
            break;
    }
    return row;
}

static bool is_unlike_its_columns(singa_scope *scope, const search *find, const csv_row *row)
{
    if (find->numeric_columns == 0) {
        int64_t repeats = 0;
        bool has_name = !find->hints->is_only_matrix;
        for (int64_t column = 0; column < row->reach; column++) {
            repeats +=
                row->cells[column].length > 0 && recurs(find, row, column, row->cells[column]);
            has_name |= !cell_lacks_number(row->cells[column]);
        }
        return has_name && repeats == 0 && !find->hints->is_unlikely;
    }
    row_content content = content_of(find, row);
    if (content.words == 0)
        return is_numbered_header(scope, find, row);
    if (content.words <= content.numbers)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "line %" PRId64 ", column %" PRId64 ": \"%s\" is not a number, but others in "
                   "this row are, so it may be a header or data; correct the cell, or give the "
                   "label column by its name (`label`, --label)",
                   row->line, content.first_word + 1,
                   excerpt_of(row->cells[content.first_word]).text);
    return true;
}

/* The best of the rows down to the first plain one: the fullest, and then the first in its block.
 */
static const csv_row *find_header(singa_scope *scope, const search *find)
{
    const csv_row *plain = find_plain_row(find);
    const csv_row *best = NULL;
    int64_t best_rank = 0;
    bool best_is_named = false;
    for (const csv_row *row = find->start->rows; row <= plain; row++) {
        if (!fits(find, row))
            continue;
        int64_t names = count_expected_names(scope, find, row);
        bool is_named = names > 0;
        bool is_worded = content_of(find, row).words > 0;
        if (!is_named && (!is_full(find, row) || (best && !is_worded)))
            continue;
        int64_t rank = 2 * csv_row_filled(row) + is_named;
        /* Every name of the model's is needed, so those count for more than fullness. */
        if (find->hints->are_trained)
            rank += 2 * (find->start->cells + 1) * names;
        if (rank > best_rank ||
            (rank == best_rank && (row->follows_blank || find->used_columns == 1))) {
            best = row;
            best_rank = rank;
            best_is_named = is_named;
        }
    }
    return best && (best_is_named || is_unlike_its_columns(scope, find, best)) ? best : NULL;
}

/* Without a header. What comes before must look like a title, lest data or a header be lost. */
static const csv_row *find_first_data(singa_scope *scope, const search *find)
{
    const csv_row *plain = find_plain_row(find);
    const csv_row *row = find->start->rows;
    for (; row < plain; row++) {
        row_content content = content_of(find, row);
        if (content.numbers > 0 && content.words == 0)
            break;
        if (fits(find, row) && content.words == 0 && is_full(find, row))
            break;
        bool is_comment = row->cells[0].length > 0 && *row->cells[0].text == '#';
        if (!fits(find, row) && is_full(find, row) && !is_comment && !row[1].follows_blank)
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "line %" PRId64 ", column %" PRId64 ": this row has %" PRId64
                       " cells, but those below have %" PRId64 "; a header needs a name for each "
                       "column, and a title a blank line after it",
                       row->line, MIN(row->count, find->reach) + 1, row->count, find->start->cells);
    }
    return row;
}

static void name_columns(singa_scope *scope, table_layout *layout)
{
    for (int64_t column = 0; column < layout->width && !failed(scope); column++) {
        text_span name = column < layout->header.reach ? layout->header.cells[column] : span_of("");
        if (column == 0)
            span_drop_prefix(&name, comment_marks);
        char *made_up = format_text(scope, "column %" PRId64, column + 1);
        if (!made_up)
            return;
        int64_t first =
            dictionary_add(scope, &layout->names, name.length ? name : span_of(made_up));
        free(made_up);
        /* The tally of a name counts its repeats. */
        while (first >= 0 && layout->names.count <= column && !failed(scope)) {
            dictionary_entry *entry = &layout->names.entries[first];
            made_up = format_text(scope, "%s (%" PRId64 ")", entry->word.text, ++entry->tally + 1);
            if (made_up)
                dictionary_add(scope, &layout->names, span_of(made_up));
            free(made_up);
        }
    }
}

static void settle(singa_scope *scope, const search *find, table_layout *layout)
{
    const opening *start = find->start;
    const csv_row *header = find_header(scope, find);
    const csv_row *first = header ? header : find_first_data(scope, find);
    const csv_row *end = start->rows + start->count;
    layout->first_line = first->line + (header != NULL);
    layout->title_line = first > start->rows ? start->rows[0].line : 0;
    if (header)
        layout->header = csv_row_copy(scope, header);

    int usual = 0;
    layout->width = MAX(layout->header.reach, 1);
    for (const csv_row *row = first; row < end; row++) {
        usual += row->count == start->cells;
        if (row->count == start->cells)
            layout->width = MAX(layout->width, row->reach);
    }
    layout->is_regular =
        layout->width > 1 && usual > 2 && 4 * usual >= 3 * (end - first) &&
        2 * usual > start->count &&
        (find->numeric_columns > 0 || count_expected_names(scope, find, first) > 0);
    name_columns(scope, layout);
}

table_layout layout_find(singa_scope *scope, const char *path, const header_hints *hints)
{
    opening start;
    opening_read(scope, path, &start);
    table_layout layout = {.path = path, .delimiter = start.delimiter, .cells = start.cells};
    layout.is_numeric = allocate_zeroed(scope, start.cells, sizeof *layout.is_numeric);
    if (layout.is_numeric) {
        search find = {.start = &start, .hints = hints, .is_numeric = layout.is_numeric};
        find_numeric_columns(&find);
        settle(scope, &find, &layout);
    }
    opening_free(&start);
    return layout;
}

void layout_free(table_layout *layout)
{
    free(layout->header.cells);
    dictionary_free(&layout->names);
    free(layout->is_numeric);
}
