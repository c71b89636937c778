/* MATMUL in float64 where only one size is long: a tall matrix times a small one, or the Gram
 * matrix of tall ones. Nothing is packed, since each long operand is read once. */
#include "batch.h"
#include "product_ops.h"

enum {
    DOUBLES = LANES / 2,
    NARROW_ROWS = 4,
    NARROW_VECTORS = 3,       /* with the rows, all that 16 registers hold */
    WIDEST = 96,              /* past this the small matrix is far from fitting the L1 cache */
    SHORTEST = 256,           /* of the long size */
    DEPTH_BLOCK_BYTES = 16384 /* of a and b together, which all the tiles read again */
};

typedef double doubles __attribute__((vector_size(4 * LANES), aligned(8), may_alias));

typedef struct narrow_kernel {
    cpu_kernel base;
    matrix_batch batch;
    int slices;
} narrow_kernel;

/* y = a b or y += a b, where b and y have adjacent columns. */
typedef struct block {
    const double *a;
    const double *b;
    double *y;
    int64_t a_row_stride;
    int64_t a_depth_stride;
    int64_t b_stride;
    int64_t y_stride;
    int64_t rows;
    int64_t columns;
    int64_t depth;
    bool adds;
    bool is_symmetric; /* so tiles below the diagonal are left out */
} block;

ALWAYS_INLINE doubles multiply_add(double a, doubles b, doubles c)
{
#if defined(ISA_AVX2) || defined(ISA_AVX512)
    return NATIVE(fmadd_pd)(NATIVE(set1_pd)(a), b, c);
#elif defined(ISA_NEON)
    return vfmaq_n_f64(c, b, a);
#else
    return a * b + c;
#endif
}

/* At an edge, rows repeat and the last vector overlaps the one before. Both compute the same value
 * twice, and every load precedes every store. */
ALWAYS_INLINE void multiply_tile(const block *part, int64_t row, int64_t column, int vectors)
{
    const double *a[NARROW_ROWS];
    double *y[NARROW_ROWS];
    int64_t starts[NARROW_VECTORS];
    doubles sums[NARROW_ROWS][NARROW_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        starts[v] = v + 1 < vectors ? column + v * DOUBLES
                                    : smaller(column + v * DOUBLES, part->columns - DOUBLES);
    UNROLL
    for (int r = 0; r < NARROW_ROWS; r++) {
        a[r] = part->a + smaller(row + r, part->rows - 1) * part->a_row_stride;
        y[r] = part->y + smaller(row + r, part->rows - 1) * part->y_stride;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = part->adds ? *(doubles *)(y[r] + starts[v]) : (doubles){0};
    }
    for (int64_t k = 0; k < part->depth; k++) {
        doubles b[NARROW_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            b[v] = *(const doubles *)(part->b + k * part->b_stride + starts[v]);
        UNROLL
        for (int r = 0; r < NARROW_ROWS; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = multiply_add(a[r][k * part->a_depth_stride], b[v], sums[r][v]);
        }
    }
    UNROLL
    for (int r = 0; r < NARROW_ROWS; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            *(doubles *)(y[r] + starts[v]) = sums[r][v];
    }
}

/* A last tile of one vector would overlap another tile, so four vectors go as two and two. */
static void multiply_block(const block *part)
{
    int64_t all_vectors = divide_up(part->columns, DOUBLES);
    for (int64_t row = 0; row < part->rows; row += NARROW_ROWS) {
        int64_t done = part->is_symmetric ? row / DOUBLES : 0;
        done = smaller(done, larger(all_vectors - 2, 0));
        while (done < all_vectors) {
            int64_t left = all_vectors - done;
            int64_t vectors = left == NARROW_VECTORS + 1 ? 2 : smaller(left, NARROW_VECTORS);
            if (vectors == NARROW_VECTORS)
                multiply_tile(part, row, done * DOUBLES, NARROW_VECTORS);
            else if (vectors == 2)
                multiply_tile(part, row, done * DOUBLES, 2);
            else
                multiply_tile(part, row, done * DOUBLES, 1);
            done += vectors;
        }
    }
}

static block whole_product(const kernel_call *call)
{
    const matrix_batch *batch = &((const narrow_kernel *)call->kernel)->batch;
    block all = {.a = input_address(call->arguments, MATMUL_A),
                 .b = input_address(call->arguments, MATMUL_B),
                 .y = output_address(call->arguments, 0),
                 .a_row_stride = batch_row_stride(batch, MATMUL_A),
                 .a_depth_stride = batch_column_stride(batch, MATMUL_A),
                 .b_stride = batch_row_stride(batch, MATMUL_B),
                 .y_stride = batch_row_stride(batch, MATMUL_Y),
                 .rows = batch->rows,
                 .columns = batch->columns,
                 .depth = batch->depth};
    all.is_symmetric = all.a == all.b && all.rows == all.columns && all.a_row_stride == 1 &&
                       all.a_depth_stride == all.b_stride;
    return all;
}

static void multiply_rows(const void *context, int slice, int slices)
{
    block part = whole_product(context);
    cpu_range rows = slice_range(part.rows, NARROW_ROWS, slice, slices);
    part.a += rows.begin * part.a_row_stride;
    part.y += rows.begin * part.y_stride;
    part.rows = rows.end - rows.begin;
    multiply_block(&part);
}

static void run_tall(const void *self, const singa_arguments *arguments)
{
    const narrow_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->slices, multiply_rows,
                 &(kernel_call){kernel, arguments});
}

/* Of one slice's sums, in doubles. */
static int64_t sums_length(int64_t rows, int64_t columns)
{
    return round_up(rows * columns, CACHE_LINE / sizeof(double));
}

static void multiply_depths(const void *context, int slice, int slices)
{
    const kernel_call *call = context;
    const block all = whole_product(call);
    cpu_range depths = slice_range(all.depth, NARROW_ROWS, slice, slices);
    int64_t bytes = (all.columns + (all.is_symmetric ? 0 : all.rows)) * (int64_t)sizeof(double);
    int64_t step = DEPTH_BLOCK_BYTES / bytes;
    block part = all;
    part.y = (double *)present_address(call->arguments->scratch) +
             slice * sums_length(all.rows, all.columns);
    part.y_stride = all.columns;
    part.adds = true;
    memset(part.y, 0, all.rows * all.columns * sizeof(double));
    for (int64_t k = depths.begin; k < depths.end; k += step) {
        part.a = all.a + k * all.a_depth_stride;
        part.b = all.b + k * all.b_stride;
        part.depth = smaller(step, depths.end - k);
        multiply_block(&part);
    }
}

static void run_deep(const void *self, const singa_arguments *arguments)
{
    const narrow_kernel *kernel = self;
    kernel_call call = {kernel, arguments};
    parallel_for(kernel->base.device, kernel->slices, multiply_depths, &call);

    block all = whole_product(&call);
    const double *sums = present_address(arguments->scratch);
    for (int64_t row = 0; row < all.rows; row++)
        for (int64_t column = 0; column < all.columns; column++) {
            bool is_mirrored = all.is_symmetric && column < row;
            int64_t place = is_mirrored ? column * all.columns + row : row * all.columns + column;
            double total = 0;
            for (int slice = 0; slice < kernel->slices; slice++)
                total += sums[slice * sums_length(all.rows, all.columns) + place];
            all.y[row * all.y_stride + column] = total;
        }
}

singa_status prepare_narrow_matmul(const cpu_device *device, const singa_request *request,
                                   singa_prepared *prepared)
{
    const singa_operand *y = request->outputs[0];
    if (y->dtype != SINGA_FLOAT64 || has_epilogue(request))
        return SINGA_ERROR_UNSUPPORTED;
    narrow_kernel kernel = {.batch = batch_from(device, request, 1, 1)};
    const matrix_batch *batch = &kernel.batch;
    if (batch->grid.axes[AXIS_ITEMS].count > 1 || batch->columns < DOUBLES ||
        batch->columns > WIDEST || smaller(batch->rows, batch->depth) > WIDEST ||
        larger(batch->rows, batch->depth) < SHORTEST || batch_column_stride(batch, MATMUL_B) != 1 ||
        batch_column_stride(batch, MATMUL_Y) != 1)
        return SINGA_ERROR_UNSUPPORTED;
    kernel.slices = slices_for(device, batch->rows * batch->depth * batch->columns /
                                           (MULTIPLY_ADDS_PER_WORK / 2));
    if (batch->rows > WIDEST)
        return kernel_finish(device, prepared, "tall", run_tall, &kernel, sizeof kernel);
    prepared->scratch_bytes =
        kernel.slices * sums_length(batch->rows, batch->columns) * sizeof(double);
    return kernel_finish(device, prepared, "deep", run_deep, &kernel, sizeof kernel);
}
