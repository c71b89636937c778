/* CONV and its gradients as products, with the groups as the batch. One index runs over pixels, as
 * (x, y, image), and another over a window's taps, as (channel, x, y). No window is ever copied. */
#include "product.h"

/* The axes of an image. A weight has its output channels and its input channels first. */
enum { IMAGES, CHANNELS, HEIGHT, WIDTH };

/* Along one side, pixel p and tap t read the image at start + p * stride + t * dilation. */
typedef struct slide {
    int64_t start;
    int64_t stride;
    int64_t dilation;
} slide;

static void find_slides(const singa_window *window, slide slides[static 2])
{
    for (int side = 0; side < 2; side++)
        slides[side] =
            (slide){-window->pad_before[side], window->stride[side], window->dilation[side]};
}

/* Declines a window whose positions would not fit a kernel's integers. */
static bool accepts(recipe *plan, const singa_window *window)
{
    for (int side = 0; side < 2; side++) {
        int64_t padded = window->pad_before[side] + window->image[side] + window->pad_after[side];
        if (larger(padded, larger(window->stride[side], window->dilation[side])) >= LARGEST_IMAGE)
            recipe_decline(plan, "its image is too large");
    }
    return !recipe_failed(plan);
}

static position pixel_step(const array *image, int64_t y, int64_t x)
{
    return (position){y * image->strides[HEIGHT] + x * image->strides[WIDTH], (int32_t)y,
                      (int32_t)x};
}

static space pixels_of(const array *image)
{
    return space_of(image->shape[WIDTH], image->shape[HEIGHT], image->shape[IMAGES]);
}

/* The windows of an image, with the pixels as its lines and the taps as its depth. */
static factor windows_of(const array *image, const slide *slides, int64_t groups)
{
    return (factor){.start = pixel_step(image, slides[0].start, slides[1].start),
                    .lines = {pixel_step(image, 0, slides[1].stride),
                              pixel_step(image, slides[0].stride, 0),
                              {.offset = image->strides[IMAGES]}},
                    .depth = {{.offset = image->strides[CHANNELS]},
                              pixel_step(image, 0, slides[1].dilation),
                              pixel_step(image, slides[0].dilation, 0)},
                    .batch = {image->shape[CHANNELS] / groups * image->strides[CHANNELS]},
                    .height = (int32_t)image->shape[HEIGHT],
                    .width = (int32_t)image->shape[WIDTH]};
}

/* A group with very few columns would leave tiles nearly empty. */
static bool is_depthwise(int64_t groups, int64_t columns)
{
    enum { MOST_COLUMNS = 4 };
    return columns <= MOST_COLUMNS && groups >= 4 * columns;
}

static void exchange(int64_t *first, int64_t *second)
{
    int64_t kept = *first;
    *first = *second;
    *second = kept;
}

/* Makes the groups the columns, since they are neighbours in memory. */
static void exchange_groups_and_columns(product *work)
{
    space groups = work->shape.batch;
    work->shape.batch = work->shape.columns;
    work->shape.columns = groups;
    exchange(&work->a.batch[0], &work->a_column_step);
    exchange(&work->b.batch[0], &work->b.lines[0].offset);
    for (int index = 0; index < LAYOUTS; index++)
        exchange(&work->layouts[index].batch[0], &work->layouts[index].column);
}

static void add_grouped(recipe *plan, product *work)
{
    if (is_depthwise(work->shape.batch.count, work->shape.columns.count))
        exchange_groups_and_columns(work);
    add_product(plan, work);
}

/* The axes of a filter: a weight whose groups have an axis of their own. */
enum { GROUPS, WRITTEN, READ, TAP_ROWS, TAP_COLUMNS, FILTER_RANK };

static array filter_of(const array *weight, int64_t groups)
{
    int64_t outputs = weight->shape[0] / groups;
    array group = array_slice(weight, 0, 0, outputs);
    array filter = array_repeat(&group, GROUPS, groups);
    filter.strides[GROUPS] = groups > 1 ? outputs * weight->strides[0] : 0;
    return filter;
}

/* Every tile reads the filter, so it pays to copy it once with its columns side by side. */
static array arrange_filter(recipe *plan, const array *filter)
{
    const int64_t *shape = filter->shape;
    bool depthwise = is_depthwise(shape[GROUPS], shape[WRITTEN]);
    if (shape[TAP_ROWS] * shape[TAP_COLUMNS] == 1)
        return *filter;
    const int order[FILTER_RANK] = {depthwise ? GROUPS : WRITTEN, depthwise ? WRITTEN : GROUPS,
                                    READ, TAP_COLUMNS, TAP_ROWS};
    array arranged = scratch_array(plan, filter->dtype, FILTER_RANK, shape);
    int64_t stride = 1;
    for (int index = 0; index < FILTER_RANK; index++) {
        int axis = order[index];
        arranged.strides[axis] = shape[axis] > 1 ? stride : 0;
        stride *= shape[axis];
    }
    recipe_copy(plan, &arranged, filter);
    return arranged;
}

/* The output and the epilogue's operands, all with the output's shape. */
typedef struct results {
    array of[LAYOUTS]; /* an absent one is zeroed */
} results;

static results results_of(const call *request)
{
    const array *y = request->outputs[0];
    const array *bias = request->inputs[SINGA_INPUT_BIAS];
    results found = {.of[RESULT] = *y};
    if (bias) {
        found.of[BIAS] = array_repeat(bias, IMAGES, y->shape[IMAGES]);
        found.of[BIAS] = array_repeat(&found.of[BIAS], HEIGHT, y->shape[HEIGHT]);
        found.of[BIAS] = array_repeat(&found.of[BIAS], WIDTH, y->shape[WIDTH]);
    }
    if (request->inputs[SINGA_INPUT_RESIDUAL])
        found.of[RESIDUAL] = *request->inputs[SINGA_INPUT_RESIDUAL];
    if (request->inputs[SINGA_INPUT_GATE])
        found.of[GATE] = *request->inputs[SINGA_INPUT_GATE];
    return found;
}

static void add_correlation(recipe *plan, const array *image, const slide *slides,
                            const array *filter, const results *outputs, singa_function activation)
{
    const int64_t *shape = filter->shape;
    const int64_t *steps = filter->strides;
    product work = {.dtype = image->dtype,
                    .activation = activation,
                    .shape = {space_of(shape[GROUPS], 1, 1), pixels_of(&outputs->of[RESULT]),
                              space_of(shape[WRITTEN], 1, 1),
                              space_of(shape[READ], shape[TAP_COLUMNS], shape[TAP_ROWS])},
                    .a = windows_of(image, slides, shape[GROUPS]),
                    .b = {.lines = {{.offset = steps[WRITTEN]}},
                          .depth = {{.offset = steps[READ]},
                                    {.offset = steps[TAP_COLUMNS]},
                                    {.offset = steps[TAP_ROWS]}},
                          .batch = {steps[GROUPS]},
                          .height = 1,
                          .width = 1},
                    .a_place = image->place,
                    .b_place = filter->place};
    for (int index = 0; index < LAYOUTS; index++) {
        const array *x = &outputs->of[index];
        work.places[index] = x->place;
        work.layouts[index] =
            (layout){.batch = {shape[WRITTEN] * x->strides[CHANNELS]},
                     .rows = {x->strides[WIDTH], x->strides[HEIGHT], x->strides[IMAGES]},
                     .column = x->strides[CHANNELS]};
    }
    add_grouped(plan, &work);
}

void plan_conv(recipe *plan, const call *request)
{
    const singa_conv_parameters *parameters = request->parameters;
    if (!accepts(plan, &parameters->window))
        return;
    slide slides[2];
    find_slides(&parameters->window, slides);
    array filter = filter_of(request->inputs[1], parameters->groups);
    filter = arrange_filter(plan, &filter);
    results outputs = results_of(request);
    add_correlation(plan, request->inputs[0], slides, &filter, &outputs, parameters->activation);
}

/* Keeps every `step`th index from `first` on, which may leave none. */
static void thin_out(array *x, int axis, int64_t first, int64_t step)
{
    int64_t count = larger(divide_up(x->shape[axis] - first, step), 0);
    if (x->place.area == NOWHERE)
        return;
    *x = array_slice(x, axis, count > 0 ? first : 0, count);
    x->strides[axis] *= step;
}

/* The pixels of dx whose coordinate is `phase` modulo the stride all meet the same taps, and slide
 * over dy one pixel at a time. Keeps those pixels and taps, so that no product is wasted. */
static slide keep_phase(const singa_window *window, int side, int64_t phase, array *filter,
                        results *outputs)
{
    int64_t stride = window->stride[side];
    int64_t dilation = window->dilation[side];
    int64_t shared = common_divisor(stride, dilation);
    int64_t reach = phase + window->pad_before[side];
    int64_t tap = 0;
    while (tap < window->kernel[side] && (reach - tap * dilation) % stride != 0)
        tap++;
    thin_out(filter, TAP_ROWS + side, tap, stride / shared);
    for (int index = 0; index < LAYOUTS; index++)
        thin_out(&outputs->of[index], HEIGHT + side, phase, stride);
    return (slide){(reach - tap * dilation) / stride, 1, -dilation / shared};
}

void plan_conv_input_gradient(recipe *plan, const call *request)
{
    const singa_conv_parameters *parameters = request->parameters;
    const singa_window *window = &parameters->window;
    if (!accepts(plan, window))
        return;
    array filter = filter_of(request->inputs[1], parameters->groups);
    filter = array_transpose(&filter, WRITTEN, READ);
    filter = arrange_filter(plan, &filter);
    for (int64_t y = 0; y < smaller(window->stride[0], window->image[0]); y++) {
        for (int64_t x = 0; x < smaller(window->stride[1], window->image[1]); x++) {
            array taps = filter;
            results outputs = results_of(request);
            slide slides[2];
            slides[0] = keep_phase(window, 0, y, &taps, &outputs);
            slides[1] = keep_phase(window, 1, x, &taps, &outputs);
            add_correlation(plan, request->inputs[0], slides, &taps, &outputs,
                            parameters->activation);
        }
    }
}

/* The same windows, transposed: the taps are the rows, and the sum runs over the pixels. */
void plan_conv_weight_gradient(recipe *plan, const call *request)
{
    const singa_conv_parameters *parameters = request->parameters;
    if (!accepts(plan, &parameters->window))
        return;
    const array *dy = request->inputs[0];
    const array *x = request->inputs[1];
    array filter = filter_of(request->outputs[0], parameters->groups);
    const int64_t *shape = filter.shape;
    const int64_t *steps = filter.strides;
    slide slides[2];
    find_slides(&parameters->window, slides);
    factor windows = windows_of(x, slides, shape[GROUPS]);
    product work = {.dtype = x->dtype,
                    .shape = {space_of(shape[GROUPS], 1, 1),
                              space_of(shape[READ], shape[TAP_COLUMNS], shape[TAP_ROWS]),
                              space_of(shape[WRITTEN], 1, 1), pixels_of(dy)},
                    .a = windows,
                    .b = {.lines = {{.offset = dy->strides[CHANNELS]}},
                          .depth = {{.offset = dy->strides[WIDTH]},
                                    {.offset = dy->strides[HEIGHT]},
                                    {.offset = dy->strides[IMAGES]}},
                          .batch = {shape[WRITTEN] * dy->strides[CHANNELS]},
                          .height = 1,
                          .width = 1},
                    .layouts[RESULT] = {.batch = {steps[GROUPS]},
                                        .rows = {steps[READ], steps[TAP_COLUMNS], steps[TAP_ROWS]},
                                        .column = steps[WRITTEN]},
                    .a_place = x->place,
                    .b_place = dy->place,
                    .places[RESULT] = filter.place};
    for (int coordinate = 0; coordinate < COORDINATES; coordinate++) {
        work.a.lines[coordinate] = windows.depth[coordinate];
        work.a.depth[coordinate] = windows.lines[coordinate];
    }
    add_grouped(plan, &work);
}
