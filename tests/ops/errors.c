/* Bad calls give a status and a message that names the op and the cause, and the scope lives on. */
#include "refusals.h"

#include <singa/nn.h>
#include <string.h>

static void mismatched_shapes_are_named(void)
{
    CHECK_REFUSED(singa_add(scope, ZEROS(2, 3), ZEROS(4)), "add", "[2, 3]", "[4]");
    CHECK_REFUSED(singa_where(scope, VECTOR(SINGA_BOOL, 0, 1), ZEROS(3), ZEROS(1)), "where", "[2]",
                  "[3]");
    CHECK_REFUSED(singa_matmul(scope, ZEROS(2, 3), ZEROS(4, 5)), "matmul", "[2, 3]", "[4, 5]");
    CHECK_REFUSED(singa_matmul(scope, ZEROS(2, 1, 3), ZEROS(5, 3, 1)), "matmul", "[2, 1, 3]",
                  "[5, 3, 1]");
    CHECK_REFUSED(singa_matmul(scope, ZEROS(3), ZEROS(4)), "matmul", "[3]", "[4]");
    CHECK_REFUSED(singa_linear(scope, ZEROS(2, 3), ZEROS(5, 4), NULL), "linear", "[2, 3]",
                  "[5, 4]");
    CHECK_REFUSED(singa_linear(scope, ZEROS(2, 3), ZEROS(5, 3), ZEROS(4)), "linear", "[4]");
    CHECK_REFUSED(singa_conv2d(scope, ZEROS(1, 3, 8, 8), ZEROS(4, 2, 3, 3), NULL, NULL), "conv",
                  "[1, 3, 8, 8]", "[4, 2, 3, 3]");
    CHECK_REFUSED(singa_conv2d(scope, ZEROS(1, 3, 8, 8), ZEROS(4, 3, 3, 3), ZEROS(5), NULL), "conv",
                  "[5]");
    CHECK_REFUSED(singa_conv2d(scope, ZEROS(8, 8), ZEROS(4, 3, 3, 3), NULL, NULL), "conv",
                  "[8, 8]");
    CHECK_REFUSED(singa_batch_norm(scope, ZEROS(2, 3), ZEROS(4), ZEROS(4), NULL, NULL, NULL),
                  "batch_norm", "[2, 3]", "[4]");
    CHECK_REFUSED(singa_cross_entropy(scope, ZEROS(2, 3), VECTOR(SINGA_INT64, 0, 0, 0)),
                  "cross_entropy", "[2, 3]", "[3]");
    CHECK_REFUSED(singa_gather(scope, ZEROS(2, 3), 0, VECTOR(SINGA_INT64, 0)), "gather", "2 axes",
                  "[1]");
    CHECK_REFUSED(singa_scatter(scope, ZEROS(5), 0, VECTOR(SINGA_INT64, 0, 1), ZEROS(1)), "scatter",
                  "[2]", "[1]");
    singa_assign(scope, ZEROS(3), ZEROS(2, 3));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "assign", "[3]", "[2, 3]");
}

static void impossible_views_are_named(void)
{
    CHECK_REFUSED(singa_reshape(scope, ZEROS(2, 3), SINGA_SHAPE(4, 2)), "reshape", "[2, 3]",
                  "[4, 2]");
    CHECK_REFUSED(singa_reshape(scope, ZEROS(2, 3), SINGA_SHAPE(4, -1)), "reshape", "[2, 3]");
    CHECK_REFUSED(singa_reshape(scope, ZEROS(2, 3), SINGA_SHAPE(-1, -1)), "reshape", "[-1, -1]");
    CHECK_REFUSED(singa_reshape(scope, ZEROS(0, 3), SINGA_SHAPE(0, -1)), "reshape", "[0, 3]");
    CHECK_REFUSED(singa_expand(scope, ZEROS(2, 3), SINGA_SHAPE(4, 3)), "expand", "[2, 3]",
                  "[4, 3]");
    CHECK_REFUSED(singa_permute(scope, ZEROS(2, 3), SINGA_AXES(0, 0)), "permute", "twice");
    CHECK_REFUSED(singa_permute(scope, ZEROS(2, 3), SINGA_AXES(0)), "permute", "[2, 3]");
    CHECK_REFUSED(singa_slice(scope, ZEROS(5), 0, 0, 5, 0), "slice", "step");
    CHECK_REFUSED(singa_select(scope, ZEROS(2, 3), 1, 3), "select", "[2, 3]");
    CHECK_REFUSED(singa_select(scope, ZEROS(2, 3), 1, -4), "select", "-4");
    CHECK_REFUSED(singa_unsqueeze(scope, ZEROS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), 0), "unsqueeze",
                  "cannot gain an axis");
    singa_assign(scope, singa_expand(scope, ZEROS(1), SINGA_SHAPE(3)), ZEROS(3));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "assign", "[3]");
}

static void axes_out_of_range_are_named(void)
{
    singa_tensor *x = ZEROS(2, 3);
    CHECK_REFUSED(singa_sum(scope, x, SINGA_AXES(7), false), "sum", "axis 7", "[2, 3]");
    CHECK_REFUSED(singa_mean(scope, x, SINGA_AXES(1, -1), false), "mean", "axis");
    CHECK_REFUSED(singa_argmax(scope, x, -3, false), "argmax", "axis -3", "[2, 3]");
    CHECK_REFUSED(singa_cumsum(scope, x, 2), "cumsum", "axis 2", "[2, 3]");
    CHECK_REFUSED(singa_sort(scope, x, 2, false, NULL), "sort", "axis 2", "[2, 3]");
    CHECK_REFUSED(singa_softmax(scope, x, 2), "softmax", "axis 2", "[2, 3]");
    CHECK_REFUSED(singa_transpose(scope, x, 0, 2), "transpose", "axis 2", "[2, 3]");
}

static void wrong_dtypes_are_named(void)
{
    singa_tensor *wide = singa_zeros(scope, SINGA_FLOAT64, SINGA_SHAPE(2, 2));
    CHECK_REFUSED(singa_matmul(scope, ZEROS(2, 2), wide), "matmul", "float32", "float64");
    CHECK_REFUSED(singa_softmax(scope, VECTOR(SINGA_INT32, 1), 0), "softmax", "int32");
    CHECK_REFUSED(singa_gather(scope, ZEROS(2), 0, ZEROS(2)), "gather", "float32");
    CHECK_REFUSED(singa_cross_entropy(scope, wide, ZEROS(2)), "cross_entropy", "float32");
    CHECK_REFUSED(singa_rand(scope, SINGA_INT64, SINGA_SHAPE(2)), "rand", "int64");
    CHECK_REFUSED(singa_zeros(scope, (singa_dtype)99, SINGA_SHAPE(2)), "dtype");
}

static void bad_options_are_named(void)
{
    singa_tensor *x = ZEROS(1, 4, 5, 5);
    singa_conv_options conv = SINGA_CONV_DEFAULTS;
    conv.stride[1] = 0;
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(2, 4, 3, 3), NULL, &conv), "conv", "stride");
    conv.same = true;
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(2, 4, 3, 3), NULL, &conv), "conv", "stride");
    conv = SINGA_CONV_DEFAULTS;
    conv.groups = 3;
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(3, 1, 3, 3), NULL, &conv), "conv", "group");
    conv.groups = 0;
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(2, 4, 3, 3), NULL, &conv), "conv", "group");
    conv = SINGA_CONV_DEFAULTS;
    conv.padding[0] = INT64_MAX;
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(2, 4, 3, 3), NULL, &conv), "conv", "pad");
    CHECK_REFUSED(singa_conv2d(scope, x, ZEROS(2, 4, 6, 6), NULL, NULL), "conv", "[1, 4, 5, 5]");

    singa_pooling_options pool = SINGA_POOLING_DEFAULTS;
    pool.padding[0] = 2;
    CHECK_REFUSED(singa_max_pool2d(scope, x, &pool), "pool", "pad");
    pool = SINGA_POOLING_DEFAULTS;
    pool.kernel[0] = 0;
    CHECK_REFUSED(singa_avg_pool2d(scope, x, &pool), "pool", "kernel");
    CHECK_REFUSED(singa_batch_norm(scope, x, NULL, NULL, NULL, NULL, NULL), "batch_norm",
                  "running");
    CHECK_REFUSED(singa_dropout(scope, x, 1.5), "dropout", "1.5");
    CHECK_REFUSED(singa_dropout(scope, x, NAN), "dropout", "nan");
    CHECK_REFUSED(singa_arange(scope, SINGA_INT64, 0, 5, 0), "arange", "step");
}

static void a_shape_whose_product_overflows_is_refused(void)
{
    const int64_t large = INT64_C(1) << 32;
    CHECK_REFUSED(ZEROS(large, large), "[4294967296, 4294967296]");
    CHECK_REFUSED(ZEROS(large << 30), "[4611686018427387904]");
    CHECK_REFUSED(ZEROS(2, -3), "[2, -3]");
    CHECK_REFUSED(singa_expand(scope, ZEROS(1), SINGA_SHAPE(large, large)), "expand",
                  "[4294967296, 4294967296]");
    CHECK_REFUSED(singa_reshape(scope, ZEROS(0), SINGA_SHAPE(large, large)), "reshape",
                  "[4294967296, 4294967296]");
    singa_tensor *column = singa_expand(scope, ZEROS(1), SINGA_SHAPE(large, 1));
    singa_tensor *row = singa_transpose(scope, column, 0, 1);
    CHECK_REFUSED(singa_mul(scope, column, row), "mul", "[4294967296, 4294967296]");
    CHECK_REFUSED(singa_matmul(scope, column, row), "matmul", "[4294967296, 4294967296]");
    CHECK_REFUSED(singa_arange(scope, SINGA_FLOAT32, 0, 1e30, 1), "arange");
}

/* AddressSanitizer would otherwise end the process at a request that it cannot meet. */
SINGA_API const char *__asan_default_options(void); /* NOLINT(*-reserved-identifier) */
const char *__asan_default_options(void)            /* NOLINT(*-reserved-identifier) */
{
    return "allocator_may_return_null=1";
}

/* More than any address space, so that no system can promise it. */
static void a_failed_allocation_is_an_error_and_loses_nothing(void)
{
    singa_tensor *earlier = VECTOR(SINGA_FLOAT32, 1, 2);
    singa_tensor *huge = singa_expand(scope, ZEROS(1), SINGA_SHAPE(INT64_C(1) << 57));
    CHECK(!singa_empty(scope, SINGA_FLOAT32, singa_tensor_shape(huge)));
    CHECK_ERROR(SINGA_ERROR_MEMORY, "memory");
    CHECK(!singa_exp(scope, huge));
    CHECK_ERROR(SINGA_ERROR_MEMORY, "exp", "memory");
    CHECK_VALUES(earlier, SINGA_SHAPE(2), 1, 2);
}

static void bad_indices_and_labels_are_reported_by_the_next_read(void)
{
    singa_tensor *bad = VECTOR(SINGA_INT64, 0, 3);
    read_array(singa_index_select(scope, ZEROS(3), 0, bad));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "gather", "index");
    read_array(singa_scatter_add(scope, ZEROS(3), 0, bad, ZEROS(2)));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "scatter", "index");
    CHECK(isnan(singa_item(scope, singa_cross_entropy(scope, ZEROS(2, 3), bad))));
    CHECK_ERROR(SINGA_ERROR_ARGUMENT, "cross_entropy", "label");
}

static void the_first_error_passes_through_nested_calls(void)
{
    singa_tensor *good = ZEROS(2, 2);
    singa_tensor *failed = singa_matmul(scope, ZEROS(2, 3), good);
    singa_tensor *hidden = singa_relu(scope, singa_linear(scope, failed, good, NULL));
    CHECK(!singa_exp(scope, good));
    CHECK_REFUSED(singa_cross_entropy(scope, hidden, NULL), "matmul", "[2, 3]", "[2, 2]");
    CHECK_REFUSED(singa_add(scope, good, NULL), "add");
}

static void a_call_from_a_later_version_works_unless_it_sets_a_new_field(void)
{
    singa_tensor *x = ZEROS(2, 3);
    singa_tensor *y = NULL;
    struct {
        singa_call call;
        int64_t later;
    } longer = {.call = {.size = sizeof longer,
                         .op = SINGA_OP_COPY,
                         .input_count = 1,
                         .output_count = 1,
                         .inputs = &x,
                         .outputs = &y}};
    CHECK_EQUAL(singa_apply(scope, &longer.call), SINGA_OK);
    CHECK_EQUAL(singa_tensor_count(y), 6);
    longer.later = 1;
    singa_apply(scope, &longer.call);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "upgrade");
    longer.call.size = offsetof(singa_call, state);
    singa_apply(scope, &longer.call);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "size is not set");
}

static bool has_window_of_padding(const singa_pooling_options *pool, int64_t size)
{
    int64_t reach = (pool->kernel[0] - 1) * pool->dilation[0];
    int64_t end = size + pool->padding[0] + pool->extra_padding[0];
    for (int64_t start = -pool->padding[0]; start + reach < end; start += pool->stride[0]) {
        bool meets = false;
        for (int64_t cell = start; cell <= start + reach; cell += pool->dilation[0])
            meets |= cell >= 0 && cell < size;
        if (!meets)
            return true;
    }
    return false;
}

/* The check looks at only a few of the windows. The batch is empty, so that nothing is computed. */
static void every_window_of_nothing_but_padding_is_refused(void)
{
    int refused = 0;
    for (int trial = 0; trial < 2000; trial++) {
        singa_pooling_options pool = SINGA_POOLING_DEFAULTS;
        pool.kernel[0] = tap_random_between(1, 4);
        pool.stride[0] = tap_random_between(1, 5);
        pool.dilation[0] = tap_random_between(1, 5);
        pool.padding[0] = tap_random_between(0, 9);
        pool.extra_padding[0] = tap_random_between(-pool.padding[0], 2);
        int64_t size = tap_random_between(1, 5);
        singa_max_pool1d(scope, ZEROS(0, 1, size), &pool);
        bool is_refused = strstr(singa_scope_error(scope), "nothing but padding");
        CHECK_EQUAL(is_refused, has_window_of_padding(&pool, size));
        refused += is_refused;
        singa_scope_reset(scope);
    }
    CHECK(refused > 0);
}

/* Otherwise the lack of memory for it would be found only after billions of ops. */
static void a_vast_response_norm_is_recorded_in_few_ops(void)
{
    singa_recording_begin(scope);
    singa_local_response_norm(scope, ZEROS(1, INT64_C(1) << 40), UINT32_MAX, 1e-4, 0.75, 1);
    singa_plan *plan = singa_recording_end(scope, NULL);
    CHECK(plan && singa_plan_statistic(plan, SINGA_PLAN_RECORDED_KERNELS) < 100);
    singa_plan_destroy(plan);
}

int main(void)
{
    RUN_IN_SCOPE(mismatched_shapes_are_named);
    RUN_IN_SCOPE(impossible_views_are_named);
    RUN_IN_SCOPE(axes_out_of_range_are_named);
    RUN_IN_SCOPE(wrong_dtypes_are_named);
    RUN_IN_SCOPE(bad_options_are_named);
    RUN_IN_SCOPE(every_window_of_nothing_but_padding_is_refused);
    RUN_IN_SCOPE(a_vast_response_norm_is_recorded_in_few_ops);
    RUN_IN_SCOPE(a_shape_whose_product_overflows_is_refused);
    RUN_IN_SCOPE(a_failed_allocation_is_an_error_and_loses_nothing);
    RUN_IN_SCOPE(bad_indices_and_labels_are_reported_by_the_next_read);
    RUN_IN_SCOPE(the_first_error_passes_through_nested_calls);
    RUN_IN_SCOPE(a_call_from_a_later_version_works_unless_it_sets_a_new_field);
    return tap_finish();
}
