/* NumPy's .npz, a zip of .npy files; and Apache SINGA's saved states, a zip around an .npz.
 * libzip reads the container, zip64 and the CRCs. */
#include "npy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

static const char suffix[] = ".npy";

static const char states_arrays[] = "tensor_dict.npz";
static const char states_attributes[] = "states_attr.json";

enum { SUFFIX_BYTES = sizeof suffix - 1 };

/* Saved states are unpacked into memory. */
#define MAX_STATES_BYTES (UINT64_C(64) << 30)

typedef struct open_npz {
    zip_t *zip;
    host_array arrays; /* of saved states, with `zip` open on them */
    host_array attributes;
} open_npz;

static const archive_format states_format;

/* `trouble` says what a fault of the zip itself means to the caller. */
static void fail_zip(singa_scope *scope, zip_error_t *error, const char *trouble)
{
    int code = zip_error_code_zip(error);
    if (code == ZIP_ER_MEMORY ||
        (code == ZIP_ER_ZLIB && zip_error_code_system(error) == Z_MEM_ERROR))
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
    return open_index(scope, ((open_npz *)archive->state)->zip, member->location);
}

static zip_t *open_zip(singa_scope *scope, const byte_source *source)
{
    zip_t *zip = NULL;
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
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
    /* libzip reports some failed allocations as damage. */
    if (!zip && errno == ENOMEM)
        zip_error_set(&error, ZIP_ER_MEMORY, 0);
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
    byte_stream stream = open_index(scope, ((open_npz *)archive->state)->zip, status->index);
    archive_member *member = npy_scan(scope, archive, &stream, name);
    if (member)
        member->location = status->index;
    stream_close(&stream);
    free(name);
}

static void scan_arrays(singa_scope *scope, singa_archive *archive, zip_t *zip, uint64_t unclaimed)
{
    zip_int64_t count = zip_get_num_entries(zip, 0);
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
    if (archive->member_count == 0 && zip_name_locate(zip, "xl/workbook.xml", 0) >= 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is an Excel workbook; save the sheet as CSV");
    if (count > 0 && archive->member_count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is a zip without .npy files; if it is a PyTorch checkpoint, save its "
                   "tensors as safetensors");
}

/* A whole member, with a zero byte after it; or no data if it is absent. */
static host_array unpack(singa_scope *scope, zip_t *zip, const char *name, uint64_t *unclaimed)
{
    zip_stat_t status;
    if (failed(scope) || zip_stat(zip, name, 0, &status) != 0)
        return (host_array){0};
    check_sizes(scope, &status, unclaimed);
    if (status.size > MAX_STATES_BYTES)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "it is over the limit of 64 GiB");
    host_array file = {SINGA_UINT8, SINGA_SHAPE((int64_t)status.size),
                       allocate_zeroed(scope, status.size + 1, 1)};
    byte_stream stream = open_index(scope, zip, status.index);
    if (stream_read(scope, &stream, file.data, status.size, "its data") &&
        stream_skip(scope, &stream, 1) > 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: it is longer than it claims");
    stream_close(&stream);
    singa_fail_context(scope, "%s", name);
    return file;
}

/* Leaves the inner .npz open in place of the zip, and returns its size. */
static uint64_t enter_states(singa_scope *scope, singa_archive *archive, open_npz *npz)
{
    uint64_t unclaimed = archive->source.size;
    archive->format = &states_format;
    npz->arrays = unpack(scope, npz->zip, states_arrays, &unclaimed);
    npz->attributes = unpack(scope, npz->zip, states_attributes, &unclaimed);
    archive->metadata = allocate_zeroed(scope, 1, sizeof *archive->metadata);
    if (archive->metadata && npz->attributes.data)
        archive->metadata[archive->metadata_count++] =
            (singa_metadata){states_attributes, npz->attributes.data};
    zip_discard(npz->zip);
    byte_source inner = source_from_memory(npz->arrays.data, array_bytes(&npz->arrays));
    npz->zip = failed(scope) ? NULL : open_zip(scope, &inner);
    return inner.size;
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    open_npz *npz = archive->state = allocate_zeroed(scope, 1, sizeof *npz);
    if (!npz)
        return;
    npz->zip = open_zip(scope, &archive->source);
    uint64_t bytes = stream->size;
    if (npz->zip && zip_name_locate(npz->zip, states_arrays, 0) >= 0)
        bytes = enter_states(scope, archive, npz);
    if (npz->zip)
        scan_arrays(scope, archive, npz->zip, bytes);
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0;
}

static void release(void *state)
{
    open_npz *npz = state;
    zip_discard(npz->zip);
    free(npz->arrays.data);
    free(npz->attributes.data);
    free(npz);
}

static const archive_format states_format = {
    .name = "states",
    .open = open_member,
    .release = release,
};

const archive_format npz_format = {
    .name = "npz",
    .recognise = recognise,
    .scan = scan,
    .open = open_member,
    .release = release,
};

/* ---- Writing ---- */

void npz_add(singa_scope *scope, zip_writer *zip, const char *name, const host_array *array)
{
    char header[NPY_HEADER_BYTES];
    size_t length = npy_write_header(header, array);
    char *file_name = format_text(scope, "%s%s", name, suffix);
    zip_writer_add(scope, zip, file_name, length + array_bytes(array));
    zip_writer_write(scope, zip, header, length);
    free(file_name);
}

singa_status singa_save_npz(singa_scope *scope, const char *path, const singa_named_tensor *tensors,
                            size_t count)
{
    archive_check_tensors(scope, tensors, count);
    zip_writer *zip = zip_writer_begin(scope, path);
    for (size_t index = 0; index < count && !failed(scope); index++) {
        host_array array = npy_array(scope, tensors[index].tensor);
        npz_add(scope, zip, tensors[index].name, &array);
        zip_writer_write(scope, zip, array.data, array_bytes(&array));
        free(array.data);
    }
    return zip_writer_end(scope, zip);
}
