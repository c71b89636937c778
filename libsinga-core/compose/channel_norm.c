/* Norms across the channels of x [N, C, ...]. */
#include "compose/compose.h"

static bool check_channels(singa_scope *scope, const char *name, const singa_tensor *x)
{
    if (check_tensor(scope, name, x) && rank_of(x) < 2)
        refuse(scope, "%s: the input %s must be [N, C, ...]", name, SHAPE_TEXT(x));
    return !scope_failed(scope);
}

static singa_tensor *channel_vector(singa_scope *scope, const char *role, singa_tensor *vector,
                                    const singa_tensor *x)
{
    if (rank_of(vector) != 1 || size_of(vector, 0) != size_of(x, 1))
        return refuse(scope, "the %s %s must hold one value a channel of %s", role,
                      SHAPE_TEXT(vector), SHAPE_TEXT(x));
    return along(scope, vector, x, 1);
}

singa_tensor *singa_group_norm(singa_scope *scope, singa_tensor *x, int64_t groups,
                               singa_tensor *weight, singa_tensor *bias, double epsilon)
{
    if (!check_channels(scope, "group_norm", x))
        return NULL;
    if (groups < 1 || size_of(x, 1) % groups != 0)
        return refuse(scope, "group_norm: the channels of %s do not make %" PRId64 " equal groups",
                      SHAPE_TEXT(x), groups);
    singa_shape group = shape_of(x);
    group.sizes[0] = 1;
    group.sizes[1] /= groups;

    singa_mark mark = singa_scope_mark(scope);
    singa_shape grouped = SINGA_SHAPE(size_of(x, 0), groups, shape_count(&group));
    singa_tensor *y = singa_reshape(scope, widen(scope, x), grouped);
    y = singa_reshape(scope, singa_layer_norm(scope, y, 1, NULL, NULL, epsilon), shape_of(x));
    if (weight)
        y = MUL(y, channel_vector(scope, "weight", weight, x));
    if (bias)
        y = ADD(y, channel_vector(scope, "bias", bias, x));
    return conclude(scope, mark, "group_norm", narrow(scope, y, x));
}

static singa_tensor *sum_of_neighbours(singa_scope *scope, singa_tensor *x, int64_t size)
{
    int64_t channels = singa_tensor_size(x, 1);
    int64_t before = size / 2 < channels ? size / 2 : channels;
    int64_t after = (size - 1) / 2 < channels ? (size - 1) / 2 : channels;
    singa_tensor *padded = singa_pad(scope, singa_transpose(scope, x, 1, -1),
                                     (const int64_t[]){before, after}, 2, SINGA_PAD_CONSTANT, 0);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *sum = singa_slice(scope, padded, -1, 0, channels, 1);
    for (int64_t shift = 1; shift <= before + after; shift++) {
        sum = ADD(sum, singa_slice(scope, padded, -1, shift, shift + channels, 1));
        sum = singa_scope_unwind(scope, mark, sum);
    }
    return singa_transpose(scope, sum, 1, -1);
}

singa_tensor *singa_local_response_norm(singa_scope *scope, singa_tensor *x, int64_t size,
                                        double alpha, double beta, double k)
{
    if (!check_channels(scope, "local_response_norm", x))
        return NULL;
    if (size < 1)
        return refuse(scope, "local_response_norm: the size is %" PRId64 ", but must be positive",
                      size);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *wide = widen(scope, x);
    singa_tensor *energy = sum_of_neighbours(scope, MUL(wide, wide), size);
    singa_tensor *base = ADD(MUL(energy, NUMBER(alpha / (double)size)), NUMBER(k));
    singa_tensor *y = MUL(wide, singa_pow(scope, base, NUMBER(-beta)));
    return conclude(scope, mark, "local_response_norm", narrow(scope, y, x));
}
