/* Attention split into heads, over whole sequences or over a cache of keys and values. */
#include "heads.h"

#include <inttypes.h>

void check_heads(singa_scope *scope, const struct heads *heads)
{
    if (heads->width % heads->count != 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "\"heads\" is %" PRId64 ", which must divide the \"width\" of %" PRId64,
                   heads->count, heads->width);
}

/* [B, L, width] -> [B, heads, L, width / heads] */
static singa_tensor *split_heads(singa_scope *scope, const struct heads *heads, singa_tensor *x)
{
    singa_shape shape = SINGA_SHAPE(singa_tensor_size(x, 0), singa_tensor_size(x, 1), heads->count,
                                    heads->width / heads->count);
    return singa_transpose(scope, singa_reshape(scope, x, shape), 1, 2);
}

singa_tensor *attend(singa_scope *scope, const struct heads *heads,
                     singa_tensor *const projected[PROJECTIONS], singa_tensor *mask,
                     singa_mode mode)
{
    singa_tensor *split[PROJECTIONS];
    for (int part = QUERY; part < PROJECTIONS; part++)
        split[part] = split_heads(scope, heads, projected[part]);
    singa_attention_options options = SINGA_ATTENTION_DEFAULTS;
    options.mask = mask;
    options.causal = heads->causal;
    options.dropout = mode == SINGA_TRAINING ? heads->dropout : 0;
    singa_tensor *y = singa_attention(scope, split[QUERY], split[KEY], split[VALUE], &options);
    return singa_reshape(scope, singa_transpose(scope, y, 1, 2),
                         singa_tensor_shape(projected[QUERY]));
}

/* Writes a row [1, 1, width] into a cache [1, context, width] in place, and returns the cache. */
static singa_tensor *remember(singa_scope *scope, struct memory *memory, int kind,
                              singa_tensor *row)
{
    singa_shape shape = SINGA_SHAPE(1, memory->context, singa_tensor_size(row, 2));
    if (!memory->kept[kind])
        memory->kept[kind] = singa_retain(singa_zeros(scope, singa_tensor_dtype(row), shape));
    singa_tensor *cache = memory->kept[kind];
    singa_tensor *index = singa_expand(scope, memory->position, singa_tensor_shape(row));
    singa_scatter_parameters scatter = {.axis = 1};
    singa_call call = {.size = sizeof call,
                       .op = SINGA_OP_SCATTER,
                       .parameters = &scatter,
                       .parameter_size = sizeof scatter,
                       .inputs = (singa_tensor *[]){cache, index, row},
                       .input_count = 3,
                       .outputs = &cache,
                       .output_count = 1};
    singa_apply(scope, &call);
    return cache;
}

singa_tensor *attend_packed(singa_scope *scope, const struct heads *heads, singa_tensor *packed,
                            singa_tensor *mask, singa_mode mode, struct memory *memory)
{
    /* Consecutive slices, since autograd then joins their gradients with no zero fill. */
    singa_tensor *projected[PROJECTIONS];
    for (int part = QUERY; part < PROJECTIONS; part++)
        projected[part] =
            singa_slice(scope, packed, -1, part * heads->width, (part + 1) * heads->width, 1);
    if (!memory)
        return attend(scope, heads, projected, mask, mode);

    /* A mask follows the position from replay to replay, which a causal diagonal cannot. */
    projected[KEY] = remember(scope, memory, 0, projected[KEY]);
    projected[VALUE] = remember(scope, memory, 1, projected[VALUE]);
    singa_tensor *slots = singa_arange(scope, SINGA_INT64, 0, (double)memory->context, 1);
    struct heads masked = {.width = heads->width, .count = heads->count};
    return attend(scope, &masked, projected, singa_le(scope, slots, memory->position), mode);
}
