/* Image files made without singa. */
#include "writers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include <jpeglib.h>

blob with_inserted(blob file, size_t offset, blob more)
{
    return concatenate(concatenate((blob){file.data, offset}, more),
                       (blob){file.data + offset, file.size - offset});
}

size_t offset_of(blob file, blob part)
{
    const uint8_t *found = memmem(file.data, file.size, part.data, part.size);
    return CHECK(found) ? found - file.data : 0;
}

/* ---- JPEG ---- */

static void set_form(j_compress_ptr encoder, planes image, int flags)
{
    static const J_COLOR_SPACE spaces[] = {[1] = JCS_GRAYSCALE, [3] = JCS_RGB, [4] = JCS_CMYK};
    encoder->image_height = image.height;
    encoder->image_width = image.width;
    encoder->input_components = image.channels;
    encoder->in_color_space = spaces[image.channels];
    jpeg_set_defaults(encoder);
    if (flags & JPEG_YCCK)
        jpeg_set_colorspace(encoder, JCS_YCCK);
    jpeg_set_quality(encoder, 98, TRUE);
    if (flags & JPEG_FULL_CHROMA)
        encoder->comp_info[0].h_samp_factor = encoder->comp_info[0].v_samp_factor = 1;
    if (flags & JPEG_PROGRESSIVE)
        jpeg_simple_progression(encoder);
    encoder->arith_code = (flags & JPEG_ARITHMETIC) != 0;
    encoder->restart_interval = flags & JPEG_RESTARTS ? 3 : 0;
}

blob jpeg_file(planes image, int flags)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &data, &size);
    set_form(&encoder, image, flags);
    jpeg_start_compress(&encoder, TRUE);
    JSAMPROW row = zero_blob(image.width * image.channels).data;
    for (int64_t y = 0; y < image.height; y++) {
        for (int64_t index = 0; index < image.width * image.channels; index++)
            row[index] = *at(image, index % image.channels, y, index / image.channels);
        jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
    blob file = blob_of(data, size);
    free(data);
    return file;
}

blob exif_data(int orientation, bool is_big_endian)
{
    blob exif = is_big_endian ? BYTES("MM\0*\0\0\0\x08\0\2"
                                      "\1\x0f\0\2\0\0\0\4own\0"
                                      "\1\x12\0\3\0\0\0\1\0?\0\0")
                              : BYTES("II*\0\x08\0\0\0\2\0"
                                      "\x0f\1\2\0\4\0\0\0own\0"
                                      "\x12\1\3\0\1\0\0\0?\0\0\0");
    exif.data[offset_of(exif, BYTES("?"))] = orientation;
    return exif;
}

blob jpeg_with_exif(blob file, blob exif)
{
    blob start = concatenate(ARRAY(uint8_t, 0xff, 0xe1, 0, exif.size + 8), BYTES("Exif\0\0"));
    return with_inserted(file, 2, concatenate(start, exif));
}

/* ---- PNG ---- */

static blob big_endian(uint32_t value)
{
    return ARRAY(uint8_t, value >> 24, value >> 16, value >> 8, value);
}

blob png_chunk(const char *type, blob data)
{
    blob body = concatenate(blob_of(type, 4), data);
    return concatenate(concatenate(big_endian(data.size), body),
                       big_endian(crc32(0, body.data, body.size)));
}

blob png_start(uint32_t height, uint32_t width, png_form form)
{
    blob header = concatenate(concatenate(big_endian(width), big_endian(height)),
                              ARRAY(uint8_t, form.depth, form.type, 0, 0, form.is_interlaced));
    return concatenate(concatenate(BYTES("\x89PNG\r\n\x1a\n"), png_chunk("IHDR", header)),
                       form.chunks);
}

typedef struct png_pass {
    int top;
    int left;
    int down;
    int across;
} png_pass;

/* Each row starts with a 0, for no filter. The memory must hold zeros. */
static uint8_t *put_pass(uint8_t *row, planes samples, png_pass pass, int depth)
{
    for (int64_t y = pass.top; pass.left < samples.width && y < samples.height; y += pass.down) {
        int64_t bit = 8;
        for (int64_t x = pass.left; x < samples.width; x += pass.across) {
            for (int64_t channel = 0; channel < samples.channels; channel++, bit += depth) {
                int value = *at(samples, channel, y, x);
                row[bit / 8] |= depth < 8 ? value % (1 << depth) << (8 - depth - bit % 8) : value;
                if (depth == 16)
                    row[bit / 8 + 1] = tap_random();
            }
        }
        row += (bit + 7) / 8;
    }
    return row;
}

blob png_file(planes samples, png_form form)
{
    static const png_pass adam7[] = {{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4},
                                     {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}};
    uint8_t *rows = zero_blob(4 * samples.channels * samples.height * samples.width).data;
    uint8_t *end = rows;
    for (size_t pass = 0; pass < (form.is_interlaced ? COUNT_OF(adam7) : 1); pass++)
        end = put_pass(end, samples, form.is_interlaced ? adam7[pass] : (png_pass){0, 0, 1, 1},
                       form.depth);
    uLongf size = compressBound(end - rows);
    uint8_t *packed = zero_blob(size).data;
    CHECK_EQUAL(compress2(packed, &size, rows, end - rows, Z_BEST_SPEED), Z_OK);
    return concatenate(
        png_start(samples.height, samples.width, form),
        concatenate(png_chunk("IDAT", (blob){packed, size}), png_chunk("IEND", (blob){0})));
}

blob plain_png(planes image)
{
    return png_file(image,
                    (png_form){.type = image.channels == 1 ? PNG_GREY : PNG_RGB, .depth = 8});
}
