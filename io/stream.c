/* Where bytes come from: a source is a file or memory, and a stream reads through it in order. */
#include "stream.h"

#include "system_status.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Large enough to hide the cost of a system call, small enough for a thread's stack. */
enum { CHUNK_BYTES = 32 * 1024 };

/* Added to zlib's window size, this asks for the gzip wrapper. */
enum { GZIP_WRAPPER = 16 };

byte_source source_from_file(singa_scope *scope, const char *path)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    byte_source source = {.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (source.descriptor < 0 || fstat(source.descriptor, &status) != 0)
        singa_fail(scope, status_of_errno(), "cannot open it: %s", strerror(errno));
    else if (S_ISDIR(status.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "it is a folder, not a file");
    else if (!S_ISREG(status.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "it is a pipe or a device, not a regular file");
    else
        source.size = status.st_size;
    return source;
}

byte_source source_from_memory(const void *data, size_t bytes)
{
    return (byte_source){.descriptor = -1, .memory = data, .size = bytes};
}

void source_close(byte_source *source)
{
    if (source->descriptor >= 0)
        close(source->descriptor);
    source->descriptor = -1;
}

size_t read_file_head(const char *path, void *data, size_t bytes)
{
    /* Merely opening a named pipe would let its writer start, and then fail. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return 0;
    ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, data, bytes, 0));
    close(descriptor);
    return MAX(got, 0);
}

static size_t pull_range(singa_scope *scope, byte_stream *stream, void *data, size_t bytes)
{
    uint64_t offset = stream->start + stream->position;
    bytes = MIN(bytes, stream->size - stream->position);
    if (bytes == 0)
        return 0;
    if (stream->source->descriptor < 0) {
        memcpy(data, stream->source->memory + offset, bytes);
        return bytes;
    }
    ssize_t got = TEMP_FAILURE_RETRY(pread(stream->source->descriptor, data, bytes, offset));
    if (got >= 0)
        return got;
    singa_fail(scope, status_of_errno(), "cannot read at byte %" PRIu64 ": %s", offset,
               strerror(errno));
    return 0;
}

byte_stream stream_from_range(const byte_source *source, uint64_t start, uint64_t size)
{
    return (byte_stream){.pull = pull_range, .source = source, .start = start, .size = size};
}

static size_t pull_array(singa_scope *scope, byte_stream *stream, void *data, size_t bytes)
{
    (void)scope;
    bytes = MIN(bytes, stream->size - stream->position);
    if (bytes > 0)
        memcpy(data, (const char *)stream->state + stream->position, bytes);
    return bytes;
}

byte_stream stream_of_array(host_array array)
{
    return (byte_stream){.pull = pull_array,
                         .release = free,
                         .state = array.data,
                         .size = array.data ? array_bytes(&array) : 0};
}

typedef struct gzip_state {
    z_stream inflater;
    byte_stream input;
    bool between_members;
    uint8_t chunk[CHUNK_BYTES];
} gzip_state;

static size_t pull_gzip(singa_scope *scope, byte_stream *stream, void *data, size_t bytes)
{
    gzip_state *gzip = stream->state;
    z_stream *inflater = &gzip->inflater;
    uInt room = MIN(bytes, UINT_MAX);
    inflater->next_out = data;
    inflater->avail_out = room;
    while (inflater->avail_out == room && !failed(scope)) {
        if (inflater->avail_in == 0) {
            inflater->next_in = gzip->chunk;
            inflater->avail_in = stream_read_some(scope, &gzip->input, gzip->chunk, CHUNK_BYTES);
        }
        if (gzip->between_members && inflater->avail_in == 0)
            break;
        int result = inflate(inflater, Z_NO_FLUSH);
        gzip->between_members = result == Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(inflater);
        else if (result == Z_BUF_ERROR)
            singa_fail(scope, SINGA_ERROR_FORMAT, "truncated: the gzip stream breaks off");
        else if (result == Z_MEM_ERROR)
            singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        else if (result != Z_OK)
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt gzip stream: %s",
                       inflater->msg ? inflater->msg : zError(result));
    }
    return room - inflater->avail_out;
}

static void release_gzip(void *state)
{
    inflateEnd(&((gzip_state *)state)->inflater);
    free(state);
}

byte_stream stream_from_gzip(singa_scope *scope, const byte_source *source)
{
    gzip_state *gzip = allocate_zeroed(scope, 1, sizeof *gzip);
    if (gzip && inflateInit2(&gzip->inflater, MAX_WBITS + GZIP_WRAPPER) != Z_OK)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    if (gzip)
        gzip->input = stream_from_range(source, 0, source->size);
    return (byte_stream){
        .pull = pull_gzip,
        .release = release_gzip,
        .state = gzip,
        .size = MIN(source->size, UINT64_MAX / DEFLATE_GREATEST_RATIO) * DEFLATE_GREATEST_RATIO,
        .size_is_bound = true,
    };
}

void stream_close(byte_stream *stream)
{
    if (stream->state)
        stream->release(stream->state);
    stream->state = NULL;
}

size_t stream_read_some(singa_scope *scope, byte_stream *stream, void *data, size_t bytes)
{
    size_t done = 0;
    while (done < bytes && !failed(scope)) {
        size_t got = stream->pull(scope, stream, (char *)data + done, bytes - done);
        if (got == 0)
            break;
        stream->position += got;
        done += got;
    }
    return done;
}

bool stream_read(singa_scope *scope, byte_stream *stream, void *data, size_t bytes,
                 const char *what)
{
    size_t got = stream_read_some(scope, stream, data, bytes);
    if (got < bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT, "truncated: %s ends after %zu of its %zu bytes", what,
                   got, bytes);
    return got == bytes && !failed(scope);
}

uint64_t stream_skip(singa_scope *scope, byte_stream *stream, uint64_t bytes)
{
    uint8_t chunk[CHUNK_BYTES];
    uint64_t done = 0;
    size_t got;
    do {
        got = stream_read_some(scope, stream, chunk, MIN(bytes - done, sizeof chunk));
        done += got;
    } while (got == sizeof chunk);
    return done;
}

bool stream_can_hold(singa_scope *scope, const byte_stream *stream, uint64_t bytes,
                     const char *what)
{
    uint64_t left = stream->size - MIN(stream->position, stream->size);
    if (bytes > left)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated or corrupt: %s needs %" PRIu64 " bytes, but %s %" PRIu64 " follow",
                   what, bytes, stream->size_is_bound ? "at most" : "only", left);
    return !failed(scope);
}
