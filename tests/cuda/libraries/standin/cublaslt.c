/* A stand-in for cuBLASLt. It uses every liberty that the caller leaves it: TF32, partial sums in
 * the output's type, a ReLU that loses NaN, and kernels that need all the alignment promised. */
#include "standin.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { A, B, C, D, MATRICES };
/* Sums longer than this are split in two, which takes a workspace. */
enum { LONGEST_WHOLE_SUM = 32, SPLIT_BYTES = 1000 };

typedef struct layout {
    singa_dtype dtype;
    int64_t rows, columns, leading, batch_stride;
    int32_t batch_count;
} layout;

typedef struct operation {
    cublasComputeType_t compute;
    int32_t transposes[2];
    uint32_t epilogue;
    const void *bias;
} operation;

typedef struct preference {
    uint64_t workspace_bytes;
    uint32_t schemes;
    uint32_t alignments[MATRICES];
} preference;

typedef struct algorithm {
    preference granted;
    uintptr_t bias_alignment;
} algorithm;

const char *cublasLtGetStatusName(cublasStatus_t status)
{
    static const char *const names[] = {
        [CUBLAS_STATUS_NOT_INITIALIZED] = "CUBLAS_STATUS_NOT_INITIALIZED",
        [CUBLAS_STATUS_ALLOC_FAILED] = "CUBLAS_STATUS_ALLOC_FAILED",
        [CUBLAS_STATUS_INVALID_VALUE] = "CUBLAS_STATUS_INVALID_VALUE",
        [CUBLAS_STATUS_EXECUTION_FAILED] = "CUBLAS_STATUS_EXECUTION_FAILED",
        [CUBLAS_STATUS_NOT_SUPPORTED] = "CUBLAS_STATUS_NOT_SUPPORTED"};
    return names[status];
}

static cublasStatus_t create(void *result, const void *contents, size_t bytes)
{
    cublasStatus_t status = planted_failure();
    if (!status)
        *(void **)result = memcpy(new_object(bytes), contents, bytes);
    return status;
}

static cublasStatus_t destroy(void *object)
{
    free_object(object);
    return CUBLAS_STATUS_SUCCESS;
}

#define STORE(field, value, bytes) store(&(field), sizeof(field), value, bytes)
static cublasStatus_t store(void *field, size_t field_bytes, const void *value, size_t bytes)
{
    REQUIRE(bytes == field_bytes);
    memcpy(field, value, bytes);
    return planted_failure();
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    return create(lightHandle, "", 1);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle)
{
    return destroy(lightHandle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld)
{
    static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF};
    layout made = {SINGA_FLOAT32, (int64_t)rows, (int64_t)cols, ld, .batch_count = 1};
    while (types[made.dtype] != type)
        REQUIRE(++made.dtype <= SINGA_BFLOAT16);
    REQUIRE(rows <= INT32_MAX && cols <= INT32_MAX && ld >= made.rows);
    return create(matLayout, &made, sizeof made);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout)
{
    return destroy(matLayout);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes)
{
    layout *changed = (layout *)matLayout;
    if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
        return STORE(changed->batch_count, buf, sizeInBytes);
    REQUIRE(attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
    return STORE(changed->batch_stride, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType)
{
    REQUIRE(scaleType == (computeType == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F));
    operation made = {.compute = computeType, .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    return create(matmulDesc, &made, sizeof made);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc)
{
    return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes)
{
    operation *changed = (operation *)matmulDesc;
    if (attr == CUBLASLT_MATMUL_DESC_TRANSA || attr == CUBLASLT_MATMUL_DESC_TRANSB)
        return STORE(changed->transposes[attr == CUBLASLT_MATMUL_DESC_TRANSB], buf, sizeInBytes);
    if (attr == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return STORE(changed->epilogue, buf, sizeInBytes);
    REQUIRE(attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER);
    return STORE(changed->bias, buf, sizeInBytes);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    preference made = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}};
    return create(pref, &made, sizeof made);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref)
{
    return destroy(pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes)
{
    preference *changed = (preference *)pref;
    if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return STORE(changed->workspace_bytes, buf, sizeInBytes);
    if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
        return STORE(changed->schemes, buf, sizeInBytes);
    unsigned matrix = attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    REQUIRE(matrix < MATRICES);
    return STORE(changed->alignments[matrix], buf, sizeInBytes);
}

/* A side of op(A) or op(B): 0 for its rows, 1 for its columns. */
static int64_t side_of(const operation *wanted, const layout *const *layouts, int factor, int side)
{
    REQUIRE(wanted->transposes[factor] == CUBLAS_OP_N || wanted->transposes[factor] == CUBLAS_OP_T);
    return side == (wanted->transposes[factor] == CUBLAS_OP_T) ? layouts[factor]->rows
                                                               : layouts[factor]->columns;
}

static void check_product(const operation *wanted, const layout *const *layouts)
{
    singa_dtype dtype = layouts[A]->dtype;
    REQUIRE(layouts[B]->dtype == dtype && layouts[C]->dtype == layouts[D]->dtype);
    REQUIRE(layouts[D]->dtype == dtype || layouts[D]->dtype == singa_dtype_arithmetic(dtype));
    REQUIRE(wanted->compute == (dtype == SINGA_FLOAT64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
            (wanted->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && dtype == SINGA_FLOAT32));
    REQUIRE(side_of(wanted, layouts, A, 1) == side_of(wanted, layouts, B, 0));
    for (int index = C; index <= D; index++)
        REQUIRE(layouts[index]->rows == side_of(wanted, layouts, A, 0) &&
                layouts[index]->columns == side_of(wanted, layouts, B, 1));
    for (int index = A; index <= D; index++)
        REQUIRE(layouts[index]->batch_count == layouts[D]->batch_count);
    REQUIRE(layouts[D]->batch_count == 1 || layouts[D]->batch_stride > 0);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t pref, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount)
{
    const operation *wanted = (operation *)operationDesc;
    const layout *layouts[] = {(layout *)Adesc, (layout *)Bdesc, (layout *)Cdesc, (layout *)Ddesc};
    REQUIRE(lightHandle && requestedAlgoCount > 0);
    check_product(wanted, layouts);
    /* Any combination may lack a kernel. Here it is this one. */
    *returnAlgoCount =
        wanted->compute != CUBLAS_COMPUTE_64F || wanted->epilogue == CUBLASLT_EPILOGUE_DEFAULT;

    uintptr_t bias = (uintptr_t)wanted->bias | 256;
    algorithm chosen = {*(preference *)pref, bias & -bias};
    bool splits = side_of(wanted, layouts, A, 1) > LONGEST_WHOLE_SUM &&
                  chosen.granted.workspace_bytes >= SPLIT_BYTES;
    chosen.granted.workspace_bytes = splits ? SPLIT_BYTES : 0;
    heuristicResultsArray[0] =
        (cublasLtMatmulHeuristicResult_t){.workspaceSize = chosen.granted.workspace_bytes};
    memcpy(&heuristicResultsArray[0].algo, &chosen, sizeof chosen);
    return planted_failure();
}

static int64_t position_in(const layout *matrix, int64_t batch, int64_t row, int64_t column)
{
    return batch * matrix->batch_stride + column * matrix->leading + row;
}

/* One matrix of a factor, with each of its lines along the sum together. */
static double *read_factor(const operation *wanted, const layout *const *layouts, int factor,
                           const void *elements, int64_t batch)
{
    const layout *matrix = layouts[factor];
    bool sums_columns = (wanted->transposes[factor] == CUBLAS_OP_T) == (factor == A);
    double *values = new_object(matrix->rows * matrix->columns * sizeof(double));
    for (int64_t column = 0; column < matrix->columns; column++) {
        for (int64_t row = 0; row < matrix->rows; row++) {
            double value =
                read_real(elements, position_in(matrix, batch, row, column), matrix->dtype);
            values[sums_columns ? column * matrix->rows + row : row * matrix->columns + column] =
                wanted->compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? rounded_to_tf32(value) : value;
        }
    }
    return values;
}

static double sum_products(const algorithm *chosen, singa_dtype output, const double *a,
                           const double *b, int64_t depth)
{
    double parts[2] = {0, 0};
    for (int64_t index = 0; index < depth; index++)
        parts[index >= depth / 2] += a[index] * b[index];
    bool rounds = chosen->granted.workspace_bytes &&
                  chosen->granted.schemes & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    return (rounds ? rounded(parts[0], output) : parts[0]) + parts[1];
}

static double finish(const operation *wanted, double x, int64_t row, singa_dtype dtype)
{
    if (wanted->epilogue & CUBLASLT_EPILOGUE_BIAS)
        x += read_real(wanted->bias, row, dtype);
    if (wanted->epilogue & CUBLASLT_EPILOGUE_GELU)
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    return wanted->epilogue & CUBLASLT_EPILOGUE_RELU ? fmax(x, 0) : x;
}

/* A call's arguments, as they were when it was made. */
typedef struct product {
    operation wanted;
    layout layouts[MATRICES];
    algorithm chosen;
    double product_scale, addend_scale;
    const void *a, *b, *c;
    void *d;
} product;

static void multiply(const void *payload)
{
    const product *job = payload;
    const operation *wanted = &job->wanted;
    const layout *layouts[] = {&job->layouts[A], &job->layouts[B], &job->layouts[C],
                               &job->layouts[D]};
    singa_dtype output = layouts[D]->dtype;
    int64_t depth = side_of(wanted, layouts, A, 1);
    for (int64_t batch = 0; batch < layouts[D]->batch_count; batch++) {
        double *left = read_factor(wanted, layouts, A, job->a, batch);
        double *right = read_factor(wanted, layouts, B, job->b, batch);
        for (int64_t cell = 0; cell < layouts[D]->rows * layouts[D]->columns; cell++) {
            int64_t row = cell % layouts[D]->rows;
            int64_t column = cell / layouts[D]->rows;
            double x = job->product_scale * sum_products(&job->chosen, output, left + row * depth,
                                                         right + column * depth, depth);
            x = rounded(x, singa_dtype_arithmetic(output));
            if (job->addend_scale != 0)
                x += job->addend_scale *
                     read_real(job->c, position_in(layouts[C], batch, row, column), output);
            write_real(job->d, position_in(layouts[D], batch, row, column), output,
                       finish(wanted, rounded(x, singa_dtype_arithmetic(output)), row, output));
        }
        free_object(left);
        free_object(right);
    }
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t Adesc,
                              const void *b, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *c, cublasLtMatrixLayout_t Cdesc, void *d,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream)
{
    const operation *wanted = (operation *)computeDesc;
    const layout *layouts[] = {(layout *)Adesc, (layout *)Bdesc, (layout *)Cdesc, (layout *)Ddesc};
    const void *addresses[] = {a, b, c, d};
    algorithm chosen;
    memcpy(&chosen, algo, sizeof chosen);
    check_product(wanted, layouts);
    REQUIRE(lightHandle && (c != d || Cdesc == Ddesc));
    REQUIRE(workspaceSizeInBytes >= chosen.granted.workspace_bytes);
    REQUIRE(is_aligned(wanted->bias, chosen.bias_alignment));
    for (int index = A; index <= D; index++)
        REQUIRE(addresses[index] && is_aligned(addresses[index], chosen.granted.alignments[index]));
    begin_run(stream, workspace, chosen.granted.workspace_bytes);

    const void *bias = wanted->bias;
    singa_dtype output = layouts[D]->dtype;
    double product_scale = read_real(alpha, 0, singa_dtype_arithmetic(output));
    double addend_scale = read_real(beta, 0, singa_dtype_arithmetic(output));
    product job = {*wanted,
                   {*layouts[A], *layouts[B], *layouts[C], *layouts[D]},
                   chosen,
                   product_scale,
                   addend_scale,
                   a,
                   b,
                   c,
                   d};
    queue_run(stream, multiply, &job, sizeof job);
    /* No other thread may change the descriptor meanwhile. */
    REQUIRE(wanted->bias == bias);
    return planted_failure();
}
