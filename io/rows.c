/* Rows of one size: in memory while they fit a limit, and else on the disk. */
#include "rows.h"

#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Past the start of a long row, the hardware's own prefetcher takes over. */
enum { CACHE_LINE_BYTES = 64, PREFETCH_BYTES = 1024 };

/* An object in a pool takes a page. */
enum { LEAST_SHARED_BYTES = 4096 };

/* /tmp is often memory itself. */
static const char *spill_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static void fail_to_spill(singa_scope *scope)
{
    singa_fail(scope, SINGA_ERROR_IO,
               "the data is past the memory limit, and cannot be kept in %s: %s; "
               "set TMPDIR to a folder with room",
               spill_folder(), strerror(errno));
}

static void write_all(singa_scope *scope, int descriptor, const uint8_t *data, size_t bytes)
{
    while (bytes > 0 && !failed(scope)) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, data, bytes));
        if (written <= 0) {
            fail_to_spill(scope);
            return;
        }
        data += written;
        bytes -= written;
    }
}

static void spill(singa_scope *scope, row_store *store)
{
    char *path = format_text(scope, "%s/singa-rows-XXXXXX", spill_folder());
    if (!path)
        return;
    store->descriptor = mkostemp(path, O_CLOEXEC);
    store->on_disk = store->descriptor >= 0;
    if (!store->on_disk || unlink(path) != 0)
        fail_to_spill(scope);
    free(path);
    write_all(scope, store->descriptor, store->memory.data, store->count * store->row_bytes);
    free(store->memory.data);
    store->memory = (byte_buffer){0};
}

row_store rows_create(size_t row_bytes, uint64_t memory_limit)
{
    return (row_store){.row_bytes = row_bytes, .memory_limit = memory_limit};
}

void rows_append(singa_scope *scope, row_store *store, const void *rows, int64_t count)
{
    size_t held = store->count * store->row_bytes;
    size_t more = count * store->row_bytes;
    if (!store->on_disk && held + more > store->memory_limit)
        spill(scope, store);
    if (store->on_disk)
        write_all(scope, store->descriptor, rows, more);
    else if (buffer_reserve(scope, &store->memory, held + more) && more > 0)
        memcpy(store->memory.data + held, rows, more);
    if (!failed(scope))
        store->count += count;
}

row_store rows_of_file(singa_scope *scope, const char *path, uint64_t start, size_t row_bytes,
                       int64_t count, uint64_t memory_limit)
{
    byte_source source = source_from_file(scope, path);
    row_store store = rows_create(row_bytes, memory_limit);
    store.on_disk = source.descriptor >= 0;
    store.descriptor = source.descriptor;
    store.start = start;
    uint64_t bytes;
    if (__builtin_mul_overflow(count, row_bytes, &bytes) || start > source.size ||
        bytes > source.size - start)
        singa_fail(scope, SINGA_ERROR_FORMAT, "truncated: the file ends before its last row");
    if (!failed(scope) && bytes <= memory_limit) {
        rows_view(scope, &store, 0, count, &store.memory);
        source_close(&source);
        store.on_disk = false;
    }
    store.count = failed(scope) ? 0 : count;
    return store;
}

void rows_share(singa_scope *scope, row_store *store, sample_cache *cache)
{
    size_t bytes = store->count * store->row_bytes;
    if (store->on_disk || bytes < LEAST_SHARED_BYTES)
        return;
    singa_cache_name name = cache_name("rows", hash_of(store->memory.data, bytes));
    singa_shape shape = SINGA_SHAPE(store->count, (int64_t)store->row_bytes);
    store->shared = cache_share(scope, cache, name, shape, store->memory.data);
    if (!store->shared)
        return;
    free(store->memory.data);
    store->memory = (byte_buffer){(uint8_t *)store->shared->data, bytes};
}

void rows_read(singa_scope *scope, const row_store *store, int64_t first, int64_t count, void *to)
{
    size_t bytes = count * store->row_bytes;
    uint64_t offset = first * store->row_bytes;
    if (bytes == 0)
        return;
    if (!store->on_disk) {
        memcpy(to, store->memory.data + offset, bytes);
        return;
    }
    byte_source source = {.descriptor = store->descriptor};
    byte_stream stream = stream_from_range(&source, store->start + offset, bytes);
    if (stream_read_some(scope, &stream, to, bytes) < bytes)
        singa_fail(scope, SINGA_ERROR_IO, "the data's file has shrunk since it was opened");
}

const void *rows_view(singa_scope *scope, const row_store *store, int64_t first, int64_t count,
                      byte_buffer *spare)
{
    if (!store->on_disk)
        return failed(scope) ? NULL : store->memory.data + first * store->row_bytes;
    if (buffer_reserve(scope, spare, count * store->row_bytes))
        rows_read(scope, store, first, count, spare->data);
    return failed(scope) ? NULL : spare->data;
}

void rows_expect(const row_store *store, int64_t index)
{
    size_t bytes = store->on_disk ? 0 : MIN(store->row_bytes, PREFETCH_BYTES);
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        __builtin_prefetch(store->memory.data + index * store->row_bytes + offset);
}

void rows_free(row_store *store)
{
    if (store->on_disk)
        close(store->descriptor);
    if (!store->shared)
        free(store->memory.data);
    singa_pool_release(store->shared);
    *store = (row_store){0};
}
