/* cuBLASLt's functions, and the descriptors of one product. */
#ifndef SINGA_CUDA_CUBLASLT_DESCRIPTORS_H
#define SINGA_CUDA_CUBLASLT_DESCRIPTORS_H

#include "../libraries.h"
#include "product.h"

#include <cublasLt.h>

#define CUBLASLT_FUNCTIONS(X)                                                                      \
    X(cublasLtCreate)                                                                              \
    X(cublasLtDestroy)                                                                             \
    X(cublasLtGetStatusName)                                                                       \
    X(cublasLtMatmul)                                                                              \
    X(cublasLtMatmulAlgoGetHeuristic)                                                              \
    X(cublasLtMatmulDescCreate)                                                                    \
    X(cublasLtMatmulDescDestroy)                                                                   \
    X(cublasLtMatmulDescSetAttribute)                                                              \
    X(cublasLtMatmulPreferenceCreate)                                                              \
    X(cublasLtMatmulPreferenceDestroy)                                                             \
    X(cublasLtMatmulPreferenceSetAttribute)                                                        \
    X(cublasLtMatrixLayoutCreate)                                                                  \
    X(cublasLtMatrixLayoutDestroy)                                                                 \
    X(cublasLtMatrixLayoutSetAttribute)

typedef struct cublaslt_api {
    CUBLASLT_FUNCTIONS(LIBRARY_FIELD)
} cublaslt_api;

bool cublaslt_load(cublaslt_api *api, library_reason *reason);

typedef struct product_descriptors {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[MATRIX_COUNT]; /* in place, C's is D's */
    cublasLtMatmulPreference_t preference;
} product_descriptors;

/* Starts from zeros. Even after a failure, the descriptors need destroying. */
cublasStatus_t create_product_descriptors(const cublaslt_api *api, const product *described,
                                          product_descriptors *made);
void destroy_product_descriptors(const cublaslt_api *api, product_descriptors *made);

cublasStatus_t set_product_bias(const cublaslt_api *api, const product_descriptors *made,
                                const void *bias);

#endif
