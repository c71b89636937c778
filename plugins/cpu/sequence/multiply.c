/* Products inside other kernels, on the tiles of product/. */
#include "multiply.h"

panels pack_strip(float *destination, int width, source_matrix source)
{
    for (int64_t row = 0; row < source.rows; row += TABLE_LENGTH)
        pack_panels(destination + row * width, width,
                    source.data + row * stride_of(source.row_stride), source.row_stride->offsets,
                    smaller(TABLE_LENGTH, source.rows - row), source.column_stride, source.columns);
    return (panels){destination, width, TILE_COLUMNS};
}

panels pack_matrix(float *destination, source_matrix source)
{
    for (int64_t column = 0; column < source.columns; column += TILE_COLUMNS) {
        source_matrix strip = source;
        strip.data += column * source.column_stride;
        strip.columns = smaller(TILE_COLUMNS, source.columns - column);
        pack_strip(destination + column * source.rows, TILE_COLUMNS, strip);
    }
    return (panels){destination, TILE_COLUMNS, source.rows * TILE_COLUMNS};
}

void multiply_small(const small_product *small)
{
    for (int64_t k = 0; k < small->depth; k += TABLE_LENGTH) {
        for (int64_t row = 0; row < small->rows; row += TABLE_LENGTH) {
            multiply_block(&(tile_block){.rows = smaller(TABLE_LENGTH, small->rows - row),
                                         .columns = small->columns,
                                         .depth = smaller(TABLE_LENGTH, small->depth - k),
                                         .a = small->a + row * stride_of(small->row_stride) +
                                              k * stride_of(small->depth_stride),
                                         .row_offsets = small->row_stride->offsets,
                                         .depth_offsets = small->depth_stride->offsets,
                                         .b = panels_from_row(small->b, k),
                                         .sums = small->sums + row * small->sums_stride,
                                         .sums_stride = small->sums_stride,
                                         .add_sums = small->add || k > 0});
        }
    }
}

/* LANES rows at a time, so that one transposition sums the lanes of all. */
void dot_rows(float *sums, const float *rows, int64_t stride, int64_t count, const float *x,
              int64_t depth)
{
    for (int64_t first = 0; first < count; first += LANES) {
        const float *row[LANES];
        vector parts[LANES];
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            row[lane] = rows + smaller(first + lane, count - 1) * stride;
            parts[lane] = vector_splat(0);
        }
        int64_t k = 0;
        for (; k + LANES <= depth; k += LANES) {
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] =
                    vector_fma(vector_load(row[lane] + k), vector_load(x + k), parts[lane]);
        }
        if (k < depth) {
            vector last = vector_load_partial(x + k, (int)(depth - k));
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] = vector_fma(vector_load_partial(row[lane] + k, (int)(depth - k)), last,
                                         parts[lane]);
        }
        vector_transpose(parts);
        UNROLL
        for (int lane = 1; lane < LANES; lane++)
            parts[0] += parts[lane];
        vector_store(sums + first, parts[0]);
    }
}

enum { AXIS_ROWS, AXIS_COLUMNS };

/* What a thread pays for the operand that it shares with others, in rows or columns of its own. */
#define SHARING_OVERHEAD 16

shared_product shared_product_plan(const cpu_device *device, product layout,
                                   int64_t *scratch_floats)
{
    shared_product shared = {.layout = layout,
                             .plan = product_choose(device, layout),
                             .grid.axes = {{layout.rows, 2, SHARING_OVERHEAD, 1},
                                           {layout.columns, TILE_COLUMNS, SHARING_OVERHEAD, 1},
                                           {1, 1, 0, 1}}};
    grid_cut(&shared.grid, device, (double)layout.rows * layout.columns * layout.depth);
    size_t bytes = shared.grid.slices * workspace_bytes(&shared.plan.space);
    *scratch_floats = larger(*scratch_floats, bytes / sizeof(float));
    return shared;
}

typedef struct shared_job {
    const shared_product *shared;
    product whole;
    float *scratch;
} shared_job;

static void multiply_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const shared_job *job = context;
    const shared_product *shared = job->shared;
    workspace space = workspace_at(job->scratch, &shared->plan.space, slice);
    product_multiply(&shared->plan,
                     product_part(job->whole, grid_range(&shared->grid, AXIS_ROWS, slice),
                                  grid_range(&shared->grid, AXIS_COLUMNS, slice)),
                     &space);
}

void shared_product_run(const cpu_device *device, const shared_product *shared,
                        product_addresses addresses)
{
    shared_job job = {shared, shared->layout, addresses.scratch};
    job.whole.a.data = addresses.a;
    job.whole.b.data = addresses.b;
    job.whole.output.bias.data = addresses.bias;
    job.whole.output.y.data = addresses.y;
    parallel_for(device, shared->grid.slices, multiply_slice, &job);
}
