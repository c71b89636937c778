/* Sparse tensors. One is a small value that names ordinary tensors, which the scope owns: pass and
 * copy it freely. Entries may come in any order, and those at one position add up. After an error
 * the tensors are NULL. Gradients flow through `values`. */
#ifndef SINGA_SPARSE_H
#define SINGA_SPARSE_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

/* With Z entries, as coordinates (COO) or as a matrix in compressed rows (CSR). The shape's product
 * may be past what an integer holds. */
typedef struct singa_sparse {
    singa_shape shape;
    singa_tensor *offsets; /* COO: NULL. CSR: int64 [rows + 1], where each row's entries start */
    singa_tensor *indices; /* COO: int64 [rank, Z]. CSR: int64 [Z], the columns */
    singa_tensor *values;  /* [Z] */
} singa_sparse;

/* These check and copy the host's arrays, which are laid out as above, and share `values`. */
SINGA_API singa_sparse singa_sparse_coo(singa_scope *scope, singa_shape shape,
                                        const int64_t *indices, singa_tensor *values);
SINGA_API singa_sparse singa_sparse_csr(singa_scope *scope, singa_shape shape,
                                        const int64_t *offsets, const int64_t *columns,
                                        singa_tensor *values);

/* These two give COO, in row-major order and with one entry a position. How many there are depends
 * on the data, so they cannot be recorded. */
SINGA_API singa_sparse singa_sparse_from_dense(singa_scope *scope, singa_tensor *x);
SINGA_API singa_sparse singa_sparse_coalesce(singa_scope *scope, singa_sparse x);

SINGA_API singa_tensor *singa_sparse_to_dense(singa_scope *scope, singa_sparse x);
SINGA_API singa_sparse singa_sparse_to_coo(singa_scope *scope, singa_sparse x);
SINGA_API singa_sparse singa_sparse_to_csr(singa_scope *scope, singa_sparse x);
/* Of a matrix. Gives COO, whose memory does not grow with the number of rows. */
SINGA_API singa_sparse singa_sparse_transpose(singa_scope *scope, singa_sparse x);

/* a [M, K], b [K, N] or [K] -> [M, N] or [M]. A COO matrix is converted on each call. */
SINGA_API singa_tensor *singa_sparse_matmul(singa_scope *scope, singa_sparse a, singa_tensor *b);

/* singa_retain and singa_release, for each of its tensors. */
SINGA_API singa_sparse singa_sparse_retain(singa_sparse x);
SINGA_API void singa_sparse_release(singa_sparse x);

SINGA_END_DECLARATIONS

#endif
