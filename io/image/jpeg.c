/* JPEG, through libjpeg-turbo. */
#include "codec.h"

#include "element.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <jpeglib.h>
/* It needs the one above. */
#include <jerror.h>

/* Encoders write about ten scans. Each costs a pass over the image, and may take a few bytes. */
enum { MAX_SCANS = 500 };

/* Some cameras pad a scan with zeros or a few other bytes. More is data that the decoder missed. */
enum { MAX_STRAY_BYTES = 64 };

/* A Huffman code takes a bit or more for a block of 64 samples, of which a sample may span 4. */
enum { MOST_PIXELS_A_BYTE = 8 * 64 * 4 };

/* Chroma is interpolated, so the columns at the edges of a decoded part lack a neighbour. */
enum { CHROMA_MARGIN = 8 };

/* ---- Structure ---- */

enum {
    FIRST_FRAME = 0xc0,
    HUFFMAN_TABLE = 0xc4,
    ARITHMETIC_TABLE = 0xcc,
    LAST_FRAME = 0xcf,
    FIRST_RESTART = 0xd0,
    IMAGE_START = 0xd8,
    IMAGE_END = 0xd9,
    SCAN = 0xda,
    EXIF_SEGMENT = 0xe1,
};

/* The low bits of a frame's marker. */
enum { PROCESS_BITS = 3, LOSSLESS = 3, HIERARCHICAL = 4, ARITHMETIC = 8 };

/* Moves past the next marker that ends the image or starts a segment, and returns it, or 0. */
static int next_marker(const uint8_t **at, const uint8_t *end)
{
    for (const uint8_t *found; (found = memchr(*at, 0xff, end - *at)) && found + 1 < end;) {
        int code = found[1];
        *at = found + 1;
        if (code >= FIRST_FRAME && code != 0xff && (code < FIRST_RESTART || code > IMAGE_START)) {
            ++*at;
            return code;
        }
    }
    return 0;
}

static void inspect_frame(singa_scope *scope, image_header *header, int marker, const uint8_t *data)
{
    if (data[0] != 8 || (marker & PROCESS_BITS) == LOSSLESS || marker & HIERARCHICAL)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "it is a lossless, hierarchical or 12-bit JPEG image, or corrupt");
    header->stored = (extent){read_big_endian(data + 1, 2), read_big_endian(data + 3, 2)};
    header->is_grey = data[5] == 1;
    if (!(marker & ARITHMETIC))
        header->least_bytes =
            (double)(header->stored.height * header->stored.width) / MOST_PIXELS_A_BYTE;
}

static void inspect(singa_scope *scope, image_header *header)
{
    enum { FRAME_BYTES = 6 };
    static const char exif[] = "Exif\0";
    const uint8_t *at = header->data;
    const uint8_t *end = at + header->bytes;
    bool has_frame = false;
    bool has_exif = false;
    int64_t scans = 0;
    int marker;
    while ((marker = next_marker(&at, end)) && marker != IMAGE_END && end - at >= 2) {
        size_t length = MAX(read_big_endian(at, 2), 2) - 2;
        const uint8_t *data = at + 2;
        if (length > (size_t)(end - data))
            break;
        at = data + length;
        scans += marker == SCAN;
        bool is_frame =
            marker <= LAST_FRAME && marker != HUFFMAN_TABLE && marker != ARITHMETIC_TABLE;
        if (is_frame && !has_frame && length >= FRAME_BYTES) {
            has_frame = true;
            inspect_frame(scope, header, marker, data);
        } else if (marker == EXIF_SEGMENT && !has_exif && length >= sizeof exif &&
                   memcmp(data, exif, sizeof exif) == 0) {
            has_exif = true;
            header->turn = exif_orientation(data + sizeof exif, length - sizeof exif);
        }
    }
    header->has_end = marker == IMAGE_END;
    if (!has_frame || scans == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it is %s: it ends before its pixels start",
                   header->has_end ? "corrupt" : "truncated");
    if (scans > MAX_SCANS)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it has more scans than the limit of %d", MAX_SCANS);
}

/* ---- Errors ---- */

typedef struct error_trap {
    struct jpeg_error_mgr manager; /* first, as the library hands back its address */
    jmp_buf exit;
    singa_scope *scope;
    const image_header *header; /* NULL while encoding */
} error_trap;

static void leave(j_common_ptr library)
{
    error_trap *trap = (error_trap *)library->err;
    char message[JMSG_LENGTH_MAX];
    trap->manager.format_message(library, message);
    if (trap->manager.msg_code == JERR_OUT_OF_MEMORY)
        singa_fail(trap->scope, SINGA_ERROR_MEMORY, "out of host memory");
    else if (!trap->header)
        singa_fail(trap->scope, SINGA_ERROR_ARGUMENT, "cannot encode it: %s", message);
    else
        singa_fail(trap->scope, SINGA_ERROR_FORMAT, "it is %s (%s)",
                   trap->header->has_end ? "corrupt" : "truncated", message);
    longjmp(trap->exit, 1);
}

static bool has_missed_data(j_decompress_ptr decoder, const image_header *header)
{
    if (decoder->input_scan_number == 0 || !header->has_end)
        return false;
    size_t end = header->bytes - decoder->src->bytes_in_buffer;
    size_t skipped = MIN((size_t)decoder->err->msg_parm.i[0], end);
    size_t stray = 0;
    for (size_t index = end - skipped; index < end; index++)
        stray += header->data[index] != 0;
    return stray > MAX_STRAY_BYTES;
}

static bool is_harmless(j_decompress_ptr decoder, const image_header *header)
{
    switch (decoder->err->msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return true;
    case JWRN_EXTRANEOUS_DATA:
        return !has_missed_data(decoder, header);
    case JWRN_JPEG_EOF:
        /* A single scan of Huffman codes warns again if more than the last marker is missing. */
        return decoder->input_scan_number == 1 && !decoder->progressive_mode &&
               !decoder->arith_code && decoder->comps_in_scan == decoder->num_components;
    default:
        return false;
    }
}

/* After most warnings the library would go on, and make up the pixels that it lacks. */
static void hear(j_common_ptr library, int level)
{
    const image_header *header = ((error_trap *)library->err)->header;
    if (level < 0 && !(header && is_harmless((j_decompress_ptr)library, header)))
        leave(library);
}

static struct jpeg_error_mgr *set_trap(error_trap *trap)
{
    jpeg_std_error(&trap->manager);
    trap->manager.error_exit = leave;
    trap->manager.emit_message = hear;
    return &trap->manager;
}

/* ---- Decoding ---- */

/* Inks are stored inverted, as Photoshop began to do. */
static void convert_inks(uint8_t *row, int64_t width)
{
    for (uint8_t *inks = row; inks < row + width * sizeof(pixel); inks += sizeof(pixel))
        for (int colour = 0; colour < COLOURS; colour++)
            inks[colour] = (inks[colour] * inks[COLOURS] + UINT8_MAX / 2) / UINT8_MAX;
}

static picture read_part(singa_scope *scope, j_decompress_ptr decoder, region part,
                         byte_buffer *buffer)
{
    JDIMENSION left = MAX(part.left - CHROMA_MARGIN, 0);
    JDIMENSION width =
        MIN(part.left + part.size.width + CHROMA_MARGIN, decoder->output_width) - left;
    jpeg_crop_scanline(decoder, &left, &width);
    picture rows = picture_create(scope, (extent){part.size.height + 1, width}, buffer);
    if (!rows.origin)
        return rows;
    jpeg_skip_scanlines(decoder, part.top);
    for (int64_t y = 0; y < part.size.height; y++) {
        JSAMPROW row = (JSAMPROW)(rows.origin + y * rows.down);
        jpeg_read_scanlines(decoder, &row, 1);
        if (decoder->out_color_space == JCS_CMYK)
            convert_inks(row, width);
    }
    /* Damage anywhere often shows only at the end, and a skip to the very end decodes nothing. */
    JDIMENSION rest = decoder->output_height - decoder->output_scanline;
    if (rest > 0) {
        JSAMPROW spare = (JSAMPROW)(rows.origin + part.size.height * rows.down);
        jpeg_skip_scanlines(decoder, rest - 1);
        jpeg_read_scanlines(decoder, &spare, 1);
    }
    jpeg_finish_decompress(decoder);
    return picture_crop(rows, (region){0, part.left - left, part.size});
}

/* What the library changes lies in the caller's frame, where it is safe from the jump. */
static picture decode_in_trap(error_trap *trap, j_decompress_ptr decoder, const region *part,
                              int reduction, byte_buffer *buffer)
{
    if (setjmp(trap->exit))
        return (picture){0};
    const image_header *header = trap->header;
    jpeg_create_decompress(decoder);
    jpeg_mem_src(decoder, header->data, header->bytes);
    jpeg_read_header(decoder, TRUE);
    if (header->stored.height != decoder->image_height ||
        header->stored.width != decoder->image_width)
        ERREXIT(decoder, JERR_SOF_DUPLICATE);
    if (decoder->out_color_space != JCS_CMYK)
        decoder->out_color_space = JCS_EXT_RGBX;
    decoder->scale_denom = reduction;
    jpeg_start_decompress(decoder);
    return read_part(trap->scope, decoder, *part, buffer);
}

static picture decode(singa_scope *scope, const image_header *header, region part, int reduction,
                      byte_buffer *buffer)
{
    error_trap trap = {.scope = scope, .header = header};
    struct jpeg_decompress_struct decoder = {.err = set_trap(&trap)};
    picture result = decode_in_trap(&trap, &decoder, &part, reduction, buffer);
    jpeg_destroy_decompress(&decoder);
    return result;
}

/* ---- Encoding ---- */

typedef struct destination {
    struct jpeg_destination_mgr manager; /* first, as above */
    byte_buffer *file;
    size_t offered; /* the bytes of the file that the library has been given to fill */
} destination;

static boolean offer_more(j_compress_ptr encoder)
{
    enum { STEP = 1 << 16 };
    destination *to = (destination *)encoder->dest;
    error_trap *trap = (error_trap *)encoder->err;
    if (!buffer_reserve(trap->scope, to->file, to->offered + STEP))
        longjmp(trap->exit, 1);
    to->manager.next_output_byte = to->file->data + to->offered;
    to->manager.free_in_buffer = STEP;
    to->offered += STEP;
    return TRUE;
}

static void start_file(j_compress_ptr encoder)
{
    offer_more(encoder);
}

static void end_file(j_compress_ptr encoder)
{
    ((destination *)encoder->dest)->offered -= encoder->dest->free_in_buffer;
}

static void encode_in_trap(error_trap *trap, j_compress_ptr encoder, destination *to,
                           const picture *from, bool is_grey, int quality)
{
    if (setjmp(trap->exit))
        return;
    jpeg_create_compress(encoder);
    encoder->dest = &to->manager;
    encoder->image_height = from->size.height;
    encoder->image_width = from->size.width;
    encoder->input_components = sizeof(pixel);
    encoder->in_color_space = JCS_EXT_RGBX;
    jpeg_set_defaults(encoder);
    if (is_grey)
        jpeg_set_colorspace(encoder, JCS_GRAYSCALE);
    jpeg_set_quality(encoder, quality, TRUE);
    jpeg_start_compress(encoder, TRUE);
    while (encoder->next_scanline < encoder->image_height) {
        JSAMPROW row = (JSAMPROW)(from->origin + encoder->next_scanline * from->down);
        jpeg_write_scanlines(encoder, &row, 1);
    }
    jpeg_finish_compress(encoder);
}

static size_t encode(singa_scope *scope, picture from, bool is_grey, int quality, byte_buffer *file)
{
    error_trap trap = {.scope = scope};
    struct jpeg_compress_struct encoder = {.err = set_trap(&trap)};
    destination to = {.manager = {.init_destination = start_file,
                                  .empty_output_buffer = offer_more,
                                  .term_destination = end_file},
                      .file = file};
    encode_in_trap(&trap, &encoder, &to, &from, is_grey, quality);
    jpeg_destroy_compress(&encoder);
    return to.offered;
}

const image_codec jpeg_codec = {
    .inspect = inspect,
    .decode = decode,
    .encode = encode,
    .greatest_reduction = DCTSIZE,
};
