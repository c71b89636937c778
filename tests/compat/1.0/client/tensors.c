/* Ops, gradients, plans and collectives. */
#include "client.h"

#include <math.h>

static void use_ops(void)
{
    singa_tensor *x = counting(SINGA_SHAPE(2, 3));
    EXPECT(singa_tensor_shape(x).sizes[1] == 3 && singa_tensor_dtype(x) == SINGA_FLOAT32);
    EXPECT_VALUES(singa_matmul(scope, x, singa_transpose(scope, x, 0, 1)), 14, 32, 32, 77);
    EXPECT_VALUES(singa_sum(scope, x, SINGA_AXES(-1), false), 6, 15);
    EXPECT_VALUES(singa_mean(scope, x, SINGA_ALL_AXES, true), 3.5);
    EXPECT_VALUES(singa_slice(scope, x, 1, 0, 3, 2), 1, 3, 4, 6);
    EXPECT_VALUES(singa_index_select(scope, x, 1, INTEGERS(SINGA_SHAPE(1), 2)), 3, 6);
    EXPECT_VALUES(singa_sort(scope, x, 1, true, NULL), 3, 2, 1, 6, 5, 4);
    EXPECT_VALUES(
        singa_where(scope, singa_gt(scope, x, singa_scalar(scope, 4)), x, singa_neg(scope, x)), -1,
        -2, -3, -4, 5, 6);
    EXPECT_VALUES(singa_resize(scope, counting(SINGA_SHAPE(1, 1, 2)), SINGA_SHAPE(3),
                               SINGA_RESIZE_LINEAR_ALIGNED),
                  1, 1.5, 2);

    singa_sparse sparse = singa_sparse_coo(scope, SINGA_SHAPE(1, 2), (const int64_t[]){0, 1},
                                           FLOATS(SINGA_SHAPE(1), 2));
    EXPECT_VALUES(singa_sparse_matmul(scope, singa_sparse_to_csr(scope, sparse), x), 8, 10, 12);

    singa_scan_parameters scan = {SINGA_REDUCE_SUM, 1, true, true};
    singa_tensor *sums = NULL;
    singa_call call = {sizeof call, SINGA_OP_SCAN, &scan, sizeof scan, 1, 1,
                       &x,          &sums,         false, NULL};
    singa_apply(scope, &call);
    EXPECT_VALUES(sums, 5, 3, 0, 11, 6, 0);

    singa_place place = {.size = sizeof place};
    singa_tensor_place(scope, x, false, &place);
    EXPECT(place.in_host_memory && place.is_row_major);

    bool is_refused =
        !singa_matmul(scope, x, x) && singa_scope_status(scope) == SINGA_ERROR_ARGUMENT;
    singa_scope_clear_error(scope);
    EXPECT(is_refused);
}

static void use_options_of_ops(void)
{
    singa_tensor *image = counting(SINGA_SHAPE(1, 1, 3, 3));
    singa_tensor *ones = singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 1, 2, 2), 1);
    singa_conv_options conv = SINGA_CONV_DEFAULTS;
    conv.stride[0] = conv.stride[1] = 2;
    conv.same = true;
    EXPECT_VALUES(singa_conv2d(scope, image, ones, NULL, &conv), 12, 9, 15, 9);

    singa_pooling_options pooling = SINGA_POOLING_DEFAULTS;
    pooling.padding[0] = pooling.padding[1] = 1;
    pooling.count_padding = false;
    EXPECT_VALUES(singa_avg_pool2d(scope, image, &pooling), 1, 2.5, 5.5, 7);

    singa_tensor *column = FLOATS(SINGA_SHAPE(2, 1), 1, 5);
    singa_batch_norm_options norm = SINGA_BATCH_NORM_DEFAULTS;
    norm.epsilon = 12;
    norm.training = true;
    EXPECT_VALUES(singa_batch_norm(scope, column, NULL, NULL, NULL, NULL, &norm), -0.5, 0.5);

    singa_tensor *zeros = singa_full_like(scope, column, 0);
    singa_attention_options attention = SINGA_ATTENTION_DEFAULTS;
    attention.causal = true;
    EXPECT_VALUES(singa_attention(scope, zeros, zeros, column, &attention), 1, 3);

    singa_tensor *one = FLOATS(SINGA_SHAPE(1, 1), 1);
    singa_recurrent_options recurrent = SINGA_RECURRENT_DEFAULTS;
    recurrent.cell = SINGA_CELL_RELU;
    recurrent.lengths = INTEGERS(SINGA_SHAPE(1), 2);
    EXPECT_VALUES(
        singa_recurrent(scope, counting(SINGA_SHAPE(3, 1, 1)), one, one, NULL, &recurrent), 1, 3,
        0);

    singa_loss_options loss = SINGA_LOSS_DEFAULTS;
    loss.reduction = SINGA_LOSS_NONE;
    loss.margin = 3;
    EXPECT_VALUES(singa_huber_loss(scope, column, zeros, NULL), 2.5);
    EXPECT_VALUES(singa_margin_ranking_loss(scope, column, zeros, singa_exp(scope, zeros), &loss),
                  2, 0);
}

static void triple(singa_scope *inner, void *user, singa_tensor *gradient,
                   singa_tensor *const *inputs, singa_tensor *result, singa_tensor **gradients)
{
    (void)user;
    (void)inputs;
    (void)result;
    gradients[0] = singa_mul(inner, gradient, singa_scalar(inner, 3));
}

static void use_gradients(void)
{
    singa_tensor *x = counting(SINGA_SHAPE(2));
    singa_set_requires_grad(scope, x, true);
    singa_tensor *square = singa_mul(scope, x, x);
    singa_tensor *tripled = singa_with_gradient(scope, square, &square, 1, triple, NULL);
    singa_backward(scope, singa_sum(scope, tripled, SINGA_ALL_AXES, false));
    EXPECT_VALUES(singa_grad(x), 6, 12);
}

static void count_run(singa_scope *inner, void *user)
{
    (void)inner;
    ++*(int *)user;
}

static void use_plans(void)
{
    int runs = 0;
    singa_hook hook = {sizeof hook, count_run, NULL, &runs, false};
    singa_tensor *state = counting(SINGA_SHAPE(2));
    singa_plan_options options = SINGA_PLAN_DEFAULTS;
    options.poison = true;
    singa_recording_begin(scope);
    singa_assign(scope, state, singa_add(scope, state, state));
    singa_run_hook(scope, &hook, state);
    singa_plan *plan = singa_recording_end(scope, &options);
    singa_profile_start(scope);
    singa_replay(scope, plan);
    singa_replay(scope, plan);
    singa_profile_stop(scope);
    const singa_profile_row *row = singa_profile_at(scope, 0);
    EXPECT(row && row->calls == 2 && strcmp(row->plugin, singa_scope_backend(scope)) == 0);
    EXPECT(runs == 2 && singa_plan_statistic(plan, SINGA_PLAN_KERNELS) > 0);
    EXPECT_VALUES(state, 4, 8);
    singa_plan_destroy(plan);
}

static void use_a_world_of_one(void)
{
    singa_comm_options options = SINGA_COMM_DEFAULTS;
    options.device_collectives = false;
    singa_comm *comm = singa_comm_open(scope, &options);
    singa_tensor *gathered = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(2));
    singa_transfer *transfer;
    singa_comm_all_gather(scope, comm, gathered, counting(SINGA_SHAPE(2)), &transfer);
    singa_transfer_wait(scope, transfer);
    EXPECT_VALUES(gathered, 1, 2);
    EXPECT(singa_comm_size(comm) == 1);
    singa_comm_close(scope, comm);
}

static void use_metrics(void)
{
    singa_metrics_options options = SINGA_METRICS_DEFAULTS;
    options.auc_rows = 3;
    singa_metrics *metrics = singa_metrics_for_classes(scope, 2, &options);
    singa_metrics_add(scope, metrics, FLOATS(SINGA_SHAPE(3, 2), 2, 0, 1, 0, 0, 1),
                      INTEGERS(SINGA_SHAPE(3), 0, 1, 1));
    EXPECT_NEAR(singa_metrics_recall(scope, metrics, SINGA_AVERAGE_MACRO), 0.75);
    EXPECT_NEAR(singa_metrics_auc(scope, metrics, 1), 1);
    EXPECT_VALUES(singa_metrics_confusion(scope, metrics), 1, 0, 1, 1);
    singa_metrics_destroy(metrics);
}

/* The outer product of (1, 2) and (3, 4). */
static void use_a_decomposition(void)
{
    singa_cpd_options options = SINGA_CPD_DEFAULTS;
    options.rank = 1;
    options.nonnegative = true;
    singa_cpd *cpd = singa_cpd_from_dense(scope, FLOATS(SINGA_SHAPE(2, 2), 3, 4, 6, 8), &options);
    EXPECT_NEAR(singa_cpd_run(scope, cpd, NULL, NULL), 1);
    EXPECT(singa_cpd_get_report(cpd)->converged && singa_cpd_get_report(cpd)->nonzeros == 4);
    EXPECT_VALUES(singa_cpd_weights(scope, cpd), 5 * sqrt(5));
    EXPECT_VALUES(singa_cpd_factor(scope, cpd, 1, NULL), 0.6, 0.8);
    singa_cpd_destroy(cpd);
}

void use_tensors(void)
{
    use_ops();
    use_options_of_ops();
    use_gradients();
    use_plans();
    use_a_world_of_one();
    use_metrics();
    use_a_decomposition();
}
