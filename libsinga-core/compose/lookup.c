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

singa_tensor *singa_one_hot(singa_scope *scope, singa_tensor *labels, int64_t classes)
{
    singa_mark mark = singa_scope_mark(scope);
    labels = as_index(scope, "one_hot", labels);
    if (!labels)
        return NULL;
    singa_tensor *outside = singa_logical_or(scope, singa_lt(scope, labels, NUMBER(0)),
                                             singa_ge(scope, labels, NUMBER(classes)));
    if (classes < 1 || is_ever_true(scope, outside))
        refuse(scope, "the labels %s are not all among %" PRId64 " classes", SHAPE_TEXT(labels),
               classes);
    /* In a replay, it is the scatter that reports a bad label. */
    singa_tensor *index = singa_unsqueeze(scope, labels, -1);
    singa_shape shape = singa_tensor_shape(index);
    if (index)
        shape.sizes[shape.rank - 1] = classes;
    singa_tensor *zeros = singa_zeros(scope, SINGA_INT64, shape);
    return conclude(scope, mark, "one_hot", singa_scatter(scope, zeros, -1, index, NUMBER(1)));
}
