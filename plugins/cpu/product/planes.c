/* The products of planes. They are shallow and often narrow, so their register tiles read no
 * tables, and are as tall as their width allows. */
#include "planes.h"

enum {
    WIDE_ROWS = 6, /* with the widest strip, they fill three quarters of the registers */
    NARROW_ROWS = 8
};

typedef enum tile_job { SET_OUTPUTS, SET_FILTERS, ADD_TO_FILTERS } tile_job;
typedef vector tile[NARROW_ROWS][STRIP_PARTS];

#define EACH_ROW(row, rows) EACH_BELOW (row, rows, NARROW_ROWS)
#define EACH_CELL(row, part, rows, parts)                                                          \
    EACH_ROW (row, rows)                                                                           \
        EACH_BELOW (part, parts, STRIP_PARTS)

/* Memory that the tiles ask for, `step` bytes at each run of their depth. */
typedef struct stream {
    uintptr_t next;
    int64_t step;
} stream;

/* One point's planes, and one strip of its filters. */
typedef struct strip_product {
    int64_t squares;
    int64_t channels;
    int64_t run_stride;
    const float *pixels;
    float *outputs;
    float *filters;
    stream ahead[2];
} strip_product;

ALWAYS_INLINE void fetch_some(strip_product *product)
{
    EACH_BELOW (index, 2, 2) {
        stream *ahead = &product->ahead[index];
        for (uintptr_t end = ahead->next + ahead->step; ahead->next < end;
             ahead->next += CACHE_LINE)
            __builtin_prefetch((const void *)ahead->next, 0, 2); // NOLINT(*-no-int-to-ptr)
    }
}

ALWAYS_INLINE void clear_tile(tile sums, int rows, int parts)
{
    EACH_CELL (row, part, rows, parts)
        sums[row][part] = vector_splat(0);
}

/* ---- One value of the pixels at a time ---- */

/* The rows of the squares from `first` on. */
ALWAYS_INLINE void output_tile(strip_product *product, int64_t first, int rows, int parts)
{
    tile sums;
    clear_tile(sums, rows, parts);
    const float *run = product->pixels + first * RUN;
    const float *b = product->filters;
    for (int64_t left = product->channels; left > 0; left -= RUN) {
        fetch_some(product);
        const float *end = run + smaller(left, RUN);
        for (const float *a = run; a < end; a++) {
            EACH_CELL (row, part, rows, parts)
                sums[row][part] = vector_fma(vector_splat(a[row * RUN]),
                                             vector_load(b + part * LANES), sums[row][part]);
            b += parts * LANES;
        }
        run += product->run_stride;
    }
    float *outputs = product->outputs + first * RUN;
    EACH_CELL (row, part, rows, parts)
        vector_store(outputs + row * RUN + channel_offset(product->run_stride, part * LANES),
                     sums[row][part]);
}

ALWAYS_INLINE void store_filters(float *filters, tile sums, bool add, int rows, int parts)
{
    if (add)
        EACH_CELL (row, part, rows, parts)
            sums[row][part] += vector_load(filters + (row * parts + part) * LANES);
    EACH_CELL (row, part, rows, parts)
        vector_store(filters + (row * parts + part) * LANES, sums[row][part]);
}

/* The rows of the channels from `first` on, which share a run. */
ALWAYS_INLINE void filter_tile(strip_product *product, int64_t first, bool add, int rows, int parts)
{
    tile sums;
    clear_tile(sums, rows, parts);
    const float *a = product->pixels + channel_offset(product->run_stride, first);
    const float *b = product->outputs;
    for (int64_t left = product->squares; left > 0; left -= RUN) {
        fetch_some(product);
        for (const float *end = a + smaller(left, RUN) * RUN; a < end; a += RUN) {
            EACH_CELL (row, part, rows, parts)
                sums[row][part] =
                    vector_fma(vector_splat(a[row]),
                               vector_load(b + channel_offset(product->run_stride, part * LANES)),
                               sums[row][part]);
            b += RUN;
        }
    }
    store_filters(product->filters + first * parts * LANES, sums, add, rows, parts);
}

/* ---- Two at a time ---- */

/* A tile of one vector would load a value for each multiply-add, and wait for the loads. So these
 * put two channels in alternate lanes, and multiply them by the columns in order and crossed. */

typedef uint64_t vector_pairs __attribute__((vector_size(sizeof(vector))));

ALWAYS_INLINE vector splat_pair(const float *values)
{
    uint64_t pair;
    memcpy(&pair, values, sizeof pair);
    return (vector)((vector_pairs){0} + pair);
}

#define IN_TURNS(lane) ((lane) + (lane) % 2 * LANES)
#define CROSSED_IN_TURNS(lane) (OTHER_OF_2(lane) + (lane) % 2 * LANES)

ALWAYS_INLINE vector crossed(vector a)
{
    return SHUFFLE(a, a, OTHER_OF_2);
}

/* For an even number of channels. */
ALWAYS_INLINE void paired_output_tile(strip_product *product, int64_t first)
{
    tile sums;
    clear_tile(sums, NARROW_ROWS, 2);
    const float *run = product->pixels + first * RUN;
    const float *b = product->filters;
    for (int64_t left = product->channels; left > 0; left -= RUN) {
        fetch_some(product);
        const float *end = run + smaller(left, RUN);
        for (const float *a = run; a < end; a += 2) {
            vector even = vector_load(b);
            vector odd = vector_load(b + LANES);
            vector both[] = {SHUFFLE(even, odd, IN_TURNS), SHUFFLE(even, odd, CROSSED_IN_TURNS)};
            EACH_CELL (row, part, NARROW_ROWS, 2)
                sums[row][part] =
                    vector_fma(splat_pair(a + row * RUN), both[part], sums[row][part]);
            b += 2 * LANES;
        }
        run += product->run_stride;
    }
    EACH_ROW (row, NARROW_ROWS)
        vector_store(product->outputs + (first + row) * RUN, sums[row][0] + crossed(sums[row][1]));
}

/* For a whole run of channels. */
ALWAYS_INLINE void paired_filter_tile(strip_product *product, int64_t first, bool add)
{
    tile sums;
    clear_tile(sums, RUN / 2, 2);
    const float *a = product->pixels + channel_offset(product->run_stride, first);
    const float *b = product->outputs;
    for (int64_t left = product->squares; left > 0; left -= RUN) {
        fetch_some(product);
        for (const float *end = a + smaller(left, RUN) * RUN; a < end; a += RUN) {
            vector both[] = {vector_load(b), crossed(vector_load(b))};
            EACH_CELL (row, part, RUN / 2, 2)
                sums[row][part] = vector_fma(splat_pair(a + 2 * row), both[part], sums[row][part]);
            b += RUN;
        }
    }
    EACH_ROW (row, RUN / 2) {
        vector in_order = sums[row][0];
        vector others = crossed(sums[row][1]);
        sums[row][0] = SHUFFLE(in_order, others, IN_TURNS);
        sums[row][1] = SHUFFLE(others, in_order, IN_TURNS);
    }
    store_filters(product->filters + first * LANES, sums, add, RUN / 2, 2);
}

/* ---- Strips and points ---- */

ALWAYS_INLINE int tallest(int64_t parts)
{
    return parts == STRIP_PARTS ? WIDE_ROWS : NARROW_ROWS;
}

ALWAYS_INLINE bool takes_pairs(int64_t parts)
{
    return parts == 1 && VECTOR_REGISTERS > 2 * NARROW_ROWS;
}

ALWAYS_INLINE int64_t take_tile(strip_product *product, int64_t first, tile_job job, int rows,
                                int parts)
{
    if (job != SET_OUTPUTS)
        filter_tile(product, first, job == ADD_TO_FILTERS, rows, parts);
    else if (takes_pairs(parts) && rows == NARROW_ROWS && product->channels % 2 == 0)
        paired_output_tile(product, first);
    else
        output_tile(product, first, rows, parts);
    return rows;
}

ALWAYS_INLINE void cover_rows(strip_product *product, cpu_range rows, tile_job job, int parts)
{
    const int tall = tallest(parts);
    for (int64_t first = rows.begin; first < rows.end;) {
        int64_t left = rows.end - first;
        /* Two tiles of four rows beat one of six and one of two. */
        if (left >= tall && (left != 8 || tall == 8))
            first += take_tile(product, first, job, tall, parts);
        else if (left >= 4)
            first += take_tile(product, first, job, 4, parts);
        else if (left >= 2)
            first += take_tile(product, first, job, 2, parts);
        else
            first += take_tile(product, first, job, 1, parts);
    }
}

ALWAYS_INLINE void multiply_strip(strip_product *product, tile_job job, int parts)
{
    if (job == SET_OUTPUTS) {
        cover_rows(product, (cpu_range){0, product->squares}, job, parts);
        return;
    }
    for (int64_t first = 0; first < product->channels; first += RUN) {
        if (takes_pairs(parts) && first + RUN <= product->channels)
            paired_filter_tile(product, first, job == ADD_TO_FILTERS);
        else
            cover_rows(product, (cpu_range){first, smaller(first + RUN, product->channels)}, job,
                       parts);
    }
}

/* About how often the tiles of one strip fetch. */
static int64_t count_runs(const strip_product *product, tile_job job, int64_t parts)
{
    int64_t channel_runs = divide_up(product->channels, RUN);
    if (job == SET_OUTPUTS)
        return channel_runs * divide_up(product->squares, tallest(parts));
    int64_t tiles = takes_pairs(parts) ? 1 : divide_up(RUN, tallest(parts));
    return channel_runs * tiles * divide_up(product->squares, RUN);
}

static int64_t step_for(int64_t bytes, int64_t runs)
{
    return divide_up(bytes, runs * CACHE_LINE) * CACHE_LINE;
}

/* Takes the wanted ranges one after another. */
typedef struct wish_list {
    const wanted_memory *next;
    const wanted_memory *end;
    uintptr_t fetched_until;
    int64_t step;
} wish_list;

ALWAYS_INLINE void follow_wishes(wish_list *list, stream *ahead)
{
    while (ahead->next >= list->fetched_until && list->next < list->end) {
        *ahead = (stream){list->next->start, list->step};
        list->fetched_until = list->next->start + list->next->bytes;
        list->next++;
    }
    if (ahead->next >= list->fetched_until)
        ahead->step = 0;
}

ALWAYS_INLINE void multiply_points(const point_products *all, tile_job job)
{
    const filter_shape shape = all->shape;
    const cpu_range columns = all->columns;
    strip_product product = {.squares = all->squares,
                             .channels = all->channels.end - all->channels.begin,
                             .run_stride = all->pixels.run_stride};
    int64_t strips = divide_up(columns.end - columns.begin, STRIP_COLUMNS);
    int64_t widest = strip_width(&shape, columns.begin);
    int64_t runs = count_runs(&product, job, widest / LANES);
    int64_t wanted_bytes = 0;
    for (int index = 0; index < MOST_WANTED; index++)
        wanted_bytes += all->wanted[index].bytes;
    wish_list list = {all->wanted, all->wanted + MOST_WANTED, 0,
                      step_for(wanted_bytes, all->points * strips * runs)};
    if (all->cold_filters)
        product.ahead[1].step = step_for(product.channels * widest * (int64_t)sizeof(float), runs);

    for (int point = 0; point < all->points; point++) {
        product.pixels = all->pixels.data + point * all->pixels.point_stride;
        for (int64_t column = columns.begin; column < columns.end; column += STRIP_COLUMNS) {
            int64_t width = strip_width(&shape, column);
            int64_t first = point * shape.point_stride + all->channels.begin * width;
            int64_t next_strip = column + STRIP_COLUMNS < columns.end
                                     ? (column + STRIP_COLUMNS) * shape.channels
                                     : shape.point_stride + columns.begin * shape.channels;
            product.filters = all->filters + first + column * shape.channels;
            product.outputs = all->outputs.data + point * all->outputs.point_stride +
                              channel_offset(product.run_stride, column - columns.begin);
            product.ahead[1].next = (uintptr_t)all->filters + (first + next_strip) * sizeof(float);
            follow_wishes(&list, &product.ahead[0]);
            EACH_BELOW (part, STRIP_PARTS, STRIP_PARTS)
                if (width == (part + 1) * LANES)
                    multiply_strip(&product, job, part + 1);
        }
    }
}

void multiply_by_filters(const point_products *all)
{
    multiply_points(all, SET_OUTPUTS);
}

void multiply_over_squares(const point_products *all, bool add)
{
    multiply_points(all, add ? ADD_TO_FILTERS : SET_FILTERS);
}
