/* Messages to and from bytes. protobuf-c recurses without a bound, and says nothing of what went
 * wrong, so the bytes are walked here first. */
#include "onnx/model.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A level of graphs is a graph, a node and an attribute. A few more lie above and below. */
    MAX_DEPTH = 3 * ONNX_MAX_NESTING + 8,
    /* Two bytes can ask for a struct of 200. */
    MAX_MESSAGES = 8 * ONNX_MAX_NODES,
};

enum wire_type { VARINT = 0, EIGHT_BYTES = 1, DELIMITED = 2, FOUR_BYTES = 5 };

struct walk {
    singa_scope *scope;
    const uint8_t *data;
    size_t position;
    size_t messages;
};

static void fail_corrupt(struct walk *walk, size_t position, const char *what)
{
    singa_fail(walk->scope, SINGA_ERROR_FORMAT, "truncated or corrupt at byte %zu: %s", position,
               what);
}

static uint64_t read_varint(struct walk *walk, size_t end)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && walk->position < end; shift += 7) {
        uint8_t byte = walk->data[walk->position++];
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_corrupt(walk, walk->position, "a number does not end");
    return 0;
}

/* Moves to a field's data, and returns how much of it is left. */
static uint64_t enter_field(struct walk *walk, size_t end, uint64_t type)
{
    switch (type) {
    case VARINT:
        read_varint(walk, end);
        return 0;
    case EIGHT_BYTES:
        return 8;
    case FOUR_BYTES:
        return 4;
    case DELIMITED:
        return read_varint(walk, end);
    default:
        fail_corrupt(walk, walk->position, "a field is of no known kind");
        return 0;
    }
}

static void walk_message(struct walk *walk, const ProtobufCMessageDescriptor *type, size_t end,
                         int depth)
{
    if (depth > MAX_DEPTH)
        singa_fail(walk->scope, SINGA_ERROR_FORMAT, "graphs nest more than %d deep",
                   ONNX_MAX_NESTING);
    if (++walk->messages > MAX_MESSAGES)
        singa_fail(walk->scope, SINGA_ERROR_FORMAT, "it has more than %d parts", MAX_MESSAGES);
    uint64_t seen = 0; /* by number, which is under 64 for each field of our schema */
    while (walk->position < end && !failed(walk->scope)) {
        size_t start = walk->position;
        uint64_t key = read_varint(walk, end);
        uint64_t bytes = enter_field(walk, end, key & 7);
        if (bytes > end - walk->position)
            fail_corrupt(walk, start, "a field runs past the end");
        if (key < 8 || key > UINT32_MAX)
            fail_corrupt(walk, start, "a field has an impossible number");
        if (failed(walk->scope))
            return;

        size_t field_end = walk->position + bytes;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, key >> 3);
        if (field && field->type == PROTOBUF_C_TYPE_STRING &&
            memchr(walk->data + walk->position, 0, bytes))
            fail_corrupt(walk, start, "a name holds a NUL");
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            uint64_t bit = UINT64_C(1) << field->id;
            if (field->label != PROTOBUF_C_LABEL_REPEATED && (seen & bit))
                fail_corrupt(walk, start, "a field comes twice");
            seen |= bit;
            walk_message(walk, field->descriptor, field_end, depth + 1);
        }
        walk->position = field_end;
    }
}

static bool check_size(singa_scope *scope, uint64_t bytes)
{
    if (bytes > ONNX_MAX_FILE_BYTES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "an ONNX file holds less than 2 GiB");
    return !failed(scope);
}

void *onnx_unpack(singa_scope *scope, const ProtobufCMessageDescriptor *type, const void *data,
                  size_t bytes)
{
    if (!check_size(scope, bytes))
        return NULL;
    walk_message(&(struct walk){.scope = scope, .data = data}, type, bytes, 0);
    if (failed(scope))
        return NULL;
    errno = 0;
    void *message = protobuf_c_message_unpack(type, NULL, bytes, data);
    if (!message && errno == ENOMEM)
        out_of_memory(scope);
    else if (!message)
        singa_fail(scope, SINGA_ERROR_FORMAT, "corrupt: its fields are not those of an ONNX %s",
                   type->short_name);
    return message;
}

uint8_t *onnx_pack(singa_scope *scope, const void *message, size_t *bytes)
{
    *bytes = failed(scope) ? 0 : protobuf_c_message_get_packed_size(message);
    uint8_t *data = check_size(scope, *bytes) ? allocate(scope, *bytes, 1) : NULL;
    if (data)
        protobuf_c_message_pack(message, data);
    return data;
}

void *onnx_copy_message(singa_scope *scope, const void *message)
{
    size_t bytes;
    uint8_t *data = onnx_pack(scope, message, &bytes);
    void *copy = onnx_unpack(scope, ((const ProtobufCMessage *)message)->descriptor, data, bytes);
    free(data);
    return copy;
}

void onnx_free_message(void *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

const char *onnx_property(Onnx__Entry *const *entries, size_t count, const char *key)
{
    for (size_t index = 0; index < count; index++)
        if (strcmp(onnx_field(entries[index]->key), key) == 0)
            return entries[index]->value;
    return NULL;
}

/* ---- Files ---- */

int onnx_open(singa_scope *scope, const char *path, uint64_t *bytes)
{
    if (failed(scope))
        return -1;
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) {
        singa_fail(scope, SINGA_ERROR_IO, "%s", strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        singa_fail(scope, SINGA_ERROR_IO, "not a regular file");
    } else {
        *bytes = status.st_size;
        return descriptor;
    }
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

uint8_t *onnx_read_range(singa_scope *scope, int descriptor, uint64_t offset, size_t bytes)
{
    uint8_t *data = allocate(scope, bytes, 1);
    for (size_t done = 0; done < bytes && !failed(scope);) {
        ssize_t count = pread(descriptor, data + done, bytes - done, (off_t)(offset + done));
        if (count > 0)
            done += count;
        else if (count == 0 || errno != EINTR)
            singa_fail(scope, SINGA_ERROR_IO, "%s", count ? strerror(errno) : "it ends early");
    }
    if (!failed(scope))
        return data;
    free(data);
    return NULL;
}

void *onnx_unpack_file(singa_scope *scope, const ProtobufCMessageDescriptor *type, const char *path)
{
    uint64_t bytes = 0;
    int descriptor = onnx_open(scope, path, &bytes);
    if (descriptor < 0)
        return NULL;
    check_size(scope, bytes);
    uint8_t *data = onnx_read_range(scope, descriptor, 0, bytes);
    close(descriptor);
    void *message = data ? onnx_unpack(scope, type, data, bytes) : NULL;
    free(data);
    return message;
}
