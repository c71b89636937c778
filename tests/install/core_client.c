/* A user's program on the core alone. Prints its backend and a sum, then the plugins in reach. */
#include <singa/ops.h>

#include <stdio.h>

static void print_path(void *user, const singa_backend_info *info)
{
    (void)user;
    printf("%s\n", info->path);
}

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *x = singa_arange(scope, SINGA_FLOAT32, 1, 5, 1);
    double squares = singa_item(scope, singa_matmul(scope, x, x));
    singa_status status = singa_scope_status(scope);
    if (status == SINGA_OK)
        printf("%s %g\n", singa_scope_backend(scope), squares);
    else
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return status != SINGA_OK || singa_list_backends(print_path, NULL) != SINGA_OK;
}
