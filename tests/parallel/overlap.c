/* When a step's sums leave, as seen from between the model and IO libraries. */
#include "job.h"

#include <dlfcn.h>
#include <string.h>

enum { MOST_CALLS = 16 };

static struct {
    bool is_on;
    int count;
    int64_t products[MOST_CALLS]; /* that had run before each all-reduce */
} watch;

static int64_t products_so_far(void)
{
    int64_t calls = 0;
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        if (strcmp(row->op, "matmul") == 0 || strncmp(row->op, "conv", strlen("conv")) == 0)
            calls += row->calls;
    return calls;
}

singa_status singa_comm_all_reduce(singa_scope *own, singa_comm *comm, singa_tensor *tensor,
                                   singa_reduction reduction, singa_transfer **transfer)
{
    singa_status (*real)(singa_scope *, singa_comm *, singa_tensor *, singa_reduction,
                         singa_transfer **);
    *(void **)&real = dlsym(RTLD_NEXT, "singa_comm_all_reduce");
    if (watch.is_on && watch.count < MOST_CALLS)
        watch.products[watch.count++] = products_so_far();
    return real(own, comm, tensor, reduction, transfer);
}

/* The net has a convolution and three linear layers: four products forward, and seven backward. The
 * first bucket holds the last two layers' gradients. */
static void buckets_leave_during_the_backward_pass(void)
{
    enum { DENOMINATOR, LOSS, FIRST_BUCKET };
    singa_tensor *x = singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(4, 2, SIDE, SIDE));
    singa_tensor *y = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(4));
    struct run run = run_begin(plain_net, job_recipe());
    singa_train_step(scope, run.trainer, x, y);
    singa_profile_start(scope);
    watch.is_on = true;
    singa_train_step(scope, run.trainer, x, y);
    watch.is_on = false;
    singa_profile_stop(scope);
    CHECK_EQUAL(products_so_far(), 11);
    if (CHECK_EQUAL(watch.count, FIRST_BUCKET + 2)) {
        CHECK_EQUAL(watch.products[DENOMINATOR], 0);
        CHECK_EQUAL(watch.products[LOSS], 4);
        CHECK(watch.products[FIRST_BUCKET] <= 8);
    }
    run_end(run);
}

void test_overlap(void)
{
    RUN(buckets_leave_during_the_backward_pass);
}
