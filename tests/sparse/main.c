/* Files of sparse tensors. Under a launcher, only the tests that share a file among ranks run. */
#include "sparse.h"

singa_scope *scope;

int main(void)
{
    singa_set_threads(3);
    scope = singa_scope_create(NULL);
    singa_comm *comm = singa_comm_open(scope, NULL);
    enter_scratch_folder();
    if (singa_comm_size(comm) == 1) {
        run_forms();
        run_writing();
    }
    run_random(comm);
    bool has_closed = singa_comm_close(scope, comm) == SINGA_OK;
    singa_scope_destroy(scope);
    return tap_finish() || !has_closed;
}
