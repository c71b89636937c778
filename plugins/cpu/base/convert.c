/* Every conversion is a move between layouts, a cast of consecutive elements, or a few of each. */
#include "loops.h"

#include <string.h>

enum {
    CHUNK = 512,      /* elements that pass through the stack at a time */
    LONG_ROW = 32,    /* from here on, a call for each row costs little */
    STRIP = 32,       /* columns of a transposition whose cache lines stay in use together */
    FILL_BYTES = 8192 /* a fill repeats at most this much, so that its source stays cached */
};

static strided transposed(strided matrix)
{
    return (strided){matrix.data, matrix.dtype, matrix.column_stride, matrix.row_stride};
}

/* Inlined with a constant size, so that each memcpy is one load and one store. */
ALWAYS_INLINE void move_each(strided to, strided from, int64_t rows, int64_t columns, int64_t size)
{
    int64_t strip = from.row_stride < from.column_stride && rows > 1 ? STRIP : columns;
    for (int64_t first = 0; first < columns; first += strip) {
        int64_t last = smaller(first + strip, columns);
        for (int64_t row = 0; row < rows; row++) {
            char *target = (char *)to.data + row * to.row_stride * size;
            const char *source = (char *)from.data + row * from.row_stride * size;
            for (int64_t column = first; column < last; column++)
                memcpy(target + column * to.column_stride * size,
                       source + column * from.column_stride * size, size);
        }
    }
}

static void fill_row(char *to, const void *value, int64_t size, int64_t count)
{
    memcpy(to, value, size);
    for (int64_t done = size; done < count * size;) {
        int64_t bytes = smaller(smaller(done, FILL_BYTES), count * size - done);
        memcpy(to + done, to, bytes);
        done += bytes;
    }
}

static void move(const cpu_device *device, strided to, strided from, int64_t rows, int64_t columns)
{
    int64_t size = (int64_t)singa_dtype_size(to.dtype);
    if (size == 4 && device->isa->loops->move_words(&to, &from, rows, columns))
        return;
    if (to.column_stride == 1 && from.column_stride <= 1 && columns >= LONG_ROW) {
        for (int64_t row = 0; row < rows; row++) {
            void *target = submatrix(to, row, 0).data;
            const void *source = submatrix(from, row, 0).data;
            if (from.column_stride == 1)
                memcpy(target, source, columns * size);
            else
                fill_row(target, source, size, columns);
        }
    } else if (size == 1) {
        move_each(to, from, rows, columns, 1);
    } else if (size == 2) {
        move_each(to, from, rows, columns, 2);
    } else if (size == 4) {
        move_each(to, from, rows, columns, 4);
    } else {
        move_each(to, from, rows, columns, 8);
    }
}

/* Rounds to odd: an inexact result gets its last bit set, so that rounding it again to 16 bits
 * gives what rounding once would. */
static float sticky_float(double value)
{
    float nearest = (float)value;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    if (nearest < value || nearest > value)
        bits = (bits - (fabsf(nearest) > fabs(value))) | 1;
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

/* The same on the way to a double, which has room for all but an int64's low 11 bits. */
static double sticky_double(int64_t value)
{
    const int64_t exact = INT64_C(1) << 53;
    const int64_t low_bits = (1 << 11) - 1;
    if ((value > exact || value < -exact) && (value & low_bits))
        value = (value & ~low_bits) | (low_bits + 1);
    return (double)value;
}

static void round_to_odd(float *to, const void *from, singa_dtype dtype, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = sticky_float(dtype == SINGA_INT64 ? sticky_double(((const int64_t *)from)[i])
                                                  : ((const double *)from)[i]);
}

/* Where a cast that has no loop of its own stops first. */
static singa_dtype halfway(singa_dtype to, singa_dtype from)
{
    singa_dtype wide = singa_dtype_arithmetic(from);
    if (!singa_dtype_is_float(to))
        return wide == from ? SINGA_INT64 : wide;
    return wide == from || singa_dtype_size(from) == 1 ? SINGA_FLOAT32 : wide;
}

void convert_elements(const cpu_device *device, void *to, singa_dtype to_dtype, const void *from,
                      singa_dtype from_dtype, int64_t count)
{
    if (to_dtype == from_dtype) {
        memcpy(to, from, count * singa_dtype_size(to_dtype));
        return;
    }
    cast_loop *direct = device->isa->loops->casts[from_dtype][to_dtype];
    if (direct) {
        direct(to, from, count);
        return;
    }
    singa_dtype middle = halfway(to_dtype, from_dtype);
    for (int64_t done = 0; done < count; done += CHUNK) {
        _Alignas(CACHE_LINE) char buffer[CHUNK * sizeof(wide_value)];
        const void *source = element_at(from, from_dtype, done);
        int64_t length = smaller(CHUNK, count - done);
        if (middle == SINGA_FLOAT32 && singa_dtype_size(from_dtype) == 8)
            round_to_odd((float *)buffer, source, from_dtype, length);
        else
            convert_elements(device, buffer, middle, source, from_dtype, length);
        convert_elements(device, element_at(to, to_dtype, done), to_dtype, buffer, middle, length);
    }
}

/* Takes at most a chunk, unless both sides are packed. */
static void cast_block(const cpu_device *device, strided to, strided from, int64_t rows,
                       int64_t columns)
{
    _Alignas(CACHE_LINE) char before[CHUNK * sizeof(wide_value)];
    _Alignas(CACHE_LINE) char after[CHUNK * sizeof(wide_value)];
    /* Vectors transpose 4-byte elements, so a cast to those comes before the transposition. */
    if (from.row_stride == 1 && from.column_stride > 1 && rows > 1 &&
        singa_dtype_size(to.dtype) == 4) {
        strided turned = packed_rows(after, to.dtype, rows);
        convert_matrix(device, turned, transposed(from), columns, rows);
        move(device, to, transposed(turned), rows, columns);
        return;
    }
    if (!is_packed(&from, rows, columns)) {
        move(device, packed_rows(before, from.dtype, columns), from, rows, columns);
        from.data = before;
    }
    bool in_place = is_packed(&to, rows, columns);
    convert_elements(device, in_place ? to.data : after, to.dtype, from.data, from.dtype,
                     rows * columns);
    if (!in_place)
        move(device, to, packed_rows(after, to.dtype, columns), rows, columns);
}

void convert_matrix(const cpu_device *device, strided to, strided from, int64_t rows,
                    int64_t columns)
{
    if (is_packed(&to, rows, columns) && is_packed(&from, rows, columns)) {
        convert_elements(device, to.data, to.dtype, from.data, from.dtype, rows * columns);
        return;
    }
    /* The loops write along rows. */
    if (rows > 1 && (columns == 1 || to.row_stride < to.column_stride)) {
        convert_matrix(device, transposed(to), transposed(from), columns, rows);
        return;
    }
    if (to.dtype == from.dtype) {
        move(device, to, from, rows, columns);
        return;
    }
    bool transposing = rows > 1 && from.row_stride < from.column_stride;
    int64_t width = smaller(columns, transposing ? larger(STRIP, CHUNK / rows) : CHUNK);
    bool long_rows = to.column_stride == 1 && from.column_stride == 1 && columns >= LONG_ROW;
    int64_t height = long_rows ? 1 : CHUNK / width;
    for (int64_t row = 0; row < rows; row += height)
        for (int64_t column = 0; column < columns; column += width)
            cast_block(device, submatrix(to, row, column), submatrix(from, row, column),
                       smaller(height, rows - row), smaller(width, columns - column));
}
