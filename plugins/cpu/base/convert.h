/* Copies a matrix between any two dtypes and layouts, on the calling thread. */
#ifndef SINGA_CPU_CONVERT_H
#define SINGA_CPU_CONVERT_H

#include "cpu.h"

/* Where a matrix is. Strides count elements. */
typedef struct strided {
    void *data;
    singa_dtype dtype;
    int64_t row_stride;
    int64_t column_stride;
} strided;

static inline void *element_at(const void *data, singa_dtype dtype, int64_t offset)
{
    return (char *)data + offset * (int64_t)singa_dtype_size(dtype);
}

static inline strided packed_rows(const void *data, singa_dtype dtype, int64_t columns)
{
    return (strided){(void *)data, dtype, columns, 1};
}

static inline strided submatrix(strided matrix, int64_t row, int64_t column)
{
    int64_t offset = row * matrix.row_stride + column * matrix.column_stride;
    matrix.data = element_at(matrix.data, matrix.dtype, offset);
    return matrix;
}

static inline bool is_packed(const strided *matrix, int64_t rows, int64_t columns)
{
    return (columns == 1 || matrix->column_stride == 1) &&
           (rows == 1 || matrix->row_stride == columns);
}

/* Converts as COPY does. The two must not overlap. */
void convert_matrix(const cpu_device *device, strided to, strided from, int64_t rows,
                    int64_t columns);

/* The same for consecutive elements. */
void convert_elements(const cpu_device *device, void *to, singa_dtype to_dtype, const void *from,
                      singa_dtype from_dtype, int64_t count);

#endif
