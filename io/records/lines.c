/* Lines of text as records. A line ends with LF or CRLF, or with the file. */
#include "reader.h"
#include "writer.h"

#include <string.h>

static const char utf8_mark[] = "\xef\xbb\xbf";

static bool starts_with(const void *text, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

static bool starts_as_utf16(const void *text, size_t length)
{
    return starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff");
}

/* These files would otherwise pass for one long line, or for lines full of zeros. */
static bool check_first_line(singa_scope *scope, const uint8_t *line, size_t length, bool has_lf)
{
    if (starts_as_utf16(line, length))
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is UTF-16; save the file as UTF-8");
    else if (!has_lf && memchr(line, '\r', length - 1))
        singa_fail(scope, SINGA_ERROR_FORMAT, CR_ALONE);
    return !failed(scope);
}

static bool next(singa_scope *scope, singa_reader *reader, bool wanted)
{
    (void)wanted;
    const uint8_t *line;
    const uint8_t *end = NULL;
    size_t available = 0;
    size_t searched;
    do {
        searched = available;
        if (searched > MAX_RECORD_BYTES)
            singa_fail(scope, SINGA_ERROR_FORMAT, "it is longer than the limit of 4 GiB");
        line = reader_view(scope, reader, reader->position, searched + 1, &available);
        if (!line || available == 0)
            return false;
        end = memchr(line + searched, '\n', available - searched);
    } while (!end && available > searched);

    size_t length = end ? (size_t)(end - line) : available;
    bool is_first = reader->position == 0;
    if (is_first && !check_first_line(scope, line, length, end != NULL))
        return false;
    size_t mark = is_first && starts_with(line, length, utf8_mark) ? strlen(utf8_mark) : 0;
    reader->value_start = reader->position + mark;
    reader->position += length + (end != NULL);
    length -= length > 0 && line[length - 1] == '\r';
    reader->record = (singa_record){"", 0, line + mark, length - mark};
    return true;
}

const reader_format lines_reader = {.id = SINGA_RECORDS_LINES, .unit = "line", .next = next};

void lines_encode(singa_scope *scope, singa_writer *writer, singa_record record)
{
    const char *text = record.value;
    if (record.key_bytes > 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a line cannot hold a key");
    if (record.value_bytes > 0 &&
        (memchr(text, '\n', record.value_bytes) || text[record.value_bytes - 1] == '\r'))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a line cannot hold a line end");
    if (!writer->has_lines && (starts_with(text, record.value_bytes, utf8_mark) ||
                               starts_as_utf16(text, record.value_bytes)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the first line cannot start with a byte-order mark, which is not read back");
    writer_add(scope, writer, text, record.value_bytes);
    writer_add(scope, writer, "\n", 1);
    writer->has_lines |= !failed(scope);
}
