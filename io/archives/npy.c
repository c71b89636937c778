/* NumPy's .npy: a magic number, a version, a length, a Python dictionary as text, then the data. */
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    DATA_ALIGNMENT = 64,
    MAX_HEADER_BYTES = 1 << 20 /* only structures with thousands of fields come near it */
};

/* ---- The dictionary. Each parser moves `*at` past what it accepts, and may cut the text. ---- */

static bool accept(char **at, const char *token)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static const char *parse_string(char **at)
{
    if (!accept(at, "'") && !accept(at, "\""))
        return NULL;
    char *start = *at;
    char *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *end = '\0';
    *at = end + 1;
    return start;
}

/* A structure's type is a list of fields, which is passed over and given the code of raw records.
 */
static const char *parse_type(char **at)
{
    if (!accept(at, "["))
        return parse_string(at);
    for (int depth = 1; depth > 0;) {
        if (parse_string(at))
            continue;
        if (**at == '\0')
            return NULL;
        depth += (**at == '[') - (**at == ']');
        (*at)++;
    }
    return "|V";
}

static bool parse_bool(char **at, bool *value)
{
    *value = accept(at, "True");
    return *value || accept(at, "False");
}

static bool parse_shape(singa_scope *scope, char **at, singa_shape *shape)
{
    if (!accept(at, "("))
        return false;
    while (!accept(at, ")")) {
        if (**at < '0' || **at > '9')
            return false;
        errno = 0;
        int64_t size = strtoll(*at, at, 10);
        if (errno || !archive_add_axis(scope, shape, size))
            return false;
        accept(at, "L"); /* Python 2 marked its long integers */
        if (!accept(at, ","))
            return accept(at, ")");
    }
    return true;
}

static bool parse_dictionary(singa_scope *scope, char **at, archive_member *member,
                             const char **type)
{
    bool has_order = false;
    bool has_shape = false;
    bool more = accept(at, "{");
    while (!accept(at, "}")) {
        const char *key = more ? parse_string(at) : NULL;
        if (!key || !accept(at, ":"))
            return false;
        bool parsed = false;
        if (strcmp(key, "descr") == 0 && !*type) {
            *type = parse_type(at);
            parsed = *type != NULL;
        } else if (strcmp(key, "fortran_order") == 0 && !has_order) {
            parsed = has_order = parse_bool(at, &member->column_major);
        } else if (strcmp(key, "shape") == 0 && !has_shape) {
            parsed = has_shape = parse_shape(scope, at, &member->entry.shape);
        }
        if (!parsed)
            return false;
        more = accept(at, ",");
    }
    return *type && has_order && has_shape && accept(at, "") && **at == '\0';
}

/* ---- Reading ---- */

static char *read_header(singa_scope *scope, byte_stream *stream)
{
    uint8_t start[MAGIC_BYTES + 2];
    if (!stream_read(scope, stream, start, sizeof start, "the magic number"))
        return NULL;
    int major = start[MAGIC_BYTES];
    int minor = start[MAGIC_BYTES + 1];
    if (memcmp(start, magic, MAGIC_BYTES) != 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: it lacks the magic number of .npy");
    if (major < 1 || major > 3 || minor != 0)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   ".npy version %d.%d is not supported; 1.0, 2.0 and 3.0 are", major, minor);

    uint8_t field[4] = {0};
    stream_read(scope, stream, field, major == 1 ? 2 : 4, "the header's length");
    uint64_t length = read_little_endian(field, sizeof field);
    stream_can_hold(scope, stream, length, "the header");
    if (length > MAX_HEADER_BYTES)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "its header of %" PRIu64 " bytes is over the limit of %d", length,
                   MAX_HEADER_BYTES);
    char *text = allocate_zeroed(scope, length + 1, 1);
    if (stream_read(scope, stream, text, length, "the header"))
        return text;
    free(text);
    return NULL;
}

archive_member *npy_scan(singa_scope *scope, singa_archive *archive, byte_stream *stream,
                         const char *name)
{
    char *text = read_header(scope, stream);
    if (!text)
        return NULL;
    archive_member member = {0};
    archive_member *added = NULL;
    const char *type = NULL;
    char *at = text;
    if (parse_dictionary(scope, &at, &member, &type)) {
        member.big_endian = type[0] == '>';
        type += type[0] && strchr("<>|=", type[0]);
        added = archive_add(scope, archive, member, name, IN_NUMPY, type);
        archive_data_follows(scope, added, stream);
    } else {
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: the .npy header is malformed at byte %td",
                   at - text);
    }
    free(text);
    return added;
}

static bool recognise(const uint8_t head[HEAD_BYTES])
{
    return memcmp(head, magic, MAGIC_BYTES) == 0;
}

static void scan(singa_scope *scope, singa_archive *archive, byte_stream *stream)
{
    if (archive_reserve(scope, archive, 1))
        npy_scan(scope, archive, stream, "");
}

const archive_format npy_format = {
    .name = "npy",
    .may_be_gzipped = true,
    .recognise = recognise,
    .scan = scan,
};

/* ---- Writing ---- */

size_t npy_write_header(char header[NPY_HEADER_BYTES], const host_array *array)
{
    const element_type *type = element_of_dtype(array->dtype);
    const size_t start = MAGIC_BYTES + 4;
    size_t length = start;
    length += sprintf(header + length, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                      type->size == 1 ? '|' : '<', type->codes[IN_NUMPY]);
    for (int axis = 0; axis < array->shape.rank; axis++)
        length +=
            sprintf(header + length, "%s%" PRId64, axis ? ", " : "", array->shape.sizes[axis]);
    length += sprintf(header + length, "%s), }", array->shape.rank == 1 ? "," : "");
    while ((length + 1) % DATA_ALIGNMENT != 0)
        header[length++] = ' ';
    header[length++] = '\n';

    const uint8_t version_and_length[] = {1, 0, (length - start) & 0xff, (length - start) >> 8};
    memcpy(header, magic, MAGIC_BYTES);
    memcpy(header + MAGIC_BYTES, version_and_length, sizeof version_and_length);
    return length;
}

host_array npy_array(singa_scope *scope, singa_tensor *tensor)
{
    host_array array = array_from_tensor(scope, tensor);
    if (array.dtype == SINGA_BFLOAT16)
        array_convert(scope, &array, SINGA_FLOAT32);
    return array;
}

singa_status singa_save_npy(singa_scope *scope, const char *path, singa_tensor *tensor)
{
    singa_output *output = singa_output_begin(scope, path);
    host_array array = npy_array(scope, tensor);
    char header[NPY_HEADER_BYTES];
    singa_output_write(scope, output, header, npy_write_header(header, &array));
    singa_output_write(scope, output, array.data, array_bytes(&array));
    free(array.data);
    return singa_output_end(scope, output);
}
