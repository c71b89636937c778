/* Splits decoded text into rows and cells. A row that runs off the buffer is split again once more
 * has been read, so the text is changed only when its row is whole. */
#include "fields.h"
#include "number.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* An unclosed quote would otherwise draw the whole file into memory. */
enum { MAX_ROW_BYTES = 64 << 20 };

/* Cells' ends are looked for in blocks, with a bit for each byte. Line feeds after the text end
 * every search, and make it safe to read a whole block. */
enum { BLOCK_BYTES = 64, GUARD_BYTES = BLOCK_BYTES };

typedef char byte_vector __attribute__((vector_size(16)));

/* One attempt at a row. */
typedef struct splitter {
    const char *at;
    const char *end;
    char delimiter;
    bool has_ended;
    int64_t first_untidy; /* the cells from here to the last may be quoted or padded */
    int64_t last_untidy;
    int64_t inner_lines;
    int64_t count;
} splitter;

static int64_t count_line_ends(const char *text, const char *end)
{
    int64_t count = 0;
    for (; text < end; text++)
        count += *text == '\n' || (*text == '\r' && (text + 1 == end || text[1] != '\n'));
    return count;
}

/* Doubles what is left of the text, so that a long row is split only a few times. */
static void refill(singa_scope *scope, csv_reader *reader)
{
    size_t left = reader->length - reader->position;
    if (left > 0)
        memmove(reader->text.data, reader->text.data + reader->position, left);
    reader->position = 0;
    reader->length = left;
    size_t got = 0;
    /* Whole rows are delivered before a read that may fail. */
    while (!reader->has_ended && (got == 0 || (left > DECODED_CHUNK_BYTES && got < left))) {
        char *text = buffer_reserve(scope, &reader->text,
                                    reader->length + DECODED_CHUNK_BYTES + GUARD_BYTES);
        if (!text)
            return;
        size_t made = decoder_read(scope, reader->decoder, text + reader->length);
        reader->has_ended = made == 0;
        reader->length += made;
        got += made;
        memset(text + reader->length, '\n', GUARD_BYTES);
        if (failed(scope))
            singa_fail_context(scope, "line %" PRId64,
                               reader->line + count_line_ends(text, text + reader->length));
    }
}

static void read_first_line(singa_scope *scope, csv_reader *reader)
{
    static const char *const marks[] = {"\uFEFF", NULL};
    static const char *const declarations[] = {"sep=", "SEP=", "Sep=", "\"sep=", NULL};
    refill(scope, reader);
    if (failed(scope))
        return;
    const char *text = (const char *)reader->text.data;
    text_span rest = {text, reader->length};
    while (span_drop_prefix(&rest, marks))
        reader->position = rest.text - text;
    if (span_drop_prefix(&rest, declarations) && rest.length > 0 &&
        strchr(",;\t|:^~ ", *rest.text)) {
        reader->delimiter = *rest.text;
        reader->position = rest.text - text + strcspn(rest.text, "\r\n");
    }
}

csv_reader csv_open(singa_scope *scope, const char *path, char delimiter)
{
    csv_reader reader = {.decoder = decoder_open(scope, path), .delimiter = delimiter, .line = 1};
    if (reader.decoder)
        read_first_line(scope, &reader);
    return reader;
}

void csv_close(csv_reader *reader)
{
    decoder_close(reader->decoder);
    free(reader->text.data);
    free(reader->cells.data);
    *reader = (csv_reader){0};
}

/* A bit for each delimiter and line end in the block. */
static inline uint64_t find_cell_ends(const char *block, char delimiter)
{
    uint64_t ends = 0;
#pragma GCC unroll 4
    for (size_t offset = 0; offset < BLOCK_BYTES; offset += sizeof(byte_vector)) {
        byte_vector bytes;
        memcpy(&bytes, block + offset, sizeof bytes);
        byte_vector found = (byte_vector)((bytes == delimiter) | (bytes == '\n') | (bytes == '\r'));
        /* Each byte keeps a bit of its own, and the product gathers them in the top byte. */
#pragma GCC unroll 2
        for (size_t half = 0; half < sizeof found; half += WORD_BYTES) {
            uint64_t bits = load_word((const char *)&found + half) & 0x8040201008040201u;
            ends |= bits * EACH_BYTE(1) >> 56 << (offset + half);
        }
    }
    return ends;
}

static const char *find_cell_end(const char *at, char delimiter)
{
    while (*at != delimiter && *at != '\n' && *at != '\r')
        at++;
    return at;
}

/* Returns the end of the quoted cell that starts at `quote`, or the text's end if more is needed.
 */
static const char *pass_quoted(singa_scope *scope, splitter *split, const char *quote)
{
    const char *close = quote - 1;
    do
        close = memchr(close + 2, '"', split->end - (close + 2));
    while (close && close[1] == '"');
    if (!close) {
        if (split->has_ended || split->end - quote > MAX_ROW_BYTES)
            singa_fail(scope, SINGA_ERROR_FORMAT, "a quote opens this cell and is never closed");
        return split->end;
    }
    const char *stop = find_cell_end(close + 1, split->delimiter);
    if (stop > close + 1 && (stop < split->end || split->has_ended) &&
        find_cell_end(quote, split->delimiter) < close &&
        span_trim((text_span){close + 1, stop - (close + 1)}).length > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "a quote opens this cell, but text follows the quote that closes it; within "
                   "quotes, a quote is written twice");
    split->inner_lines += count_line_ends(quote, close);
    return stop;
}

/* Of a cell's first or last byte: it is no part of a quote or of padding. */
static bool is_plain(unsigned char byte)
{
    return byte > '"' && byte < 0x80;
}

/* For a cell that starts or ends with padding, a quote or a letter beyond ASCII. */
static const char *pass_unusual(singa_scope *scope, splitter *split, const char **start)
{
    while (**start == ' ')
        ++*start;
    if (**start == '"')
        return pass_quoted(scope, split, *start);
    const char *stop = find_cell_end(*start, split->delimiter);
    text_span cell = span_trim((text_span){*start, stop - *start});
    return cell.length > 0 && *cell.text == '"' ? pass_quoted(scope, split, cell.text) : stop;
}

/* Makes room for all the cells that can end in a block. */
static text_span *reserve_cells(singa_scope *scope, byte_buffer *storage, int64_t count)
{
    size_t bytes = (count + BLOCK_BYTES) * sizeof(text_span);
    if (count < MAX_COLUMNS)
        return bytes <= storage->capacity ? (text_span *)storage->data
                                          : buffer_reserve(scope, storage, bytes);
    singa_fail(scope, SINGA_ERROR_FORMAT, "a row may have %d cells at most", MAX_COLUMNS);
    return NULL;
}

/* Stops at the row's line end. */
static void split_cells(singa_scope *scope, splitter *split, byte_buffer *storage)
{
    const char delimiter = split->delimiter;
    const char *stop = split->at - 1;
    const char *block = NULL;
    uint64_t ends = 0; /* those after `stop` in the block */
    text_span *cells = NULL;
    int64_t count = 0;
    do {
        const char *start = stop + 1;
        if (ends == 0) {
            for (block = start; (ends = find_cell_ends(block, delimiter)) == 0;)
                block += BLOCK_BYTES;
            cells = reserve_cells(scope, storage, count);
            if (!cells)
                break;
        }
        stop = block + __builtin_ctzll(ends);
        ends &= ends - 1;
        if (stop > start ? !is_plain(*start) || !is_plain(stop[-1]) : delimiter == ' ') {
            const char *padded = start;
            const char *real_stop = pass_unusual(scope, split, &padded);
            ends = real_stop == stop ? ends : 0;
            start = padded;
            stop = real_stop;
            if (failed(scope) || (delimiter == ' ' && stop == start))
                break;
            split->first_untidy = MIN(split->first_untidy, count);
            split->last_untidy = count;
        }
        cells[count++] = (text_span){start, stop - start};
    } while (*stop == delimiter);
    split->at = stop;
    split->count = count;
}

/* Text after a closing quote, as in `"Iris" data`, shows that the quotes are part of the text. */
static text_span tidy(text_span cell)
{
    if (cell.length == 0 || (is_plain(cell.text[0]) && is_plain(cell.text[cell.length - 1])))
        return cell;
    cell = span_trim(cell);
    if (cell.length < 2 || cell.text[0] != '"' || cell.text[cell.length - 1] != '"')
        return cell;
    char *start = (char *)cell.text + 1;
    const char *end = cell.text + cell.length - 1;
    char *to = start;
    for (const char *from = start; from < end; from++) {
        bool is_pair = (from[0] == '"' && from[1] == '"') || (from[0] == '\r' && from[1] == '\n');
        from += is_pair && from + 1 < end;
        *to++ = (char)(*from == '\r' ? '\n' : *from);
    }
    return span_trim((text_span){start, to - start});
}

/* Returns false if the text ran out first, or after an error. */
static bool split_row(singa_scope *scope, csv_reader *reader, csv_row *row)
{
    const char *text = (const char *)reader->text.data;
    splitter split = {
        .at = text + reader->position,
        .end = text + reader->length,
        .delimiter = reader->delimiter,
        .has_ended = reader->has_ended,
        .first_untidy = INT64_MAX,
    };
    split_cells(scope, &split, &reader->cells);
    /* After an error, `at` may lie before the text. */
    bool is_whole =
        !failed(scope) && (split.has_ended || split.at + (*split.at == '\r') < split.end);
    if (!is_whole && reader->length - reader->position > 2 * (size_t)MAX_ROW_BYTES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "a row may have %d MiB at most", MAX_ROW_BYTES >> 20);
    if (failed(scope)) {
        singa_fail_context(scope, "line %" PRId64 ", column %" PRId64, reader->line,
                           split.count + 1);
        return false;
    }
    if (!is_whole)
        return false;

    row->cells = (text_span *)reader->cells.data;
    row->count = split.count;
    row->line = reader->line;
    for (int64_t column = split.first_untidy; column <= split.last_untidy; column++)
        row->cells[column] = tidy(row->cells[column]);
    row->reach = row->count;
    while (row->reach > 0 && row->cells[row->reach - 1].length == 0)
        row->reach--;

    split.at += split.at[0] == '\r' && split.at[1] == '\n';
    reader->position = split.at < split.end ? (size_t)(split.at + 1 - text) : reader->length;
    reader->line += split.inner_lines + 1;
    return true;
}

bool csv_next(singa_scope *scope, csv_reader *reader, csv_row *row)
{
    row->follows_blank = false;
    while (!failed(scope) && (reader->position < reader->length || !reader->has_ended)) {
        if (!split_row(scope, reader, row))
            refill(scope, reader);
        else if (row->reach > 0)
            return true;
        else
            row->follows_blank = true;
    }
    return false;
}

csv_row csv_row_copy(singa_scope *scope, const csv_row *row)
{
    size_t bytes = row->count * sizeof *row->cells + GUARD_BYTES;
    for (int64_t column = 0; column < row->count; column++)
        bytes += row->cells[column].length;
    csv_row copy = *row;
    copy.cells = allocate_zeroed(scope, bytes, 1);
    if (!copy.cells)
        return (csv_row){0};
    char *text = (char *)(copy.cells + row->count);
    for (int64_t column = 0; column < row->count; column++) {
        copy.cells[column] = (text_span){text, row->cells[column].length};
        text = mempcpy(text, row->cells[column].text, row->cells[column].length);
    }
    return copy;
}

int64_t csv_row_filled(const csv_row *row)
{
    int64_t filled = 0;
    for (int64_t column = 0; column < row->reach; column++)
        filled += row->cells[column].length > 0;
    return filled;
}
