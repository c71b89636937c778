/* Applying a transform. Crops, a resize and mirroring are only noted until pixels are needed, so
 * that just the part which survives them is decoded and resampled. With a cache, a file's pixels
 * are kept as they are just before the first random choice. */
#include "transform.h"

#include "random.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { CURRENT, SPARE, TAPS_DOWN, TAPS_ACROSS };

/* A codec's own reduction is a rougher filter than ours, so it must leave ours this much to do. */
enum { LEAST_SHRINK_AFTER_REDUCTION = 2 };

/* Smaller images may be kept decoded, and must give the same pixels if they are. */
enum { LEAST_REDUCED_SIDE = 512 };

/* The draws that torchvision makes for a rectangle before it gives up. */
enum { ATTEMPTS = 10 };

typedef struct canvas {
    singa_scope *scope;
    byte_buffer *buffers;
    int64_t channels;
    const image_header *file; /* until it is decoded */
    bool may_reduce;
    picture pixels; /* in the current buffer */
    span rows;      /* what is yet to be done, with the next three */
    span columns;
    resample_filter filter;
    bool mirrored;

    /* These choose what is cached. No pixel depends on them. */
    sample_cache *cache;
    bool has_drawn;    /* a random choice has been made... */
    bool crop_varies;  /* ...before a crop... */
    bool scale_varies; /* ...that came before the resize */
} canvas;

/* ---- Noted work ---- */

static span whole_span(int64_t length)
{
    return (span){.length = length, .resized = length, .count = length};
}

static void start_over(canvas *work, picture pixels)
{
    work->file = NULL;
    work->pixels = pixels;
    work->rows = whole_span(pixels.size.height);
    work->columns = whole_span(pixels.size.width);
    work->mirrored = false;
}

static extent size_of(const canvas *work)
{
    return (extent){work->rows.count, work->columns.count};
}

static bool is_resized(const canvas *work)
{
    return work->rows.resized != work->rows.length || work->columns.resized != work->columns.length;
}

static picture decode(canvas *work, region part, int reduction)
{
    picture pixels =
        image_decode(work->scope, work->file, part, reduction, &work->buffers[CURRENT]);
    if (work->channels == 1 && !work->file->is_grey)
        picture_make_grey(pixels);
    return pixels;
}

static picture fetch(canvas *work, region part, int reduction)
{
    if (!work->file)
        return picture_crop(work->pixels, part);
    extent size = work->file->size;
    region whole = {.size = {howmany(size.height, reduction), howmany(size.width, reduction)}};
    cached_image entry = cached_image_of(work->cache, work->file,
                                         (rendering){.rows = {.count = whole.size.height},
                                                     .columns = {.count = whole.size.width},
                                                     .reduction = reduction,
                                                     .channels = work->channels});
    picture pixels = cached_image_read(work->scope, &entry, part, &work->buffers[CURRENT]);
    if (pixels.origin || failed(work->scope))
        return pixels;
    if (!cached_image_is_wanted(&entry))
        return decode(work, part, reduction);
    pixels = decode(work, whole, reduction);
    cached_image_offer(&entry, pixels);
    return picture_crop(pixels, part);
}

static int choose_reduction(const canvas *work)
{
    const image_header *file = work->file;
    if (!file || !work->may_reduce || MAX(file->size.height, file->size.width) < LEAST_REDUCED_SIDE)
        return 1;
    int64_t shrink =
        MIN(work->rows.length / work->rows.resized, work->columns.length / work->columns.resized);
    int reduction = file->codec->greatest_reduction;
    while (reduction > 1 && reduction * LEAST_SHRINK_AFTER_REDUCTION > shrink)
        reduction /= 2;
    return reduction;
}

static picture resize_now(canvas *work)
{
    singa_scope *scope = work->scope;
    if (!picture_can_be(scope, size_of(work)))
        return (picture){0};
    int reduction = choose_reduction(work);
    extent overhang = work->file ? image_overhang(work->file, reduction) : (extent){0};
    work->rows.start += overhang.height;
    work->columns.start += overhang.width;
    byte_buffer *buffers = work->buffers;
    taps down = taps_create(scope, work->rows, reduction, work->filter, &buffers[TAPS_DOWN]);
    taps across = taps_create(scope, work->columns, reduction, work->filter, &buffers[TAPS_ACROSS]);
    region used = {down.first, across.first, {down.length, across.length}};
    return resample(scope, fetch(work, used, reduction), &down, &across, &buffers[CURRENT],
                    &buffers[SPARE]);
}

static span uncropped(span axis)
{
    return (span){axis.start, axis.length, axis.resized, 0, axis.resized};
}

static picture fetch_resized(canvas *work)
{
    if (!work->file || !work->cache || work->scale_varies)
        return resize_now(work);
    canvas whole = *work;
    whole.cache = NULL;
    if (work->crop_varies) {
        whole.rows = uncropped(work->rows);
        whole.columns = uncropped(work->columns);
    }
    region part = {work->rows.offset - whole.rows.offset,
                   work->columns.offset - whole.columns.offset, size_of(work)};
    cached_image entry = cached_image_of(work->cache, work->file,
                                         (rendering){whole.rows, whole.columns, work->filter,
                                                     choose_reduction(work), work->channels});
    picture pixels = cached_image_read(work->scope, &entry, part, &work->buffers[CURRENT]);
    if (pixels.origin || failed(work->scope))
        return pixels;
    work->cache = NULL;
    if (!cached_image_is_wanted(&entry))
        return resize_now(work);
    pixels = resize_now(&whole);
    cached_image_offer(&entry, pixels);
    return picture_crop(pixels, part);
}

static void settle(canvas *work)
{
    region kept = {work->rows.start + work->rows.offset, work->columns.start + work->columns.offset,
                   size_of(work)};
    picture pixels = is_resized(work) ? fetch_resized(work) : fetch(work, kept, 1);
    start_over(work, work->mirrored ? picture_mirror(pixels) : pixels);
}

/* ---- Geometry ---- */

static void crop(canvas *work, region part)
{
    work->crop_varies = work->has_drawn;
    work->rows.offset += part.top;
    work->columns.offset +=
        work->mirrored ? work->columns.count - part.left - part.size.width : part.left;
    work->rows.count = part.size.height;
    work->columns.count = part.size.width;
}

static span resize_span(span axis, int64_t size)
{
    return (span){axis.start + axis.offset, axis.count, size, 0, size};
}

static void resize(canvas *work, extent size, resample_filter filter)
{
    if (extents_equal(size, size_of(work)))
        return;
    if (is_resized(work) || work->mirrored)
        settle(work);
    work->rows = resize_span(work->rows, size.height);
    work->columns = resize_span(work->columns, size.width);
    work->filter = filter;
    work->scale_varies = work->crop_varies;
}

/* Makes the picture at least this large. */
static void pad(canvas *work, extent size)
{
    extent own = size_of(work);
    size = (extent){MAX(size.height, own.height), MAX(size.width, own.width)};
    if (extents_equal(size, own))
        return;
    settle(work);
    byte_buffer *buffers = work->buffers;
    start_over(work, picture_pad(work->scope, work->pixels, size, &buffers[SPARE]));
    byte_buffer padded = buffers[SPARE];
    buffers[SPARE] = buffers[CURRENT];
    buffers[CURRENT] = padded;
}

/* Half of an odd margin is rounded to even, as torchvision does. */
static int64_t choose_offset(int64_t margin, uint64_t *random)
{
    return random ? (int64_t)random_below(random, margin + 1) : margin / 2 + (margin % 4 == 3);
}

static region place(extent part, extent whole, uint64_t *random)
{
    int64_t top = choose_offset(whole.height - part.height, random);
    return (region){top, choose_offset(whole.width - part.width, random), part};
}

typedef struct rectangle_law {
    double least_share; /* of the area, which is drawn evenly */
    double most_share;
    double least_aspect; /* width over height, whose logarithm is drawn evenly */
    double most_aspect;
} rectangle_law;

static bool draw_rectangle(rectangle_law law, extent most, extent whole, uint64_t *random,
                           region *part)
{
    for (int attempt = 0; random && attempt < ATTEMPTS; attempt++) {
        double share =
            law.least_share + (law.most_share - law.least_share) * random_fraction(random);
        double area = share * (double)whole.height * (double)whole.width;
        double aspect =
            law.least_aspect * pow(law.most_aspect / law.least_aspect, random_fraction(random));
        extent size = {llround(sqrt(area / aspect)), llround(sqrt(area * aspect))};
        if (size.height > 0 && size.height <= most.height && size.width > 0 &&
            size.width <= most.width) {
            *part = place(size, whole, random);
            return true;
        }
    }
    return false;
}

static region choose_resized_crop(const transform_step *step, extent whole, uint64_t *random)
{
    rectangle_law law = {step->fraction, 1, 3.0 / 4, 4.0 / 3};
    region part;
    if (draw_rectangle(law, whole, whole, random, &part))
        return part;
    extent size = {MIN(whole.height, llround((double)whole.width / law.least_aspect)),
                   MIN(whole.width, llround((double)whole.height * law.most_aspect))};
    return place(size, whole, NULL);
}

static bool happens(const transform_step *step, uint64_t *random)
{
    return random ? random_fraction(random) < step->fraction : step->fraction == 1;
}

static void apply_geometry(canvas *work, const transform_step *step, uint64_t *random)
{
    extent result = step_result(step, size_of(work));
    work->has_drawn |= random && (step->kind == RANDOM_CROP || step->kind == RANDOM_RESIZED_CROP ||
                                  step->kind == MIRROR);
    switch (step->kind) {
    case RANDOM_RESIZED_CROP:
        crop(work, choose_resized_crop(step, size_of(work), random));
        resize(work, result, step->filter);
        break;
    case RESIZE:
        resize(work, result, step->filter);
        break;
    case CENTER_CROP:
    case RANDOM_CROP:
        pad(work, result);
        if (!failed(work->scope))
            crop(work, place(result, size_of(work), step->kind == RANDOM_CROP ? random : NULL));
        break;
    case PAD:
        pad(work, result);
        break;
    default:
        work->mirrored ^= happens(step, random);
    }
}

/* ---- Planes ---- */

static void erase(void *planes, int64_t channels, extent size, size_t element, uint64_t *random)
{
    static const rectangle_law law = {0.02, 0.33, 1 / 3.3, 1 / 0.3};
    region part;
    if (!draw_rectangle(law, (extent){size.height - 1, size.width - 1}, size, random, &part))
        return;
    for (int64_t channel = 0; channel < channels; channel++) {
        for (int64_t y = part.top; y < part.top + part.size.height; y++) {
            int64_t first = (channel * size.height + y) * size.width + part.left;
            memset((char *)planes + first * element, 0, part.size.width * element);
        }
    }
}

/* Each float takes the place of its byte and of later ones, hence from the end. */
static void normalize(void *planes, const transform *steps, int64_t area)
{
    for (int64_t channel = steps->channels - 1; channel >= 0; channel--) {
        float values[UINT8_MAX + 1];
        for (int level = 0; level <= UINT8_MAX; level++)
            values[level] =
                ((float)level / UINT8_MAX - steps->means[channel]) / steps->deviations[channel];
        for (int64_t index = (channel + 1) * area - 1; index >= channel * area; index--)
            ((float *)planes)[index] = values[((const uint8_t *)planes)[index]];
    }
}

static canvas begin(singa_scope *scope, transform_input input, int64_t channels,
                    byte_buffer *buffers)
{
    canvas work = {.scope = scope, .buffers = buffers, .channels = channels, .file = input.file};
    if (input.file) {
        work.cache = input.cache;
        work.rows = whole_span(input.file->size.height);
        work.columns = whole_span(input.file->size.width);
        return work;
    }
    start_over(&work, picture_from_planes(scope, input.planes, input.shape, &buffers[CURRENT]));
    if (channels < input.shape.sizes[0])
        picture_make_grey(work.pixels);
    return work;
}

void transform_apply(singa_scope *scope, const transform *steps, transform_input input,
                     uint64_t *random, byte_buffer buffers[TRANSFORM_BUFFERS], void *planes)
{
    canvas work = begin(scope, input, steps->channels, buffers);
    work.may_reduce = random != NULL;
    const transform_step *step = steps->steps;
    const transform_step *end = step + steps->count;
    for (; step < end && step->kind < NORMALIZE && !failed(scope); step++)
        apply_geometry(&work, step, random);
    if (!failed(scope))
        settle(&work);
    if (failed(scope))
        return;

    extent size = work.pixels.size;
    picture_to_planes(work.pixels, steps->channels, planes);
    for (size_t element = sizeof(uint8_t); step < end; step++) {
        if (step->kind == NORMALIZE) {
            normalize(planes, steps, size.height * size.width);
            element = sizeof(float);
        } else if (happens(step, random)) {
            erase(planes, steps->channels, size, element, random);
        }
    }
}
