/* A restricted Boltzmann machine learns a few patterns of bits by contrastive divergence, and then
 * repairs damaged copies of them. */
#include <singa/singa.h>
#include <stdio.h>

enum { VISIBLE = 64, HIDDEN = 16, PATTERNS = 4, BATCH = 64, STEPS = 300 };
enum { WEIGHT, VISIBLE_BIAS, HIDDEN_BIAS, PARAMETERS };

/* Copies of the patterns, with a tenth of their bits flipped. */
static singa_tensor *damage(singa_scope *scope, singa_tensor *clean)
{
    singa_tensor *flips = singa_bernoulli(scope, singa_full_like(scope, clean, 0.1));
    return singa_abs(scope, singa_sub(scope, clean, flips));
}

/* One step of Gibbs sampling: draws h from p(h | v), and returns p(v | h). */
static singa_tensor *reconstruct(singa_scope *scope, singa_tensor **rbm, singa_tensor *visible)
{
    singa_tensor *up = singa_linear(scope, visible, rbm[WEIGHT], rbm[HIDDEN_BIAS]);
    singa_tensor *hidden = singa_bernoulli(scope, singa_sigmoid(scope, up));
    singa_tensor *down = singa_matmul(scope, hidden, rbm[WEIGHT]);
    return singa_sigmoid(scope, singa_add(scope, down, rbm[VISIBLE_BIAS]));
}

/* The mean of F(v) = -v . a - sum(softplus(W v + b)). */
static singa_tensor *free_energy(singa_scope *scope, singa_tensor **rbm, singa_tensor *visible)
{
    singa_tensor *up = singa_linear(scope, visible, rbm[WEIGHT], rbm[HIDDEN_BIAS]);
    singa_tensor *hidden = singa_sum(scope, singa_softplus(scope, up), SINGA_AXES(1), false);
    singa_tensor *sum = singa_add(scope, hidden, singa_matmul(scope, visible, rbm[VISIBLE_BIAS]));
    return singa_neg(scope, singa_mean(scope, sum, SINGA_ALL_AXES, false));
}

/* Lowers the energy of the data, and raises that of the machine's own samples. */
static void train(singa_scope *scope, singa_tensor **rbm, singa_tensor *clean)
{
    for (int index = 0; index < PARAMETERS; index++)
        singa_set_requires_grad(scope, rbm[index], true);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.rate = 0.1;
    singa_optimizer *optimizer = singa_optimizer_from_tensors(scope, rbm, PARAMETERS, &recipe);
    for (int step = 0; step < STEPS; step++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_set_grad_enabled(scope, false);
        singa_tensor *data = damage(scope, clean);
        singa_tensor *dream = singa_bernoulli(scope, reconstruct(scope, rbm, data));
        singa_set_grad_enabled(scope, true);
        singa_backward(
            scope, singa_sub(scope, free_energy(scope, rbm, data), free_energy(scope, rbm, dream)));
        singa_optimizer_step(scope, optimizer);
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_optimizer_destroy(optimizer);
}

static double wrong_share(singa_scope *scope, singa_tensor *bits, singa_tensor *clean)
{
    return singa_item(scope, singa_l1_loss(scope, singa_round(scope, bits), clean, NULL));
}

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *coins = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(PATTERNS, VISIBLE), 0.5);
    singa_tensor *clean =
        singa_tile(scope, singa_bernoulli(scope, coins), SINGA_SHAPE(BATCH / PATTERNS, 1));
    singa_tensor *rbm[PARAMETERS] = {
        [WEIGHT] = singa_normal(scope, SINGA_FLOAT32, SINGA_SHAPE(HIDDEN, VISIBLE), 0, 0.1),
        [VISIBLE_BIAS] = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(VISIBLE)),
        [HIDDEN_BIAS] = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(HIDDEN)),
    };
    train(scope, rbm, clean);

    singa_tensor *damaged = damage(scope, clean);
    printf("wrong bits before %.3f\n", wrong_share(scope, damaged, clean));
    printf("wrong bits after %.3f\n", wrong_share(scope, reconstruct(scope, rbm, damaged), clean));

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
