/* PNG, through libpng. */
#include "codec.h"

#include "element.h"
#include "stream.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* A chunk is its length, its type, its data, and a checksum of the last two. */
enum { SIGNATURE_BYTES = 8, FIELD_BYTES = 4, CHUNK_FRAME_BYTES = 3 * FIELD_BYTES };

static bool has_type(const uint8_t *chunk, const char *type)
{
    return memcmp(chunk + FIELD_BYTES, type, FIELD_BYTES) == 0;
}

static bool is_intact(const uint8_t *chunk, size_t length)
{
    return crc32_z(0, chunk + FIELD_BYTES, FIELD_BYTES + length) ==
           read_big_endian(chunk + 2 * FIELD_BYTES + length, FIELD_BYTES);
}

static void inspect(singa_scope *scope, image_header *header)
{
    enum { HEADER_BYTES = 13 };
    const uint8_t *chunk = header->data + SIGNATURE_BYTES;
    const uint8_t *end = header->data + header->bytes;
    bool has_header = false;
    while (!header->has_end && end - chunk >= CHUNK_FRAME_BYTES) {
        size_t length = read_big_endian(chunk, FIELD_BYTES);
        if (length > (size_t)(end - chunk) - CHUNK_FRAME_BYTES)
            break;
        const uint8_t *data = chunk + 2 * FIELD_BYTES;
        if (!has_header) {
            if (!has_type(chunk, "IHDR") || length != HEADER_BYTES || !is_intact(chunk, length))
                break;
            has_header = true;
            header->stored = (extent){read_big_endian(data + 4, 4), read_big_endian(data, 4)};
            header->is_grey = !(data[9] & PNG_COLOR_MASK_COLOR);
            header->least_bytes = (double)header->stored.height * (double)header->stored.width *
                                  data[8] / 8 / DEFLATE_GREATEST_RATIO;
        }
        if (has_type(chunk, "eXIf") && is_intact(chunk, length))
            header->turn = exif_orientation(data, length);
        header->has_end = has_type(chunk, "IEND");
        chunk += CHUNK_FRAME_BYTES + length;
    }
    if (!has_header)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is truncated or corrupt: it has no valid header");
}

typedef struct transfer {
    singa_scope *scope;
    const image_header *header; /* what is read */
    byte_buffer *file;          /* or what is written */
    size_t position;
} transfer;

static void leave(png_structp library, const char *message)
{
    transfer *state = png_get_error_ptr(library);
    if (state->header)
        singa_fail(state->scope, SINGA_ERROR_FORMAT, "it is %s (%s)",
                   state->header->has_end ? "corrupt" : "truncated or corrupt", message);
    else
        singa_fail(state->scope, SINGA_ERROR_ARGUMENT, "cannot encode it: %s", message);
    png_longjmp(library, 1);
}

/* Warnings are about what leaves the pixels as they are. */
static void ignore(png_structp library, const char *message)
{
    (void)library;
    (void)message;
}

/* libpng's own errors do not tell lack of memory from damage. */
static png_voidp take_memory(png_structp library, png_alloc_size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        singa_fail(png_get_mem_ptr(library), SINGA_ERROR_MEMORY, "out of host memory");
    return memory;
}

/* ---- Decoding ---- */

static void pull(png_structp library, png_bytep data, size_t bytes)
{
    transfer *state = png_get_io_ptr(library);
    if (bytes > state->header->bytes - state->position)
        png_error(library, "the file ends in the pixels");
    memcpy(data, state->header->data + state->position, bytes);
    state->position += bytes;
}

static void read_rows(png_structp library, png_infop info, const picture *to)
{
    /* Compressed text and profiles could swell, and nothing here uses them. */
    png_set_keep_unknown_chunks(library, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(library, info);
    png_set_expand(library);
    png_set_strip_16(library);
    png_set_gray_to_rgb(library);
    png_set_filler(library, 0, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(library);
    png_read_update_info(library, info);
    if (png_get_rowbytes(library, info) != to->size.width * sizeof(pixel))
        png_error(library, "its rows are not as its header says");
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < to->size.height; y++)
            png_read_row(library, (png_bytep)(to->origin + y * to->down), NULL);
}

static void decode_in_trap(png_structp library, png_infop info, transfer *state, const picture *to)
{
    if (setjmp(png_jmpbuf(library)))
        return;
    png_set_read_fn(library, state, pull);
    read_rows(library, info, to);
}

static picture decode(singa_scope *scope, const image_header *header, region part, int reduction,
                      byte_buffer *buffer)
{
    (void)reduction;
    picture whole = picture_create(scope, header->stored, buffer);
    if (!whole.origin)
        return whole;
    transfer state = {.scope = scope, .header = header};
    png_structp library = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &state, leave, ignore,
                                                   scope, take_memory, NULL);
    png_infop info = png_create_info_struct(library);
    if (info)
        decode_in_trap(library, info, &state, &whole);
    else
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    png_destroy_read_struct(&library, &info, NULL);
    return failed(scope) ? (picture){0} : picture_crop(whole, part);
}

/* ---- Encoding ---- */

static void push(png_structp library, png_bytep data, size_t bytes)
{
    transfer *state = png_get_io_ptr(library);
    if (!buffer_reserve(state->scope, state->file, state->position + bytes))
        png_longjmp(library, 1);
    memcpy(state->file->data + state->position, data, bytes);
    state->position += bytes;
}

static void flush(png_structp library)
{
    (void)library;
}

/* Packs each row where it lies. */
static void write_rows(png_structp library, const picture *from, int64_t channels)
{
    for (int64_t y = 0; y < from->size.height; y++) {
        uint8_t *row = (uint8_t *)(from->origin + y * from->down);
        for (int64_t x = 0; x < from->size.width; x++)
            for (int64_t channel = 0; channel < channels; channel++)
                row[x * channels + channel] = row[x * sizeof(pixel) + channel];
        png_write_row(library, row);
    }
}

static void encode_in_trap(png_structp library, png_infop info, transfer *state,
                           const picture *from, bool is_grey)
{
    if (setjmp(png_jmpbuf(library)))
        return;
    png_set_write_fn(library, state, push, flush);
    png_set_IHDR(library, info, from->size.width, from->size.height, 8,
                 is_grey ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(library, info);
    write_rows(library, from, png_get_channels(library, info));
    png_write_end(library, info);
}

static size_t encode(singa_scope *scope, picture from, bool is_grey, int quality, byte_buffer *file)
{
    (void)quality;
    transfer state = {.scope = scope, .file = file};
    png_structp library = png_create_write_struct_2(PNG_LIBPNG_VER_STRING, &state, leave, ignore,
                                                    scope, take_memory, NULL);
    png_infop info = png_create_info_struct(library);
    if (info)
        encode_in_trap(library, info, &state, &from, is_grey);
    else
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    png_destroy_write_struct(&library, &info);
    return state.position;
}

const image_codec png_codec = {
    .inspect = inspect,
    .decode = decode,
    .encode = encode,
    .greatest_reduction = 1,
};
