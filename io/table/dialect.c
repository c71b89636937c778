/* Chooses the delimiter: the one that gives the most rows of one length, and numbers in them. */
#include "dialect.h"
#include "cell.h"

#include <stdlib.h>

/* A tie goes to the first: text and numbers hold commas more often than they hold the others. */
static const char delimiters[] = {'\t', ';', '|', ',', ' '};

/* Very long rows are fewer. */
enum { OPENING_BYTES = 1 << 20, FEWEST_OPENING_ROWS = 8 };

void opening_free(opening *start)
{
    for (int index = 0; index < start->count; index++)
        free(start->rows[index].cells);
    start->count = 0;
}

static void read_rows(singa_scope *scope, const char *path, char delimiter, opening *start)
{
    csv_reader reader = csv_open(scope, path, delimiter);
    *start = (opening){.delimiter = reader.delimiter, .cells = 1};
    size_t bytes = 0;
    csv_row row;
    while (start->count < OPENING_ROWS &&
           (bytes < OPENING_BYTES || start->count < FEWEST_OPENING_ROWS) &&
           csv_next(scope, &reader, &row)) {
        start->rows[start->count++] = csv_row_copy(scope, &row);
        bytes +=
            row.cells[row.count - 1].text - row.cells[0].text + row.cells[row.count - 1].length;
    }
    csv_close(&reader);
}

static double share_of_numbers(const csv_row *row)
{
    int64_t numbers = 0;
    for (int64_t column = 0; column < row->reach; column++)
        numbers += cell_is_number(row->cells[column]);
    return (double)numbers / (double)csv_row_filled(row);
}

/* Sets the usual number of cells. Returns how well the delimiter does: 0 if it divides nothing. */
static double judge(opening *start)
{
    double weights[OPENING_ROWS];
    int undivided = 0;
    for (int index = 0; index < start->count; index++) {
        double share = share_of_numbers(&start->rows[index]);
        /* Spaces divide any prose, so they count only between numbers. */
        weights[index] = start->delimiter != ' ' || share > 0.5 ? 1 + share : 0;
        undivided += start->rows[index].count == 1 && share > 0;
    }
    double best = 0;
    for (int index = 0; index < start->count; index++) {
        int64_t cells = start->rows[index].count;
        double score = 0;
        int rows = 0;
        for (int other = 0; other < start->count; other++) {
            score += start->rows[other].count == cells ? weights[other] : 0;
            rows += start->rows[other].count == cells;
        }
        /* A comma in the title does not divide a column of numbers. */
        if (cells > 1 && score > best && (rows > 1 || undivided < 2)) {
            best = score;
            start->cells = cells;
        }
    }
    return best;
}

void opening_read(singa_scope *scope, const char *path, opening *best)
{
    *best = (opening){0};
    double best_score = 0;
    for (size_t index = 0; index < sizeof delimiters && !failed(scope); index++) {
        opening tried;
        read_rows(scope, path, delimiters[index], &tried);
        if (singa_scope_status(scope) == SINGA_ERROR_FORMAT)
            singa_scope_clear_error(scope);
        /* "1 234" is one number, so spaces are the last resort. */
        double score =
            failed(scope) || (tried.delimiter == ' ' && best_score > 0) ? 0 : judge(&tried);
        if (score > best_score) {
            opening_free(best);
            *best = tried;
            best_score = score;
        } else {
            opening_free(&tried);
        }
    }
    if (best_score > 0 || failed(scope))
        return;
    read_rows(scope, path, ',', best);
    if (best->count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is empty");
}
