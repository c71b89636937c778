/* A MATMUL in cuBLASLt's terms: D = gelu(op(A) op(B) + C + bias), on column-major matrices. */
#ifndef SINGA_CUDA_PRODUCT_H
#define SINGA_CUDA_PRODUCT_H

#include "../staging.h"

typedef struct matrix {
    place place;
    singa_dtype dtype;
    bool transposed; /* the sizes are those in memory, before that */
    int64_t rows;
    int64_t columns;
    int64_t leading;
    int64_t batch_stride;
    uint32_t alignment; /* in bytes, of every column of every matrix of the batch */
} matrix;

enum { MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_D, MATRIX_COUNT };

typedef struct product {
    /* Unless it accumulates, C is D. */
    matrix matrices[MATRIX_COUNT];
    int32_t batch_count;
    bool accumulates;
    bool allow_tf32;
    bool has_gelu;
    place bias; /* one element for each row of D */
} product;

/* Returns NULL, or why the request cannot be divided in that way. */
const char *describe_product(const singa_request *request, division way, product *described,
                             staging *staged);

#endif
