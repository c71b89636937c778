/* A recurrent layer's products over all positions, which stay out of the loop over time. */
#include "product/claims.h"
#include "recurrent.h"

enum { AXIS_ROWS, AXIS_COLUMNS };

/* What a slice pays for streaming all of b, in rows of its own, and for copying its rows of a, in
 * columns of its own. */
enum { STREAMING_OVERHEAD = 4, COPYING_OVERHEAD = 24 };

/* Blocks of positions are small, so that a slice which is done can take some from a slower one. */
enum { CLAIMED_ROWS = 8 * PANEL_TILE_ROWS };

typedef struct product_size {
    int64_t rows;
    int64_t columns;
    int64_t depth;
} product_size;

static product_shares share_product(const cpu_device *device, product_size size, int64_t most_rows)
{
    product_shares shares = {.grid.axes = {{size.rows, 4, STREAMING_OVERHEAD, 1},
                                           {size.columns, PANEL_COLUMNS, COPYING_OVERHEAD, 1},
                                           {1, 1, 0, 1}}};
    grid_cut(&shares.grid, device, (double)size.rows * size.columns * size.depth);
    shares.row_block = block_size(length_of(grid_range(&shares.grid, AXIS_ROWS, 0)), most_rows, 2);
    return shares;
}

/* A product with a row for each position. */
static product_shares share_positions(const cpu_device *device, product_size size,
                                      int64_t *scratch_floats)
{
    product_shares shares =
        share_product(device, size, smaller(CLAIMED_ROWS, cached_rows(device, size.depth)));
    shares.claims = reserve(scratch_floats, shares.grid.slices * LINE_FLOATS);
    return shares;
}

static void reserve_blocks(product_shares *shares, int64_t rows, int64_t columns,
                           int64_t *scratch_floats)
{
    shares->block = reserve_panels(&shares->block_floats, rows, columns);
    shares->block.start = reserve(scratch_floats, shares->grid.slices * shares->block_floats);
}

/* One slice's part of a product. */
typedef struct own_share {
    const recurrent_layer *layer;
    const singa_arguments *arguments;
    cpu_range rows;
    cpu_range columns;
    int64_t row_block;
    panel_matrix block;
} own_share;

static own_share share_of(const recurrent_layer *layer, const singa_arguments *arguments,
                          const product_shares *shares, int slice)
{
    panel_place block = shares->block;
    block.start += slice * shares->block_floats;
    return (own_share){.layer = layer,
                       .arguments = arguments,
                       .rows = grid_range(&shares->grid, AXIS_ROWS, slice),
                       .columns = grid_range(&shares->grid, AXIS_COLUMNS, slice),
                       .row_block = shares->row_block,
                       .block = panels_in(arguments->scratch, block)};
}

static cpu_range block_from(const own_share *own, int64_t row)
{
    return range_from(row, own->row_block, own->rows.end);
}

static block_claims claims_of(const singa_arguments *arguments, const product_shares *shares)
{
    return (block_claims){&shares->grid, shares->row_block, scratch_at(arguments, shares->claims)};
}

typedef void block_work(const own_share *own, const void *context, cpu_range positions);

static void work_on_blocks(own_share own, const block_claims *claims, int slice, block_work *work,
                           const void *context)
{
    for (claimed_block taken = {.owner = slice}; claim_block(claims, slice, &taken);) {
        own.rows = grid_range(claims->grid, AXIS_ROWS, taken.owner);
        own.columns = grid_range(claims->grid, AXIS_COLUMNS, taken.owner);
        work(&own, context, taken.range);
    }
}

/* The slice's columns of b and c, a panel at a time. `product` has the rest, and as its next_b what
 * follows the last panel. The queue waits for the last panels, or the others would push what it
 * fetched out of the cache again. */
static void multiply_columns(const own_share *own, panel_product product, panel_matrix b,
                             const panel_matrix *bias, panel_matrix c, fetch_queue *queue)
{
    const float *after = product.next_b;
    int64_t wanted = queue->count;
    int64_t pace = pieces_fetched(product.rows, product.depth);
    for (int64_t column = own->columns.begin; column < own->columns.end; column += PANEL_COLUMNS) {
        product.columns = own->columns.end - column;
        product.b = panel_cell(b, 0, column);
        product.next_b = product.columns > PANEL_COLUMNS ? product.b + b.panel_stride : after;
        product.bias = bias ? panel_cell(*bias, 0, column) : NULL;
        product.c = panel_cell(c, 0, column - own->columns.begin);
        int64_t panels_after = (product.columns - 1) / PANEL_COLUMNS;
        queue->count = larger(0, wanted - panels_after * pace);
        multiply_panel(&product, queue);
    }
}

static panel_matrix own_columns(const own_share *own, panel_matrix whole, int64_t row)
{
    return (panel_matrix){panel_cell(whole, row, own->columns.begin), whole.panel_stride};
}

/* The row of x, or the h before, that a side's product reads at the walk's next position. */
static const float *next_operand(const own_share *own, int side, position_walk *walk)
{
    const recurrent_layer *layer = own->layer;
    position_walk at = walk_on(layer, walk);
    if (side == HIDDEN_SIDE)
        return h_before_step(layer, own->arguments, at.step, at.sequence);
    return input_row(layer, own->arguments, SINGA_RECURRENT_X, time_of(layer, at.step),
                     at.sequence);
}

/* ---- Forward ---- */

product_shares plan_projection(const cpu_device *device, const recurrent_layer *layer,
                               int64_t *scratch_floats)
{
    product_size size = {layer->positions, layer->gate_columns, layer->features};
    product_shares shares = share_positions(device, size, scratch_floats);
    reserve_blocks(&shares, shares.row_block, layer->features, scratch_floats);
    return shares;
}

static void project_block(const own_share *own, const void *context, cpu_range positions)
{
    const projection *operands = context;
    const recurrent_layer *layer = own->layer;
    position_walk walk = walk_from(layer, positions.begin);
    for (int64_t row = 0; row < length_of(positions); row++)
        put_row(own->block, row, next_operand(own, INPUT_SIDE, &walk), layer->features);
    fetch_queue queue;
    fetch_none(&queue);
    for (int64_t row = 0; row < length_of(block_from(own, positions.end)); row++)
        fetch_floats(&queue, next_operand(own, INPUT_SIDE, &walk), layer->features);
    multiply_columns(own,
                     (panel_product){.rows = length_of(positions),
                                     .depth = layer->features,
                                     .a = own->block,
                                     .next_b = panel_cell(operands->weight, 0, own->columns.begin)},
                     operands->weight, &operands->bias,
                     own_columns(own, operands->gates, positions.begin), &queue);
}

typedef struct projection_job {
    const recurrent_layer *layer;
    const singa_arguments *arguments;
    const product_shares *shares;
    projection operands;
    block_claims claims;
} projection_job;

static void project_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const projection_job *job = context;
    own_share own = share_of(job->layer, job->arguments, job->shares, slice);
    if (job->operands.weight.data) {
        claims_open(&job->claims, slice);
        work_on_blocks(own, &job->claims, slice, project_block, &job->operands);
        return;
    }
    position_walk walk = walk_from(job->layer, own.rows.begin);
    for (int64_t row = own.rows.begin; row < own.rows.end; row++)
        multiply_by_dots(job->layer, job->arguments, INPUT_SIDE, own.columns,
                         next_operand(&own, INPUT_SIDE, &walk),
                         own_columns(&own, job->operands.gates, row));
}

void run_projection(const recurrent_layer *layer, const singa_arguments *arguments,
                    const product_shares *shares, projection operands)
{
    projection_job job = {layer, arguments, shares, operands, claims_of(arguments, shares)};
    claims_close(&job.claims);
    parallel_for(layer->base.device, shares->grid.slices, project_slice, &job);
}

/* ---- The gradient of x ---- */

static float *next_dx(const own_share *own, position_walk *walk)
{
    const recurrent_layer *layer = own->layer;
    position_walk at = walk_on(layer, walk);
    return output_row(layer, own->arguments, SINGA_RECURRENT_X, time_of(layer, at.step),
                      at.sequence) +
           own->columns.begin;
}

static void multiply_to_x(const own_share *own, const void *context, cpu_range positions)
{
    const gradient_products *products = context;
    const recurrent_layer *layer = own->layer;
    panel_matrix dgates = panels_in(own->arguments->scratch, products->dgates[INPUT_SIDE]);
    panel_matrix weight = panels_in(own->arguments->scratch, products->input_weight);
    fetch_queue queue;
    fetch_none(&queue);
    position_walk walk = walk_from(layer, positions.begin);
    for (int64_t row = 0; row < length_of(positions); row++)
        fetch_floats(&queue, next_dx(own, &walk), length_of(own->columns));
    fetch_panels(&queue, rows_after(dgates, positions.end),
                 length_of(block_from(own, positions.end)), (cpu_range){0, layer->gate_columns});
    multiply_columns(own,
                     (panel_product){.rows = length_of(positions),
                                     .depth = layer->gate_columns,
                                     .a = rows_after(dgates, positions.begin),
                                     .next_b = panel_cell(weight, 0, own->columns.begin)},
                     weight, NULL, own->block, &queue);
    walk = walk_from(layer, positions.begin);
    for (int64_t row = 0; row < length_of(positions); row++)
        take_row(next_dx(own, &walk), own->block, row, length_of(own->columns));
}

/* ---- The gradients of the weights and biases ----
 * They are computed transposed, as operand^T dgates, since dgates then needs no copy. A row of ones
 * after the operand's last feature gives the bias's. */

static void transpose_operand(const own_share *own, int side, cpu_range features,
                              cpu_range positions)
{
    position_walk walk = walk_from(own->layer, positions.begin);
    for (int64_t first = positions.begin; first < positions.end; first += LANES) {
        int count = (int)smaller(LANES, positions.end - first);
        const float *sources[LANES] = {0};
        for (int lane = 0; lane < count; lane++)
            sources[lane] = next_operand(own, side, &walk) + features.begin;
        float *target = panel_cell(own->block, 0, first - positions.begin);
        put_columns(target, sources, count, length_of(features));
        store_row(target, length_of(features), vector_splat(1));
    }
}

static void store_weight_gradient(const own_share *own, int side, cpu_range features,
                                  panel_matrix sums)
{
    const recurrent_layer *layer = own->layer;
    float *dbias = output_row(layer, own->arguments, SINGA_RECURRENT_INPUT_BIAS + side, 0, 0);
    for (int64_t column = own->columns.begin; column < own->columns.end; column += LANES) {
        cpu_range rows = weight_rows_of(layer, column);
        float *targets[LANES] = {0};
        for (int64_t row = rows.begin; row < rows.end; row++)
            targets[row - rows.begin] =
                output_row(layer, own->arguments, SINGA_RECURRENT_INPUT_WEIGHT + side, row, 0) +
                features.begin;
        const float *source = panel_cell(sums, 0, column - own->columns.begin);
        take_columns(targets, (int)length_of(rows), source, length_of(features));
        if (features.end == depth_of(layer, side))
            vector_store_up_to(dbias + rows.begin, load_row(source, length_of(features)),
                               length_of(rows));
    }
}

static void multiply_to_weight(const own_share *own, const gradient_products *products, int side,
                               cpu_range features)
{
    const recurrent_layer *layer = own->layer;
    singa_buffer scratch = own->arguments->scratch;
    panel_matrix dgates = panels_in(scratch, products->dgates[side]);
    panel_matrix sums =
        own_columns(own, panels_in(scratch, products->dweights[side]), features.begin);
    fetch_queue queue;
    for (int64_t first = 0; first < layer->positions; first += PANEL_DEPTH) {
        cpu_range positions = range_from(first, PANEL_DEPTH, layer->positions);
        cpu_range next = range_from(positions.end, PANEL_DEPTH, layer->positions);
        transpose_operand(own, side, features, positions);
        fetch_none(&queue);
        position_walk walk = walk_from(layer, next.begin);
        for (int64_t position = next.begin; position < next.end; position++)
            fetch_floats(&queue, next_operand(own, side, &walk) + features.begin,
                         length_of(features));
        multiply_columns(
            own,
            (panel_product){.rows = length_of(features) + (features.end == depth_of(layer, side)),
                            .depth = length_of(positions),
                            .a = own->block,
                            .next_b = panel_cell(dgates, next.begin, own->columns.begin),
                            .add = first > 0},
            rows_after(dgates, first), NULL, sums, &queue);
    }
    store_weight_gradient(own, side, features, sums);
}

gradient_products plan_gradient_products(const cpu_device *device, const recurrent_layer *layer,
                                         int64_t *scratch_floats)
{
    int64_t columns = layer->gate_columns;
    gradient_products products;
    products.input_weight = reserve_panels(scratch_floats, columns, layer->features);
    products.to_x = share_positions(
        device, (product_size){layer->positions, layer->features, columns}, scratch_floats);
    reserve_blocks(&products.to_x, products.to_x.row_block,
                   length_of(grid_range(&products.to_x.grid, AXIS_COLUMNS, 0)), scratch_floats);
    for (int side = 0; side < SIDES; side++) {
        int64_t features = depth_of(layer, side);
        product_shares *shares = &products.to_weight[side];
        products.dgates[side] = side == INPUT_SIDE || layer->cell == SINGA_CELL_GRU
                                    ? reserve_panels(scratch_floats, layer->positions, columns)
                                    : products.dgates[INPUT_SIDE];
        products.dweights[side] = reserve_panels(scratch_floats, features + 1, columns);
        *shares = share_product(device, (product_size){features, columns, layer->positions},
                                cached_rows(device, PANEL_DEPTH));
        reserve_blocks(shares, shares->row_block + 1, smaller(PANEL_DEPTH, layer->positions),
                       scratch_floats);
    }
    return products;
}

typedef struct gradient_job {
    const recurrent_layer *layer;
    const singa_arguments *arguments;
    const gradient_products *products;
    block_claims claims; /* on the blocks of dx */
} gradient_job;

static void gradient_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const gradient_job *job = context;
    const gradient_products *products = job->products;
    const product_shares *to_x = &products->to_x;
    if (slice < to_x->grid.slices)
        claims_open(&job->claims, slice);
    for (int side = 0; side < SIDES; side++) {
        if (slice >= products->to_weight[side].grid.slices)
            continue;
        own_share own = share_of(job->layer, job->arguments, &products->to_weight[side], slice);
        for (int64_t row = own.rows.begin; row < own.rows.end; row += own.row_block)
            multiply_to_weight(&own, products, side, block_from(&own, row));
    }
    if (slice < to_x->grid.slices)
        work_on_blocks(share_of(job->layer, job->arguments, to_x, slice), &job->claims, slice,
                       multiply_to_x, products);
}

void run_gradient_products(const recurrent_layer *layer, const singa_arguments *arguments,
                           const gradient_products *products)
{
    int64_t slices = products->to_x.grid.slices;
    for (int side = 0; side < SIDES; side++)
        slices = larger(slices, products->to_weight[side].grid.slices);
    gradient_job job = {layer, arguments, products, claims_of(arguments, &products->to_x)};
    claims_close(&job.claims);
    parallel_for(layer->base.device, (int)slices, gradient_slice, &job);
}
