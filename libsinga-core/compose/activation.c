/* Activations. A branch that is not taken still gets a gradient, of zero, so its argument is kept
 * where the slope is finite: zero times infinity would be NaN. */
#include "compose/compose.h"

typedef singa_tensor *formula(singa_scope *scope, singa_tensor *x, double constant);

static singa_tensor *activate(singa_scope *scope, const char *name, formula *compute,
                              singa_tensor *x, double constant)
{
    if (!check_tensor(scope, name, x))
        return NULL;
    singa_mark mark = singa_scope_mark(scope);
    return conclude(scope, mark, name, narrow(scope, compute(scope, widen(scope, x), constant), x));
}

static singa_tensor *leaky_relu(singa_scope *scope, singa_tensor *x, double slope)
{
    return WHERE(singa_gt(scope, x, NUMBER(0)), x, MUL(x, NUMBER(slope)));
}

singa_tensor *singa_leaky_relu(singa_scope *scope, singa_tensor *x, double slope)
{
    return activate(scope, "leaky_relu", leaky_relu, x, slope);
}

singa_tensor *singa_prelu(singa_scope *scope, singa_tensor *x, singa_tensor *weight)
{
    if (!check_tensor(scope, "prelu", x) || !check_tensor(scope, "prelu", weight))
        return NULL;
    int64_t slopes = singa_tensor_count(weight);
    if (rank_of(weight) > 1 || (slopes != 1 && (rank_of(x) < 2 || slopes != size_of(x, 1))))
        return refuse(scope, "prelu: the weight %s must hold one slope, or one a channel of %s",
                      SHAPE_TEXT(weight), SHAPE_TEXT(x));
    singa_mark mark = singa_scope_mark(scope);
    weight =
        slopes == 1 ? singa_reshape(scope, weight, SINGA_SCALAR_SHAPE) : along(scope, weight, x, 1);
    singa_tensor *positive = singa_gt(scope, x, NUMBER(0));
    singa_tensor *y = WHERE(positive, x, MUL(WHERE(positive, NUMBER(0), x), weight));
    return conclude(scope, mark, "prelu", narrow(scope, y, x));
}

static singa_tensor *elu(singa_scope *scope, singa_tensor *x, double alpha)
{
    singa_tensor *positive = singa_gt(scope, x, NUMBER(0));
    singa_tensor *curve = singa_expm1(scope, WHERE(positive, NUMBER(0), x));
    return WHERE(positive, x, MUL(curve, NUMBER(alpha)));
}

singa_tensor *singa_elu(singa_scope *scope, singa_tensor *x, double alpha)
{
    return activate(scope, "elu", elu, x, alpha);
}

/* With these two, a mean of 0 and a variance of 1 pass through unchanged. */
static const double selu_alpha = 1.6732632423543772848;
static const double selu_scale = 1.0507009873554804934;

static singa_tensor *selu(singa_scope *scope, singa_tensor *x, double alpha)
{
    return MUL(elu(scope, x, alpha), NUMBER(selu_scale));
}

singa_tensor *singa_selu(singa_scope *scope, singa_tensor *x)
{
    return activate(scope, "selu", selu, x, selu_alpha);
}

static const double hard_edge = 3;

/* Unlike a clamp, it is flat at the edges themselves. */
static singa_tensor *hard_sigmoid(singa_scope *scope, singa_tensor *x, double edge)
{
    singa_tensor *ramp = DIV(ADD(x, NUMBER(edge)), NUMBER(2 * edge));
    return WHERE(singa_le(scope, x, NUMBER(-edge)), NUMBER(0),
                 WHERE(singa_ge(scope, x, NUMBER(edge)), NUMBER(1), ramp));
}

singa_tensor *singa_hard_sigmoid(singa_scope *scope, singa_tensor *x)
{
    return activate(scope, "hard_sigmoid", hard_sigmoid, x, hard_edge);
}

static singa_tensor *hard_swish(singa_scope *scope, singa_tensor *x, double edge)
{
    return MUL(x, hard_sigmoid(scope, x, edge));
}

singa_tensor *singa_hard_swish(singa_scope *scope, singa_tensor *x)
{
    return activate(scope, "hard_swish", hard_swish, x, hard_edge);
}

/* PyTorch's: past it, log(1 + e^x) is taken to be x. */
static const double softplus_threshold = 20;

static singa_tensor *softplus(singa_scope *scope, singa_tensor *x, double threshold)
{
    singa_tensor *large = singa_gt(scope, x, NUMBER(threshold));
    return WHERE(large, x, singa_log1p(scope, singa_exp(scope, WHERE(large, NUMBER(0), x))));
}

singa_tensor *singa_softplus(singa_scope *scope, singa_tensor *x)
{
    return activate(scope, "softplus", softplus, x, softplus_threshold);
}

static singa_tensor *softsign(singa_scope *scope, singa_tensor *x, double one)
{
    return DIV(x, ADD(singa_abs(scope, x), NUMBER(one)));
}

singa_tensor *singa_softsign(singa_scope *scope, singa_tensor *x)
{
    return activate(scope, "softsign", softsign, x, 1);
}
