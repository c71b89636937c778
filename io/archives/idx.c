/* IDX, MNIST's format: two zeros, a type, the rank, then the sizes and the data, all big-endian. */
#include "archive.h"

#include <stdio.h>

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
