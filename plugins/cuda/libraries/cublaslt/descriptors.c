/* Loads cuBLASLt, and turns a product's description into its descriptors. */
#include "descriptors.h"

#define SONAME_OF(major) "libcublasLt.so." LIBRARY_STRING(major)

/* What NVIDIA recommends for Hopper, which wants the most. Only what is used is reserved. */
static const uint64_t most_workspace_bytes = 32 << 20;

static const cudaDataType data_types[] = {[SINGA_FLOAT32] = CUDA_R_32F,
                                          [SINGA_FLOAT64] = CUDA_R_64F,
                                          [SINGA_FLOAT16] = CUDA_R_16F,
                                          [SINGA_BFLOAT16] = CUDA_R_16BF};

typedef struct setting {
    int attribute;
    const void *value;
    size_t bytes;
} setting;

#define SETTING(attribute, type, value) ((setting){attribute, &(type){value}, sizeof(type)})

bool cublaslt_load(cublaslt_api *api, library_reason *reason)
{
    static const char *const names[] = {CUBLASLT_FUNCTIONS(LIBRARY_NAME) NULL};
    return library_load(SONAME_OF(CUBLAS_VER_MAJOR), names, api, reason);
}

cublasStatus_t set_product_bias(const cublaslt_api *api, const product_descriptors *made,
                                const void *bias)
{
    return api->cublasLtMatmulDescSetAttribute(made->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                               &bias, sizeof bias);
}

static cublasLtEpilogue_t epilogue_kind(const product *described)
{
    if (described->bias.area == NOWHERE)
        return described->has_gelu ? CUBLASLT_EPILOGUE_GELU : CUBLASLT_EPILOGUE_DEFAULT;
    return described->has_gelu ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
}

static cublasOperation_t operation_on(const matrix *factor)
{
    return factor->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static cublasStatus_t create_operation(const cublaslt_api *api, const product *described,
                                       product_descriptors *made)
{
    const matrix *matrices = described->matrices;
    bool is_double = matrices[MATRIX_A].dtype == SINGA_FLOAT64;
    cublasComputeType_t compute =
        described->allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    if (is_double)
        compute = CUBLAS_COMPUTE_64F;
    const setting settings[] = {
        SETTING(CUBLASLT_MATMUL_DESC_TRANSA, int32_t, operation_on(&matrices[MATRIX_A])),
        SETTING(CUBLASLT_MATMUL_DESC_TRANSB, int32_t, operation_on(&matrices[MATRIX_B])),
        SETTING(CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, epilogue_kind(described)),
    };
    cublasStatus_t status = api->cublasLtMatmulDescCreate(&made->operation, compute,
                                                          is_double ? CUDA_R_64F : CUDA_R_32F);
    for (const setting *next = settings; !status && next < settings + LENGTH(settings); next++)
        status = api->cublasLtMatmulDescSetAttribute(made->operation, next->attribute, next->value,
                                                     next->bytes);
    /* The heuristic reads the bias's alignment from this address, and nothing from behind it. */
    if (!status && described->bias.area != NOWHERE)
        status = set_product_bias(api, made, (const void *)VECTOR_BYTES);
    return status;
}

static cublasStatus_t create_layout(const cublaslt_api *api, const matrix *described,
                                    int32_t batch_count, cublasLtMatrixLayout_t *layout)
{
    const setting settings[] = {
        SETTING(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, batch_count),
        SETTING(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, described->batch_stride),
    };
    cublasStatus_t status =
        api->cublasLtMatrixLayoutCreate(layout, data_types[described->dtype], described->rows,
                                        described->columns, described->leading);
    for (const setting *next = settings; !status && next < settings + LENGTH(settings); next++)
        status = api->cublasLtMatrixLayoutSetAttribute(*layout, next->attribute, next->value,
                                                       next->bytes);
    return status;
}

static cublasStatus_t create_preference(const cublaslt_api *api, const matrix *matrices,
                                        cublasLtMatmulPreference_t *preference)
{
    const setting settings[] = {
        SETTING(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, most_workspace_bytes),
        /* The other schemes for a split sum round its parts to the output's type. */
        SETTING(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE),
        SETTING(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32_t, matrices[MATRIX_A].alignment),
        SETTING(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32_t, matrices[MATRIX_B].alignment),
        SETTING(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32_t, matrices[MATRIX_C].alignment),
        SETTING(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, matrices[MATRIX_D].alignment),
    };
    cublasStatus_t status = api->cublasLtMatmulPreferenceCreate(preference);
    for (const setting *next = settings; !status && next < settings + LENGTH(settings); next++)
        status = api->cublasLtMatmulPreferenceSetAttribute(*preference, next->attribute,
                                                           next->value, next->bytes);
    return status;
}

cublasStatus_t create_product_descriptors(const cublaslt_api *api, const product *described,
                                          product_descriptors *made)
{
    const matrix *matrices = described->matrices;
    bool in_place = matrices[MATRIX_C].place.area != IN_INPUTS;
    cublasStatus_t status = create_operation(api, described, made);
    for (int index = MATRIX_D; !status && index >= MATRIX_A; index--) {
        if (index == MATRIX_C && in_place)
            made->layouts[MATRIX_C] = made->layouts[MATRIX_D];
        else
            status =
                create_layout(api, &matrices[index], described->batch_count, &made->layouts[index]);
    }
    return status ? status : create_preference(api, matrices, &made->preference);
}

/* Destroying frees host memory, and has no documented failure. */
void destroy_product_descriptors(const cublaslt_api *api, product_descriptors *made)
{
    if (made->layouts[MATRIX_C] == made->layouts[MATRIX_D])
        made->layouts[MATRIX_C] = NULL;
    if (made->preference)
        api->cublasLtMatmulPreferenceDestroy(made->preference);
    for (int index = 0; index < MATRIX_COUNT; index++)
        if (made->layouts[index])
            api->cublasLtMatrixLayoutDestroy(made->layouts[index]);
    if (made->operation)
        api->cublasLtMatmulDescDestroy(made->operation);
    *made = (product_descriptors){0};
}
