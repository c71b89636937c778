/* One writer for every format of records, with the sinks for new files and for streams. */
#include "writer.h"

#include "channel.h"
#include "lmdb_file.h"
#include "reader.h"

#include <singa/io.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void drain_to_output(singa_scope *scope, singa_writer *writer)
{
    singa_output_write(scope, writer->state, writer->batch.data, writer->batch_bytes);
}

static void end_output(singa_scope *scope, singa_writer *writer)
{
    singa_output_end(scope, writer->state);
}

static void drain_to_channel(singa_scope *scope, singa_writer *writer)
{
    channel_write(scope, &writer->channel, writer->batch.data, writer->batch_bytes);
    singa_fail_context(scope, "%s", writer->name);
}

static const writer_sink output_sink = {.drain = drain_to_output, .end = end_output};
static const writer_sink channel_sink = {.drain = drain_to_channel};

static singa_writer *create(singa_scope *scope, const char *name, singa_record_format format)
{
    if (!given(scope, name, "the writer's path or name"))
        return NULL;
    if (format < SINGA_RECORDS_FILE || format > SINGA_RECORDS_LMDB)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: a writer must be given its format", name);
    singa_writer *writer = allocate_zeroed(scope, 1, sizeof *writer);
    if (writer)
        *writer = (singa_writer){.name = format_text(scope, "%s", name), .format = format};
    return writer;
}

static singa_writer *unless_failed(singa_scope *scope, singa_writer *writer)
{
    if (!failed(scope))
        return writer;
    singa_writer_end(scope, writer);
    return NULL;
}

singa_writer *singa_writer_begin(singa_scope *scope, const char *path, singa_record_format format,
                                 bool append)
{
    singa_writer *writer = create(scope, path, format);
    if (!writer || failed(scope))
        return unless_failed(scope, writer);
    append = append && access(path, F_OK) == 0;
    if (format == SINGA_RECORDS_LMDB) {
        lmdb_begin(scope, writer, append);
    } else if (append) {
        append_begin(scope, writer);
    } else {
        writer->sink = &output_sink;
        writer->state = singa_output_begin(scope, path);
    }
    return unless_failed(scope, writer);
}

singa_writer *singa_writer_attach(singa_scope *scope, const char *name, singa_record_format format,
                                  singa_channel channel)
{
    if (format == SINGA_RECORDS_LMDB)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "LMDB cannot be written to a stream");
    singa_writer *writer = create(scope, name, format);
    if (writer) {
        writer->sink = &channel_sink;
        writer->channel = channel;
    }
    return unless_failed(scope, writer);
}

void writer_add(singa_scope *scope, singa_writer *writer, const void *data, size_t bytes)
{
    uint8_t *batch = buffer_reserve(scope, &writer->batch, writer->batch_bytes + bytes);
    if (batch && bytes > 0) {
        memcpy(batch + writer->batch_bytes, data, bytes);
        writer->batch_bytes += bytes;
    }
}

static bool is_usable(singa_scope *scope, const singa_writer *writer)
{
    if (writer->is_broken)
        singa_fail(scope, SINGA_ERROR_IO, "%s: an earlier write to it failed", writer->name);
    return !failed(scope);
}

static void drain(singa_scope *scope, singa_writer *writer)
{
    writer->sink->drain(scope, writer);
    writer->batch_bytes = 0;
    writer->is_broken = failed(scope);
}

static bool is_writable(singa_scope *scope, const singa_writer *writer, singa_record record)
{
    if ((record.key_bytes > 0 && !record.key) || (record.value_bytes > 0 && !record.value))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the record's key or value is NULL");
    if (record.key_bytes > MAX_RECORD_BYTES || record.value_bytes >= MAX_RECORD_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a key or a value must be under 4 GiB");
    if (writer->format == SINGA_RECORDS_LMDB && record.key_bytes > LMDB_MAX_KEY_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a key of %zu bytes is over LMDB's limit of %d",
                   record.key_bytes, LMDB_MAX_KEY_BYTES);
    return !failed(scope);
}

singa_status singa_writer_put(singa_scope *scope, singa_writer *writer, singa_record record)
{
    if (!given(scope, writer, "the writer") || !is_usable(scope, writer))
        return singa_scope_status(scope);
    size_t earlier_bytes = writer->batch_bytes;
    if (is_writable(scope, writer, record) && writer->format == SINGA_RECORDS_LINES)
        lines_encode(scope, writer, record);
    else
        record_file_encode(scope, writer, record);
    if (singa_fail_context(scope, "%s", writer->name) != SINGA_OK)
        writer->batch_bytes = earlier_bytes;
    else if (writer->batch_bytes >= writer->sink->batch_bytes)
        drain(scope, writer);
    return singa_scope_status(scope);
}

singa_status singa_writer_end(singa_scope *scope, singa_writer *writer)
{
    if (!writer)
        return singa_scope_status(scope);
    if (is_usable(scope, writer) && writer->batch_bytes > 0)
        drain(scope, writer);
    if (writer->state)
        writer->sink->end(scope, writer);
    free(writer->batch.data);
    free(writer->name);
    free(writer);
    return singa_scope_status(scope);
}
