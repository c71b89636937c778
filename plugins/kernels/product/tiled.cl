/* The product on a GPU. A group takes one task, and brings DEPTH steps of k at a time into local
 * memory; the next ones load while these are multiplied. A work-item keeps SIDE by SIDE sums in
 * registers, in blocks of four by four, so that a warp reads local memory without bank conflicts.
 * Tables in local memory turn a line or a k into a position, which keeps divisions out of the
 * loop: a convolution costs what a matrix product does. */
#define SIDE (4 * QUADS)
#define ITEMS_ACROSS (TILE_COLUMNS / SIDE)
#define ITEMS_DOWN (TILE_ROWS / SIDE)

/* How many quads, of four elements, a work-item moves for a tile of so many lines. */
#define SHARE(lines) (((lines) * DEPTH / 4 + GROUP_SIZE - 1) / GROUP_SIZE)

/* OpenCL C reserves the name `quad`. */
typedef struct ALIGNED(16) quartet {
    number of[4];
} quartet;

/* Indices from `end` on get a position that no image holds. */
ROUTINE void tabulate(LOCAL position *table, int item, int count, const space *within,
                      const position *steps, position origin, long first, long end)
{
    for (int entry = item; entry < count; entry += GROUP_SIZE) {
        position at = {0, INT_MIN / 2, 0};
        if (first + entry < end)
            at = moved(origin, position_of(point_of(within, first + entry), steps), 1);
        table[entry] = at;
    }
}

/* Where a work-item's quad starts in the tile. Neighbouring items take neighbours in memory. */
typedef struct cell {
    int line;
    int k;
    bool exists;
} cell;

INLINE cell cell_of(const factor *x, int lines, int turn)
{
    uint index = turn * GROUP_SIZE + LOCAL_ID;
    cell first;
    first.line = x->along_depth ? index / (DEPTH / 4) : index % (lines / 4) * 4;
    first.k = x->along_depth ? index % (DEPTH / 4) * 4 : index / (lines / 4);
    first.exists = lines * DEPTH / 4 % GROUP_SIZE == 0 || index < lines * DEPTH / 4;
    return first;
}

/* Leaves the elements as they are stored, since converting them would wait for the load. */
ROUTINE element_pack fetch(const GLOBAL element_stored *elements, const factor *x, cell first,
                           const LOCAL position *lines, const LOCAL position *depths)
{
    element_pack fetched = {{0}};
    if (!first.exists)
        return fetched;
    if (x->in_quads) {
        position at = moved(lines[first.line], depths[first.k], 1);
        if (is_inside(x, at))
            fetched = *(const GLOBAL element_pack *)(elements + at.offset);
        return fetched;
    }
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        position at = moved(lines[first.line + (x->along_depth ? 0 : lane)],
                            depths[first.k + (x->along_depth ? lane : 0)], 1);
        if (is_inside(x, at))
            fetched.of[lane] = elements[at.offset];
    }
    return fetched;
}

/* A tile has a row for each k. Its padding spreads a transposing store over the banks. */
#define PITCH(lines) (((lines) + PADDING) / 4)

ROUTINE void stash(LOCAL quartet *tile, int pitch, const factor *x, cell first,
                   element_pack fetched)
{
    if (!first.exists)
        return;
    quartet values;
    UNROLL
    for (int lane = 0; lane < 4; lane++)
        values.of[lane] = element_widen(fetched.of[lane]);
    LOCAL quartet *to = tile + first.k * pitch + first.line / 4;
    if (!x->along_depth) {
        *to = values;
        return;
    }
    UNROLL
    for (int lane = 0; lane < 4; lane++)
        to[lane * pitch].of[first.line % 4] = values.of[lane];
}

ROUTINE void multiply(const LOCAL quartet *a_tile, const LOCAL quartet *b_tile,
                      number sums[SIDE][SIDE])
{
    UNROLL_DEPTH
    for (int k = 0; k < DEPTH; k++) {
        quartet left[QUADS];
        quartet right[QUADS];
        UNROLL
        for (int block = 0; block < QUADS; block++) {
            left[block] = a_tile[k * PITCH(TILE_ROWS) + block * ITEMS_DOWN];
            right[block] = b_tile[k * PITCH(TILE_COLUMNS) + block * ITEMS_ACROSS];
        }
        UNROLL
        for (int row = 0; row < SIDE; row++) {
            UNROLL
            for (int column = 0; column < SIDE; column++)
                sums[row][column] = fma(left[row / 4].of[row % 4], right[column / 4].of[column % 4],
                                        sums[row][column]);
        }
    }
}

/* An index that varies would move the sums out of registers. */
INLINE void pick_row(number sums[SIDE][SIDE], int wanted, number *picked)
{
    UNROLL
    for (int row = 0; row < SIDE; row++) {
        UNROLL
        for (int column = 0; column < SIDE; column++)
            picked[column] = row == 0 || row == wanted ? sums[row][column] : picked[column];
    }
}

ROUTINE void deliver_tile(outlet to, const product_shape *shape, const layouts *strides_of,
                          const task *own, int item, number sums[SIDE][SIDE])
{
    ROLLED
    for (int index = 0; index < SIDE; index++) {
        long row = own->row + (index / 4 * ITEMS_DOWN + item / ITEMS_ACROSS) * 4 + index % 4;
        if (row >= shape->rows.count)
            continue;
        number picked[SIDE];
        pick_row(sums, index, picked);
        outlet line = outlet_of_row(to, shape, strides_of, own, row);
        UNROLL
        for (int block = 0; block < QUADS; block++) {
            long column = own->column + (block * ITEMS_ACROSS + item % ITEMS_ACROSS) * 4;
            if (column < shape->columns.count)
                deliver(&line, shape, strides_of, column, picked + 4 * block);
        }
    }
}

/* One group multiplies while the other waits at a barrier. */
PAIRED_KERNEL void tiled_product(RESULT_PARAMETERS, FACTOR_PARAMETERS)
{
    SHARED quartet a_tile[DEPTH * PITCH(TILE_ROWS)];
    SHARED quartet b_tile[DEPTH * PITCH(TILE_COLUMNS)];
    SHARED position a_lines[TILE_ROWS];
    SHARED position b_lines[TILE_COLUMNS];
    SHARED position a_depths[TABLE];
    SHARED position b_depths[TABLE];
    SHARED task kept; /* out of the registers while the loop needs them */
#ifdef A_ALONG_DEPTH
    a_factor.along_depth = A_ALONG_DEPTH;
    b_factor.along_depth = B_ALONG_DEPTH;
#endif

    task own = task_of(&shape, &tiles, GROUP_ID);
    if (LOCAL_ID == 0)
        kept = own;
    tabulate(a_lines, LOCAL_ID, TILE_ROWS, &shape.rows, a_factor.lines,
             origin_of(&a_factor, own.batch), own.row, shape.rows.count);
    tabulate(b_lines, LOCAL_ID, TILE_COLUMNS, &shape.columns, b_factor.lines,
             origin_of(&b_factor, own.batch), own.column, shape.columns.count);

    number sums[SIDE][SIDE] = {{0}};
    /* The first step only loads, and the last one only multiplies. */
    int steps = (int)((own.end_k - own.first_k + DEPTH - 1) / DEPTH) + 1;
    BARRIER();
    for (int step = 0; step < steps; step++) {
        int entry = step % (TABLE / DEPTH) * DEPTH;
        if (entry == 0) {
            position zero = {0, 0, 0};
            long k = kept.first_k + (long)step * DEPTH;
            tabulate(a_depths, LOCAL_ID, TABLE, &shape.depth, a_factor.depth, zero, k, kept.end_k);
            tabulate(b_depths, LOCAL_ID, TABLE, &shape.depth, b_factor.depth, zero, k, kept.end_k);
        }
        BARRIER();
        element_pack a_next[SHARE(TILE_ROWS)];
        element_pack b_next[SHARE(TILE_COLUMNS)];
        UNROLL
        for (int turn = 0; turn < SHARE(TILE_ROWS); turn++)
            a_next[turn] = fetch(ADDRESS(element_stored, a), &a_factor,
                                 cell_of(&a_factor, TILE_ROWS, turn), a_lines, a_depths + entry);
        UNROLL
        for (int turn = 0; turn < SHARE(TILE_COLUMNS); turn++)
            b_next[turn] = fetch(ADDRESS(element_stored, b), &b_factor,
                                 cell_of(&b_factor, TILE_COLUMNS, turn), b_lines, b_depths + entry);
        if (step > 0)
            multiply(a_tile + LOCAL_ID / ITEMS_ACROSS, b_tile + LOCAL_ID % ITEMS_ACROSS, sums);
        BARRIER();
        UNROLL
        for (int turn = 0; turn < SHARE(TILE_ROWS); turn++)
            stash(a_tile, PITCH(TILE_ROWS), &a_factor, cell_of(&a_factor, TILE_ROWS, turn),
                  a_next[turn]);
        UNROLL
        for (int turn = 0; turn < SHARE(TILE_COLUMNS); turn++)
            stash(b_tile, PITCH(TILE_COLUMNS), &b_factor, cell_of(&b_factor, TILE_COLUMNS, turn),
                  b_next[turn]);
    }
    own = kept;
    outlet to = OUTLET;
    deliver_tile(to, &shape, &strides_of, &own, LOCAL_ID, sums);
}
