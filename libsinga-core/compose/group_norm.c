/* Group normalisation of x [N, C, ...], as a layer norm over each group. */
#include "compose/compose.h"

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
    if (!check_tensor(scope, "group_norm", x))
        return NULL;
    if (rank_of(x) < 2)
        return refuse(scope, "group_norm: the input %s must be [N, C, ...]", SHAPE_TEXT(x));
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
