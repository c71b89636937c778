/* NumPy's .npz: a zip of .npy files. libzip does the container, zip64 and the CRCs. */
#include "npy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

static const char suffix[] = ".npy";

enum {
    SUFFIX_BYTES = sizeof suffix - 1,
    EARLIEST_DOS_DATE = 1 << 5 | 1, /* a fixed date makes equal tensors give equal files */
    COPY_BYTES = 32 * 1024
};

/* `trouble` says what a fault of the zip itself means to the caller. */
static void fail_zip(singa_scope *scope, zip_error_t *error, const char *trouble)
{
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    else if (code == ZIP_ER_NOZIP)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated or corrupt: the zip's directory is missing from its end");
    else if (code == ZIP_ER_READ)
        singa_fail(scope, SINGA_ERROR_IO, "cannot read it: %s", zip_error_strerror(error));
    else
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: %s", trouble, zip_error_strerror(error));
}

/* ---- Reading ---- */

static size_t pull_member(singa_scope *scope, byte_stream *stream, void *data, size_t bytes)
{
    zip_int64_t got = zip_fread(stream->state, data, bytes);
    if (got >= 0)
        return got;
    fail_zip(scope, zip_file_get_error(stream->state), "corrupt zip member");
    return 0;
}

static void release_member(void *state)
{
    zip_fclose(state);
}

static byte_stream open_index(singa_scope *scope, zip_t *zip, uint64_t index)
{
    zip_stat_t status = {0};
    zip_file_t *file = NULL;
    if (zip_stat_index(zip, index, 0, &status) == 0)
        file = zip_fopen_index(zip, index, 0);
    if (!file)
        fail_zip(scope, zip_get_error(zip), "unreadable zip member");
    return (byte_stream){
        .pull = pull_member, .release = release_member, .state = file, .size = status.size};
}

static byte_stream open_member(singa_scope *scope, singa_archive *archive,
                               const archive_member *member)
{
    return open_index(scope, archive->state, member->location);
}

static zip_t *open_zip(singa_scope *scope, const byte_source *source)
{
    zip_t *zip = NULL;
    zip_error_t error;
    zip_error_init(&error);
    if (source->descriptor >= 0) {
        int code = ZIP_ER_READ;
        int copy = fcntl(source->descriptor, F_DUPFD_CLOEXEC, 0);
        zip = copy < 0 ? NULL : zip_fdopen(copy, 0, &code);
        if (!zip)
            zip_error_set(&error, code, errno);
        if (!zip && copy >= 0)
            close(copy);
    } else {
        zip_source_t *buffer = zip_source_buffer_create(source->memory, source->size, 0, &error);
        zip = buffer ? zip_open_from_source(buffer, ZIP_RDONLY, &error) : NULL;
        if (!zip)
            zip_source_free(buffer);
    }
    if (!zip)
        fail_zip(scope, &error, "corrupt zip");
    zip_error_fini(&error);
    return zip;
}

/* Members share the file's bytes, so that overlapping ones cannot claim them twice. */
static void check_sizes(singa_scope *scope, const zip_stat_t *status, uint64_t *unclaimed)
{
    bool stored = status->comp_method == ZIP_CM_STORE;
    if (!stored && status->comp_method != ZIP_CM_DEFLATE)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "zip method %d is not supported; stored and deflated are", status->comp_method);
    else if (status->comp_size > *unclaimed ||
             status->size / (stored ? 1 : DEFLATE_GREATEST_RATIO) > status->comp_size)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: it claims more bytes than the file holds");
    else
        *unclaimed -= status->comp_size;
}

/* Archivers add other files, and macOS a shadow of each under __MACOSX. */
static bool is_array(const char *name)
{
    size_t length = strlen(name);
    return length >= SUFFIX_BYTES && strcmp(name + length - SUFFIX_BYTES, suffix) == 0 &&
           strstr(name, "__MACOSX/") != name;
}

static void scan_member(singa_scope *scope, singa_archive *archive, const zip_stat_t *status)
{
    char *name =
        format_text(scope, "%.*s", (int)(strlen(status->name) - SUFFIX_BYTES), status->name);
    if (!name)
        return;
    byte_stream stream = open_index(scope, archive->state, status->index);
    archive_member *member = npy_scan(scope, archive, &stream, name);
    if (member)
        member->location = status->index;
    stream_close(&stream);
    free(name);
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    zip_t *zip = archive->state = open_zip(scope, &archive->source);
    if (!zip)
        return;
    zip_int64_t count = zip_get_num_entries(zip, 0);
    uint64_t unclaimed = stream->size;
    archive_reserve(scope, archive, count);
    for (zip_int64_t index = 0; index < count && !failed(scope); index++) {
        zip_stat_t status;
        if (zip_stat_index(zip, index, 0, &status) != 0) {
            fail_zip(scope, zip_get_error(zip), "corrupt zip");
        } else if (is_array(status.name)) {
            check_sizes(scope, &status, &unclaimed);
            scan_member(scope, archive, &status);
            singa_fail_context(scope, "%s", status.name);
        }
    }
    if (count > 0 && archive->member_count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is a zip without .npy files; if it is a PyTorch checkpoint, save its "
                   "tensors as safetensors");
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0;
}

static void release(void *state)
{
    zip_discard(state);
}

const archive_format npz_format = {
    .name = "npz",
    .recognise = recognise,
    .scan = scan,
    .open = open_member,
    .release = release,
};

/* ---- Writing: the zip is built in memory, so that it reaches the disk as any other file. ---- */

static void add_member(singa_scope *scope, zip_t *zip, const singa_named_tensor *named)
{
    char *name = format_text(scope, "%s%s", named->name, suffix);
    host_array file = npy_encode(scope, named->tensor);
    zip_source_t *buffer =
        file.data ? zip_source_buffer(zip, file.data, array_bytes(&file), 1) : NULL;
    zip_int64_t index = buffer ? zip_file_add(zip, name, buffer, ZIP_FL_ENC_UTF_8) : -1;
    if (!buffer)
        free(file.data);
    else if (index < 0)
        zip_source_free(buffer);

    int code = zip_error_code_zip(zip_get_error(zip));
    if (index < 0 && (code == ZIP_ER_EXISTS || code == ZIP_ER_INVAL))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the name \"%s\" is repeated or not UTF-8",
                   named->name);
    else if (index < 0 || zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) != 0 ||
             zip_file_set_dostime(zip, index, 0, EARLIEST_DOS_DATE, 0) != 0)
        fail_zip(scope, zip_get_error(zip), "cannot build the zip");
    free(name);
}

static void build_zip(singa_scope *scope, zip_source_t *buffer, const singa_named_tensor *tensors,
                      size_t count)
{
    zip_t *zip = zip_open_from_source(buffer, ZIP_TRUNCATE, NULL);
    if (!zip) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        return;
    }
    zip_source_keep(buffer);
    for (size_t index = 0; index < count && !failed(scope); index++)
        add_member(scope, zip, &tensors[index]);
    if (failed(scope) || zip_close(zip) != 0) {
        fail_zip(scope, zip_get_error(zip), "cannot build the zip");
        zip_discard(zip);
    }
}

static void copy_out(singa_scope *scope, zip_source_t *buffer, singa_output *output)
{
    zip_int64_t got = -1;
    if (!failed(scope) && zip_source_open(buffer) == 0) {
        char chunk[COPY_BYTES];
        while ((got = zip_source_read(buffer, chunk, sizeof chunk)) > 0)
            singa_output_write(scope, output, chunk, got);
        zip_source_close(buffer);
    }
    if (got < 0)
        fail_zip(scope, zip_source_error(buffer), "cannot build the zip");
}

singa_status singa_save_npz(singa_scope *scope, const char *path, const singa_named_tensor *tensors,
                            size_t count)
{
    /* libzip writes nothing for a zip without members, which is its end record alone. */
    static const char empty_zip[22] = "PK\5\6";
    singa_output *output = singa_output_begin(scope, path);
    if (count == 0) {
        singa_output_write(scope, output, empty_zip, sizeof empty_zip);
    } else if (archive_check_tensors(scope, tensors, count)) {
        zip_source_t *buffer = zip_source_buffer_create(NULL, 0, 0, NULL);
        if (buffer) {
            build_zip(scope, buffer, tensors, count);
            copy_out(scope, buffer, output);
            zip_source_free(buffer);
        } else {
            singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        }
    }
    return singa_output_end(scope, output);
}
