/* IDX, MNIST's format: two zeros, a type, the rank, then the sizes and the data, all big-endian. */
#include "archive.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct type_code {
    char text[3];
} type_code;

static type_code code_of(const uint8_t *magic)
{
    type_code code;
    snprintf(code.text, sizeof code.text, "%02X", magic[2]);
    return code;
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return head[0] == 0 && head[1] == 0 && element_by_code(IN_IDX, code_of(head).text) &&
           head[3] > 0;
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    uint8_t magic[4];
    if (!stream_read(scope, stream, magic, sizeof magic, "the header"))
        return;
    archive_member member = {.big_endian = true};
    for (int axis = 0; axis < magic[3]; axis++) {
        uint8_t size[4];
        if (!stream_read(scope, stream, size, sizeof size, "a size in the header") ||
            !archive_add_axis(scope, &member.entry.shape, read_big_endian(size, sizeof size)))
            return;
    }
    archive_reserve(scope, archive, 1);
    archive_member *added = archive_add(scope, archive, member, "", IN_IDX, code_of(magic).text);
    archive_data_follows(scope, added, stream);
}

const archive_format idx_format = {
    .name = "idx",
    .may_be_gzipped = true,
    .recognise = recognise,
    .scan = scan,
};

/* ---- Writing ---- */

static void make_big_endian(void *data, size_t size, int64_t count)
{
    for (uint8_t *element = data; count > 0; count--, element += size) {
        uint64_t bits = read_big_endian(element, size);
        memcpy(element, &bits, size);
    }
}

static host_array in_a_stored_type(singa_scope *scope, singa_tensor *tensor)
{
    host_array array = array_from_tensor(scope, tensor);
    if (array.dtype == SINGA_BOOL)
        array.dtype = SINGA_UINT8;
    else if (array.dtype == SINGA_INT64)
        array_to_int32(scope, &array);
    else if (!element_of_dtype(array.dtype)->codes[IN_IDX])
        array_convert(scope, &array, SINGA_FLOAT32);
    return array;
}

singa_status singa_save_idx(singa_scope *scope, const char *path, singa_tensor *tensor)
{
    singa_output *output = singa_output_begin(scope, path);
    host_array array = in_a_stored_type(scope, tensor);
    uint32_t sizes[SINGA_MAX_RANK];
    bool fits = array.shape.rank > 0;
    for (int axis = 0; axis < array.shape.rank; axis++) {
        fits &= array.shape.sizes[axis] <= UINT32_MAX;
        sizes[axis] = __builtin_bswap32(array.shape.sizes[axis]);
    }
    if (!fits)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED, "%s: IDX cannot hold shape %s", path,
                   singa_format_shape(array.shape).text);
    if (!failed(scope)) {
        const element_type *type = element_of_dtype(array.dtype);
        const uint8_t magic[] = {0, 0, strtol(type->codes[IN_IDX], NULL, 16), array.shape.rank};
        make_big_endian(array.data, type->size, shape_count(array.shape));
        singa_output_write(scope, output, magic, sizeof magic);
        singa_output_write(scope, output, sizes, array.shape.rank * sizeof *sizes);
        singa_output_write(scope, output, array.data, array_bytes(&array));
    }
    free(array.data);
    return singa_output_end(scope, output);
}
