/* A text file as blocks of whole lines. */
#include "blocks.h"

#include <stdlib.h>
#include <sys/param.h>

/* Gzip's magic number, or a byte-order mark or the zero bytes of a wide encoding. */
static bool needs_decoder(const char *path)
{
    uint8_t head[2];
    return read_file_head(path, head, sizeof head) == sizeof head &&
           (memcmp(head, "\x1F\x8B", 2) == 0 || head[0] >= 0xFE || !head[0] || !head[1]);
}

void blocks_open(singa_scope *scope, block_reader *reader, const char *path)
{
    *reader = (block_reader){.source = source_from_file(scope, path)};
    reader->stream = stream_from_range(&reader->source, 0, reader->source.size);
    reader->rest = allocate_zeroed(scope, BLOCK_MOST_BYTES, 1);
    if (needs_decoder(path))
        reader->decoder = decoder_open(scope, path);
}

void blocks_close(block_reader *reader)
{
    decoder_close(reader->decoder);
    source_close(&reader->source);
    free(reader->rest);
}

/* Where a part begins: after the first line feed from its even share on. */
static uint64_t find_cut(singa_scope *scope, block_reader *reader, int part, int parts)
{
    uint64_t size = reader->source.size;
    if (part == 0 || part == parts)
        return part == 0 ? reader->start : size;
    uint64_t position = reader->start + (size - reader->start) / parts * part;
    byte_stream stream = stream_from_range(&reader->source, position, size - position);
    char chunk[4096];
    for (size_t got; (got = stream_read_some(scope, &stream, chunk, sizeof chunk)) > 0;) {
        const char *end = memchr(chunk, '\n', got);
        if (end)
            return position + (end + 1 - chunk);
        position += got;
    }
    return size;
}

void blocks_narrow(singa_scope *scope, block_reader *reader, uint64_t start, int part, int parts)
{
    reader->start = reader->decoder ? start : MIN(start, reader->source.size);
    if (reader->decoder)
        return;
    reader->position = find_cut(scope, reader, part, parts);
    uint64_t end = find_cut(scope, reader, part + 1, parts);
    reader->stream = stream_from_range(&reader->source, reader->position, end - reader->position);
}

/* Returns less than BLOCK_BYTES only at the end or after an error. */
static size_t fill(singa_scope *scope, block_reader *reader, char *text)
{
    size_t length = reader->rest_length;
    memcpy(text, reader->rest, length);
    for (size_t got = 1; got > 0 && length < BLOCK_BYTES; length += got)
        got = reader->decoder
                  ? decoder_read(scope, reader->decoder, text + length)
                  : stream_read_some(scope, &reader->stream, text + length, BLOCK_BYTES - length);
    return length;
}

/* A CR at the very end may be the first half of a line's end. */
static size_t measure_whole_lines(const char *text, size_t length)
{
    length -= length > 0 && text[length - 1] == '\r';
    while (length > 0 && !is_line_end(text[length - 1]))
        length--;
    return length;
}

static bool read_block(singa_scope *scope, block_reader *reader, text_block *block)
{
    if (failed(scope))
        return false;
    size_t length = fill(scope, reader, block->text);
    bool is_last = length < BLOCK_BYTES && !failed(scope);
    block->length = is_last ? length : measure_whole_lines(block->text, length);
    if (block->length == 0 && !is_last)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the line is longer than the limit of %d KiB",
                   BLOCK_BYTES / 1024);
    block->position = reader->position;
    reader->position += block->length;
    reader->rest_length = length - block->length;
    memcpy(reader->rest, block->text + block->length, reader->rest_length);
    return block->length > 0;
}

bool blocks_next(singa_scope *scope, block_reader *reader, text_block *block)
{
    do {
        if (!read_block(scope, reader, block))
            return false;
    } while (reader->position <= reader->start);
    if (block->position < reader->start) {
        size_t unwanted = reader->start - block->position;
        block->length -= unwanted;
        block->position = reader->start;
        memmove(block->text, block->text + unwanted, block->length);
    }
    memset(block->text + block->length, '\n', BLOCK_ROOM - BLOCK_MOST_BYTES);
    return true;
}

text_span next_line(const char **at)
{
    const char *end = *at;
    while (!is_line_end(*end))
        end++;
    text_span line = {*at, end - *at};
    *at = end + 1 + (end[0] == '\r' && end[1] == '\n');
    return line;
}

int64_t line_at(const char *path, uint64_t position)
{
    singa_scope *scope = singa_scope_create("none");
    block_reader reader;
    blocks_open(scope, &reader, path);
    text_block block = {.text = allocate_zeroed(scope, BLOCK_ROOM, 1)};
    int64_t line = 1;
    while (block.text && reader.position < position && blocks_next(scope, &reader, &block)) {
        const char *end = block.text + MIN(block.length, position - block.position);
        for (const char *at = block.text; at < end; line++)
            next_line(&at);
    }
    free(block.text);
    blocks_close(&reader);
    singa_scope_destroy(scope);
    return line;
}
