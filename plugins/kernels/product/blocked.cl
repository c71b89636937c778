/* The product on a CPU. A task copies blocks of a and b to its stack, where they stay in the cache,
 * and multiplies them in register tiles of STRIP rows by two vectors. */
#define PANEL (2 * SUM_WIDTH)

/* Each is an odd number of cache lines, so that a block's rows fall in different cache sets. */
#define LINE (64 / (int)sizeof(number))
#define PITCH(count) (((count) / LINE | 1) * LINE)
#define DEPTH (12 * LINE)
#define A_SIZE (PITCH(DEPTH) * PITCH(MOST_ROWS))

#if SUM_WIDTH == 1
typedef number sum_vector;
#else
typedef JOIN(SUM_TYPE, SUM_WIDTH) sum_vector;
#endif

/* One index of a block. */
typedef struct extent {
    const space *within;
    const position *steps;
    long first;
    int count;
    int pitch; /* in the block */
} extent;

/* How many indices from `index` on differ in coordinate 0 alone. */
INLINE int run_from(const extent *range, int index, point at)
{
    return (int)min((long)(range->count - index), range->within->sizes[0].value - at.of[0]);
}

INLINE void tabulate(const extent *range, position origin, position *table)
{
    for (int index = 0; index < range->count;) {
        point at = point_of(range->within, range->first + index);
        position next = moved(origin, position_of(at, range->steps), 1);
        for (int end = index + run_from(range, index, at); index < end; index++) {
            table[index] = next;
            next = moved(next, range->steps[0], 1);
        }
    }
}

typedef struct chunk {
    number of[SUM_WIDTH];
} chunk;

/* Copies `length` elements, a multiple of SUM_WIDTH that are neighbours on both sides, per line. */
INLINE void copy_chunks(const GLOBAL element_stored *elements, const factor *x, position start,
                        const position *lines, const extent *outer, int length, number *to)
{
    for (int line = 0; line < outer->count; line++, to += outer->pitch) {
        position at = moved(lines[line], start, 1);
        bool inside = is_inside(x, at);
        ROLLED
        for (int index = 0; index < length; index += SUM_WIDTH) {
            chunk values = {{0}};
            if (inside) {
                UNROLL
                for (int lane = 0; lane < SUM_WIDTH; lane++)
                    values.of[lane] = element_load(elements, at.offset + index + lane);
            }
            *(chunk *)(to + index) = values;
        }
    }
}

INLINE void copy_elements(const GLOBAL element_stored *elements, const factor *x, position start,
                          const position *lines, const extent *outer, const extent *inner,
                          int length, number *to)
{
    long step = inner->steps[0].offset;
    long pitch = inner->pitch;
    for (int line = 0; line < outer->count; line++, to += outer->pitch) {
        position at = moved(lines[line], start, 1);
        bool inside = is_inside(x, at);
        for (int index = 0; index < length; index++)
            to[index * pitch] = inside ? element_load(elements, at.offset + index * step) : 0;
    }
}

/* Fills a block in runs along whichever index is nearer in memory, and zeroes its last lines. */
ROUTINE void pack(const GLOBAL element_stored *elements, const factor *x, point batch, extent lines,
                  extent depth, int multiple, number *block)
{
    extent inner = x->along_depth ? depth : lines;
    extent outer = x->along_depth ? lines : depth;
    position table[DEPTH > MOST_COLUMNS ? DEPTH : MOST_COLUMNS];
    tabulate(&outer, origin_of(x, batch), table);
    position step = inner.steps[0];
    for (int index = 0; index < inner.count;) {
        point at = point_of(inner.within, inner.first + index);
        position start = position_of(at, inner.steps);
        /* A run that crossed the image might leave it halfway. */
        int length = step.y || step.x ? 1 : run_from(&inner, index, at);
        number *to = block + index * inner.pitch;
        if (length >= SUM_WIDTH && step.offset == 1 && inner.pitch == 1) {
            length -= length % SUM_WIDTH;
            copy_chunks(elements, x, start, table, &outer, length, to);
        } else {
            copy_elements(elements, x, start, table, &outer, &inner, length, to);
        }
        index += length;
    }
    for (int line = lines.count; line % multiple != 0; line++) {
        ROLLED
        for (int k = 0; k < depth.count; k++)
            block[line * lines.pitch + k * depth.pitch] = 0;
    }
}

INLINE void multiply(const number *a, int row_pitch, int k_pitch, const number *b, int depth,
                     bool adds, number *sums)
{
    sum_vector tile[STRIP][2] = {{0}};
    _Pragma("unroll 2")
    for (long k = 0; k < depth; k++) {
        const sum_vector *right = (const sum_vector *)(b + k * PITCH(MOST_COLUMNS));
        UNROLL
        for (int row = 0; row < STRIP; row++) {
            sum_vector left = (sum_vector)(a[row * row_pitch + k * k_pitch]);
            tile[row][0] = fma(left, right[0], tile[row][0]);
            tile[row][1] = fma(left, right[1], tile[row][1]);
        }
    }
    UNROLL
    for (int row = 0; row < STRIP; row++) {
        sum_vector *to = (sum_vector *)(sums + row * PITCH(MOST_COLUMNS));
        to[0] = adds ? to[0] + tile[row][0] : tile[row][0];
        to[1] = adds ? to[1] + tile[row][1] : tile[row][1];
    }
}

/* The pitches are constants in each call, and so become parts of addresses. */
ROUTINE void multiply_blocks(const number *a, bool along_depth, const number *b, int rows,
                             int columns, int depth, bool adds, number *sums)
{
    for (int column = 0; column < columns; column += PANEL) {
        for (int row = 0; row < rows; row += STRIP) {
            number *to = sums + row * PITCH(MOST_COLUMNS) + column;
            if (along_depth)
                multiply(a + row * PITCH(DEPTH), PITCH(DEPTH), 1, b + column, depth, adds, to);
            else
                multiply(a + row, 1, PITCH(MOST_ROWS), b + column, depth, adds, to);
        }
    }
}

KERNEL void blocked_product(RESULT_PARAMETERS, FACTOR_PARAMETERS)
{
    number a_block[A_SIZE] ALIGNED(64);
    number b_block[DEPTH * PITCH(MOST_COLUMNS)] ALIGNED(64);
    number sums[MOST_ROWS * PITCH(MOST_COLUMNS)] ALIGNED(64);
    outlet to = OUTLET;
    FOR_EACH_GROUP(index, tiles.tasks) {
        task own = task_of(&shape, &tiles, index);
        int row_count = (int)min(shape.rows.count - own.row, (long)tiles.tile_rows);
        int column_count = (int)min(shape.columns.count - own.column, (long)tiles.tile_columns);
        bool along_depth = a_factor.along_depth;
        extent rows = {&shape.rows, a_factor.lines, own.row, row_count,
                       along_depth ? PITCH(DEPTH) : 1};
        extent columns = {&shape.columns, b_factor.lines, own.column, column_count, 1};

        /* An empty depth takes one turn too, which zeroes the sums. */
        long k = own.first_k;
        do {
            int count = (int)min(own.end_k - k, (long)DEPTH);
            extent a_depth = {&shape.depth, a_factor.depth, k, count,
                              along_depth ? 1 : PITCH(MOST_ROWS)};
            extent b_depth = {&shape.depth, b_factor.depth, k, count, PITCH(MOST_COLUMNS)};
            pack(ADDRESS(element_stored, a), &a_factor, own.batch, rows, a_depth, STRIP, a_block);
            pack(ADDRESS(element_stored, b), &b_factor, own.batch, columns, b_depth, PANEL,
                 b_block);
            multiply_blocks(a_block, along_depth, b_block, row_count, column_count, count,
                            k > own.first_k, sums);
            k += count;
        } while (k < own.end_k);

        for (int row = 0; row < row_count; row++) {
            outlet line = outlet_of_row(to, &shape, &strides_of, &own, own.row + row);
            for (int column = 0; column < column_count; column += LANES) {
                number run[LANES];
                UNROLL
                for (int lane = 0; lane < LANES; lane++)
                    run[lane] = sums[row * PITCH(MOST_COLUMNS) + column + lane];
                deliver(&line, &shape, &strides_of, own.column + column, run);
            }
        }
    }
}
