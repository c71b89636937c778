/* Lines of text as records. A line ends with LF or CRLF, or with the file. */
#include "reader.h"
#include "writer.h"

#include <string.h>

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
    reader->value_start = reader->position;
    reader->position += length + (end != NULL);
    length -= length > 0 && line[length - 1] == '\r';
    reader->record = (singa_record){"", 0, line, length};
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
    writer_add(scope, writer, text, record.value_bytes);
    writer_add(scope, writer, "\n", 1);
}
