/* Initial values for tensors, written in place. */
#include "init.h"
#include "support.h"

#include <singa/autograd.h>

singa_status init_store(singa_scope *scope, singa_mark mark, singa_tensor *tensor,
                        singa_tensor *values)
{
    bool enabled = singa_set_grad_enabled(scope, false);
    singa_assign(scope, tensor, values);
    singa_set_grad_enabled(scope, enabled);
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}

singa_status singa_init_constant(singa_scope *scope, singa_tensor *tensor, double value)
{
    if (!tensor)
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    return init_store(scope, mark, tensor,
                      singa_full(scope, singa_tensor_dtype(tensor), SINGA_SCALAR_SHAPE, value));
}

/* Stores offset + scale * draw. */
static singa_status store_random(singa_scope *scope, singa_tensor *tensor,
                                 singa_tensor *(*draw)(singa_scope *, singa_dtype, singa_shape),
                                 double offset, double scale)
{
    if (!tensor)
        return singa_scope_status(scope);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *unit = draw(scope, SINGA_FLOAT32, singa_tensor_shape(tensor));
    singa_tensor *spread = singa_mul(scope, unit, singa_scalar(scope, scale));
    return init_store(scope, mark, tensor, singa_add(scope, spread, singa_scalar(scope, offset)));
}

singa_status singa_init_uniform(singa_scope *scope, singa_tensor *tensor, double low, double high)
{
    return store_random(scope, tensor, singa_rand, low, high - low);
}

singa_status singa_init_normal(singa_scope *scope, singa_tensor *tensor, double mean,
                               double deviation)
{
    return store_random(scope, tensor, singa_randn, mean, deviation);
}
