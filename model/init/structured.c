/* Orthogonal and identity weights, which are laid out on the host. */
#include "init.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static double dot(const double *first, const double *second, int64_t length)
{
    double sum = 0;
    for (int64_t index = 0; index < length; index++)
        sum += first[index] * second[index];
    return sum;
}

/* Modified Gram-Schmidt: the Q of the QR factorisation whose R has a positive diagonal, which is
 * uniform over the orthogonal matrices when the rows are Gaussian. */
static void orthonormalize(double *rows, int64_t count, int64_t length)
{
    for (double *row = rows; row < rows + count * length; row += length) {
        for (const double *done = rows; done < row; done += length) {
            double overlap = dot(row, done, length);
            for (int64_t index = 0; index < length; index++)
                row[index] -= overlap * done[index];
        }
        double norm = sqrt(dot(row, row, length));
        for (int64_t index = 0; index < length; index++)
            row[index] /= norm;
    }
}

void init_orthogonal(singa_scope *scope, singa_tensor *weight, const singa_init_options *options)
{
    int64_t count = singa_tensor_count(weight);
    int64_t rows = singa_tensor_size(weight, 0);
    int64_t columns = count / rows;
    singa_shape wide = SINGA_SHAPE(MIN(rows, columns), MAX(rows, columns));
    /* Tensors stay float32, since not every device has float64. */
    float *narrow = allocate(scope, count, sizeof *narrow);
    double *precise = allocate(scope, count, sizeof *precise);
    singa_mark mark = singa_scope_mark(scope);
    singa_read(scope, singa_randn(scope, SINGA_FLOAT32, wide), narrow, count * sizeof *narrow);
    if (narrow && precise && !failed(scope)) {
        for (int64_t index = 0; index < count; index++)
            precise[index] = narrow[index];
        orthonormalize(precise, wide.sizes[0], wide.sizes[1]);
        for (int64_t index = 0; index < count; index++)
            narrow[index] = (float)(options->gain * precise[index]);
    }
    singa_tensor *matrix = singa_tensor_from(scope, SINGA_FLOAT32, wide, narrow);
    if (rows > columns)
        matrix = singa_transpose(scope, matrix, 0, 1);
    init_store(scope, mark, weight, singa_reshape(scope, matrix, singa_tensor_shape(weight)));
    free(precise);
    free(narrow);
}

/* A convolution's ones sit at the centre of its kernel. */
void init_identity(singa_scope *scope, singa_tensor *weight, const singa_init_options *options)
{
    singa_shape shape = singa_tensor_shape(weight);
    float *values = allocate(scope, singa_tensor_count(weight), sizeof *values);
    for (int64_t row = 0; values && row < MIN(shape.sizes[0], shape.sizes[1]); row++) {
        int64_t position = row * shape.sizes[1] + row;
        for (int axis = 2; axis < shape.rank; axis++)
            position = position * shape.sizes[axis] + shape.sizes[axis] / 2;
        values[position] = (float)options->gain;
    }
    singa_mark mark = singa_scope_mark(scope);
    init_store(scope, mark, weight, singa_tensor_from(scope, SINGA_FLOAT32, shape, values));
    free(values);
}
