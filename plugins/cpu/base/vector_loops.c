/* The vector loops that move, fold and draw 4-byte elements, and this instruction set's table. */
#include "loops.h"
#include "simd.h"

/* Moves */

enum {
    MEMCPY_COLUMNS = 256, /* from here on the C library is as quick */
    STRIP_ROWS = 64       /* a transposition reads four cache lines of each column at a time */
};

/* Rows of at least a vector. The last vector overlaps the one before it. */
static void move_rows(const strided *to, const strided *from, int64_t rows, int64_t columns)
{
    int64_t last = columns - LANES;
    for (int64_t row = 0; row < rows; row++) {
        float *target = (float *)to->data + row * to->row_stride;
        const float *source = (const float *)from->data + row * from->row_stride;
        if (from->column_stride == 1) {
            for (int64_t column = 0; column < last; column += LANES)
                vector_store(target + column, vector_load(source + column));
            vector_store(target + last, vector_load(source + last));
        } else {
            float word;
            memcpy(&word, source, sizeof word);
            for (int64_t column = 0; column < last; column += LANES)
                vector_store(target + column, vector_splat(word));
            vector_store(target + last, vector_splat(word));
        }
    }
}

/* Loads `loads` whole vectors, and stores the first `stores` of their transposition in order. */
ALWAYS_INLINE void transpose_tile(float *to, int64_t to_stride, int64_t stores, const float *from,
                                  int64_t from_stride, int64_t loads)
{
    vector tile[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        tile[i] = vector_load(from + smaller(i, loads - 1) * from_stride);
    vector_transpose(tile);
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < stores)
            vector_store(to + i * to_stride, tile[i]);
}

/* Both sides are at least a vector. The tiles at the edges overlap their neighbours. */
static void transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns)
{
    for (int64_t strip = 0; strip < rows; strip += STRIP_ROWS) {
        int64_t strip_end = smaller(strip + STRIP_ROWS, rows);
        for (int64_t next_column = 0; next_column < columns; next_column += LANES) {
            int64_t column = smaller(next_column, columns - LANES);
            for (int64_t next_row = strip; next_row < strip_end; next_row += LANES) {
                int64_t row = smaller(next_row, rows - LANES);
                transpose_tile(to + row * to_stride + column, to_stride, LANES,
                               from + column * from_stride + row, from_stride, LANES);
            }
        }
    }
}

/* Between a few planes and pixels of that many channels, such as RGB. A whole vector at a pixel
 * spills into the next ones, which come later; so the last pixels go one by one. */
static void interleave(float *to, const float *from, int64_t plane_stride, int64_t channels,
                       int64_t pixels)
{
    int64_t pixel = 0;
    for (; (pixel + LANES - 1) * channels + LANES <= pixels * channels; pixel += LANES)
        transpose_tile(to + pixel * channels, channels, LANES, from + pixel, plane_stride,
                       channels);
    for (; pixel < pixels; pixel++)
        for (int64_t channel = 0; channel < channels; channel++)
            memcpy(to + pixel * channels + channel, from + channel * plane_stride + pixel, 4);
}

static void deinterleave(float *to, const float *from, int64_t plane_stride, int64_t channels,
                         int64_t pixels)
{
    int64_t pixel = 0;
    for (; (pixel + LANES - 1) * channels + LANES <= pixels * channels; pixel += LANES)
        transpose_tile(to + pixel, plane_stride, channels, from + pixel * channels, channels,
                       LANES);
    for (; pixel < pixels; pixel++)
        for (int64_t channel = 0; channel < channels; channel++)
            memcpy(to + channel * plane_stride + pixel, from + pixel * channels + channel, 4);
}

static bool move_words(const strided *to, const strided *from, int64_t rows, int64_t columns)
{
    if (to->column_stride != 1 || (from->column_stride == 1 && columns >= MEMCPY_COLUMNS))
        return false;
    if (from->column_stride <= 1 && columns >= LANES) {
        move_rows(to, from, rows, columns);
        return true;
    }
    if (from->row_stride != 1)
        return false;
    if (rows >= LANES && columns >= LANES)
        transpose(to->data, to->row_stride, from->data, from->column_stride, rows, columns);
    else if (columns < LANES && to->row_stride == columns)
        interleave(to->data, from->data, from->column_stride, columns, rows);
    else if (rows < LANES && from->column_stride == rows)
        deinterleave(to->data, from->data, to->row_stride, rows, columns);
    else
        return false;
    return true;
}

/* Folds. The caller keeps each one short, since only the totals are in float64. */

enum { CHAINS = 4 }; /* independent accumulators, to cover the latency of an addition */

ALWAYS_INLINE vector combine(singa_reduction reduction, vector total, vector x)
{
    if (reduction == SINGA_REDUCE_SUM)
        return total + x;
    if (reduction == SINGA_REDUCE_PRODUCT)
        return total * x;
    return reduction == SINGA_REDUCE_MIN ? vector_minimum(x, total) : vector_maximum(x, total);
}

ALWAYS_INLINE float fold_row(singa_reduction reduction, vector identity, const float *x,
                             int64_t count)
{
    vector chains[CHAINS] = {identity, identity, identity, identity};
    int64_t done = 0;
    for (; done + CHAINS * LANES <= count; done += CHAINS * LANES) {
        UNROLL
        for (int chain = 0; chain < CHAINS; chain++)
            chains[chain] =
                combine(reduction, chains[chain], vector_load(x + done + chain * LANES));
    }
    vector total = combine(reduction, combine(reduction, chains[0], chains[1]),
                           combine(reduction, chains[2], chains[3]));
    for (; done < count; done += LANES) {
        vector_int inside = vector_lane_numbers() < (int)(count - done);
        vector rest = vector_load_up_to(x + done, count - done);
        total = combine(reduction, total, vector_select(inside, rest, identity));
    }
    if (LANES >= 16)
        total = combine(reduction, total, SHUFFLE(total, total, OTHER_OF_16));
    if (LANES >= 8)
        total = combine(reduction, total, SHUFFLE(total, total, OTHER_OF_8));
    total = combine(reduction, total, SHUFFLE(total, total, OTHER_OF_4));
    return combine(reduction, total, SHUFFLE(total, total, OTHER_OF_2))[0];
}

/* `vectors` side by side, or else one of fewer `lanes`. */
ALWAYS_INLINE void fold_columns(singa_reduction reduction, wide_value *totals, const float *x,
                                int64_t rows, int64_t row_stride, int vectors, int64_t lanes)
{
    typedef double doubles __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
    vector chains[CHAINS];
    UNROLL
    for (int chain = 0; chain < vectors; chain++)
        chains[chain] = vector_load_up_to(x + chain * LANES, lanes);
    for (int64_t row = 1; row < rows; row++) {
        x += row_stride;
        UNROLL
        for (int chain = 0; chain < vectors; chain++)
            chains[chain] =
                combine(reduction, chains[chain], vector_load_up_to(x + chain * LANES, lanes));
    }
    UNROLL
    for (int chain = 0; chain < vectors; chain++) {
        doubles *target = (doubles *)(totals + chain * LANES);
        doubles folded = __builtin_convertvector(chains[chain], doubles);
        if (lanes < LANES) {
            for (int lane = 0; lane < lanes; lane++)
                totals[lane].real = combine_reals(reduction, totals[lane].real, folded[lane]);
        } else if (reduction == SINGA_REDUCE_SUM) {
            *target += folded;
        } else if (reduction == SINGA_REDUCE_PRODUCT) {
            *target *= folded;
        } else {
            vector extreme =
                combine(reduction, __builtin_convertvector(*target, vector), chains[chain]);
            *target = __builtin_convertvector(extreme, doubles);
        }
    }
}

ALWAYS_INLINE void fold(singa_reduction reduction, bool along, wide_value *totals, const float *x,
                        int64_t rows, int64_t columns, int64_t row_stride)
{
    if (along) {
        vector identity = vector_splat((float)reduction_identity(reduction, SINGA_FLOAT32).real);
        for (int64_t row = 0; row < rows; row++) {
            float total = fold_row(reduction, identity, x + row * row_stride, columns);
            totals[row].real = combine_reals(reduction, totals[row].real, total);
        }
        return;
    }
    int64_t done = 0;
    for (; done + CHAINS * LANES <= columns; done += CHAINS * LANES)
        fold_columns(reduction, totals + done, x + done, rows, row_stride, CHAINS, LANES);
    for (; done < columns; done += LANES)
        fold_columns(reduction, totals + done, x + done, rows, row_stride, 1,
                     smaller(LANES, columns - done));
}

/* Makes the reduction a constant, so that no loop asks for it. */
ALWAYS_INLINE void fold_any(singa_reduction reduction, bool along, wide_value *totals,
                            const float *x, int64_t rows, int64_t columns, int64_t row_stride)
{
    if (reduction == SINGA_REDUCE_SUM)
        fold(SINGA_REDUCE_SUM, along, totals, x, rows, columns, row_stride);
    else if (reduction == SINGA_REDUCE_PRODUCT)
        fold(SINGA_REDUCE_PRODUCT, along, totals, x, rows, columns, row_stride);
    else if (reduction == SINGA_REDUCE_MIN)
        fold(SINGA_REDUCE_MIN, along, totals, x, rows, columns, row_stride);
    else
        fold(SINGA_REDUCE_MAX, along, totals, x, rows, columns, row_stride);
}

static void fold_along(singa_reduction reduction, wide_value *totals, const void *x, int64_t rows,
                       int64_t columns, int64_t row_stride)
{
    fold_any(reduction, true, totals, x, rows, columns, row_stride);
}

static void fold_across(singa_reduction reduction, wide_value *totals, const void *x, int64_t rows,
                        int64_t columns, int64_t row_stride)
{
    fold_any(reduction, false, totals, x, rows, columns, row_stride);
}

/* Philox4x32-10. Each word sits in the low half of a 64-bit lane, whose high half is ignored. */

typedef uint64_t vector_pairs __attribute__((vector_size(4 * LANES)));
enum { PHILOX_ROUNDS = 10, COUNTERS = LANES / 2, PHILOX_CHAINS = 2 };
static const uint32_t philox_multipliers[] = {0xD2511F53, 0xCD9E8D57};
static const uint32_t philox_key_steps[] = {0x9E3779B9, 0xBB67AE85};

ALWAYS_INLINE vector_pairs multiply_wide(vector_pairs words, uint32_t multiplier)
{
#ifdef NATIVE
    typedef long long native __attribute__((vector_size(4 * LANES)));
    return (vector_pairs)NATIVE(mul_epu32)((native)words, NATIVE(set1_epi32)((int)multiplier));
#else
    return (words & UINT32_MAX) * multiplier;
#endif
}

ALWAYS_INLINE void philox_round(vector_pairs words[4], const vector_pairs keys[2])
{
    vector_pairs first = multiply_wide(words[0], philox_multipliers[0]);
    vector_pairs second = multiply_wide(words[2], philox_multipliers[1]);
    words[0] = (second >> 32) ^ (words[1] ^ keys[0]);
    words[1] = second;
    words[2] = (first >> 32) ^ (words[3] ^ keys[1]);
    words[3] = first;
}

/* From words 0 and 1 of each counter, and words 2 and 3, to all four in a row. */
#define EARLY_COUNTERS(lane) ((lane) % 4 / 2 * LANES + (lane) / 4 * 2 + (lane) % 2)
#define LATE_COUNTERS(lane) (EARLY_COUNTERS(lane) + COUNTERS)

ALWAYS_INLINE void philox_store(float *to, const vector_pairs words[4], bool as_floats)
{
    vector_int front = (vector_int)((words[0] & UINT32_MAX) | words[1] << 32);
    vector_int back = (vector_int)((words[2] & UINT32_MAX) | words[3] << 32);
    vector_int ordered[] = {SHUFFLE(front, back, EARLY_COUNTERS),
                            SHUFFLE(front, back, LATE_COUNTERS)};
    UNROLL
    for (int half = 0; half < 2; half++) {
        vector_int top = (vector_int)((vector_bits)ordered[half] >> 8);
        vector uniform = __builtin_convertvector(top, vector) * 0x1p-24F;
        vector_store(to + half * LANES, as_floats ? uniform : (vector)ordered[half]);
    }
}

static void philox(void *to, const uint64_t state[2], uint64_t counter, int64_t count,
                   bool as_floats)
{
    const vector_pairs zero = {0};
    vector_pairs keys[PHILOX_ROUNDS][2];
    for (uint64_t round = 0; round < PHILOX_ROUNDS; round++) {
        keys[round][0] = zero + (state[0] + round * philox_key_steps[0]);
        keys[round][1] = zero + ((state[0] >> 32) + round * philox_key_steps[1]);
    }
    vector_pairs stream = zero + state[1];
    vector_pairs counters = ((vector_pairs)vector_lane_numbers() & UINT32_MAX) / 2 + counter;
    for (int64_t done = 0; done < count; done += PHILOX_CHAINS * 4 * COUNTERS) {
        vector_pairs words[PHILOX_CHAINS][4];
        UNROLL
        for (int chain = 0; chain < PHILOX_CHAINS; chain++) {
            words[chain][0] = counters;
            words[chain][1] = counters >> 32;
            words[chain][2] = stream;
            words[chain][3] = stream >> 32;
            counters += (uint64_t)COUNTERS;
        }
        for (int round = 0; round < PHILOX_ROUNDS; round++) {
            UNROLL
            for (int chain = 0; chain < PHILOX_CHAINS; chain++)
                philox_round(words[chain], keys[round]);
        }
        UNROLL
        for (int chain = 0; chain < PHILOX_CHAINS; chain++)
            philox_store((float *)to + done + chain * 4 * COUNTERS, words[chain], as_floats);
    }
}

extern function_loop *const ISA(function_loops)[FUNCTIONS];
extern cast_loop *const ISA(cast_loops)[DTYPES][DTYPES];

const base_loops ISA(base_loops) = {
    .functions = ISA(function_loops),
    .casts = ISA(cast_loops),
    .fold_along = fold_along,
    .fold_across = fold_across,
    .move_words = move_words,
    .philox = philox,
};
