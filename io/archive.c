/* One reader for every file of named tensors: tells the format, keeps the list, loads the data. */
#include "archive.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Small enough to stay in a cache between reading it and storing it. */
enum { PIECE_BYTES = 100 * 1024 };

/* A few compressed megabytes could otherwise promise more than any machine can hold or verify. */
#define MAX_ARCHIVE_BYTES (UINT64_C(1) << 42)
enum { MAX_MEMBERS = 1 << 22 };

/* Apache SINGA names a snapshot without these. */
static const char *const snapshot_extensions[] = {".bin", ".model"};

/* Safetensors has no magic number, so it comes last. */
static const archive_format *const formats[] = {
    &npy_format, &npz_format, &idx_format, &snapshot_format, &safetensors_format,
};

/* What people are often handed in place of the file that they wanted. */
static const struct {
    const char *start;
    const char *description;
} impostors[] = {
    {"version https:", "a Git LFS pointer; fetch the real file with `git lfs pull`"},
    {"<!DOCTYPE", "a web page; download the file again"},
    {"<html", "a web page; download the file again"},
    {"\x80\x02", "a Python pickle; save the tensors as safetensors or .npz"},
    {"\x80\x03", "a Python pickle; save the tensors as safetensors or .npz"},
    {"\x80\x04", "a Python pickle; save the tensors as safetensors or .npz"},
    {"\x80\x05", "a Python pickle; save the tensors as safetensors or .npz"},
};

/* ---- For the formats ---- */

bool archive_reserve(singa_scope *scope, singa_archive *archive, size_t count)
{
    if (count > MAX_MEMBERS)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "it has %zu members, over the limit of %d",
                   count, MAX_MEMBERS);
    archive->members = allocate_zeroed(scope, count, sizeof *archive->members);
    return archive->members != NULL;
}

bool archive_add_axis(singa_scope *scope, singa_shape *shape, int64_t size)
{
    if (shape->rank == SINGA_MAX_RANK)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "its shape has more than %d axes",
                   SINGA_MAX_RANK);
    else
        shape->sizes[shape->rank++] = size;
    return !failed(scope);
}

/* An empty axis does not excuse the others, since strides multiply them all the same. */
static bool shape_overflows(singa_shape shape)
{
    int64_t bytes = sizeof(int64_t);
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.sizes[axis] && __builtin_mul_overflow(bytes, shape.sizes[axis], &bytes))
            return true;
    return false;
}

archive_member *archive_add(singa_scope *scope, singa_archive *archive, archive_member member,
                            const char *name, notation format, const char *code)
{
    singa_entry *entry = &member.entry;
    if (!*code)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: it names no type");
    if (shape_overflows(entry->shape))
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: the size of shape %s overflows",
                   singa_format_shape(entry->shape).text);
    if (failed(scope))
        return NULL;
    member.type = element_by_code(format, code);
    if (member.type) {
        entry->loadable = true;
        entry->dtype = member.type->dtype;
        member.data_bytes = shape_count(entry->shape) * member.type->size;
    }
    archive->data_bytes += member.data_bytes;
    entry->name = format_text(scope, "%s", name);
    entry->stored_type =
        format_text(scope, "%s", member.type ? member.type->name : element_refused_name(code));
    archive_member *added = &archive->members[archive->member_count++];
    *added = member;
    return failed(scope) ? NULL : added;
}

static void fail_surplus(singa_scope *scope, const archive_member *member, uint64_t bytes)
{
    singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: %" PRIu64 " bytes are left over after %s %s",
               bytes, member->entry.stored_type, singa_format_shape(member->entry.shape).text);
}

void archive_data_follows(singa_scope *scope, archive_member *member, const byte_stream *stream)
{
    if (!member)
        return;
    member->header_bytes = stream->position;
    if (!member->type || !stream_can_hold(scope, stream, member->data_bytes, "the data"))
        return;
    uint64_t end = member->header_bytes + member->data_bytes;
    if (!stream->size_is_bound && stream->size > end)
        fail_surplus(scope, member, stream->size - end);
}

bool archive_file_is(const char *path, const archive_format *format)
{
    uint8_t head[HEAD_BYTES] = {0};
    return read_file_head(path, head, sizeof head) > 0 && format->recognise(head);
}

bool archive_check_tensors(singa_scope *scope, const singa_named_tensor *tensors, size_t count)
{
    if (count > 0 && !given(scope, tensors, "the list of tensors"))
        return false;
    for (size_t index = 0; index < count; index++)
        if (!tensors[index].name || !tensors[index].tensor)
            singa_fail(scope, SINGA_ERROR_ARGUMENT, "tensor %zu or its name is NULL", index);
    return !failed(scope);
}

/* ---- Opening ---- */

static byte_stream open_whole(singa_scope *scope, const singa_archive *archive)
{
    if (archive->gzipped)
        return stream_from_gzip(scope, &archive->source);
    return stream_from_range(&archive->source, 0, archive->source.size);
}

static size_t read_head(singa_scope *scope, const singa_archive *archive, uint8_t head[HEAD_BYTES])
{
    memset(head, 0, HEAD_BYTES);
    byte_stream stream = open_whole(scope, archive);
    size_t bytes = stream_read_some(scope, &stream, head, HEAD_BYTES);
    stream_close(&stream);
    return bytes;
}

static void fail_unrecognised(singa_scope *scope, const uint8_t head[HEAD_BYTES], size_t bytes)
{
    for (size_t row = 0; row < COUNT_OF(impostors); row++)
        if (strncasecmp((const char *)head, impostors[row].start, strlen(impostors[row].start)) ==
            0)
            singa_fail(scope, SINGA_ERROR_FORMAT, "it looks like %s", impostors[row].description);
    if (bytes == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "the file is empty");
    singa_fail(scope, SINGA_ERROR_FORMAT,
               "%snot an IDX, .npy, .npz or safetensors file, nor a snapshot",
               bytes < HEAD_BYTES ? "truncated, or " : "");
}

static const archive_format *recognise(singa_scope *scope, singa_archive *archive)
{
    uint8_t head[HEAD_BYTES];
    size_t bytes = read_head(scope, archive, head);
    /* The length that opens a safetensors file can spell gzip's magic number. */
    if (memcmp(head, "\x1f\x8b\x08", 3) == 0 && !safetensors_format.recognise(head)) {
        archive->gzipped = true;
        bytes = read_head(scope, archive, head);
    }
    for (size_t row = 0; row < COUNT_OF(formats); row++) {
        if (!formats[row]->recognise(head))
            continue;
        if (archive->gzipped && !formats[row]->may_be_gzipped)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "it is a gzipped %s file; gunzip it first",
                       formats[row]->name);
        return formats[row];
    }
    fail_unrecognised(scope, head, bytes);
    return NULL;
}

static int compare_names(const void *left, const void *right)
{
    const archive_member *const *a = left;
    const archive_member *const *b = right;
    return strcmp((*a)->entry.name, (*b)->entry.name);
}

static void index_names(singa_scope *scope, singa_archive *archive)
{
    const archive_member **sorted = allocate_zeroed(scope, archive->member_count, sizeof *sorted);
    if (!sorted)
        return;
    for (size_t index = 0; index < archive->member_count; index++)
        sorted[index] = &archive->members[index];
    qsort(sorted, archive->member_count, sizeof *sorted, compare_names);
    for (size_t index = 1; index < archive->member_count; index++)
        if (compare_names(&sorted[index - 1], &sorted[index]) == 0)
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: two tensors are named \"%s\"",
                       sorted[index]->entry.name);
    archive->by_name = sorted;
}

/* Takes over the source. */
static singa_archive *open_source(singa_scope *scope, const char *name, byte_source source)
{
    singa_archive *archive = allocate_zeroed(scope, 1, sizeof *archive);
    if (archive) {
        archive->source = source;
        archive->name = format_text(scope, "%s", name);
        archive->format = recognise(scope, archive);
        byte_stream stream = open_whole(scope, archive);
        if (archive->format && !failed(scope))
            archive->format->scan(scope, archive, &stream);
        stream_close(&stream);
        if (archive->data_bytes > MAX_ARCHIVE_BYTES)
            singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                       "its tensors take %" PRIu64 " bytes, over the limit of 4 TiB",
                       archive->data_bytes);
        index_names(scope, archive);
    } else {
        source_close(&source);
    }
    if (singa_fail_context(scope, "%s", name) == SINGA_OK)
        return archive;
    singa_archive_close(archive);
    return NULL;
}

/* The snapshot that a missing path or a .desc stands for, or NULL. The caller frees it. */
static char *find_snapshot(singa_scope *scope, const char *path)
{
    const char *extension = strrchr(path, '.');
    bool is_summary = extension && strcmp(extension, ".desc") == 0;
    if (!is_summary && access(path, F_OK) == 0)
        return NULL;
    int stem = is_summary ? extension - path : (int)strlen(path);
    for (size_t row = 0; row < COUNT_OF(snapshot_extensions); row++) {
        char *whole = format_text(scope, "%.*s%s", stem, path, snapshot_extensions[row]);
        if (whole && archive_file_is(whole, &snapshot_format))
            return whole;
        free(whole);
    }
    return NULL;
}

singa_archive *singa_archive_open(singa_scope *scope, const char *path)
{
    if (!given(scope, path, "the archive's path"))
        return NULL;
    char *snapshot = find_snapshot(scope, path);
    path = snapshot ? snapshot : path;
    singa_archive *archive = open_source(scope, path, source_from_file(scope, path));
    free(snapshot);
    return archive;
}

singa_archive *singa_archive_open_memory(singa_scope *scope, const char *name, const void *data,
                                         size_t bytes)
{
    if (!given(scope, name, "the archive's name") ||
        (bytes > 0 && !given(scope, data, "the archive's data")))
        return NULL;
    return open_source(scope, name, source_from_memory(data, bytes));
}

void singa_archive_close(singa_archive *archive)
{
    if (!archive)
        return;
    if (archive->format && archive->state)
        archive->format->release(archive->state);
    for (size_t index = 0; index < archive->member_count; index++) {
        free((char *)archive->members[index].entry.name);
        free((char *)archive->members[index].entry.stored_type);
    }
    free(archive->members);
    free(archive->by_name);
    free(archive->metadata);
    free(archive->name);
    source_close(&archive->source);
    free(archive);
}

/* ---- Looking ---- */

const char *singa_archive_format(const singa_archive *archive)
{
    return archive ? archive->format->name : "";
}

const singa_entry *singa_archive_at(const singa_archive *archive, size_t index)
{
    return archive && index < archive->member_count ? &archive->members[index].entry : NULL;
}

static const archive_member *find_member(const singa_archive *archive, const char *name)
{
    const archive_member *wanted = &(archive_member){.entry.name = name};
    const archive_member *const *found =
        bsearch(&wanted, archive->by_name, archive->member_count, sizeof wanted, compare_names);
    return found ? *found : NULL;
}

const singa_entry *singa_archive_find(const singa_archive *archive, const char *name)
{
    const archive_member *member = archive && name ? find_member(archive, name) : NULL;
    return member ? &member->entry : NULL;
}

const singa_metadata *singa_archive_metadata_at(const singa_archive *archive, size_t index)
{
    return archive && index < archive->metadata_count ? &archive->metadata[index] : NULL;
}

const char *singa_archive_metadata(const singa_archive *archive, const char *key)
{
    for (size_t index = 0; archive && key && index < archive->metadata_count; index++)
        if (strcmp(archive->metadata[index].key, key) == 0)
            return archive->metadata[index].value;
    return NULL;
}

/* ---- Loading ---- */

static byte_stream open_data(singa_scope *scope, singa_archive *archive,
                             const archive_member *member)
{
    byte_stream stream = archive->format->open ? archive->format->open(scope, archive, member)
                                               : open_whole(scope, archive);
    stream_skip(scope, &stream, member->header_bytes);
    return stream;
}

/* Keeps the bytes if there is a place for them. */
static void read_data(singa_scope *scope, const archive_member *member, byte_stream *stream,
                      void *data, uint64_t bytes)
{
    uint64_t got =
        data ? stream_read_some(scope, stream, data, bytes) : stream_skip(scope, stream, bytes);
    if (got < bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "truncated: the data ends after %" PRIu64 " of its %" PRIu64 " bytes",
                   stream->position - MIN(stream->position, member->header_bytes),
                   member->data_bytes);
}

/* Checksums are at the stream's end. */
static void close_data(singa_scope *scope, const archive_member *member, byte_stream *stream)
{
    uint64_t surplus = stream_skip(scope, stream, UINT64_MAX);
    if (surplus > 0 && member->type)
        fail_surplus(scope, member, surplus);
    stream_close(stream);
}

static void read_member(singa_scope *scope, singa_archive *archive, const archive_member *member,
                        void *data)
{
    byte_stream stream = open_data(scope, archive, member);
    read_data(scope, member, &stream, data, member->data_bytes);
    close_data(scope, member, &stream);
}

static void decode(singa_scope *scope, const archive_member *member, host_array *array)
{
    if (!failed(scope))
        element_decode(scope, member->type, member->big_endian, array);
    if (member->column_major)
        array_from_column_major(scope, array);
}

static singa_status blame(singa_scope *scope, const singa_archive *archive,
                          const archive_member *member)
{
    if (member && member->entry.name[0])
        singa_fail_context(scope, "tensor \"%s\"", member->entry.name);
    return singa_fail_context(scope, "%s", archive->name);
}

static const archive_member *choose_member(singa_scope *scope, const singa_archive *archive,
                                           const char *name)
{
    if (!name && archive->member_count == 1)
        return archive->members;
    const archive_member *member = name ? find_member(archive, name) : NULL;
    if (!name)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it holds %zu tensors, where one was expected",
                   archive->member_count);
    else if (!member)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "it has no tensor named \"%s\"", name);
    return member;
}

static const archive_member *choose_loadable(singa_scope *scope, const singa_archive *archive,
                                             const char *name)
{
    if (!given(scope, archive, "the archive"))
        return NULL;
    const archive_member *member = choose_member(scope, archive, name);
    if (member && !member->type)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "its type, %s, is not supported; save it as floats, integers or bools",
                   member->entry.stored_type);
    return blame(scope, archive, member) == SINGA_OK ? member : NULL;
}

const singa_entry *archive_loadable_entry(singa_scope *scope, singa_archive *archive,
                                          const char *name)
{
    const archive_member *member = choose_loadable(scope, archive, name);
    return member ? &member->entry : NULL;
}

/* singa_archive_load, into host memory. */
static host_array archive_read(singa_scope *scope, singa_archive *archive, const char *name)
{
    const archive_member *member = choose_loadable(scope, archive, name);
    if (!member)
        return (host_array){0};
    host_array array = array_create(scope, member->entry.dtype, member->entry.shape);
    if (array.data) {
        read_member(scope, archive, member, array.data);
        decode(scope, member, &array);
    }
    if (blame(scope, archive, member) == SINGA_OK)
        return array;
    free(array.data);
    return (host_array){0};
}

void archive_read_pieces(singa_scope *scope, singa_archive *archive, const char *name,
                         piece_visitor visit, void *user)
{
    const archive_member *member = choose_loadable(scope, archive, name);
    if (!member)
        return;
    singa_shape shape = member->entry.shape;
    int64_t rows = shape.sizes[0];
    uint64_t row_bytes = member->data_bytes / MAX(rows, 1);
    /* Data that lies column by column has no rows until all of it is there. */
    int64_t step = member->column_major ? rows : 1 + (int64_t)(PIECE_BYTES / MAX(row_bytes, 1));
    byte_stream stream = open_data(scope, archive, member);
    for (int64_t first = 0; first < rows && !failed(scope); first += step) {
        shape.sizes[0] = MIN(step, rows - first);
        host_array piece = array_create(scope, member->entry.dtype, shape);
        read_data(scope, member, &stream, piece.data, shape.sizes[0] * row_bytes);
        decode(scope, member, &piece);
        if (!failed(scope))
            visit(scope, user, &piece);
        free(piece.data);
    }
    close_data(scope, member, &stream);
    blame(scope, archive, member);
}

singa_tensor *singa_archive_load(singa_scope *scope, singa_archive *archive, const char *name)
{
    host_array array = archive_read(scope, archive, name);
    singa_tensor *tensor = singa_tensor_from(scope, array.dtype, array.shape, array.data);
    free(array.data);
    return tensor;
}

singa_status singa_archive_verify(singa_scope *scope, singa_archive *archive)
{
    if (!given(scope, archive, "the archive"))
        return singa_scope_status(scope);
    for (size_t index = 0; index < archive->member_count && !failed(scope); index++) {
        read_member(scope, archive, &archive->members[index], NULL);
        blame(scope, archive, &archive->members[index]);
    }
    return singa_scope_status(scope);
}
