/* From whole numbers to vectors. */
#include "compose/compose.h"

singa_tensor *singa_embedding(singa_scope *scope, singa_tensor *indices, singa_tensor *weight,
                              int64_t padding_index)
{
    if (!check_tensor(scope, "embedding", indices) || !check_tensor(scope, "embedding", weight))
        return NULL;
    if (rank_of(weight) != 2 || rank_of(indices) == SINGA_MAX_RANK)
        return refuse(scope, "embedding: cannot look %s up in %s; the weight must be a matrix",
                      SHAPE_TEXT(indices), SHAPE_TEXT(weight));
    if (padding_index >= size_of(weight, 0))
        return refuse(scope, "embedding: the padding index %" PRId64 " is no row of %s",
                      padding_index, SHAPE_TEXT(weight));
    singa_shape shape = shape_of(indices);
    shape.sizes[shape.rank++] = size_of(weight, 1);

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *index = singa_flatten(scope, indices, 0);
    singa_tensor *rows = singa_index_select(scope, weight, 0, index);
    if (padding_index >= 0) {
        singa_tensor *is_padding = singa_eq(scope, index, NUMBER(padding_index));
        rows = WHERE(singa_unsqueeze(scope, is_padding, 1), singa_detach(scope, rows), rows);
    }
    return conclude(scope, mark, "embedding", singa_reshape(scope, rows, shape));
}
