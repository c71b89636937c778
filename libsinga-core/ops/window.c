/* The geometry of a sliding window, and images as patches and back. */
#include "ops/window.h"

static bool in_range(int64_t value, int64_t least)
{
    return value >= least && value <= INT32_MAX;
}

bool window_is_valid(const singa_window *window)
{
    for (int side = 0; side < 2; side++)
        if (!in_range(window->image[side], 1) || !in_range(window->kernel[side], 1) ||
            !in_range(window->stride[side], 1) || !in_range(window->dilation[side], 1) ||
            !in_range(window->pad_before[side], 0) || !in_range(window->pad_after[side], 0))
            return false;
    return true;
}

void window_set_padding(singa_window *window, int side, int64_t both, int64_t extra)
{
    window->pad_before[side] = both;
    if (__builtin_add_overflow(both, extra, &window->pad_after[side]))
        window->pad_after[side] = -1;
}

int64_t window_extent(const singa_window *window, int side)
{
    return (window->kernel[side] - 1) * window->dilation[side] + 1;
}

static int64_t count_positions(const singa_window *window, int side, bool ceil_mode)
{
    int64_t stride = window->stride[side];
    int64_t image_end = window->pad_before[side] + window->image[side];
    int64_t slack = image_end + window->pad_after[side] - window_extent(window, side);
    if (ceil_mode)
        slack += stride - 1;
    if (slack < 0)
        return 0;
    int64_t last = slack / stride;
    /* Rounding up must not add a window that starts beyond the image. */
    return ceil_mode && last * stride >= image_end ? last : last + 1;
}

bool expect_window(const struct call *call, const singa_window *window, bool ceil_mode,
                   int64_t batch, int64_t channels, singa_shape *image, singa_shape *result)
{
    if (!window_is_valid(window))
        return call_fail(call, "the image, kernel, stride and dilation must be from 1 to 2^31 - 1 "
                               "on each side, and the padding from 0");
    *image = SINGA_SHAPE(batch, channels, window->image[0], window->image[1]);
    *result = SINGA_SHAPE(batch, channels, count_positions(window, 0, ceil_mode),
                          count_positions(window, 1, ceil_mode));
    return (result->sizes[2] > 0 && result->sizes[3] > 0) ||
           call_fail(
               call,
               "the window spans %" PRId64 "x%" PRId64
               ", more than the input %s with its padding; use a larger input or more padding",
               window_extent(window, 0), window_extent(window, 1), singa_format_shape(*image).text);
}

/* [N, PH, PW, C]: the image, with all the padding that a window can reach. */
static singa_shape padded_shape(const singa_window *window, int64_t batch, int64_t channels,
                                const int64_t positions[2])
{
    singa_shape shape = SINGA_SHAPE(batch, 0, 0, channels);
    for (int side = 0; side < 2; side++) {
        int64_t reach = (positions[side] - 1) * window->stride[side] + window_extent(window, side);
        int64_t image_end = window->pad_before[side] + window->image[side];
        shape.sizes[1 + side] = reach > image_end ? reach : image_end;
    }
    return shape;
}

/* padded [N, PH, PW, C] -> a view [N, C, H, W] */
static singa_tensor *image_within(singa_scope *scope, const singa_window *window,
                                  singa_tensor *padded)
{
    for (int side = 0; side < 2; side++) {
        int64_t start = window->pad_before[side];
        padded = singa_slice(scope, padded, 1 + side, start, start + window->image[side], 1);
    }
    return singa_permute(scope, padded, SINGA_AXES(0, 3, 1, 2));
}

/* padded [N, PH, PW, C] -> a view [N, OH, OW, KH, KW, C], whose patches may overlap */
static singa_tensor *patches_within(singa_scope *scope, const singa_window *window,
                                    const singa_tensor *padded, const int64_t positions[2])
{
    if (!padded)
        return NULL;
    struct view patches = padded->view;
    patches.shape = SINGA_SHAPE(size_of(padded, 0), positions[0], positions[1], window->kernel[0],
                                window->kernel[1], size_of(padded, 3));
    if (!check_layout(scope, "sliding window", patches.dtype, patches.shape))
        return NULL;
    for (int side = 0; side < 2; side++) {
        int64_t stride = padded->view.strides[1 + side];
        patches.strides[1 + side] = positions[side] > 1 ? stride * window->stride[side] : 0;
        patches.strides[3 + side] = window->kernel[side] > 1 ? stride * window->dilation[side] : 0;
    }
    patches.strides[5] = padded->view.strides[3];
    return tensor_of_view(scope, &patches);
}

singa_tensor *window_unfold(singa_scope *scope, const singa_window *window, singa_tensor *image,
                            singa_shape result, double padding)
{
    if (!image)
        return NULL;
    const int64_t *positions = result.sizes + 2;
    singa_shape shape = padded_shape(window, size_of(image, 0), size_of(image, 1), positions);
    singa_tensor *padded = singa_full(scope, dtype_of(image), shape, padding);
    singa_assign(scope, image_within(scope, window, padded), image);
    return patches_within(scope, window, padded, positions);
}

singa_tensor *window_fold(singa_scope *scope, const singa_window *window, singa_tensor *patches)
{
    if (!patches)
        return NULL;
    int64_t batch = size_of(patches, 0);
    int64_t channels = size_of(patches, 5);
    const int64_t *positions = patches->view.shape.sizes + 1;
    singa_tensor *padded =
        singa_zeros(scope, dtype_of(patches), padded_shape(window, batch, channels, positions));
    if (!padded)
        return NULL;

    /* Unfolding the cells' own numbers tells where each cell of each patch belongs. */
    int64_t cells = size_of(padded, 1) * size_of(padded, 2);
    singa_tensor *numbers = singa_reshape(scope, singa_arange(scope, SINGA_INT64, 0, cells, 1),
                                          padded_shape(window, 1, 1, positions));
    singa_tensor *places = singa_reshape(scope, patches_within(scope, window, numbers, positions),
                                         SINGA_SHAPE(1, -1, 1));
    singa_shape shape = SINGA_SHAPE(batch, singa_tensor_count(places), channels);
    singa_tensor *index = singa_expand(scope, places, shape);
    singa_tensor *source = singa_reshape(scope, patches, shape);
    singa_tensor *sums = singa_reshape(scope, padded, SINGA_SHAPE(batch, cells, channels));
    singa_scatter_parameters parameters = {.axis = 1, .accumulate = true};
    apply_into(scope, SINGA_OP_SCATTER, &parameters, INPUTS(sums, index, source), sums);
    return image_within(scope, window, padded);
}
