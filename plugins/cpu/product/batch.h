/* The operands of MATMUL as a batch of matrices, shared out among threads. */
#ifndef SINGA_CPU_BATCH_H
#define SINGA_CPU_BATCH_H

#include "work.h"

/* The inputs keep their numbers, and y follows them. */
enum { MATMUL_A = 0, MATMUL_B = 1, MATMUL_Y = SINGA_INPUT_GATE + 1, MATMUL_OPERANDS };
enum { AXIS_ITEMS, AXIS_ROWS, AXIS_COLUMNS };

typedef struct matrix_batch {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    int leading; /* how many axes come before the matrices */
    int64_t shape[SINGA_MAX_RANK];
    int64_t strides[MATMUL_OPERANDS][SINGA_MAX_RANK]; /* all 0 for an absent operand */
    work_grid grid;
    bool splits_depth; /* there is one item, and the grid's first axis is the depth instead */
} matrix_batch;

/* Threads get rows and columns in multiples of the two granules. */
matrix_batch batch_from(const cpu_device *device, const singa_request *request, int64_t row_granule,
                        int64_t column_granule);

/* Lets the threads of a batch of one divide its depth too, if that is the better cut. */
void batch_split_depth(const cpu_device *device, matrix_batch *batch);

/* Where an item's matrix starts, in elements. */
int64_t batch_offset(const matrix_batch *batch, int operand, int64_t item);

static inline int64_t batch_row_stride(const matrix_batch *batch, int operand)
{
    return batch->strides[operand][batch->leading];
}

static inline int64_t batch_column_stride(const matrix_batch *batch, int operand)
{
    return batch->strides[operand][batch->leading + 1];
}

/* MATMUL without an epilogue, by OpenBLAS or, in float64, by plain loops. */
cpu_prepare prepare_plain_matmul;
/* Whether OpenBLAS is there and can read this request's a and b. */
bool blas_can_read(const matrix_batch *batch);

#endif
