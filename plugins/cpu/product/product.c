/* Cuts a matrix product into cache blocks, and packs those that gain by it. */
#include "product.h"
#include "weights.h"

enum {
    /* A tile's rows of a stay in the first-level cache while the panels of b stream past. */
    DEPTH_BLOCK = LANES == 16 ? 512 : 384,
    /* A strided a takes a cache line for each step, and the next block is fetched beside it. */
    STRIDED_DEPTH_BLOCK = 192,
    /* Dot products read a only once, so they do best with long runs of it. */
    DOTS_DEPTH_BLOCK = 4096,
    /* Rows of a that are packed at once: whole tiles, whole vectors and whole cache lines. */
    PACKED_ROWS = 48,
    /* Up to here, reading b from the second-level cache in strides costs less than copying it. */
    FEW_ROWS = LANES == 16 ? 128 : 64
};

/* What it costs to pack one value, in multiply-adds. */
enum { COPYING_COST = 4, TRANSPOSING_COST = 12, GATHERING_COST = 3 * LANES };

static matrix transposed_matrix(matrix m)
{
    return (matrix){m.data, m.column_stride, m.row_stride};
}

/* Without the activation, which works along the rows of y. */
static product transposed(product p)
{
    return (product){.rows = p.columns,
                     .columns = p.rows,
                     .depth = p.depth,
                     .a = transposed_matrix(p.b),
                     .b = transposed_matrix(p.a),
                     .output = {.y = transposed_matrix(p.output.y),
                                .bias = transposed_matrix(p.output.bias),
                                .residual = transposed_matrix(p.output.residual),
                                .gate = transposed_matrix(p.output.gate),
                                .relu = p.output.relu}};
}

int64_t block_columns(const cpu_device *device, int64_t columns, int64_t depth)
{
    int64_t floats = device->level2_bytes / 2 / (int64_t)sizeof(float);
    return block_size(columns, floats / larger(1, depth), TILE_COLUMNS);
}

static bool is_narrow(product p)
{
    return p.a.column_stride == 1 && suits_dots(p.columns, p.depth);
}

/* A copy of b gains nothing if b already lies as a panel would, or if few tiles read it. */
static bool serves_in_place(matrix b, int64_t rows)
{
    bool splits_lines = b.row_stride * (int64_t)sizeof(float) % CACHE_LINE != 0;
    return b.column_stride == 1 &&
           (b.row_stride <= 2 * TILE_COLUMNS || rows <= (splits_lines ? 2 * TILE_ROWS : FEW_ROWS));
}

/* In multiply-adds. With few rows, as in a linear layer at a small batch, the transposed product is
 * the cheaper: it reads the weights where they lie, and packs the batch. */
static double tiled_cost(product p)
{
    /* A last tile of one vector waits for its loads. */
    int64_t vectors = divide_up(p.columns, LANES);
    double width = LANES * ((double)vectors + (vectors % TILE_VECTORS == 1 ? 0.5 : 0));
    double rows = (double)round_up(p.rows, 2);
    double depth = (double)p.depth;
    double packing = p.b.column_stride == 1 ? COPYING_COST
                     : p.b.row_stride == 1  ? TRANSPOSING_COST
                                            : GATHERING_COST;
    double cost = (rows + packing) * width * depth;
    if (p.a.column_stride > 1)
        cost += COPYING_COST * rows * depth;
    if (p.output.y.column_stride != 1)
        cost += 2 * TRANSPOSING_COST * rows * width;
    return cost;
}

static product_plan plan_for(const cpu_device *device, product whole, tile_method method,
                             bool transpose)
{
    product_plan plan = {.method = method, .transpose = transpose};
    product p = plan.transpose ? transposed(whole) : whole;
    bool dots = plan.method == METHOD_DOTS;
    /* The blocks set the order of summation, which must not depend on `transpose`. */
    int64_t tiled_depth = whole.a.column_stride > 1 ? STRIDED_DEPTH_BLOCK : DEPTH_BLOCK;
    plan.depth_block = block_size(p.depth, dots ? DOTS_DEPTH_BLOCK : tiled_depth, LANES);
    plan.turn_sums = !dots && p.output.y.column_stride != 1 && p.output.y.row_stride == 1;
    plan.row_block = block_size(p.rows, ROW_BLOCK, TILE_ROWS);
    plan.column_block = dots ? p.columns : block_columns(device, p.columns, plan.depth_block);

    /* A tile reads a strided a one cache line for each step, and such lines evict each other. */
    plan.pack_a = p.a.column_stride > 1 && p.columns > 2 * TILE_COLUMNS;
    plan.pack_b = dots ? p.b.row_stride != 1 : !serves_in_place(p.b, p.rows);

    plan.space = (workspace_size){
        .rows = plan.row_block,
        .depth = 2 * plan.depth_block, /* for a packed, and then for a as it lies */
        .a = plan.pack_a ? PACKED_ROWS * plan.depth_block : 0,
        .b = plan.depth_block * plan.column_block,
        .sums =
            p.depth > plan.depth_block || plan.turn_sums ? plan.row_block * plan.column_block : 0};
    return plan;
}

product_plan product_choose(const cpu_device *device, product whole)
{
    if (is_narrow(whole) || is_narrow(transposed(whole)))
        return plan_for(device, whole, METHOD_DOTS, !is_narrow(whole));
    return plan_for(device, whole, METHOD_TILED, tiled_cost(transposed(whole)) < tiled_cost(whole));
}

product_plan product_choose_packed(const cpu_device *device, product whole)
{
    return plan_for(device, whole, METHOD_TILED, false);
}

static void fill_tables(const product_plan *plan, const product *p, const workspace *space)
{
    int64_t rows = smaller(p->rows, plan->row_block);
    int64_t depth = smaller(p->depth, plan->depth_block);
    fill_offsets(space->output_rows, rows, 1);
    fill_offsets(space->b_offsets, depth, p->b.row_stride);
    if (plan->pack_a) {
        fill_offsets(space->depth_offsets, depth, LANES);
        fill_offsets(space->depth_offsets + plan->depth_block, depth, p->a.column_stride);
    } else {
        fill_offsets(space->depth_offsets, depth, p->a.column_stride);
        fill_offsets(space->row_offsets, rows, p->a.row_stride);
    }
}

/* Packs a few rows of the block's a at a time, as panels of its transpose. */
static void multiply_packed(const product_plan *plan, tile_block block, matrix a,
                            const workspace *space)
{
    for (int row = 0; row < smaller(PACKED_ROWS, block.rows); row++)
        space->row_offsets[row] = row / LANES * LANES * block.depth + row % LANES;
    for (int64_t first = 0; first < block.rows; first += PACKED_ROWS) {
        tile_block part = block;
        part.rows = smaller(PACKED_ROWS, block.rows - first);
        part.a = space->a;
        part.output_rows += first;
        part.next_b = first == 0 ? block.next_b : NULL;
        if (plan->space.sums)
            part.sums += first * block.sums_stride;
        pack_panels(space->a, LANES, matrix_from(a, first, 0).data,
                    space->depth_offsets + plan->depth_block, block.depth, a.row_stride, part.rows);
        multiply_block(&part);
    }
}

static panels panels_of(const product_plan *plan, const product *p, int64_t k, int64_t depth,
                        const workspace *space)
{
    matrix b = matrix_from(p->b, k, 0);
    int64_t columns = p->columns;
    if (p->packed_b)
        return packed_panels(p->packed_b, p->depth, k, 0);
    if (!plan->pack_b && plan->method == METHOD_DOTS)
        return (panels){b.data, 1, b.column_stride};
    if (!plan->pack_b && columns % LANES == 0)
        return (panels){b.data, b.row_stride, TILE_COLUMNS};
    return pack_panels(space->b, panel_width(plan->method), b.data, space->b_offsets, depth,
                       b.column_stride, columns);
}

/* Fetches `depth` rows of `width` floats, by tiles of that depth. Rows with gaps between them go a
 * column of cache lines to a tile, and others are spread over about `tiles`. */
static fetch_run fetch_rows(const float *first, int64_t stride, int64_t width, int64_t depth,
                            int64_t tiles)
{
    int64_t row_bytes = stride * (int64_t)sizeof(float);
    if (stride > width)
        return (fetch_run){(uintptr_t)first, row_bytes, CACHE_LINE,
                           divide_up(width * (int64_t)sizeof(float), CACHE_LINE)};
    int64_t step = smaller(CACHE_LINE, divide_up(row_bytes, larger(1, tiles)));
    return (fetch_run){(uintptr_t)first, step, step * depth, divide_up(row_bytes, larger(1, step))};
}

/* Packing does no arithmetic that could hide a wait for memory. So the tiles of one block of the
 * depth fetch the next, where it lies in whole rows, as both operands of a weight gradient do. */
static fetch_run *fetch_next_block(const product *p, int64_t k, int64_t depth,
                                   fetch_run runs[FETCH_RUNS])
{
    int64_t tiles = p->rows / TILE_ROWS * divide_up(p->columns, TILE_COLUMNS);
    int64_t tiles_for_a = tiles * p->rows / (p->rows + p->columns);
    if (p->a.row_stride == 1)
        runs[0] = fetch_rows(matrix_from(p->a, 0, k).data, p->a.column_stride, p->rows, depth,
                             tiles_for_a);
    if (p->b.column_stride == 1)
        runs[1] = fetch_rows(matrix_from(p->b, k, 0).data, p->b.row_stride, p->columns, depth,
                             tiles - tiles_for_a);
    return runs;
}

/* `p` is one block of rows and columns. */
static void multiply_depths(const product_plan *plan, const product *p, const workspace *space)
{
    for (int64_t k = 0; k < p->depth; k += plan->depth_block) {
        int64_t depth = smaller(plan->depth_block, p->depth - k);
        matrix a = matrix_from(p->a, 0, k);
        fetch_run fetches[FETCH_RUNS] = {0};
        tile_block block = {.method = plan->method,
                            .rows = p->rows,
                            .columns = p->columns,
                            .depth = depth,
                            .a = a.data,
                            .row_offsets = space->row_offsets,
                            .depth_offsets = space->depth_offsets,
                            .b = panels_of(plan, p, k, depth, space),
                            .sums = space->sums,
                            .sums_stride = plan->column_block,
                            .add_sums = k > 0,
                            .output = k + depth == p->depth && !plan->turn_sums ? &p->output : NULL,
                            .output_rows = space->output_rows};
        if (p->packed_b)
            block.next_b = packed_after(p->packed_b, p->depth, k + depth, p->columns);
        else if (k + depth < p->depth)
            block.fetches = fetch_next_block(p, k + depth, depth, fetches);
        if (plan->pack_a)
            multiply_packed(plan, block, a, space);
        else
            multiply_block(&block);
    }
    if (plan->turn_sums) {
        product_output output = transposed(*p).output;
        finish_transposed(&output, p->columns, p->rows, space->sums, plan->column_block);
    }
}

static void multiply_blocks(const product_plan *plan, product piece, const workspace *space)
{
    fill_tables(plan, &piece, space);
    for (int64_t column = 0; column < piece.columns;) {
        int64_t columns = smaller(plan->column_block, piece.columns - column);
        /* A ragged edge needs packing, so it gets a block to itself if the rest does not. */
        if (!plan->pack_b && !piece.packed_b && columns > TILE_COLUMNS)
            columns -= columns % LANES;
        for (int64_t row = 0; row < piece.rows; row += plan->row_block) {
            product block =
                product_part(piece, (cpu_range){row, smaller(row + plan->row_block, piece.rows)},
                             (cpu_range){column, column + columns});
            multiply_depths(plan, &block, space);
        }
        column += columns;
    }
}

void product_multiply(const product_plan *plan, product piece, const workspace *space)
{
    multiply_blocks(plan, plan->transpose ? transposed(piece) : piece, space);
    for (int64_t row = 0; plan->transpose && row < piece.rows; row++)
        activate_row(&piece.output, row, piece.columns);
}
