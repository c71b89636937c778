/* A decomposition on all the ranks of a job, against the same on each rank alone. */
#include "plain.h"

#include <math.h>

static singa_comm *comm;
static int own_rank;
static int ranks;

static singa_cpd *shared_cpd(array x, bool is_dense, singa_cpd_options options)
{
    options.comm = comm;
    if (!is_dense)
        return until_the_end(
            singa_cpd_from_sparse(scope, sparse_part(x, own_rank, ranks), &options));
    int64_t height = x.shape.sizes[0];
    singa_tensor *slab = singa_slice(scope, dense_of(x), 0, height * own_rank / ranks,
                                     height * (own_rank + 1) / ranks, 1);
    return until_the_end(singa_cpd_from_dense(scope, slab, &options));
}

static void check_alike(singa_cpd *alone, singa_cpd *shared, double tolerance)
{
    CHECK_NEAR(singa_cpd_run(scope, shared, NULL, NULL), singa_cpd_run(scope, alone, NULL, NULL),
               tolerance);
    model expected = model_of(alone);
    model found = model_of(shared);
    CHECK_EQUAL(singa_cpd_get_report(shared)->nonzeros, singa_cpd_get_report(alone)->nonzeros);
    for (int mode = 0; own_rank == 0 && mode < found.shape.rank; mode++)
        for (int64_t at = 0; at < found.shape.sizes[mode] * found.rank; at++)
            if (!CHECK_NEAR(found.factors[mode][at], expected.factors[mode][at], tolerance))
                return;
}

static void one_seed_gives_the_same_factors(void)
{
    const array tensors[] = {array_random(SINGA_SHAPE(40, 30, 9), 0.02, 0),
                             array_random(SINGA_SHAPE(2, 9, 8, 7), 0.4, 0)};
    for (int form = 0; form < 8; form++) {
        singa_cpd_options options = fixed_run(3, 3);
        options.nonnegative = form / 4;
        options.dtype = form % 3 ? SINGA_FLOAT64 : SINGA_FLOAT32;
        array x = tensors[form / 2 % 2];
        check_alike(cpd_of(x, form % 2, &options), shared_cpd(x, form % 2, options),
                    form % 3 ? 1e-10 : 1e-3);
    }
}

static void a_rank_may_have_no_entries(void)
{
    array x = array_zeros(SINGA_SHAPE(3, 4, 5));
    x.values[37] = 2;
    singa_cpd_options options = fixed_run(1, 2);
    check_alike(cpd_of(x, false, &options), shared_cpd(x, false, options), 1e-7);
}

static void repeats_on_different_ranks_are_summed(void)
{
    array x = array_random(SINGA_SHAPE(8, 7, 6), 0.3, 0);
    singa_cpd_options options = fixed_run(2, 2);
    options.comm = comm;
    singa_cpd *shared = cpd_of(x, false, &options);
    for (int64_t at = 0; at < x.count; at++)
        x.values[at] *= ranks;
    options.comm = NULL;
    check_alike(cpd_of(x, false, &options), shared, 1e-10);
    const singa_cpd_report *report = singa_cpd_get_report(shared);
    CHECK_EQUAL(report->duplicates, (ranks - 1) * report->nonzeros);
}

static int64_t bytes_held(singa_sparse x, const singa_cpd_options *options, singa_cpd **cpd)
{
    int64_t before = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    *cpd = until_the_end(singa_cpd_from_sparse(scope, x, options));
    return singa_scope_statistic(scope, SINGA_BYTES_IN_USE) - before;
}

/* All of a banded tensor starts on rank 0. Only the rows near a cut are needed twice. */
static void ranks_hold_and_send_only_their_share(void)
{
    enum { SIZE = 6000, BAND = 4, COUNT = SIZE * BAND, RANK = 4 };
    int64_t *indices = borrow(COUNT, 3 * sizeof *indices);
    for (int64_t entry = 0; entry < COUNT; entry++)
        for (int64_t mode = 0; mode < 3; mode++)
            indices[mode * COUNT + entry] = entry / BAND + mode * (entry % BAND);
    singa_shape shape = SINGA_SHAPE(SIZE, SIZE + BAND, SIZE + 2 * BAND);
    singa_sparse whole = singa_sparse_coo(scope, shape, indices,
                                          singa_full(scope, SINGA_FLOAT64, SINGA_SHAPE(COUNT), 1));
    singa_sparse nothing =
        singa_sparse_coo(scope, shape, indices, singa_empty(scope, SINGA_FLOAT64, SINGA_SHAPE(0)));
    singa_cpd_options options = fixed_run(RANK, 1);
    singa_cpd *alone;
    singa_cpd *shared;
    int64_t all_bytes = bytes_held(whole, &options, &alone);
    options.comm = comm;
    int64_t own_bytes = bytes_held(own_rank == 0 ? whole : nothing, &options, &shared);
    CHECK_NEAR((double)own_bytes / (double)all_bytes, 1.0 / ranks, 0.1);

    int64_t sent = singa_comm_bytes_sent(comm);
    double fit = singa_cpd_run(scope, shared, NULL, NULL);
    sent = singa_comm_bytes_sent(comm) - sent;
    CHECK_THAT(sent < SIZE * RANK * (int64_t)sizeof(double) / 10, "%d bytes sent", (int)sent);
    CHECK_NEAR(fit, singa_cpd_run(scope, alone, NULL, NULL), 1e-12);
}

static bool last_rank_stops(void *unused, const singa_cpd_report *report)
{
    (void)unused;
    return own_rank < ranks - 1 || report->iterations != 2;
}

static void checkpoints_serve_any_number_of_ranks(void)
{
    array x = array_random(SINGA_SHAPE(30, 20, 9), 0.03, 0);
    singa_cpd_options options = fixed_run(3, 4);
    singa_cpd *stopped = shared_cpd(x, false, options);
    singa_cpd *resumed = shared_cpd(x, false, options);
    singa_cpd_run(scope, stopped, last_rank_stops, NULL);
    singa_save_cpd(scope, scratch_path(), stopped);
    if (!CHECK(singa_load_cpd(scope, scratch_path(), resumed)))
        return;
    CHECK_EQUAL(singa_cpd_get_report(resumed)->iterations, 2);
    CHECK(singa_cpd_run(scope, resumed, NULL, NULL) == singa_cpd_run(scope, stopped, NULL, NULL));
    model expected = model_of(stopped);
    model found = model_of(resumed);
    CHECK(models_are_identical(&expected, &found));

    singa_cpd *alone = cpd_of(x, false, &options);
    CHECK(singa_load_cpd(scope, scratch_path(), alone) == (own_rank == 0));
    check_alike(alone, resumed, 1e-10);
}

static void one_ranks_error_reaches_all(void)
{
    array x = array_random(SINGA_SHAPE(6, 5, 4), 1, 0);
    CHECK(!shared_cpd(x, false, fixed_run(own_rank == 1 ? 3 : 2, 1)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "rank 1: its options or shape are not those of rank 0");
    x.values[x.count - 1] = INFINITY;
    CHECK(!shared_cpd(x, false, fixed_run(2, 1)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "has the value inf");
    CHECK(!shared_cpd(x, true, fixed_run(2, 1)));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "element at [5, 4, 3] is inf");
}

void run_on_ranks(singa_comm *job)
{
    comm = job;
    own_rank = singa_comm_rank(comm);
    ranks = singa_comm_size(comm);
    RUN_TIDILY(one_seed_gives_the_same_factors);
    RUN_TIDILY(a_rank_may_have_no_entries);
    RUN_TIDILY(repeats_on_different_ranks_are_summed);
    RUN_TIDILY(ranks_hold_and_send_only_their_share);
    RUN_TIDILY(checkpoints_serve_any_number_of_ranks);
    RUN_TIDILY(one_ranks_error_reaches_all);
}
