/* Cuts a convolution's output into bands, and copies the patch of the image behind each. */
#include "band.h"
#include "work.h"

/* In a smaller band, ragged tiles and the patch's margin would cost more than cache misses. */
enum { FEWEST_PIXELS = 64 };

static int64_t patch_span(const bands *all, int axis, int64_t outputs)
{
    const sweep_axis *sweep = &all->axes[axis];
    int64_t reach = (outputs - 1) * sweep->stride + larger(0, sweep->taps - 1) * sweep->dilation;
    return reach / all->skips[axis] + 1;
}

bands bands_cut(const sweep_axis axes[SWEEP_AXES], int64_t pitch, int64_t most_pixels,
                int64_t patch_bytes)
{
    bands all = {.count = 1, .pixels = 1, .taps = 1, .pitch = pitch, .patch_floats = pitch};
    int64_t fitting = patch_bytes / (pitch * (int64_t)sizeof(float));
    for (int axis = 0; axis < SWEEP_AXES; axis++) {
        const sweep_axis *sweep = &axes[axis];
        all.axes[axis] = *sweep;
        all.taps *= sweep->taps;
        all.skips[axis] = common_divisor(sweep->stride, sweep->taps > 1 ? sweep->dilation : 0);
        fitting /= sweep->stride / all.skips[axis];
    }
    int64_t room = larger(FEWEST_PIXELS, smaller(most_pixels, fitting));
    for (int axis = SWEEP_AXES - 1; axis >= 0; axis--) {
        const sweep_axis *sweep = &axes[axis];
        all.extents[axis] = block_size(sweep->outputs, room, 1);
        room /= sweep->outputs;
        all.count *= divide_up(sweep->outputs, all.extents[axis]);
        all.pixels *= all.extents[axis];
        all.patch_strides[axis] = all.patch_floats;
        all.output_steps[axis] = sweep->stride / all.skips[axis] * all.patch_floats;
        all.tap_steps[axis] = sweep->dilation / all.skips[axis] * all.patch_floats;
        all.patch_floats *= patch_span(&all, axis, all.extents[axis]);
    }
    return all;
}

band band_at(const bands *all, int64_t index)
{
    band one = {.pixels = 1};
    for (int axis = SWEEP_AXES - 1; axis >= 0; axis--) {
        int64_t outputs = all->axes[axis].outputs;
        int64_t count = divide_up(outputs, all->extents[axis]);
        one.first[axis] = index % count * all->extents[axis];
        one.extents[axis] = smaller(all->extents[axis], outputs - one.first[axis]);
        one.pixels *= one.extents[axis];
        index /= count;
    }
    return one;
}

void band_offsets(const bands *all, const int64_t steps[SWEEP_AXES], int64_t *table)
{
    for (int64_t image = 0; image < all->extents[0]; image++)
        for (int64_t row = 0; row < all->extents[1]; row++)
            for (int64_t column = 0; column < all->extents[2]; column++)
                *table++ = image * steps[0] + row * steps[1] + column * steps[2];
}

void window_offsets(const bands *all, int64_t channels, int run, int64_t channel_step,
                    const int64_t steps[SWEEP_AXES], int64_t *table)
{
    for (int64_t first = 0; first < channels; first += run)
        for (int64_t row = 0; row < all->axes[1].taps; row++)
            for (int64_t column = 0; column < all->axes[2].taps; column++)
                for (int64_t channel = first; channel < first + run; channel++)
                    *table++ = channel * channel_step + row * steps[1] + column * steps[2];
}

static void clear(float *destination, int64_t count)
{
    memset(destination, 0, count * sizeof(float));
}

static void copy_pixels(float *destination, int64_t pitch, const float *source,
                        int64_t source_pitch, int64_t pixels, int64_t channels)
{
    if (pitch == channels && source_pitch == channels) {
        memcpy(destination, source, pixels * channels * sizeof(float));
        return;
    }
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        const float *from = source + pixel * source_pitch;
        float *to = destination + pixel * pitch;
        int64_t channel = 0;
        for (; channel + LANES <= channels; channel += LANES)
            vector_store(to + channel, vector_load(from + channel));
        for (; channel < channels; channel++)
            to[channel] = from[channel];
    }
}

void band_copy(const bands *all, const band *one, const float *source, int64_t source_pitch,
               int64_t channels, float *patch)
{
    const sweep_axis *height = &all->axes[1];
    const sweep_axis *width = &all->axes[2];
    int64_t rows = patch_span(all, 1, one->extents[1]);
    int64_t columns = patch_span(all, 2, one->extents[2]);
    int64_t top = height->origin + one->first[1] * height->stride;
    int64_t left = width->origin + one->first[2] * width->stride;
    int64_t skip = all->skips[2];
    /* The patch's columns that lie in the image. */
    int64_t begin = divide_up(larger(0, -left), skip);
    int64_t end = smaller(columns, divide_up(larger(0, width->size - left), skip));

    for (int64_t image = 0; image < one->extents[0]; image++) {
        for (int64_t row = 0; row < rows; row++) {
            float *line = patch + image * all->patch_strides[0] + row * all->patch_strides[1];
            int64_t y = top + row * all->skips[1];
            if (y < 0 || y >= height->size || begin >= end) {
                clear(line, columns * all->pitch);
                continue;
            }
            int64_t pixel =
                ((one->first[0] + image) * height->size + y) * width->size + left + begin * skip;
            clear(line, begin * all->pitch);
            copy_pixels(line + begin * all->pitch, all->pitch, source + pixel * source_pitch,
                        skip * source_pitch, end - begin, channels);
            clear(line + end * all->pitch, (columns - end) * all->pitch);
        }
    }
}
