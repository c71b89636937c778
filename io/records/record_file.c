/* Reading and encoding Apache SINGA's record file. */
#include "record_file.h"

#include "element.h"
#include "reader.h"
#include "writer.h"

#include <inttypes.h>
#include <string.h>

enum { HAS_KEY = 2, LENGTH_BYTES = sizeof(uint64_t) };

static bool is_unfinished(const uint8_t *head)
{
    return memcmp(head, UNFINISHED_MARK, RECORD_MARK_BYTES) == 0;
}

bool record_file_begins(const uint8_t head[RECORD_MARK_BYTES])
{
    return memcmp(head, "sg\0\0", RECORD_MARK_BYTES) == 0 ||
           memcmp(head, "sg\1\0", RECORD_MARK_BYTES) == 0 || is_unfinished(head);
}

static void fail_short(singa_scope *scope, uint64_t needed, uint64_t left)
{
    singa_fail(scope, SINGA_ERROR_FORMAT,
               "truncated or corrupt: it needs %" PRIu64 " bytes, but only %" PRIu64 " follow",
               needed, left);
}

/* The first `bytes` of the record. */
static const uint8_t *view(singa_scope *scope, singa_reader *reader, uint64_t bytes)
{
    size_t available;
    const uint8_t *data = reader_view(scope, reader, reader->position, bytes, &available);
    if (available < bytes)
        fail_short(scope, bytes, available);
    return failed(scope) ? NULL : data;
}

/* Reads the length that lies `*used` bytes into the record, and passes it and what it counts. */
static uint64_t pass_part(singa_scope *scope, singa_reader *reader, uint64_t *used)
{
    const uint8_t *data = view(scope, reader, *used + LENGTH_BYTES);
    uint64_t length = data ? read_little_endian(data + *used, LENGTH_BYTES) : 0;
    if (length > MAX_RECORD_BYTES) {
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "corrupt: it claims %" PRIu64 " bytes, over the limit of 4 GiB", length);
        return 0;
    }
    *used += LENGTH_BYTES + length;
    if (!reader->is_stream && *used > reader->source.size - reader->position)
        fail_short(scope, *used, reader->source.size - reader->position);
    return length;
}

static bool next(singa_scope *scope, singa_reader *reader, bool wanted)
{
    size_t available;
    reader_view(scope, reader, reader->position, 1, &available);
    const uint8_t *data = available > 0 ? view(scope, reader, RECORD_MARK_BYTES) : NULL;
    if (!data)
        return false;
    if (is_unfinished(data)) {
        if (reader->count < 0)
            singa_log_message(SINGA_LOG_WARNING, "%s: an append that has not finished is left out",
                              reader->name ? reader->name : "a snapshot");
        return false;
    }
    if (!record_file_begins(data))
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: no record starts at byte %" PRIu64,
                   reader->position);

    uint64_t used = RECORD_MARK_BYTES;
    singa_record record = {0};
    record.key_bytes = data[HAS_KEY] ? pass_part(scope, reader, &used) : 0;
    record.value_bytes = failed(scope) ? 0 : pass_part(scope, reader, &used);
    data = wanted && !failed(scope) ? view(scope, reader, used) : NULL;
    if (failed(scope))
        return false;
    if (data) {
        record.key = (const char *)data + RECORD_MARK_BYTES + LENGTH_BYTES;
        record.value = data + used - record.value_bytes;
    }
    reader->record = record;
    reader->position += used;
    reader->value_start = reader->position - record.value_bytes;
    return true;
}

const reader_format record_file_reader = {.id = SINGA_RECORDS_FILE, .unit = "record", .next = next};

static void encode_part(singa_scope *scope, singa_writer *writer, const void *data, uint64_t bytes)
{
    writer_add(scope, writer, &bytes, LENGTH_BYTES);
    writer_add(scope, writer, data, bytes);
}

void record_file_encode(singa_scope *scope, singa_writer *writer, singa_record record)
{
    const uint8_t mark[RECORD_MARK_BYTES] = {'s', 'g', record.key_bytes > 0, 0};
    writer_add(scope, writer, mark, sizeof mark);
    if (record.key_bytes > 0)
        encode_part(scope, writer, record.key, record.key_bytes);
    encode_part(scope, writer, record.value, record.value_bytes);
}
