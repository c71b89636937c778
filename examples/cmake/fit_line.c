/* Fits y = 3x + 1 by gradient descent, and prints the line that it found. */
#include <singa/singa.h>
#include <stdio.h>

enum { STEPS = 200 };

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *x = singa_arange(scope, SINGA_FLOAT32, -1, 1, 0.125);
    singa_tensor *y =
        singa_add(scope, singa_mul(scope, x, singa_scalar(scope, 3)), singa_scalar(scope, 1));

    singa_tensor *slope = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1));
    singa_tensor *offset = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1));
    singa_set_requires_grad(scope, slope, true);
    singa_set_requires_grad(scope, offset, true);

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "sgd";
    recipe.rate = 0.2;
    singa_tensor *parameters[] = {slope, offset};
    singa_optimizer *optimizer = singa_optimizer_from_tensors(scope, parameters, 2, &recipe);
    for (int step = 0; step < STEPS; step++) {
        singa_mark mark = singa_scope_mark(scope);
        singa_tensor *line = singa_add(scope, singa_mul(scope, x, slope), offset);
        singa_backward(scope, singa_mse_loss(scope, line, y, NULL));
        singa_optimizer_step(scope, optimizer);
        singa_scope_unwind(scope, mark, NULL);
    }
    singa_optimizer_destroy(optimizer);
    printf("y = %.2f x + %.2f\n", singa_item(scope, slope), singa_item(scope, offset));

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
