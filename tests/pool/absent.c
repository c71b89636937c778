/* A build without the pool's libraries. */
#include "../support/tap.h"

#include <singa/pool.h>

static void the_error_says_what_to_install(void)
{
    singa_scope *scope = singa_scope_create("none");
    CHECK(!singa_pool_create(scope, "pool", NULL));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "liblmdb-dev and libxxhash-dev");
    CHECK(!singa_pool_open(scope, "pool"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "liblmdb-dev and libxxhash-dev");
    singa_scope_destroy(scope);
}

int main(void)
{
    RUN(the_error_says_what_to_install);
    return tap_finish();
}
