/* Apache SINGA's snapshot: a record file of names and tensor messages, with a summary beside it. */
#include "archive.h"
#include "messages.pb-c.h"
#include "records/reader.h"
#include "records/record_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Some early versions store theirs as if it were a tensor. */
static const char version_key[] = "SINGA_VERSION";

/* Of Apache SINGA, whose layout is written. */
enum { WRITTEN_VERSION = 5100 };

/* No other type was ever written. */
enum { STORED_FLOAT32 = 0, STORED_INT32 = 2, STORED_FLOAT64 = 4 };

/* A message's values where they lie. */
typedef struct stored_view {
    host_array values; /* its data is the message's */
    size_t count;
    int64_t strides[SINGA_MAX_RANK];
} stored_view;

static void set_row_major(singa_shape shape, int64_t strides[SINGA_MAX_RANK])
{
    uint64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape.sizes[axis];
    }
}

/* ---- Reading ---- */

static stored_view find_values(singa_scope *scope, const Stored__Tensor *message)
{
    if (message->dtype == STORED_FLOAT32)
        return (stored_view){{SINGA_FLOAT32, .data = message->floats}, .count = message->n_floats};
    if (message->dtype == STORED_FLOAT64)
        return (stored_view){{SINGA_FLOAT64, .data = message->doubles},
                             .count = message->n_doubles};
    if (message->dtype != STORED_INT32)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "its type is %" PRId32 ", where float32, float64 and int32 are supported",
                   message->dtype);
    return (stored_view){{SINGA_INT32, .data = message->integers}, .count = message->n_integers};
}

static void find_shape(singa_scope *scope, const Stored__Tensor *message, stored_view *view)
{
    singa_shape *shape = &view->values.shape;
    double count = 1;
    for (size_t axis = 0; axis < message->n_shape && !failed(scope); axis++) {
        archive_add_axis(scope, shape, message->shape[axis]);
        count *= message->shape[axis];
    }
    /* Apache SINGA gives a tensor that was never filled no axes. */
    if (shape->rank == 0 && view->count == 0)
        *shape = SINGA_SHAPE(0);
    else if (count != (double)view->count)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: it has %zu values for shape %s",
                   view->count, singa_format_shape(*shape).text);
}

/* One number for several axes is the older flag. For one axis, both readings come to the same. */
static void find_strides(singa_scope *scope, const Stored__Tensor *message, stored_view *view)
{
    singa_shape shape = view->values.shape;
    set_row_major(shape, view->strides);
    if (view->count == 0 || shape.rank < 2 || message->n_strides == 0 ||
        (message->n_strides == 1 && message->strides[0] == 0))
        return;
    if (message->n_strides == 1 && shape.rank == 2) {
        view->strides[0] = 1;
        view->strides[1] = shape.sizes[0];
        return;
    }
    bool is_inside = message->n_strides == (size_t)shape.rank;
    int64_t last = 0;
    for (int axis = 0; is_inside && axis < shape.rank; axis++) {
        view->strides[axis] = message->strides[axis];
        last += view->strides[axis] * (shape.sizes[axis] - 1);
        is_inside = view->strides[axis] >= 0 && last < (int64_t)view->count;
    }
    if (!is_inside)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its strides do not fit shape %s",
                   singa_format_shape(shape).text);
}

/* The caller frees the message, which is NULL after an error. */
static Stored__Tensor *unpack(singa_scope *scope, const singa_record *record, stored_view *view)
{
    errno = 0;
    Stored__Tensor *message = record->value_bytes <= INT32_MAX
                                  ? stored__tensor__unpack(NULL, record->value_bytes, record->value)
                                  : NULL;
    if (!message) {
        if (errno == ENOMEM)
            singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        else
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt, or no snapshot: it is not a tensor");
        return NULL;
    }
    *view = find_values(scope, message);
    find_shape(scope, message, view);
    if (!failed(scope))
        find_strides(scope, message, view);
    if (!failed(scope))
        return message;
    stored__tensor__free_unpacked(message, NULL);
    return NULL;
}

static void scan_tensor(singa_scope *scope, singa_archive *archive, const singa_record *record,
                        const char *name, int64_t index)
{
    stored_view view;
    Stored__Tensor *message = unpack(scope, record, &view);
    if (message) {
        archive_member member = {.entry.shape = view.values.shape, .location = index};
        archive_add(scope, archive, member, name, IN_NUMPY,
                    element_of_dtype(view.values.dtype)->codes[IN_NUMPY]);
        stored__tensor__free_unpacked(message, NULL);
    }
    singa_fail_context(scope, "tensor \"%s\"", name);
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    (void)stream;
    singa_reader *reader = archive->state = reader_of_source(scope, &archive->source);
    int64_t count = singa_reader_count(scope, reader);
    archive_reserve(scope, archive, MAX(count, 0));
    for (int64_t index = 0; index < count && !failed(scope); index++) {
        const singa_record *record = singa_reader_next(scope, reader);
        if (!record || record->key_bytes == 0 || record->key_bytes > INT32_MAX ||
            memchr(record->key, 0, record->key_bytes)) {
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "corrupt, or no snapshot: record %" PRId64 " has no name", index + 1);
            return;
        }
        char *name = format_text(scope, "%.*s", (int)record->key_bytes, record->key);
        if (name && strcmp(name, version_key) != 0)
            scan_tensor(scope, archive, record, name, index);
        free(name);
    }
}

static byte_stream open_member(singa_scope *scope, singa_archive *archive,
                               const archive_member *member)
{
    singa_reader_seek(scope, archive->state, member->location);
    const singa_record *record = singa_reader_next(scope, archive->state);
    stored_view view;
    Stored__Tensor *message = record ? unpack(scope, record, &view) : NULL;
    if (!message)
        return stream_of_array((host_array){0});
    host_array array = array_gather(scope, &view.values, view.strides);
    stored__tensor__free_unpacked(message, NULL);
    return stream_of_array(array);
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    /* The length that opens a safetensors file can spell the same. */
    return record_file_begins(head) && !safetensors_format.recognise(head);
}

static void release(void *state)
{
    singa_reader_close(state);
}

const archive_format snapshot_format = {
    .name = "snapshot",
    .recognise = recognise,
    .scan = scan,
    .open = open_member,
    .release = release,
};

/* ---- Writing ---- */

static void hold_values(singa_scope *scope, host_array *array, Stored__Tensor *message)
{
    size_t count = shape_count(array->shape);
    if (array->dtype == SINGA_FLOAT64) {
        message->dtype = STORED_FLOAT64;
        message->n_doubles = count;
        message->doubles = array->data;
    } else if (singa_dtype_is_float(array->dtype)) {
        array_convert(scope, array, SINGA_FLOAT32);
        message->dtype = STORED_FLOAT32;
        message->n_floats = count;
        message->floats = array->data;
    } else {
        array_to_int32(scope, array);
        message->dtype = STORED_INT32;
        message->n_integers = count;
        message->integers = array->data;
    }
}

static void write_tensor(singa_scope *scope, singa_writer *writer, singa_output *summary,
                         const char *name, host_array *array)
{
    uint32_t shape[SINGA_MAX_RANK];
    int32_t strides[SINGA_MAX_RANK];
    int64_t wide_strides[SINGA_MAX_RANK];
    Stored__Tensor message = STORED__TENSOR__INIT;
    hold_values(scope, array, &message);
    message.has_dtype = true;
    message.n_shape = message.n_strides = array->shape.rank;
    message.shape = shape;
    message.strides = strides;
    set_row_major(array->shape, wide_strides);
    singa_output_print(scope, summary, "parameter name: %s\tdata type: %d\tdim: %d\tshape:", name,
                       message.dtype, array->shape.rank);
    bool fits = true;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        fits &= array->shape.sizes[axis] <= INT32_MAX;
        shape[axis] = array->shape.sizes[axis];
        strides[axis] = MIN(wide_strides[axis], INT32_MAX);
        singa_output_print(scope, summary, " %" PRIu32, shape[axis]);
    }
    singa_output_print(scope, summary, "\n");

    size_t bytes = failed(scope) ? 0 : stored__tensor__get_packed_size(&message);
    if (!fits || bytes > INT32_MAX)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "a snapshot's tensors must be under 2 GiB");
    uint8_t *data = allocate_zeroed(scope, bytes, 1);
    if (data)
        stored__tensor__pack(&message, data);
    singa_writer_put(scope, writer, (singa_record){name, strlen(name), data, bytes});
    free(data);
}

static void check_names(singa_scope *scope, const singa_named_tensor *tensors, size_t count)
{
    if (count == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a snapshot needs at least one tensor");
    for (size_t index = 0; index < count && !failed(scope); index++) {
        const char *name = tensors[index].name;
        bool is_taken = !*name || strcmp(name, version_key) == 0;
        for (size_t other = 0; other < index; other++)
            is_taken |= strcmp(name, tensors[other].name) == 0;
        if (is_taken)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "the name \"%s\" is empty, reserved or repeated", name);
    }
}

singa_status singa_save_snapshot(singa_scope *scope, const char *path,
                                 const singa_named_tensor *tensors, size_t count)
{
    if (!given(scope, path, "the snapshot's path") || !archive_check_tensors(scope, tensors, count))
        return singa_scope_status(scope);
    check_names(scope, tensors, count);
    const char *extension = strrchr(path, '.');
    bool is_whole = extension && strcasecmp(extension, ".bin") == 0;
    int stem = is_whole ? extension - path : (int)strlen(path);
    char *data_path = format_text(scope, "%s%s", path, is_whole ? "" : ".bin");
    char *summary_path = format_text(scope, "%.*s.desc", stem, path);
    singa_writer *writer = singa_writer_begin(scope, data_path, SINGA_RECORDS_FILE, false);
    singa_output *summary = singa_output_begin(scope, summary_path);
    singa_output_print(scope, summary, "SINGA VERSION: %d\n", WRITTEN_VERSION);
    for (size_t index = 0; index < count && !failed(scope); index++) {
        host_array array = array_from_tensor(scope, tensors[index].tensor);
        if (array.data)
            write_tensor(scope, writer, summary, tensors[index].name, &array);
        singa_fail_context(scope, "tensor \"%s\"", tensors[index].name);
        free(array.data);
    }
    singa_writer_end(scope, writer);
    free(summary_path);
    free(data_path);
    return singa_output_end(scope, summary);
}
