/* A user's program on all three libraries. Saves the gradient of a sum of squares, loads it again
 * and prints it. */
#include <singa/singa.h>

#include <stdio.h>

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *x = singa_arange(scope, SINGA_FLOAT32, 1, 4, 1);
    singa_set_requires_grad(scope, x, true);
    singa_backward(scope, singa_sum(scope, singa_mul(scope, x, x), SINGA_ALL_AXES, false));
    singa_save_npy(scope, "gradient.npy", singa_grad(x));

    float values[3] = {0};
    singa_archive *archive = singa_archive_open(scope, "gradient.npy");
    singa_tensor *loaded = singa_archive_load(scope, archive, NULL);
    singa_status status = singa_read(scope, loaded, values, sizeof values);
    if (status == SINGA_OK)
        printf("%g %g %g\n", values[0], values[1], values[2]);
    else
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_archive_close(archive);
    singa_scope_destroy(scope);
    return status != SINGA_OK;
}
