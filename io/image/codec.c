/* Image files: telling their kind, holding them to the limits, and turning them upright. */
#include "codec.h"

#include "element.h"
#include "stream.h"

#include <singa/image.h>

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* Enough for the most pixels allowed, in 16 bits and not compressed. */
static const uint64_t max_file_bytes = UINT64_C(9) * MAX_IMAGE_PIXELS;

typedef struct image_kind {
    const char *name;
    const char *signature; /* '?' stands for any byte */
    size_t length;
    const image_codec *codec;
} image_kind;

#define SIGNATURE(literal) literal, sizeof(literal) - 1
static const image_kind kinds[] = {
    {"JPEG", SIGNATURE("\xff\xd8\xff"), &jpeg_codec},
    {"PNG", SIGNATURE("\x89PNG\r\n\x1a\n"), &png_codec},
    {"GIF", SIGNATURE("GIF8?a"), NULL},
    {"WebP", SIGNATURE("RIFF????WEBP"), NULL},
    {"HEIC", SIGNATURE("????ftyphei"), NULL},
    {"HEIC", SIGNATURE("????ftypmif1"), NULL},
    {"AVIF", SIGNATURE("????ftypavi"), NULL},
    {"BMP", SIGNATURE("BM?????????????\0\0\0"), NULL},
    {"TIFF", SIGNATURE("II*\0"), NULL},
    {"TIFF", SIGNATURE("MM\0*"), NULL},
};

static const image_kind *kind_of(const char *data, size_t bytes)
{
    for (const image_kind *kind = kinds; data && kind < kinds + COUNT_OF(kinds); kind++) {
        size_t same = 0;
        while (same < MIN(bytes, kind->length) &&
               (kind->signature[same] == '?' || kind->signature[same] == data[same]))
            same++;
        if (same == kind->length)
            return kind;
    }
    return NULL;
}

const char *singa_image_format(const void *data, size_t bytes)
{
    const image_kind *kind = kind_of(data, bytes);
    return kind ? kind->name : NULL;
}

size_t image_read_file(singa_scope *scope, const char *path, byte_buffer *buffer)
{
    byte_source source = source_from_file(scope, path);
    if (source.size > max_file_bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it has %" PRIu64 " bytes, and the limit for an image is %" PRIu64, source.size,
                   max_file_bytes);
    if (buffer_reserve(scope, buffer, source.size)) {
        byte_stream stream = stream_from_range(&source, 0, source.size);
        stream_read(scope, &stream, buffer->data, source.size, "the image");
        stream_close(&stream);
    }
    source_close(&source);
    return failed(scope) ? 0 : source.size;
}

static void check_size(singa_scope *scope, const image_header *header)
{
    extent size = header->stored;
    if (size.height == 0 || size.width == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is corrupt: its header gives it no pixels");
    else if (MAX(size.height, size.width) > MAX_IMAGE_SIDE ||
             size.height * size.width > MAX_IMAGE_PIXELS)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is too large: it has %" PRId64 " rows of %" PRId64
                   " pixels, and the limits are %d a side and %d in all",
                   size.height, size.width, MAX_IMAGE_SIDE, MAX_IMAGE_PIXELS);
    else if ((double)header->bytes < header->least_bytes)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "it is truncated or corrupt: %zu bytes cannot hold %" PRId64 " rows of %" PRId64
                   " pixels",
                   header->bytes, size.height, size.width);
}

image_header image_inspect(singa_scope *scope, const uint8_t *data, size_t bytes)
{
    const image_kind *kind = kind_of((const char *)data, bytes);
    image_header header = {.codec = kind ? kind->codec : NULL, .data = data, .bytes = bytes};
    if (!kind)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   bytes ? "it is neither a JPEG nor a PNG image" : "it is empty");
    else if (!kind->codec)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it is in the %s format; convert it to JPEG or PNG", kind->name);
    else
        kind->codec->inspect(scope, &header);
    check_size(scope, &header);
    extent stored = header.stored;
    header.size = header.turn.transposed ? (extent){stored.width, stored.height} : stored;
    return header;
}

/* ---- Orientation ---- */

static uint32_t read_tiff(const uint8_t *tiff, size_t offset, int bytes)
{
    return (tiff[0] == 'I' ? read_little_endian : read_big_endian)(tiff + offset, bytes);
}

orientation exif_orientation(const uint8_t *data, size_t bytes)
{
    enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, LONG_TYPE = 4 };
    static const orientation turns[] = {
        [2] = {false, true, false}, [3] = {false, true, true}, [4] = {false, false, true},
        [5] = {true, false, false}, [6] = {true, true, false}, [7] = {true, true, true},
        [8] = {true, false, true},
    };
    size_t directory = bytes < HEADER_BYTES ? bytes : read_tiff(data, 4, 4);
    size_t entries = directory + 2 > bytes ? 0 : read_tiff(data, directory, 2);
    for (size_t at = directory + 2; entries-- > 0 && at + ENTRY_BYTES <= bytes; at += ENTRY_BYTES) {
        if (read_tiff(data, at, 2) != ORIENTATION_TAG)
            continue;
        uint32_t value = read_tiff(data, at + 8, read_tiff(data, at + 2, 2) == LONG_TYPE ? 4 : 2);
        return turns[value < COUNT_OF(turns) ? value : 0];
    }
    return turns[0];
}

extent image_overhang(const image_header *header, int reduction)
{
    extent size = header->size;
    return (extent){header->turn.flipped ? roundup(size.height, reduction) - size.height : 0,
                    header->turn.mirrored ? roundup(size.width, reduction) - size.width : 0};
}

picture image_decode(singa_scope *scope, const image_header *header, region part, int reduction,
                     byte_buffer *buffer)
{
    if (failed(scope))
        return (picture){0};
    orientation turn = header->turn;
    if (turn.flipped)
        part.top = howmany(header->size.height, reduction) - part.top - part.size.height;
    if (turn.mirrored)
        part.left = howmany(header->size.width, reduction) - part.left - part.size.width;
    if (turn.transposed)
        part = (region){part.left, part.top, {part.size.width, part.size.height}};

    picture result = header->codec->decode(scope, header, part, reduction, buffer);
    if (turn.transposed)
        result = picture_transpose(result);
    if (turn.mirrored)
        result = picture_mirror(result);
    return turn.flipped ? picture_flip(result) : result;
}
