/* LIBSVM's text: a line has a label, perhaps "qid:N", pairs of "index:value", and a # comment. */
#include "libsvm.h"

#include "reader.h"
#include "table/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    QUOTED_BYTES = 40,
    BATCH_ENTRIES = 8192 /* that are stored at once, since that may write to the disk */
};

static const char query_prefix[] = "qid:";

typedef struct span {
    const char *start;
    const char *end;
} span;

static bool take(span *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if ((size_t)(text->end - text->start) < length || memcmp(text->start, prefix, length) != 0)
        return false;
    text->start += length;
    return true;
}

static span without_comment(span line)
{
    const char *comment = memchr(line.start, '#', line.end - line.start);
    take(&line, "\xef\xbb\xbf");
    return (span){line.start, comment ? comment : line.end};
}

static bool next_word(span *line, span *word)
{
    while (line->start < line->end && (*line->start == ' ' || *line->start == '\t'))
        line->start++;
    word->start = line->start;
    while (line->start < line->end && *line->start != ' ' && *line->start != '\t')
        line->start++;
    word->end = line->start;
    return word->start < word->end;
}

static bool take_whole_number(span *word, int64_t *number)
{
    const char *start = word->start;
    for (*number = 0; word->start < word->end && is_digit(*word->start); word->start++)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *word->start - '0', number))
            return false;
    return word->start > start && *number < INT64_MAX;
}

static bool is_number(span word, double *value)
{
    return scan_number(word.start, word.end, '.', value) == word.end && isfinite((float)*value);
}

static bool is_pair(span word, int64_t *index, double *value)
{
    return take_whole_number(&word, index) && take(&word, ":") && is_number(word, value);
}

bool libsvm_begins(const char *text, size_t bytes)
{
    for (const char *end = text + bytes; text < end;) {
        const char *stop = text;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        span line = without_comment((span){text, stop});
        span word;
        double value;
        int64_t index;
        if (next_word(&line, &word) && !is_number(word, &value))
            return false;
        /* A log may start with a number and a time of day, but then goes on in words. */
        if (next_word(&line, &word))
            return (take(&word, query_prefix) || is_pair(word, &index, &value)) &&
                   (!next_word(&line, &word) || is_digit(*word.start));
        text = stop + (stop < end);
    }
    return false;
}

/* ---- Parsing ---- */

typedef struct parser {
    libsvm_table table;
    int least_index;
    byte_buffer batch;
    int64_t batch_count;
} parser;

static void fail_word(singa_scope *scope, span word, const char *complaint)
{
    size_t length = word.end - word.start;
    if (memchr(word.start, 0, length))
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is binary or UTF-16, and not plain text");
    singa_fail(scope, SINGA_ERROR_FORMAT, "\"%.*s\" %s", (int)MIN(length, QUOTED_BYTES), word.start,
               complaint);
}

static void store(singa_scope *scope, byte_buffer *list, int64_t place, const void *item,
                  size_t size)
{
    if (buffer_reserve(scope, list, (place + 1) * size))
        memcpy(list->data + place * size, item, size);
}

static void parse_query(singa_scope *scope, libsvm_table *table, span *line)
{
    span rest = *line;
    span word;
    next_word(&rest, &word);
    span number = word;
    bool has_query = take(&number, query_prefix);
    if (table->rows == 0)
        table->has_queries = has_query;
    if (has_query != table->has_queries)
        singa_fail(scope, SINGA_ERROR_FORMAT, "either every sample has a qid, or none has");
    if (!has_query)
        return;
    int64_t query;
    if (!take_whole_number(&number, &query) || number.start != number.end)
        fail_word(scope, word, "needs a whole number");
    store(scope, &table->queries, table->rows, &query, sizeof query);
    *line = rest;
}

static void parse_pairs(singa_scope *scope, parser *state, span line)
{
    libsvm_table *table = &state->table;
    int64_t previous = -1;
    for (span word; !failed(scope) && next_word(&line, &word);) {
        int64_t index;
        double value;
        if (!is_pair(word, &index, &value)) {
            fail_word(scope, word, "is not an index, a colon and a finite number, as in 3:0.5");
            return;
        }
        if (index <= previous)
            fail_word(scope, word, "is out of order: a line's indices must increase");
        if (index < state->least_index)
            fail_word(scope, word, "has index 0, but the indices count from 1");
        store(scope, &state->batch, state->batch_count++, &(libsvm_entry){index, (float)value},
              sizeof(libsvm_entry));
        table->columns = MAX(table->columns, index + 1);
        table->base = MIN(table->base, index);
        previous = index;
    }
}

static void parse_line(singa_scope *scope, parser *state, span line)
{
    libsvm_table *table = &state->table;
    span word;
    double label = 0;
    if (!next_word(&line, &word))
        return;
    if (!is_number(word, &label))
        fail_word(scope, word,
                  memchr(word.start, ',', word.end - word.start)
                      ? "is not one number: several labels and decimal commas are not supported"
                      : "is not a label, which is a finite number");
    store(scope, &table->labels, table->rows, &label, sizeof label);
    parse_query(scope, table, &line);
    parse_pairs(scope, state, line);
    int64_t end = table->entries.count + state->batch_count;
    store(scope, &table->offsets, ++table->rows, &end, sizeof end);
}

static void store_batch(singa_scope *scope, parser *state)
{
    if (!failed(scope))
        rows_append(scope, &state->table.entries, state->batch.data, state->batch_count);
    state->batch_count = 0;
}

libsvm_table libsvm_parse(singa_scope *scope, singa_reader *lines, int base, uint64_t memory_limit)
{
    parser state = {{.base = base != 0, .entries = rows_create(sizeof(libsvm_entry), memory_limit)},
                    .least_index = base};
    store(scope, &state.table.offsets, 0, &(int64_t){0}, sizeof(int64_t));
    for (const singa_record *line; (line = singa_reader_next(scope, lines));) {
        const char *text = line->value;
        /* A comment would swallow the samples after it. */
        if (memchr(text, '\r', line->value_bytes))
            singa_fail(scope, SINGA_ERROR_FORMAT, CR_ALONE);
        parse_line(scope, &state, without_comment((span){text, text + line->value_bytes}));
        singa_fail_context(scope, "%s: line %" PRId64, lines->name, lines->index);
        if (state.batch_count >= BATCH_ENTRIES)
            store_batch(scope, &state);
    }
    store_batch(scope, &state);
    free(state.batch.data);
    state.table.columns = MAX(state.table.columns - state.table.base, 0);
    return state.table;
}

void libsvm_free(libsvm_table *table)
{
    free(table->offsets.data);
    rows_free(&table->entries);
    free(table->labels.data);
    free(table->queries.data);
}

static singa_sparse as_matrix(singa_scope *scope, const libsvm_table *table, int64_t columns)
{
    const libsvm_entry *entries = (const libsvm_entry *)table->entries.memory.data;
    int64_t count = table->entries.count;
    int64_t *indices = allocate_zeroed(scope, count, sizeof *indices);
    float *values = allocate_zeroed(scope, count, sizeof *values);
    for (int64_t entry = 0; indices && values && entry < count; entry++) {
        indices[entry] = entries[entry].index - table->base;
        values[entry] = entries[entry].value;
    }
    singa_sparse matrix = singa_sparse_csr(
        scope, SINGA_SHAPE(table->rows, columns), (const int64_t *)table->offsets.data, indices,
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(count), values));
    free(values);
    free(indices);
    return matrix;
}

singa_libsvm singa_libsvm_read(singa_scope *scope, singa_reader *lines,
                               const singa_libsvm_options *options)
{
    singa_libsvm_options chosen = SINGA_LIBSVM_DEFAULTS;
    singa_merge_options(scope, &chosen, options);
    if (chosen.base < -1 || chosen.base > 1 || chosen.columns < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "LIBSVM: the base must be -1, 0 or 1, and the columns not negative");
    if (given(scope, lines, "the reader") && singa_reader_format(lines) != SINGA_RECORDS_LINES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: LIBSVM needs a reader of lines", lines->name);
    if (!lines || failed(scope))
        return (singa_libsvm){0};
    libsvm_table table = libsvm_parse(scope, lines, chosen.base, UINT64_MAX);
    if (chosen.columns > 0 && table.columns > chosen.columns)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: it has %" PRId64 " columns, not %" PRId64,
                   lines->name, table.columns, chosen.columns);
    singa_libsvm result = {0};
    singa_shape rows = SINGA_SHAPE(table.rows);
    result.labels = singa_tensor_from(scope, SINGA_FLOAT64, rows, table.labels.data);
    if (table.has_queries)
        result.queries = singa_tensor_from(scope, SINGA_INT64, rows, table.queries.data);
    result.samples = as_matrix(scope, &table, MAX(chosen.columns, table.columns));
    libsvm_free(&table);
    return failed(scope) ? (singa_libsvm){0} : result;
}
