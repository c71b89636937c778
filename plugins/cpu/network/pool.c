/* Pooling and its gradient on channels-last images. A thread finishes each row of the result before
 * the next, so that overlapping windows need neither a pass of zeroing nor care between threads. */
#include "network.h"

#include <stdlib.h>

enum { VERTICAL, HORIZONTAL };

/* Along one axis: the cells of a window that lie in the image, or the windows that hold a cell.
 * Either way they are evenly spaced. */
typedef struct span {
    int64_t first;
    int32_t tap; /* the place in the window that `first` stands for */
    int32_t count;
    float divisor; /* of a window: this axis's factor in the cells that an average counts */
} span;

typedef struct pool_shape {
    int64_t channels;
    int64_t image[2];
    int64_t windows[2];
    int64_t dilation[2];
    int64_t fetch_distance; /* from a window to the one below it, in elements */
    int32_t window_width;
    /* A maximum saves the winning place of each window, counted row by row, in this many bytes (or
     * 0 for not at all). Each output pixel has whole vectors of them. */
    int32_t winner_bytes;
    int64_t winner_pitch;
    bool overlapping;
} pool_shape;

typedef struct pool_kernel {
    cpu_kernel base;
    cpu_task *task;
    int slices;
    int64_t images;
    pool_shape shape;
    /* From one window that holds a row of the image to the next. */
    int64_t holder_step;
    int32_t holder_tap_step;
    bool tiled;   /* each column of the image is in exactly one window, and no row is in two */
    span spans[]; /* the windows down, the windows across, and the holders of each row */
} pool_kernel;

typedef struct pool_job {
    const pool_kernel *kernel;
    const float *source;
    float *result;
    char *winners;
} pool_job;

/* One window, or for the gradient one row of it. The shape is a copy, which the compiler knows that
 * no store can change. */
typedef struct pool_window {
    pool_shape shape;
    const float *source;
    float *result;
    char *winners;
    int32_t tap; /* of the first cell */
    int32_t rows;
    int32_t columns;
    float divisor;
} pool_window;

typedef uint8_t vector_bytes __attribute__((vector_size(LANES), aligned(1), may_alias));

/* Compilers convert to and from bytes lane by lane under AVX2, hence the intrinsics. */
ALWAYS_INLINE void store_bytes(void *address, vector_int values)
{
#ifdef ISA_AVX2
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)values),
                                     _mm256_extracti128_si256((__m256i)values, 1));
    _mm_storel_epi64(address, _mm_packus_epi16(halves, halves));
#else
    *(vector_bytes *)address = __builtin_convertvector(values, vector_bytes);
#endif
}

ALWAYS_INLINE vector_int load_bytes(const void *address)
{
#ifdef ISA_AVX2
    return (vector_int)_mm256_cvtepu8_epi32(_mm_loadl_epi64(address));
#elif defined(ISA_AVX512)
    return (vector_int)_mm512_cvtepu8_epi32(_mm_loadu_si128(address));
#else
    return __builtin_convertvector(*(const vector_bytes *)address, vector_int);
#endif
}

ALWAYS_INLINE void store_winners(const pool_window *window, strip at, const vector *winners)
{
    if (window->shape.winner_bytes == 1) {
        EACH_PART (part, at)
            store_bytes(window->winners + at.column + part * LANES, (vector_int)winners[part]);
    } else if (window->shape.winner_bytes != 0) {
        EACH_PART (part, at)
            vector_store((float *)window->winners + at.column + part * LANES, winners[part]);
    }
}

ALWAYS_INLINE void load_winners(const pool_window *window, strip at, vector_int *winners)
{
    if (window->shape.winner_bytes == 1) {
        EACH_PART (part, at)
            winners[part] = load_bytes(window->winners + at.column + part * LANES);
    } else {
        EACH_PART (part, at)
            winners[part] =
                (vector_int)vector_load((float *)window->winners + at.column + part * LANES);
    }
}

/* From a window's first cell to another, in elements. */
ALWAYS_INLINE int64_t cell_offset(const pool_shape *shape, int64_t row, int64_t column)
{
    return row * (shape->dilation[VERTICAL] * shape->image[HORIZONTAL] * shape->channels) +
           column * (shape->dilation[HORIZONTAL] * shape->channels);
}

ALWAYS_INLINE void keep_winner(vector value, vector_int tap, vector *best, vector *winner)
{
#ifdef ISA_AVX512
    /* Compilers would take the mask through a vector. */
    __mmask16 wins = _mm512_cmp_ps_mask(value, *best, _CMP_GT_OQ) |
                     _mm512_cmp_ps_mask(value, value, _CMP_UNORD_Q);
    *best = _mm512_mask_mov_ps(*best, wins, value);
    *winner = _mm512_mask_mov_ps(*winner, wins, (vector)tap);
#else
    vector_int wins = (value > *best) | vector_is_nan(value);
    *best = vector_select(wins, value, *best);
    *winner = vector_select(wins, (vector)tap, *winner);
#endif
}

ALWAYS_INLINE void maximum_of(const pool_window *window, strip at, int32_t rows, int32_t columns)
{
    vector best[STRIP_VECTORS];
    vector winners[STRIP_VECTORS]; /* the bits of integers */
    EACH_PART (part, at) {
        best[part] = vector_splat(-INFINITY);
        winners[part] = (vector)((vector_int){0} + window->tap);
    }
    for (int32_t row = 0; row < rows; row++) {
        vector_int tap = (vector_int){0} + (window->tap + row * window->shape.window_width);
#pragma GCC unroll 3
        for (int32_t column = 0; column < columns; column++) {
            const float *x = window->source + cell_offset(&window->shape, row, column);
            fetch_strip(x, window->shape.fetch_distance, at);
            EACH_PART (part, at)
                keep_winner(load_part(x, at, part), tap, &best[part], &winners[part]);
            tap += 1;
        }
    }
    EACH_PART (part, at)
        store_part(window->result, at, part, best[part]);
    store_winners(window, at, winners);
}

/* In the usual windows, loops of unknown length would cost more than the cells. */
ALWAYS_INLINE void maximum(const void *context, strip at)
{
    const pool_window *window = context;
    if (window->columns == 2)
        maximum_of(window, at, window->rows, 2);
    else if (window->columns == 3)
        maximum_of(window, at, window->rows, 3);
    else
        maximum_of(window, at, window->rows, window->columns);
}

/* Sums each row apart, which keeps a window as large as the image accurate. */
ALWAYS_INLINE void average(const void *context, strip at)
{
    const pool_window *window = context;
    vector sums[STRIP_VECTORS];
    EACH_PART (part, at)
        sums[part] = vector_splat(0);
    for (int32_t row = 0; row < window->rows; row++) {
        vector row_sums[STRIP_VECTORS];
        EACH_PART (part, at)
            row_sums[part] = vector_splat(0);
        for (int32_t column = 0; column < window->columns; column++) {
            const float *x = window->source + cell_offset(&window->shape, row, column);
            EACH_PART (part, at)
                row_sums[part] += load_part(x, at, part);
        }
        EACH_PART (part, at)
            sums[part] += row_sums[part];
    }
    EACH_PART (part, at)
        store_part(window->result, at, part, sums[part] / window->divisor);
}

/* Gives one cell of a window's row its share of the gradient. */
ALWAYS_INLINE void deposit(const pool_window *window, strip at, int32_t column,
                           const vector *shares)
{
    float *dx = window->result + cell_offset(&window->shape, 0, column);
    if (window->shape.overlapping) {
        EACH_PART (part, at)
            store_part(dx, at, part, load_part(dx, at, part) + shares[part]);
    } else {
        EACH_PART (part, at)
            store_part(dx, at, part, shares[part]);
    }
}

ALWAYS_INLINE void maximum_gradient(const void *context, strip at)
{
    const pool_window *window = context;
    vector_int winners[STRIP_VECTORS];
    vector dy[STRIP_VECTORS];
    load_winners(window, at, winners);
    EACH_PART (part, at)
        dy[part] = load_part(window->source, at, part);
    for (int32_t column = 0; column < window->columns; column++) {
        vector shares[STRIP_VECTORS];
        EACH_PART (part, at)
            shares[part] = vector_keep(winners[part] == window->tap + column, dy[part]);
        deposit(window, at, column, shares);
    }
}

ALWAYS_INLINE void average_gradient(const void *context, strip at)
{
    const pool_window *window = context;
    vector shares[STRIP_VECTORS];
    EACH_PART (part, at)
        shares[part] = load_part(window->source, at, part) / window->divisor;
    for (int32_t column = 0; column < window->columns; column++)
        deposit(window, at, column, shares);
}

typedef void pool_work(const void *window, strip at);

/* Visits one line of windows. `image_line` and `down` say which of their rows. */
ALWAYS_INLINE void visit_windows(const pool_job *job, bool forward, int64_t window_line,
                                 int64_t image_line, span down, pool_work *work)
{
    const pool_job copy = *job;
    const pool_shape shape = job->kernel->shape;
    const span *across = job->kernel->spans + shape.windows[VERTICAL];
    pool_window window = {.shape = shape, .rows = down.count};
    for (int64_t column = 0; column < shape.windows[HORIZONTAL]; column++) {
        int64_t index = window_line * shape.windows[HORIZONTAL] + column;
        int64_t cell = image_line * shape.image[HORIZONTAL] + across[column].first;
        window.source = copy.source + (forward ? cell : index) * shape.channels;
        window.result = copy.result + (forward ? index : cell) * shape.channels;
        window.winners = shape.winner_bytes ? copy.winners + index * shape.winner_pitch : NULL;
        window.tap = down.tap * shape.window_width + across[column].tap;
        window.columns = across[column].count;
        window.divisor = down.divisor * across[column].divisor;
        for_each_strip(shape.channels, work, &window);
    }
}

ALWAYS_INLINE void forward_slice(const pool_job *job, int slice, int slices, pool_work *work)
{
    const pool_kernel *kernel = job->kernel;
    int64_t height = kernel->shape.windows[VERTICAL];
    cpu_range lines = slice_range(kernel->images * height, 1, slice, slices);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        span down = kernel->spans[line % height];
        int64_t image_line = line / height * kernel->shape.image[VERTICAL] + down.first;
        visit_windows(job, true, line, image_line, down, work);
    }
}

ALWAYS_INLINE void gradient_slice(const pool_job *job, int slice, int slices, pool_work *work)
{
    const pool_kernel *kernel = job->kernel;
    const pool_shape *shape = &kernel->shape;
    const span *holders = kernel->spans + shape->windows[VERTICAL] + shape->windows[HORIZONTAL];
    int64_t height = shape->image[VERTICAL];
    int64_t length = shape->image[HORIZONTAL] * shape->channels;
    cpu_range lines = slice_range(kernel->images * height, 1, slice, slices);
    for (int64_t line = lines.begin; line < lines.end; line++) {
        span held = holders[line % height];
        if (!kernel->tiled || held.count == 0)
            memset(job->result + line * length, 0, length * sizeof(float));
        for (int32_t holder = 0; holder < held.count; holder++) {
            int64_t row = held.first + holder * kernel->holder_step;
            span down = {.tap = held.tap + holder * kernel->holder_tap_step,
                         .divisor = kernel->spans[row].divisor};
            visit_windows(job, false, line / height * shape->windows[VERTICAL] + row, line, down,
                          work);
        }
    }
}

static void maximum_slice(const void *job, int slice, int slices)
{
    forward_slice(job, slice, slices, maximum);
}

static void average_slice(const void *job, int slice, int slices)
{
    forward_slice(job, slice, slices, average);
}

static void maximum_gradient_slice(const void *job, int slice, int slices)
{
    gradient_slice(job, slice, slices, maximum_gradient);
}

static void average_gradient_slice(const void *job, int slice, int slices)
{
    gradient_slice(job, slice, slices, average_gradient);
}

static void run_pool(const void *context, const singa_arguments *arguments)
{
    const pool_kernel *kernel = context;
    pool_job job = {kernel, input_address(arguments, 0), output_address(arguments, 0),
                    buffer_address(arguments->state)};
    parallel_for(kernel->base.device, kernel->slices, kernel->task, &job);
}

/* The places of the window at `start` that lie in [low, high). */
static cpu_range taps_within(const singa_window *window, int axis, int64_t start, int64_t low,
                             int64_t high)
{
    int64_t dilation = window->dilation[axis];
    int64_t end = smaller(window->kernel[axis], divide_up(larger(0, high - start), dilation));
    return (cpu_range){smaller(end, divide_up(larger(0, low - start), dilation)), end};
}

static span window_span(const singa_pool_parameters *parameters, int axis, int64_t index)
{
    const singa_window *window = &parameters->window;
    int64_t start = index * window->stride[axis] - window->pad_before[axis];
    cpu_range taps = taps_within(window, axis, start, 0, window->image[axis]);
    cpu_range counted = taps;
    if (parameters->pooling == SINGA_POOLING_AVERAGE_PADDED)
        counted =
            taps_within(window, axis, start, start, window->image[axis] + window->pad_after[axis]);
    return (span){.first = start + taps.begin * window->dilation[axis],
                  .tap = (int32_t)taps.begin,
                  .count = (int32_t)(taps.end - taps.begin),
                  .divisor = (float)(counted.end - counted.begin)};
}

static void find_holders(pool_kernel *kernel, span *holders)
{
    for (int64_t row = 0; row < kernel->shape.windows[VERTICAL]; row++) {
        span down = kernel->spans[row];
        for (int32_t cell = 0; cell < down.count; cell++) {
            span *held = &holders[down.first + cell * kernel->shape.dilation[VERTICAL]];
            if (held->count == 0) {
                *held = (span){.first = row, .tap = down.tap + cell};
            } else if (held->count == 1) {
                kernel->holder_step = row - held->first;
                kernel->holder_tap_step = down.tap + cell - held->tap;
            }
            held->count++;
        }
    }
}

static void place_windows(pool_kernel *kernel, const singa_pool_parameters *parameters)
{
    const singa_window *window = &parameters->window;
    pool_shape *shape = &kernel->shape;
    span *next = kernel->spans;
    int64_t covered[2] = {0, 0};
    for (int axis = VERTICAL; axis <= HORIZONTAL; axis++) {
        for (int64_t index = 0; index < shape->windows[axis]; index++) {
            *next = window_span(parameters, axis, index);
            covered[axis] += next->count;
            next++;
        }
        int64_t reach = (window->kernel[axis] - 1) * window->dilation[axis];
        if (shape->windows[axis] > 1 && reach >= window->stride[axis])
            shape->overlapping = true;
    }
    kernel->tiled = !shape->overlapping && covered[HORIZONTAL] == shape->image[HORIZONTAL];
    find_holders(kernel, next);
}

singa_status ISA(prepare_pool)(const cpu_device *device, const singa_request *request,
                               singa_prepared *prepared)
{
    const singa_pool_parameters *parameters = request->parameters;
    const singa_window *window = &parameters->window;
    bool forward = request->op == SINGA_OP_POOL;
    bool is_maximum = parameters->pooling == SINGA_POOLING_MAX;
    const singa_operand *x = forward ? request->inputs[0] : request->outputs[0];
    const singa_operand *y = forward ? request->outputs[0] : request->inputs[0];
    if ((unsigned)parameters->pooling > SINGA_POOLING_AVERAGE_PADDED ||
        !is_float_channels_last(x) || !is_float_channels_last(y) ||
        window->kernel[VERTICAL] > INT32_MAX / window->kernel[HORIZONTAL] ||
        (is_maximum && !forward && !request->forward))
        return SINGA_ERROR_UNSUPPORTED;
    int64_t spans = y->shape[2] + y->shape[3] + x->shape[2];
    if (spans > MOST_LISTED_WINDOWS || y->shape[2] * window->kernel[VERTICAL] > MOST_LISTED_TAPS)
        return SINGA_ERROR_UNSUPPORTED;

    pool_shape shape = {.channels = x->shape[1],
                        .image = {x->shape[2], x->shape[3]},
                        .windows = {y->shape[2], y->shape[3]},
                        .dilation = {window->dilation[VERTICAL], window->dilation[HORIZONTAL]},
                        .window_width = (int32_t)window->kernel[HORIZONTAL]};
    shape.fetch_distance =
        smaller(window->stride[VERTICAL], x->shape[2]) * x->shape[3] * x->shape[1];
    int64_t places = window->kernel[VERTICAL] * window->kernel[HORIZONTAL];
    if (is_maximum && (request->keep_state || !forward))
        shape.winner_bytes = places <= UINT8_MAX + 1 ? 1 : sizeof(int32_t);
    shape.winner_pitch = round_up(shape.channels, LANES) * shape.winner_bytes;

    size_t size = sizeof(pool_kernel) + spans * sizeof(span);
    pool_kernel *kernel = calloc(1, size);
    if (!kernel)
        return cpu_host->fail(SINGA_ERROR_MEMORY, "no memory for a pooling kernel");
    kernel->images = x->shape[0];
    kernel->shape = shape;
    kernel->slices = slices_for(device, element_count(x) + element_count(y));
    place_windows(kernel, parameters);
    if (forward) {
        kernel->task = is_maximum ? maximum_slice : average_slice;
        prepared->state_bytes = element_count(y) / shape.channels * shape.winner_pitch;
    } else {
        kernel->task = is_maximum ? maximum_gradient_slice : average_gradient_slice;
    }
    singa_status status = kernel_finish(device, prepared, "channels-last", run_pool, kernel, size);
    free(kernel);
    return status;
}
