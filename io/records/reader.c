/* One reader for every format of records: its input, its place, counting and seeking. */
#include "reader.h"

#include "channel.h"
#include "lmdb_file.h"
#include "record_file.h"
#include "system_status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    READ_AHEAD_BYTES = 32 * 1024,
    BOOKMARK_SPACING = 64 /* a seek passes this many records at most, for a bit of memory each */
};

static const reader_format *const formats[] = {
    [SINGA_RECORDS_FILE] = &record_file_reader,
    [SINGA_RECORDS_LINES] = &lines_reader,
    [SINGA_RECORDS_LMDB] = &lmdb_reader,
};

/* ---- Input ---- */

/* On a stream, memory follows the bytes that have come, whatever length they claim. */
static size_t widen_window(singa_scope *scope, singa_reader *reader, size_t missing)
{
    uint64_t end = reader->window_start + reader->window_bytes;
    uint64_t left = reader->source.size - MIN(end, reader->source.size);
    size_t room = reader->is_stream ? READ_AHEAD_BYTES : MIN(MAX(missing, READ_AHEAD_BYTES), left);
    uint8_t *data = buffer_reserve(scope, &reader->window, reader->window_bytes + room);
    if (!data)
        return 0;
    if (reader->is_stream)
        return channel_read(scope, &reader->channel, data + reader->window_bytes, room);
    byte_stream rest = stream_from_range(&reader->source, end, left);
    return stream_read_some(scope, &rest, data + reader->window_bytes, room);
}

const uint8_t *reader_view(singa_scope *scope, singa_reader *reader, uint64_t offset, size_t bytes,
                           size_t *available)
{
    uint64_t end = reader->window_start + reader->window_bytes;
    bool is_inside = offset >= reader->window_start && offset <= end;
    if (!is_inside || end - offset < bytes || !reader->window.data) {
        size_t kept = is_inside ? end - offset : 0;
        if (kept > 0 && offset > reader->window_start)
            memmove(reader->window.data, reader->window.data + reader->window_bytes - kept, kept);
        reader->window_start = offset;
        reader->window_bytes = kept;
        size_t got;
        do {
            got = widen_window(scope, reader, bytes - reader->window_bytes);
            reader->window_bytes += got;
        } while (got > 0 && reader->window_bytes < bytes);
    }
    *available = failed(scope) ? 0 : reader->window_start + reader->window_bytes - offset;
    return failed(scope) ? NULL : reader->window.data + (offset - reader->window_start);
}

/* ---- Opening ---- */

static singa_status blame(singa_scope *scope, const singa_reader *reader)
{
    return reader->name ? singa_fail_context(scope, "%s", reader->name) : singa_scope_status(scope);
}

/* A live stream may hold one short line, so this waits for no byte past its end. */
static singa_record_format recognise(singa_scope *scope, singa_reader *reader)
{
    size_t available;
    const uint8_t *head = reader_view(scope, reader, 0, 1, &available);
    for (size_t wanted = 2; head && wanted <= RECORD_MARK_BYTES; wanted++)
        if (!memchr(head, '\n', available))
            head = reader_view(scope, reader, 0, wanted, &available);
    if (head && available >= RECORD_MARK_BYTES && record_file_begins(head))
        return SINGA_RECORDS_FILE;
    return head && lmdb_begins(head, available) ? SINGA_RECORDS_LMDB : SINGA_RECORDS_LINES;
}

static singa_reader *create(singa_scope *scope, const char *name)
{
    singa_reader *reader = allocate_zeroed(scope, 1, sizeof *reader);
    if (reader)
        *reader = (singa_reader){.name = name ? format_text(scope, "%s", name) : NULL, .count = -1};
    return reader;
}

static singa_reader *start(singa_scope *scope, singa_reader *reader, singa_record_format format)
{
    if (format == SINGA_RECORDS_BY_CONTENT)
        format = recognise(scope, reader);
    if ((size_t)format >= COUNT_OF(formats))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%d is no format of records", format);
    else if (format == SINGA_RECORDS_LMDB && reader->is_stream)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "LMDB cannot be read from a stream");
    else
        reader->format = formats[format];
    if (reader->format && reader->format->open && !failed(scope))
        reader->format->open(scope, reader);
    if (blame(scope, reader) == SINGA_OK)
        return reader;
    singa_reader_close(reader);
    return NULL;
}

singa_reader *singa_reader_open(singa_scope *scope, const char *path, singa_record_format format)
{
    singa_reader *reader = given(scope, path, "the reader's path") ? create(scope, path) : NULL;
    if (!reader)
        return NULL;
    struct stat status = {0};
    reader->owns_source = true;
    reader->is_stream =
        stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
    if (S_ISDIR(status.st_mode) && format == SINGA_RECORDS_BY_CONTENT)
        format = SINGA_RECORDS_LMDB;
    if (reader->is_stream) {
        reader->source.descriptor = TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
        reader->channel.descriptor = reader->source.descriptor;
        if (reader->source.descriptor < 0)
            singa_fail(scope, status_of_errno(), "cannot open it: %s", strerror(errno));
    } else if (S_ISDIR(status.st_mode) && format == SINGA_RECORDS_LMDB) {
        char *inside = format_text(scope, "%s/" LMDB_DATA_FILE, path);
        reader->source = source_from_file(scope, inside ? inside : "");
        singa_fail_context(scope, LMDB_DATA_FILE);
        free(inside);
    } else {
        reader->source = source_from_file(scope, path);
    }
    return start(scope, reader, format);
}

singa_reader *singa_reader_attach(singa_scope *scope, const char *name, singa_record_format format,
                                  singa_channel channel)
{
    singa_reader *reader = given(scope, name, "the reader's name") ? create(scope, name) : NULL;
    if (!reader)
        return NULL;
    reader->is_stream = true;
    reader->channel = channel;
    return start(scope, reader, format);
}

singa_reader *reader_of_source(singa_scope *scope, const byte_source *source)
{
    singa_reader *reader = create(scope, NULL);
    if (!reader)
        return NULL;
    reader->source = *source;
    return start(scope, reader, SINGA_RECORDS_FILE);
}

void singa_reader_close(singa_reader *reader)
{
    if (!reader)
        return;
    if (reader->state)
        reader->format->release(reader->state);
    if (reader->owns_source)
        source_close(&reader->source);
    free(reader->bookmarks.data);
    free(reader->window.data);
    free(reader->name);
    free(reader);
}

singa_record_format singa_reader_format(const singa_reader *reader)
{
    return reader ? reader->format->id : SINGA_RECORDS_BY_CONTENT;
}

bool is_record_store(const char *path)
{
    uint8_t head[LMDB_HEAD_BYTES];
    size_t bytes = read_file_head(path, head, sizeof head);
    return is_lmdb_folder(path) || lmdb_begins(head, bytes) ||
           (bytes >= RECORD_MARK_BYTES && record_file_begins(head));
}

/* ---- Moving ---- */

static bool advance(singa_scope *scope, singa_reader *reader, bool wanted)
{
    if (!reader->is_stream && reader->index == reader->bookmark_count * BOOKMARK_SPACING) {
        uint64_t *bookmarks = buffer_reserve(scope, &reader->bookmarks,
                                             (reader->bookmark_count + 1) * sizeof *bookmarks);
        if (bookmarks)
            bookmarks[reader->bookmark_count++] = reader->position;
    }
    if (!failed(scope) && reader->format->next(scope, reader, wanted)) {
        reader->index++;
        return true;
    }
    if (singa_fail_context(scope, "%s %" PRId64, reader->format->unit, reader->index + 1) ==
        SINGA_OK)
        reader->count = reader->index;
    return false;
}

/* Goes to that record, or to the end if it comes first. */
static void move_towards(singa_scope *scope, singa_reader *reader, int64_t index)
{
    int64_t nearest = MIN(index / BOOKMARK_SPACING, reader->bookmark_count - 1);
    if (nearest >= 0 && (index < reader->index || nearest * BOOKMARK_SPACING > reader->index)) {
        reader->index = nearest * BOOKMARK_SPACING;
        reader->position = ((const uint64_t *)reader->bookmarks.data)[nearest];
    }
    while (reader->index < index && advance(scope, reader, reader->is_stream))
        continue;
}

const singa_record *singa_reader_next(singa_scope *scope, singa_reader *reader)
{
    if (!given(scope, reader, "the reader"))
        return NULL;
    bool found = advance(scope, reader, true);
    blame(scope, reader);
    return found ? &reader->record : NULL;
}

int64_t singa_reader_count(singa_scope *scope, singa_reader *reader)
{
    if (!given(scope, reader, "the reader"))
        return -1;
    if (reader->is_stream) {
        singa_fail(scope, SINGA_ERROR_STATE, "a stream cannot be counted without being used up");
    } else if (reader->count < 0) {
        uint64_t position = reader->position;
        int64_t index = reader->index;
        move_towards(scope, reader, INT64_MAX);
        reader->position = position;
        reader->index = index;
    }
    return blame(scope, reader) == SINGA_OK ? reader->count : -1;
}

singa_status singa_reader_seek(singa_scope *scope, singa_reader *reader, int64_t index)
{
    if (!given(scope, reader, "the reader"))
        return singa_scope_status(scope);
    if (index < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "cannot seek to %" PRId64, index);
    else if (reader->is_stream && index < reader->index)
        singa_fail(scope, SINGA_ERROR_STATE, "a stream cannot go back");
    else
        move_towards(scope, reader, index);
    if (reader->index < index)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "cannot seek to %" PRId64 " in %" PRId64 " %ss",
                   index, reader->index, reader->format->unit);
    return blame(scope, reader);
}
