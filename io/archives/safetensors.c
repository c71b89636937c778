/* Safetensors: a 64-bit length, a JSON header of that length, then data that it must tile. */
#include "archive.h"
#include "json/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char metadata_key[] = "__metadata__";

enum {
    LENGTH_BYTES = 8,
    MAX_HEADER_BYTES = 100 * 1000 * 1000 /* the format's own limit */
};

/* ---- Reading ---- */

static json_t *read_header(singa_scope *scope, byte_stream *stream)
{
    uint8_t field[LENGTH_BYTES] = {0};
    stream_read(scope, stream, field, sizeof field, "the header's length");
    uint64_t length = read_little_endian(field, sizeof field);
    stream_can_hold(scope, stream, length, "the header");
    if (length > MAX_HEADER_BYTES)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its header of %" PRIu64 " bytes is over the limit of %d", length,
                   MAX_HEADER_BYTES);
    char *text = allocate_zeroed(scope, length, 1);
    json_t *header = NULL;
    if (stream_read(scope, stream, text, length, "the header")) {
        struct json_flaw flaw;
        header = read_json(scope, text, length, &flaw);
        if (!header)
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt JSON header at byte %zu: %s",
                       LENGTH_BYTES + flaw.position, flaw.text);
    }
    free(text);
    return header;
}

static void scan_metadata(singa_scope *scope, singa_archive *archive, json_t *metadata)
{
    if (!json_is_object(metadata) && !json_is_null(metadata))
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: %s is not an object", metadata_key);
    archive->metadata = allocate_zeroed(scope, json_object_size(metadata), sizeof(singa_metadata));
    if (!archive->metadata)
        return;
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        if (!json_is_string(value))
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: metadata \"%s\" is not a string", key);
        archive->metadata[archive->metadata_count++] =
            (singa_metadata){key, json_string_value(value)};
    }
}

static void scan_tensor(singa_scope *scope, singa_archive *archive, const char *name,
                        json_t *description, uint64_t data_start)
{
    const char *code;
    json_t *sizes;
    json_int_t begin;
    json_int_t end;
    if (!unpack_json(scope, description, "{s:s, s:o, s:[II!]}", "dtype", &code, "shape", &sizes,
                     "data_offsets", &begin, &end)) {
        if (singa_scope_status(scope) == SINGA_ERROR_FORMAT)
            singa_fail_context(scope, "corrupt description");
        return;
    }
    if (begin < 0 || end < begin)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its offsets run from %lld to %lld", begin,
                   end);

    archive_member member = {.location = data_start + begin, .data_bytes = (uint64_t)end - begin};
    bool sizes_are_valid = json_is_array(sizes);
    for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
        json_t *size = json_array_get(sizes, axis);
        sizes_are_valid &= json_is_integer(size) && json_integer_value(size) >= 0;
        archive_add_axis(scope, &member.entry.shape, json_integer_value(size));
    }
    if (!sizes_are_valid)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its shape is not a list of sizes");

    const archive_member *added = archive_add(scope, archive, member, name, IN_SAFETENSORS, code);
    if (added && added->data_bytes != member.data_bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "corrupt: %s %s takes %" PRIu64 " bytes, but its offsets span %" PRIu64,
                   added->entry.stored_type, singa_format_shape(added->entry.shape).text,
                   added->data_bytes, member.data_bytes);
}

/* An empty tensor comes before the one that starts at the same place. */
static int compare_places(const void *left, const void *right)
{
    const archive_member *a = left;
    const archive_member *b = right;
    if (a->location != b->location)
        return a->location < b->location ? -1 : 1;
    if (a->data_bytes != b->data_bytes)
        return a->data_bytes < b->data_bytes ? -1 : 1;
    return strcmp(a->entry.name, b->entry.name);
}

static void check_tiling(singa_scope *scope, singa_archive *archive, const byte_stream *stream)
{
    qsort(archive->members, archive->member_count, sizeof *archive->members, compare_places);
    uint64_t end = stream->position;
    for (size_t index = 0; index < archive->member_count && !failed(scope); index++) {
        const archive_member *member = &archive->members[index];
        if (member->location < end)
            singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: tensors \"%s\" and \"%s\" overlap",
                       member[-1].entry.name, member->entry.name);
        else if (member->location > end)
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "corrupt: a hole of %" PRIu64 " bytes lies before tensor \"%s\"",
                       member->location - end, member->entry.name);
        end += member->data_bytes;
    }
    if (stream_can_hold(scope, stream, end - stream->position, "the data") && end < stream->size)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "corrupt: %" PRIu64 " bytes are left over after the last tensor",
                   stream->size - end);
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    json_t *header = archive->state = read_header(scope, stream);
    if (!archive_reserve(scope, archive, json_object_size(header)))
        return;
    const char *name;
    json_t *value;
    json_object_foreach(header, name, value)
    {
        if (strcmp(name, metadata_key) == 0) {
            scan_metadata(scope, archive, value);
        } else {
            scan_tensor(scope, archive, name, value, stream->position);
            singa_fail_context(scope, "tensor \"%s\"", name);
        }
        if (failed(scope))
            return;
    }
    check_tiling(scope, archive, stream);
}

static byte_stream open_member(singa_scope *scope, singa_archive *archive,
                               const archive_member *member)
{
    (void)scope;
    return stream_from_range(&archive->source, member->location, member->data_bytes);
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return head[LENGTH_BYTES] == '{';
}

static void release(void *state)
{
    json_decref(state);
}

const archive_format safetensors_format = {
    .name = "safetensors",
    .recognise = recognise,
    .scan = scan,
    .open = open_member,
    .release = release,
};

/* ---- Writing ---- */

/* Takes over `value`, which is NULL if memory ran out. */
static void add_field(singa_scope *scope, json_t *object, const char *key, json_t *value)
{
    if (json_object_get(object, key))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the name \"%s\" is repeated", key);
    else if (!is_utf8(key) || (json_is_string(value) && !is_utf8(json_string_value(value))))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "\"%s\" or its value is not UTF-8", key);
    else if (json_object_set_nocheck(object, key, value) != 0)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    json_decref(value);
}

static void describe_metadata(singa_scope *scope, json_t *header, const singa_metadata *metadata,
                              size_t count)
{
    if (count == 0 || !given(scope, metadata, "the metadata"))
        return;
    json_t *object = json_object();
    for (size_t index = 0; index < count; index++)
        if (given(scope, metadata[index].key, "a metadata key") &&
            given(scope, metadata[index].value, "a metadata value"))
            add_field(scope, object, metadata[index].key,
                      json_string_nocheck(metadata[index].value));
    add_field(scope, header, metadata_key, object);
}

static void describe_tensor(singa_scope *scope, json_t *header, const singa_named_tensor *named,
                            json_int_t *offset)
{
    const element_type *type = element_of_dtype(singa_tensor_dtype(named->tensor));
    json_t *sizes = json_array();
    for (int axis = 0; axis < singa_tensor_rank(named->tensor); axis++)
        if (json_array_append_new(sizes, json_integer(singa_tensor_size(named->tensor, axis))) != 0)
            singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    if (strcmp(named->name, metadata_key) == 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the name \"%s\" is reserved", metadata_key);
    json_int_t begin = *offset;
    *offset += singa_tensor_count(named->tensor) * type->size;
    add_field(scope, header, named->name,
              json_pack("{s:s, s:o, s:[II]}", "dtype", type->codes[IN_SAFETENSORS], "shape", sizes,
                        "data_offsets", begin, *offset));
}

/* Wider dtypes go first, which keeps every tensor aligned. */
static const singa_named_tensor **order_tensors(singa_scope *scope,
                                                const singa_named_tensor *tensors, size_t count)
{
    archive_check_tensors(scope, tensors, count);
    const singa_named_tensor **order = allocate_zeroed(scope, count, sizeof *order);
    size_t placed = 0;
    for (size_t size = sizeof(int64_t); order && size > 0; size /= 2)
        for (size_t index = 0; index < count; index++)
            if (singa_dtype_size(singa_tensor_dtype(tensors[index].tensor)) == size)
                order[placed++] = &tensors[index];
    return order;
}

typedef struct file_layout {
    const singa_named_tensor **order;
    char *header; /* NULL after an error */
    uint64_t header_bytes;
    json_int_t data_bytes;
} file_layout;

/* Padding aligns the data, for readers that map the file. */
static char *padded_text(singa_scope *scope, const json_t *header)
{
    char *text = write_json(header, JSON_COMPACT);
    if (!text) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
        return NULL;
    }
    size_t padding = -strlen(text) % sizeof(uint64_t);
    if (strlen(text) + padding > MAX_HEADER_BYTES)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the header would take %zu bytes, over the format's limit of %d",
                   strlen(text) + padding, MAX_HEADER_BYTES);
    struct json_flaw flaw;
    if (!json_is_within_limits(text, strlen(text), &flaw))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the header would not load: %s", flaw.text);
    char *padded = format_text(scope, "%s%*s", text, (int)padding, "");
    free(text);
    return padded;
}

static file_layout lay_out(singa_scope *scope, const singa_named_tensor *tensors, size_t count,
                           const singa_metadata *metadata, size_t metadata_count)
{
    file_layout layout = {.order = order_tensors(scope, tensors, count)};
    if (!layout.order)
        return layout;
    json_t *header = json_object();
    describe_metadata(scope, header, metadata, metadata_count);
    for (size_t index = 0; index < count; index++)
        describe_tensor(scope, header, layout.order[index], &layout.data_bytes);
    layout.header = padded_text(scope, header);
    layout.header_bytes = layout.header ? strlen(layout.header) : 0;
    json_decref(header);
    return layout;
}

singa_status singa_save_safetensors(singa_scope *scope, const char *path,
                                    const singa_named_tensor *tensors, size_t count,
                                    const singa_metadata *metadata, size_t metadata_count)
{
    singa_output *output = singa_output_begin(scope, path);
    file_layout layout = lay_out(scope, tensors, count, metadata, metadata_count);
    singa_output_write(scope, output, &layout.header_bytes, LENGTH_BYTES);
    singa_output_write(scope, output, layout.header, layout.header_bytes);
    for (size_t index = 0; layout.header && index < count; index++) {
        host_array array = array_from_tensor(scope, layout.order[index]->tensor);
        singa_output_write(scope, output, array.data, array_bytes(&array));
        free(array.data);
    }
    free(layout.header);
    free(layout.order);
    return singa_output_end(scope, output);
}

singa_status singa_pool_put_safetensors(singa_scope *scope, singa_pool_batch *batch,
                                        const char *name, const singa_named_tensor *tensors,
                                        size_t count, const singa_metadata *metadata,
                                        size_t metadata_count)
{
    file_layout layout = lay_out(scope, tensors, count, metadata, metadata_count);
    int64_t bytes = LENGTH_BYTES + (int64_t)layout.header_bytes + layout.data_bytes;
    uint8_t *room = singa_pool_reserve(scope, batch, name, SINGA_UINT8, SINGA_SHAPE(bytes), 0);
    if (room && layout.header) {
        room = mempcpy(room, &layout.header_bytes, LENGTH_BYTES);
        room = mempcpy(room, layout.header, layout.header_bytes);
        for (size_t index = 0; index < count; index++) {
            singa_tensor *tensor = layout.order[index]->tensor;
            size_t size = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
            singa_read(scope, tensor, room, size);
            room += size;
        }
    }
    free(layout.header);
    free(layout.order);
    return singa_scope_status(scope);
}
