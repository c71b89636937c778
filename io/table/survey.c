/* Tells numbers from categories, and decimal points from decimal commas, by what the cells hold. */
#include "schema.h"

#include <inttypes.h>
#include <stdlib.h>

/* So few different words are categories even if none recurs. */
enum { FEW_CATEGORIES = 10 };

enum { POINT, COMMA, MARK_COUNT };
static const char marks[MARK_COUNT] = {[POINT] = '.', [COMMA] = ','};

/* The first cell of some kind. Its line is 0 until there is one. */
typedef struct sighting {
    int64_t line;
    int64_t column;
    excerpt cell;
} sighting;

/* What numbers say about each mark. */
typedef struct mark_evidence {
    sighting as_decimal[MARK_COUNT]; /* 1.5, or 1,234,567 */
    sighting as_either[MARK_COUNT];  /* 1.234 */
    bool as_group[MARK_COUNT];       /* 1.234,5 */
} mark_evidence;

typedef struct column_tally {
    int64_t numbers;
    int64_t words;
    int64_t dates;
    int64_t placeholders; /* such as "none", which is a category unless it stands among numbers */
    bool has_fraction[MARK_COUNT];
    dictionary distinct_words;
    mark_evidence evidence;
} column_tally;

static void sight(sighting *first, const csv_row *row, int64_t column)
{
    if (first->line == 0)
        *first = (sighting){row->line, column, excerpt_of(row->cells[column])};
}

static bool tally_number(column_tally *tally, const csv_row *row, int64_t column)
{
    text_span cell = row->cells[column];
    bool holds[MARK_COUNT];
    for (int mark = 0; mark < MARK_COUNT; mark++)
        holds[mark] = memchr(cell.text, marks[mark], cell.length) != NULL;
    bool reads[MARK_COUNT];
    for (int mark = 0; mark < MARK_COUNT; mark++) {
        double value;
        reads[mark] = cell_read_number(cell, (number_style){marks[mark], true}, &value);
        tally->has_fraction[mark] |= reads[mark] && !is_whole_number(value);
    }
    for (int mark = 0; mark < MARK_COUNT; mark++) {
        if (reads[mark] && reads[!mark] && holds[mark])
            sight(&tally->evidence.as_either[mark], row, column);
        if (reads[mark] && !reads[!mark]) {
            sight(&tally->evidence.as_decimal[mark], row, column);
            tally->evidence.as_group[!mark] |= holds[!mark];
        }
    }
    return reads[POINT] || reads[COMMA];
}

static void tally_cell(singa_scope *scope, column_tally *tally, const csv_row *row, int64_t column)
{
    text_span cell = row->cells[column];
    /* Digits alone, which are most cells, say nothing of the mark. */
    double value;
    bool is_digits = read_short_number(cell.text, cell.length, '\0', &value);
    if (!is_digits && cell_lacks_name(cell))
        return;
    if (is_digits || tally_number(tally, row, column)) {
        tally->numbers++;
    } else if (cell_lacks_number(cell)) {
        tally->placeholders++;
        return;
    } else {
        tally->words++;
        tally->dates += cell_is_date(cell);
    }
    if (tally->words > 0 && tally->distinct_words.count <= MOST_FOUND_CATEGORIES)
        dictionary_add(scope, &tally->distinct_words, cell);
}

/* Returns whether it reached the end. */
static bool tally_rows(singa_scope *scope, const table_schema *schema, const table_layout *layout,
                       int64_t row_limit, column_tally *tallies)
{
    table_reader reader = table_open(scope, layout);
    csv_row row;
    int64_t rows = 0;
    for (; rows < row_limit && table_next(scope, &reader, &row); rows++) {
        for (int64_t index = 0; index < schema->count; index++) {
            const table_column *column = &schema->columns[index];
            if (column->source >= 0 && column->type != COLUMN_IGNORED)
                tally_cell(scope, &tallies[index], &row, column->source);
        }
    }
    table_close(&reader);
    if (rows == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has a header, but no rows of data");
    return rows < row_limit;
}

/* ---- The decimal mark ---- */

static void keep_earlier(sighting *first, const sighting *other)
{
    if (other->line > 0 && (first->line == 0 || other->line < first->line))
        *first = *other;
}

static mark_evidence gather_evidence(const table_schema *schema, const column_tally *tallies)
{
    mark_evidence all = {0};
    for (int64_t index = 0; index < schema->count; index++) {
        const table_column *column = &schema->columns[index];
        const column_tally *tally = &tallies[index];
        if (column->type == COLUMN_CATEGORY || column->type == COLUMN_CLASS ||
            tally->words > tally->numbers)
            continue;
        for (int mark = 0; mark < MARK_COUNT; mark++) {
            keep_earlier(&all.as_decimal[mark], &tally->evidence.as_decimal[mark]);
            keep_earlier(&all.as_either[mark], &tally->evidence.as_either[mark]);
            all.as_group[mark] |= tally->evidence.as_group[mark];
        }
    }
    return all;
}

static void fail_as_either(singa_scope *scope, const table_layout *layout, const sighting *cell,
                           int mark)
{
    table_fail(scope, layout, cell->line, cell->column,
               "the %s in \"%s\" may mark decimals or thousands; say which sign marks decimals "
               "with `decimal_mark` (--decimal-mark)",
               mark == POINT ? "point" : "comma", cell->cell.text);
}

/* Semicolons are what spreadsheets write where the comma marks decimals. */
static int choose_mark(singa_scope *scope, const table_schema *schema, const table_layout *layout,
                       const mark_evidence *seen, bool saw_all)
{
    const sighting *points = &seen->as_decimal[POINT];
    const sighting *commas = &seen->as_decimal[COMMA];
    bool has_semicolons = layout->delimiter == ';';
    if (points->line > 0 && commas->line > 0) {
        const sighting *first = commas->line < points->line ? commas : points;
        const sighting *second = first == commas ? points : commas;
        table_fail(scope, layout, second->line, second->column,
                   "\"%s\" has another decimal mark than \"%s\" in line %" PRId64
                   ", column %" PRId64
                   "; use one throughout, or name a column of codes in `categorical` "
                   "(--categorical)",
                   second->cell.text, first->cell.text, first->line, first->column + 1);
    }
    if (points->line > 0 || commas->line > 0) {
        int mark = commas->line > 0 ? COMMA : POINT;
        if (seen->as_either[!mark].line > 0 && !seen->as_group[!mark] &&
            (mark == COMMA || has_semicolons))
            fail_as_either(scope, layout, &seen->as_either[!mark], !mark);
        return mark;
    }
    int trained = schema->style.decimal_mark == ',' ? COMMA : POINT;
    if (schema->is_prepared && schema->delimiter == layout->delimiter &&
        (seen->as_either[!trained].line == 0 || schema->style.has_groups))
        return trained;
    if (seen->as_either[COMMA].line > 0)
        fail_as_either(scope, layout, &seen->as_either[COMMA], COMMA);
    else if (seen->as_either[POINT].line > 0 && has_semicolons)
        fail_as_either(scope, layout, &seen->as_either[POINT], POINT);
    else if (has_semicolons && !saw_all)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the first rows do not tell the decimal mark");
    return has_semicolons ? COMMA : POINT;
}

/* ---- The types ---- */

static void ignore(table_column *column, omission reason)
{
    column->type = COLUMN_IGNORED;
    column->reason = reason;
}

static void choose_input_type(singa_scope *scope, table_column *column, const column_tally *tally,
                              bool saw_all)
{
    int64_t distinct = tally->distinct_words.count;
    int64_t values = tally->numbers + tally->words;
    bool is_certain = true;
    if (values == 0) {
        ignore(column, OMITTED_EMPTY);
        is_certain = saw_all;
    } else if (tally->numbers >= tally->words) {
        column->type = COLUMN_NUMBER;
    } else if (2 * tally->dates > values) {
        ignore(column, OMITTED_DATES);
    } else if (distinct > MOST_FOUND_CATEGORIES ||
               (distinct > FEW_CATEGORIES && 2 * distinct > values + tally->placeholders)) {
        ignore(column, OMITTED_TEXT);
        is_certain = saw_all || distinct > MOST_FOUND_CATEGORIES;
    } else {
        column->type = COLUMN_CATEGORY;
    }
    if (!is_certain)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the first rows do not tell what %s holds",
                   column->name);
}

static void choose_label_type(table_column *column, const column_tally *tally, int mark)
{
    bool is_numeric = tally->numbers > 0 && tally->numbers >= tally->words;
    column->type = is_numeric && tally->has_fraction[mark] ? COLUMN_TARGET : COLUMN_CLASS;
    column->is_whole = is_numeric && column->type == COLUMN_CLASS;
}

void schema_survey(singa_scope *scope, table_schema *schema, const table_layout *layout,
                   char decimal_mark, int64_t row_limit)
{
    column_tally *tallies = allocate_zeroed(scope, schema->count, sizeof *tallies);
    if (!tallies)
        return;
    bool saw_all = tally_rows(scope, schema, layout, row_limit, tallies);
    mark_evidence seen = gather_evidence(schema, tallies);
    int mark =
        decimal_mark ? decimal_mark == ',' : choose_mark(scope, schema, layout, &seen, saw_all);
    bool has_groups = decimal_mark || seen.as_group[!mark] || seen.as_either[!mark].line > 0;
    schema->style = (number_style){marks[mark], has_groups};

    for (int64_t index = 0; index < schema->count; index++) {
        table_column *column = &schema->columns[index];
        column->is_guessed = column->type == COLUMN_ANY_INPUT || column->type == COLUMN_ANY_LABEL;
        if (column->type == COLUMN_ANY_INPUT)
            choose_input_type(scope, column, &tallies[index], saw_all);
        else if (column->type == COLUMN_ANY_LABEL)
            choose_label_type(column, &tallies[index], mark);
        dictionary_free(&tallies[index].distinct_words);
    }
    free(tallies);
}
