/* Pixels in host memory: views, padding, and conversion to and from planes. */
#include "picture.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

bool is_image(singa_dtype dtype, singa_shape shape)
{
    const int64_t *sizes = shape.sizes;
    return dtype == SINGA_UINT8 && shape.rank == 3 && (sizes[0] == 1 || sizes[0] == COLOURS) &&
           MIN(sizes[1], sizes[2]) > 0 && MAX(sizes[1], sizes[2]) <= MAX_IMAGE_SIDE;
}

bool picture_can_be(singa_scope *scope, extent size)
{
    if (size.height < 1 || size.width < 1 || size.height > MAX_IMAGE_PIXELS / size.width)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "an image must have from 1 to %d pixels, not %" PRId64 " rows of %" PRId64,
                   MAX_IMAGE_PIXELS, size.height, size.width);
    return !failed(scope);
}

picture picture_create(singa_scope *scope, extent size, byte_buffer *buffer)
{
    if (!picture_can_be(scope, size))
        return (picture){0};
    ptrdiff_t down = roundup(size.width, PIXEL_LANES);
    pixel *origin = buffer_reserve(scope, buffer, size.height * down * sizeof *origin);
    return origin ? (picture){origin, size, down, 1} : (picture){0};
}

picture picture_crop(picture whole, region part)
{
    if (!whole.origin)
        return whole;
    pixel *origin = whole.origin + part.top * whole.down + part.left * whole.across;
    return (picture){origin, part.size, whole.down, whole.across};
}

picture picture_transpose(picture from)
{
    return (picture){from.origin, {from.size.width, from.size.height}, from.across, from.down};
}

picture picture_mirror(picture from)
{
    picture mirrored = picture_crop(from, (region){0, from.size.width - 1, from.size});
    mirrored.across = -from.across;
    return mirrored;
}

picture picture_flip(picture from)
{
    return picture_transpose(picture_mirror(picture_transpose(from)));
}

picture picture_pad(singa_scope *scope, picture from, extent size, byte_buffer *buffer)
{
    picture padded = picture_create(scope, size, buffer);
    if (!padded.origin)
        return padded;
    memset(padded.origin, 0, size.height * padded.down * sizeof(pixel));
    region middle = {(size.height - from.size.height) / 2, (size.width - from.size.width) / 2,
                     from.size};
    picture to = picture_crop(padded, middle);
    for (int64_t y = 0; y < from.size.height; y++)
        for (int64_t x = 0; x < from.size.width; x++)
            to.origin[y * to.down + x] = from.origin[y * from.down + x * from.across];
    return padded;
}

/* The luma of ITU-R BT.601, with weights in 16 bits. */
void picture_make_grey(picture colour)
{
    for (int64_t y = 0; y < colour.size.height; y++) {
        for (int64_t x = 0; x < colour.size.width; x++) {
            pixel *at = colour.origin + y * colour.down + x * colour.across;
            *at = ((*at & 0xff) * 19595 + (*at >> 8 & 0xff) * 38470 + (*at >> 16 & 0xff) * 7471 +
                   (1 << 15)) >>
                  16;
        }
    }
}

/* ---- Planes. Loops of this fixed length become vector code at the usual optimisation ---- */

enum { RUN = 16 };

static inline void pack(pixel *restrict to, const uint8_t *restrict red, int64_t plane, int count)
{
    for (int x = 0; x < count; x++)
        to[x] = (pixel)(uint16_t)(red[x] | red[plane + x] << 8) | (pixel)red[2 * plane + x] << 16;
}

static inline void unpack(uint8_t *restrict to, const pixel *restrict from, int shift, int count)
{
    for (int x = 0; x < count; x++)
        to[x] = from[x] >> shift;
}

static inline void unpack_run(uint8_t *red, int64_t plane, const pixel *from, ptrdiff_t across,
                              int count)
{
    pixel run[RUN];
    for (int x = 0; x < count; x++)
        run[x] = from[x * across];
    unpack(red, run, 0, count);
    if (plane == 0)
        return;
    unpack(red + plane, run, 8, count);
    unpack(red + 2 * plane, run, 16, count);
}

picture picture_from_planes(singa_scope *scope, const uint8_t *planes, singa_shape shape,
                            byte_buffer *buffer)
{
    region whole = {.size = {shape.sizes[1], shape.sizes[2]}};
    return picture_from_part(scope, planes, shape, whole, buffer);
}

picture picture_from_part(singa_scope *scope, const uint8_t *planes, singa_shape shape, region part,
                          byte_buffer *buffer)
{
    picture to = picture_create(scope, part.size, buffer);
    int64_t plane = shape.sizes[0] == COLOURS ? shape.sizes[1] * shape.sizes[2] : 0;
    for (int64_t y = 0; y < to.size.height; y++) {
        const uint8_t *red = planes + (part.top + y) * shape.sizes[2] + part.left;
        pixel *row = to.origin + y * to.down;
        int64_t x = 0;
        for (; x + RUN <= to.size.width; x += RUN)
            pack(row + x, red + x, plane, RUN);
        pack(row + x, red + x, plane, (int)(to.size.width - x));
    }
    return to;
}

void picture_to_planes(picture from, int64_t channels, uint8_t *planes)
{
    int64_t plane = channels == COLOURS ? from.size.height * from.size.width : 0;
    for (int64_t y = 0; y < from.size.height; y++) {
        const pixel *row = from.origin + y * from.down;
        uint8_t *red = planes + y * from.size.width;
        int64_t x = 0;
        for (; from.across == 1 && x + RUN <= from.size.width; x += RUN)
            unpack_run(red + x, plane, row + x, 1, RUN);
        for (; from.across == -1 && x + RUN <= from.size.width; x += RUN)
            unpack_run(red + x, plane, row - x, -1, RUN);
        for (; x < from.size.width; x += RUN)
            unpack_run(red + x, plane, row + x * from.across, from.across,
                       (int)MIN(from.size.width - x, RUN));
    }
}
