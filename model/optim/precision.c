/* The table of precisions, and the loss scale that keeps float16 gradients in range. */
#include "optim.h"
#include "support.h"

/* Bounds from which the scale can always come back, as it could not from 0 or infinity. */
static const double least_scale = 0x1p-64;
static const double greatest_scale = 0x1p64;

struct precision {
    const char *name;
    singa_dtype dtype;
    bool allows_tf32;
};

static const struct precision precisions[] = {
    {"f32", SINGA_FLOAT32, false},
    {"tf32", SINGA_FLOAT32, true},
    {"bf16", SINGA_BFLOAT16, false},
    {"f16", SINGA_FLOAT16, false},
};

const struct catalog precision_catalog = CATALOG("precision", precisions);

singa_dtype precision_dtype(singa_scope *scope, const singa_recipe *recipe)
{
    const struct precision *precision = catalog_find(scope, &precision_catalog, recipe->precision);
    return precision ? precision->dtype : SINGA_FLOAT32;
}

bool precision_allows_tf32(singa_scope *scope, const singa_recipe *recipe)
{
    const struct precision *precision = catalog_find(scope, &precision_catalog, recipe->precision);
    return precision && precision->allows_tf32;
}

static const struct precision transfers[] = {
    {"f32", SINGA_FLOAT32, false},
    {"f16", SINGA_FLOAT16, false},
    {"bf16", SINGA_BFLOAT16, false},
};

const struct catalog transfer_catalog = CATALOG("transfer type", transfers);

singa_dtype transfer_dtype(singa_scope *scope, const singa_recipe *recipe)
{
    const struct precision *transfer = catalog_find(scope, &transfer_catalog, recipe->transfer);
    return transfer ? transfer->dtype : SINGA_FLOAT32;
}

/* x - x is 0 for a finite x, and NaN for any other. */
singa_tensor *is_not_finite(singa_scope *scope, singa_tensor *x)
{
    return singa_ne(scope, singa_sub(scope, x, x), singa_scalar(scope, 0));
}

void assign_unless(singa_scope *scope, singa_tensor *destination, singa_tensor *source,
                   singa_tensor *skip)
{
    singa_assign(scope, destination, skip ? singa_where(scope, skip, destination, source) : source);
}

/* bfloat16 has float32's range, and needs no scale. */
struct scaler scaler_create(singa_scope *scope, const singa_recipe *recipe)
{
    struct scaler scaler = {0};
    if (precision_dtype(scope, recipe) == SINGA_FLOAT16) {
        scaler.scale =
            singa_retain(singa_full(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE, recipe->loss_scale));
        scaler.good_steps = singa_retain(singa_zeros(scope, SINGA_INT64, SINGA_SCALAR_SHAPE));
    }
    return scaler;
}

void scaler_update(singa_scope *scope, const singa_recipe *recipe, struct scaler scaler,
                   singa_tensor *overflow, singa_tensor *skip)
{
    singa_tensor *good = singa_add(scope, scaler.good_steps, singa_scalar(scope, 1));
    singa_tensor *grows = singa_ge(scope, good, singa_scalar(scope, (double)recipe->growth_steps));
    good =
        singa_where(scope, singa_logical_or(scope, overflow, grows), singa_scalar(scope, 0), good);

    singa_tensor *two = singa_scalar(scope, 2);
    singa_tensor *lower =
        singa_maximum(scope, singa_div(scope, scaler.scale, two), singa_scalar(scope, least_scale));
    singa_tensor *higher = singa_minimum(scope, singa_mul(scope, scaler.scale, two),
                                         singa_scalar(scope, greatest_scale));
    singa_tensor *scale =
        singa_where(scope, overflow, lower, singa_where(scope, grows, higher, scaler.scale));
    assign_unless(scope, scaler.scale, scale, skip);
    assign_unless(scope, scaler.good_steps, good, skip);
}
