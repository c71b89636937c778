/* MATMUL without an epilogue: OpenBLAS for the layouts that it takes, or else float64 loops. */
#include "batch.h"
#include "config.h"

#ifdef HAVE_OPENBLAS
#include <cblas.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#endif

/* Whole cache lines of y, and whole register tiles of the usual libraries. */
enum { GRANULE = 8 };

/* One thread's part of one item. */
typedef struct piece {
    singa_dtype dtype;
    int64_t rows;
    int64_t columns;
    const void *a;
    const void *b;
    void *y;
} piece;

typedef void piece_function(const matrix_batch *batch, piece part);

typedef struct plain_kernel {
    cpu_kernel base;
    matrix_batch batch;
    singa_dtype dtype;
    piece_function *multiply;
} plain_kernel;

/* In bytes. */
static size_t start_of(const plain_kernel *kernel, int operand, int64_t item, int64_t row,
                       int64_t column)
{
    const matrix_batch *batch = &kernel->batch;
    return singa_dtype_size(kernel->dtype) *
           (batch_offset(batch, operand, item) + row * batch_row_stride(batch, operand) +
            column * batch_column_stride(batch, operand));
}

static void multiply_slice(const void *context, int slice, int slices)
{
    (void)slices;
    const kernel_call *call = context;
    const plain_kernel *kernel = call->kernel;
    const matrix_batch *batch = &kernel->batch;
    const char *a = input_address(call->arguments, MATMUL_A);
    const char *b = input_address(call->arguments, MATMUL_B);
    char *y = output_address(call->arguments, 0);
    cpu_range items = grid_range(&batch->grid, AXIS_ITEMS, slice);
    cpu_range rows = grid_range(&batch->grid, AXIS_ROWS, slice);
    cpu_range columns = grid_range(&batch->grid, AXIS_COLUMNS, slice);
    for (int64_t item = items.begin; item < items.end; item++) {
        piece part = {.dtype = kernel->dtype,
                      .rows = rows.end - rows.begin,
                      .columns = columns.end - columns.begin,
                      .a = a + start_of(kernel, MATMUL_A, item, rows.begin, 0),
                      .b = b + start_of(kernel, MATMUL_B, item, 0, columns.begin),
                      .y = y + start_of(kernel, MATMUL_Y, item, rows.begin, columns.begin)};
        kernel->multiply(batch, part);
    }
}

static void run_slices(const void *self, const singa_arguments *arguments)
{
    const plain_kernel *kernel = self;
    parallel_for(kernel->base.device, kernel->batch.grid.slices, multiply_slice,
                 &(kernel_call){kernel, arguments});
}

static void multiply_loops(const matrix_batch *batch, piece part)
{
    int64_t b_step = batch_column_stride(batch, MATMUL_B);
    int64_t y_step = batch_column_stride(batch, MATMUL_Y);
    for (int64_t row = 0; row < part.rows; row++) {
        const double *a = (const double *)part.a + row * batch_row_stride(batch, MATMUL_A);
        double *y = (double *)part.y + row * batch_row_stride(batch, MATMUL_Y);
        for (int64_t column = 0; column < part.columns; column++)
            y[column * y_step] = 0;
        for (int64_t k = 0; k < batch->depth; k++) {
            double factor = a[k * batch_column_stride(batch, MATMUL_A)];
            const double *b = (const double *)part.b + k * batch_row_stride(batch, MATMUL_B);
            for (int64_t column = 0; column < part.columns; column++)
                y[column * y_step] += factor * b[column * b_step];
        }
    }
}

#ifdef HAVE_OPENBLAS
/* Debian builds OpenBLAS with buffers for this many threads, and past them it prints a warning. */
enum { MOST_CALLERS = 64 };

/* Loaded by the first product that needs it, since that takes milliseconds and megabytes. */
static struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    __typeof__(openblas_get_parallel) *get_parallel;
    __typeof__(openblas_get_num_threads) *get_threads;
    __typeof__(openblas_set_num_threads) *set_threads;
    bool is_loaded;
} blas;

static bool find_function(void *handle, const char *name, void *function)
{
    void *address = dlsym(handle, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

static void load_blas(void)
{
    void *handle = dlopen(OPENBLAS_NAME, RTLD_NOW | RTLD_LOCAL);
    blas.is_loaded = handle && find_function(handle, "cblas_sgemm", &blas.sgemm) &&
                     find_function(handle, "cblas_dgemm", &blas.dgemm) &&
                     find_function(handle, "openblas_get_parallel", &blas.get_parallel) &&
                     find_function(handle, "openblas_get_num_threads", &blas.get_threads) &&
                     find_function(handle, "openblas_set_num_threads", &blas.set_threads);
    if (blas.is_loaded)
        return;
    const char *reason = dlerror();
    cpu_host->log(SINGA_LOG_WARNING, "cpu: products are slower without OpenBLAS: %s",
                  reason ? reason : OPENBLAS_NAME);
}

static bool has_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_blas);
    return blas.is_loaded;
}

typedef struct blas_layout {
    bool by_rows;
    int leading; /* 0 if BLAS cannot express the strides */
} blas_layout;

static blas_layout layout_of(const matrix_batch *batch, int operand)
{
    int64_t rows = operand == MATMUL_B ? batch->depth : batch->rows;
    int64_t columns = operand == MATMUL_A ? batch->depth : batch->columns;
    int64_t row_stride = batch_row_stride(batch, operand);
    int64_t column_stride = batch_column_stride(batch, operand);
    int64_t leading = rows == 1 ? columns : row_stride;
    if (larger(larger(rows, columns), larger(row_stride, column_stride)) > INT_MAX)
        return (blas_layout){0};
    if ((columns == 1 || column_stride == 1) && leading >= columns)
        return (blas_layout){true, (int)leading};
    if ((rows == 1 || row_stride == 1) && column_stride >= rows)
        return (blas_layout){false, (int)column_stride};
    return (blas_layout){0};
}

static void multiply_blas(const matrix_batch *batch, piece part)
{
    blas_layout a = layout_of(batch, MATMUL_A);
    blas_layout b = layout_of(batch, MATMUL_B);
    blas_layout y = layout_of(batch, MATMUL_Y);
    CBLAS_ORDER order = y.by_rows ? CblasRowMajor : CblasColMajor;
    CBLAS_TRANSPOSE a_turn = a.by_rows == y.by_rows ? CblasNoTrans : CblasTrans;
    CBLAS_TRANSPOSE b_turn = b.by_rows == y.by_rows ? CblasNoTrans : CblasTrans;
    if (part.dtype == SINGA_FLOAT64)
        blas.dgemm(order, a_turn, b_turn, (int)part.rows, (int)part.columns, (int)batch->depth, 1,
                   part.a, a.leading, part.b, b.leading, 0, part.y, y.leading);
    else
        blas.sgemm(order, a_turn, b_turn, (int)part.rows, (int)part.columns, (int)batch->depth, 1,
                   part.a, a.leading, part.b, b.leading, 0, part.y, y.leading);
}

bool blas_can_read(const matrix_batch *batch)
{
    return layout_of(batch, MATMUL_A).leading && layout_of(batch, MATMUL_B).leading && has_blas();
}

/* The slices are the only parallelism. OpenBLAS's OpenMP flavour sees that by itself in a parallel
 * region, and outside one it follows the calling thread's count. */
static void run_with_openmp(const void *kernel, const singa_arguments *arguments)
{
#ifdef _OPENMP
    int threads = omp_get_max_threads();
    omp_set_num_threads(1);
    run_slices(kernel, arguments);
    omp_set_num_threads(threads);
#else
    run_slices(kernel, arguments);
#endif
}

/* The pthread flavour has one count for the whole process, and the serial one is not safe on two
 * threads at once. */
static void run_exclusively(const void *kernel, const singa_arguments *arguments)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    int threads = blas.get_threads();
    blas.set_threads(1);
    run_slices(kernel, arguments);
    blas.set_threads(threads);
    pthread_mutex_unlock(&turn);
}

static singa_status prepare_blas(const cpu_device *device, const singa_request *request,
                                 singa_prepared *prepared)
{
    if (!has_blas())
        return SINGA_ERROR_UNSUPPORTED;
    int flavour = blas.get_parallel();
    cpu_device limited = *device;
    limited.threads =
        flavour == OPENBLAS_SEQUENTIAL ? 1 : (int)smaller(device->threads, MOST_CALLERS);
    plain_kernel kernel = {.batch = batch_from(&limited, request, GRANULE, GRANULE),
                           .dtype = request->outputs[0]->dtype,
                           .multiply = multiply_blas};
    const matrix_batch *batch = &kernel.batch;
    if (!blas_can_read(batch) || !layout_of(batch, MATMUL_Y).leading)
        return SINGA_ERROR_UNSUPPORTED;
    return kernel_finish(device, prepared, "openblas",
                         flavour == OPENBLAS_OPENMP ? run_with_openmp : run_exclusively, &kernel,
                         sizeof kernel);
}
#else
bool blas_can_read(const matrix_batch *batch)
{
    (void)batch;
    return false;
}
#endif

singa_status prepare_plain_matmul(const cpu_device *device, const singa_request *request,
                                  singa_prepared *prepared)
{
    singa_dtype dtype = request->outputs[0]->dtype;
    if (dtype != singa_dtype_arithmetic(dtype) || has_epilogue(request))
        return SINGA_ERROR_UNSUPPORTED;
#ifdef HAVE_OPENBLAS
    singa_status status = prepare_blas(device, request, prepared);
    if (status != SINGA_ERROR_UNSUPPORTED)
        return status;
#endif
    if (dtype != SINGA_FLOAT64)
        return SINGA_ERROR_UNSUPPORTED;
    plain_kernel kernel = {.batch = batch_from(device, request, 1, GRANULE),
                           .dtype = dtype,
                           .multiply = multiply_loops};
    return kernel_finish(device, prepared, "loops", run_slices, &kernel, sizeof kernel);
}
