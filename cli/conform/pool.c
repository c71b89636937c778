/* POOL and POOL_GRADIENT. */
#include "trial.h"

enum { WIDEST_KERNEL = 17 };

/* The cells of one window along one side. */
typedef struct span {
    int64_t cells[WIDEST_KERNEL]; /* those in the image */
    int count;
    int padded_count; /* those in the image or its padding */
} span;

static span span_of(const singa_window *window, int side, int64_t output)
{
    span found = {0};
    for (int64_t tap = 0; tap < window->kernel[side]; tap++) {
        int64_t cell =
            output * window->stride[side] + tap * window->dilation[side] - window->pad_before[side];
        found.padded_count += cell < window->image[side] + window->pad_after[side];
        if (cell >= 0 && cell < window->image[side])
            found.cells[found.count++] = cell;
    }
    return found;
}

/* 0 if the window does not fit, or somewhere misses the image. */
static int64_t output_size(const singa_pool_parameters *parameters, int side)
{
    const singa_window *window = &parameters->window;
    int64_t stride = window->stride[side];
    int64_t room = window->pad_before[side] + window->image[side] + window->pad_after[side] -
                   window->dilation[side] * (window->kernel[side] - 1) - 1;
    if (room < 0)
        return 0;
    int64_t size = (room + (parameters->ceil_mode ? stride - 1 : 0)) / stride + 1;
    if (parameters->ceil_mode &&
        (size - 1) * stride >= window->pad_before[side] + window->image[side])
        size--;
    for (int64_t output = 0; output < size; output++) {
        if (span_of(window, side, output).count == 0)
            return 0;
    }
    return size;
}

/* Half of the windows are those of common networks: 2 by 2, 3 by 3 and the whole image. */
static singa_window draw_window(conform_trial *trial)
{
    enum { HALVING, OVERLAPPING, GLOBAL };
    int64_t kind = draw_between(trial, 0, trial->plain ? GLOBAL : 6);
    singa_window window = {.dilation = {1, 1}, .stride = {2, 2}};
    for (int side = 0; side < 2; side++) {
        window.image[side] = draw_size(trial, kind == GLOBAL ? WIDEST_KERNEL : 33);
        if (kind == HALVING) {
            window.kernel[side] = 2;
        } else if (kind == OVERLAPPING) {
            window.kernel[side] = 3;
            window.pad_before[side] = window.pad_after[side] = 1;
        } else if (kind == GLOBAL) {
            window.kernel[side] = window.stride[side] = window.image[side];
        } else {
            window.kernel[side] = draw_between(trial, 1, 4);
            window.stride[side] = draw_between(trial, 1, 3);
            window.dilation[side] = one_in(trial, 4) ? 2 : 1;
            window.pad_before[side] = draw_between(trial, 0, window.kernel[side] / 2);
            window.pad_after[side] = draw_between(trial, 0, window.kernel[side] / 2);
        }
    }
    return window;
}

/* Draws the forward call's operands. */
static void draw_pool(conform_trial *trial, singa_pool_parameters *parameters, request *call)
{
    enum { SMALL_BUDGET = 6000, LARGE_BUDGET = 100000 };
    static const char *const names[] = {"max", "average", "padded average"};
    parameters->pooling = (singa_pooling)(trial->number % 4 % 3);
    parameters->ceil_mode = unusual(trial, 2);
    do
        parameters->window = draw_window(trial);
    while (output_size(parameters, 0) == 0 || output_size(parameters, 1) == 0);
    describe(trial, "%s%s", names[parameters->pooling], parameters->ceil_mode ? ", ceil" : "");
    describe_window(trial, &parameters->window);

    const int64_t *image = parameters->window.image;
    int64_t planes = (trial->large ? LARGE_BUDGET : SMALL_BUDGET) / (image[0] * image[1]);
    int64_t channels = draw_width(trial, planes < 129 ? planes : 129);
    int64_t batch =
        trial->large ? planes / channels : draw_size(trial, planes < 3 * channels ? 1 : 3);
    form wanted = {"x", draw_float_dtype(trial),
                   .shape = SINGA_SHAPE(trial->empty ? 0 : batch, channels, image[0], image[1])};
    wanted.order = unusual(trial, 6) ? ROW_MAJOR : CHANNELS_LAST;
    call->inputs[0] = draw_input(trial, wanted);
    sprinkle(trial, call->inputs[0]);
    wanted.name = "y";
    wanted.shape.sizes[2] = output_size(parameters, 0);
    wanted.shape.sizes[3] = output_size(parameters, 1);
    call->outputs[0] = draw_output(trial, wanted);
}

/* The positions in x that make one element of y, which is their sum over the divisor. */
typedef struct sources {
    int64_t positions[WIDEST_KERNEL * WIDEST_KERNEL];
    int count;
    double divisor;
} sources;

static void find_sources(const singa_pool_parameters *parameters, const request *forward,
                         int64_t position, sources *found)
{
    const singa_window *window = &parameters->window;
    const number *x = forward->inputs[0]->values;
    const int64_t *output = &forward->outputs[0]->form.shape.sizes[2];
    int64_t plane = position / (output[0] * output[1]);
    span rows = span_of(window, 0, position / output[1] % output[0]);
    span columns = span_of(window, 1, position % output[1]);
    found->count = 0;
    for (int row = 0; row < rows.count; row++) {
        for (int column = 0; column < columns.count; column++) {
            int64_t cell = (plane * window->image[0] + rows.cells[row]) * window->image[1] +
                           columns.cells[column];
            if (parameters->pooling != SINGA_POOLING_MAX || found->count == 0)
                found->positions[found->count++] = cell;
            else if (isnan(x[cell].real) || x[cell].real > x[found->positions[0]].real)
                found->positions[0] = cell;
        }
    }
    bool padded = parameters->pooling == SINGA_POOLING_AVERAGE_PADDED;
    found->divisor = padded ? rows.padded_count * columns.padded_count : found->count;
}

static bool submit_forward(conform_trial *trial, const singa_pool_parameters *parameters,
                           request *call)
{
    operand *y = call->outputs[0];
    sources found;
    for (int64_t position = 0; position < y->count; position++) {
        find_sources(parameters, call, position, &found);
        sum cells = {0};
        for (int index = 0; index < found.count; index++)
            add_term(&cells, call->inputs[0]->values[found.positions[index]].real / found.divisor);
        y->expected[position] = parameters->pooling == SINGA_POOLING_MAX
                                    ? with_either_zero(exactly(cells.total))
                                    : total_of(cells, y->form.dtype);
    }
    return submit(trial, call);
}

void check_pool(conform_trial *trial)
{
    singa_pool_parameters parameters = {0};
    request call = {REQUEST(SINGA_OP_POOL, parameters), .keep_state = one_in(trial, 3)};
    draw_pool(trial, &parameters, &call);
    submit_forward(trial, &parameters, &call);
}

void check_pool_gradient(conform_trial *trial)
{
    singa_pool_parameters parameters = {0};
    request forward = {REQUEST(SINGA_OP_POOL, parameters), .keep_state = true};
    draw_pool(trial, &parameters, &forward);
    if (!submit_forward(trial, &parameters, &forward))
        return;

    operand *x = forward.inputs[0];
    const form *result = &forward.outputs[0]->form;
    operand *dy =
        draw_input(trial, (form){"dy", result->dtype, result->shape, .order = result->order});
    sprinkle(trial, dy);
    operand *dx =
        draw_output(trial, (form){"dx", result->dtype, x->form.shape, .order = result->order});
    sum *sums = allocate(trial, dx->count, sizeof *sums);
    sources found;
    for (int64_t position = 0; position < dy->count; position++) {
        find_sources(&parameters, &forward, position, &found);
        for (int index = 0; index < found.count; index++)
            add_term(&sums[found.positions[index]], dy->values[position].real / found.divisor);
    }
    for (int64_t position = 0; position < dx->count; position++)
        dx->expected[position] = total_of(sums[position], result->dtype);
    submit(trial, &(request){REQUEST(SINGA_OP_POOL_GRADIENT, parameters), .inputs = {dy, x},
                             .outputs = {dx}, .state = forward.state});
}
