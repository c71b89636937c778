/* What conformance does not reach in the opencl plugin. cases.sh runs this on a device. */
#include "../ops/arrays.h"

#include <singa/functions.h>

#include <stdlib.h>
#include <string.h>

enum { MEGABYTE = 1 << 20 };

/* Counts only what the device's clock has timed. */
static int64_t runs_of(const char *implementation)
{
    int64_t runs = 0;
    const singa_profile_row *row;
    for (size_t index = 0; (row = singa_profile_at(scope, index)); index++)
        if (strcmp(row->implementation, implementation) == 0 && row->seconds > 0 &&
            strcmp(row->plugin, "opencl") == 0)
            runs += row->calls;
    return runs;
}

static singa_tensor *numbered(singa_shape shape)
{
    return singa_reshape(scope, singa_arange(scope, SINGA_FLOAT32, 0, count_of(shape), 1), shape);
}

/* Copies 0, 1, 2, ... into the order of the axes reversed. */
static void check_reversal(singa_shape shape, const char *implementation)
{
    singa_axes order = {.count = shape.rank};
    singa_shape reversed = {.rank = shape.rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        order.axes[axis] = shape.rank - 1 - axis;
        reversed.sizes[axis] = shape.sizes[order.axes[axis]];
    }
    array expected = new_array(reversed);
    for (int64_t position = 0; position < expected.count; position++) {
        singa_shape index = index_of(reversed, position);
        for (int axis = 0; axis < shape.rank; axis++)
            expected.values[position] =
                expected.values[position] * shape.sizes[axis] + index.sizes[order.axes[axis]];
    }
    singa_tensor *x = numbered(shape);
    singa_profile_start(scope);
    singa_tensor *y = singa_contiguous(scope, singa_permute(scope, x, order));
    CHECK_THAT(runs_of(implementation), "%s did not run", implementation);
    CHECK_ARRAY(y, expected, 0);
}

static void compiled_copies_transpose_and_take_many_axes(void)
{
    tap_note("on %s", singa_scope_device(scope));
    check_reversal(SINGA_SHAPE(67, 45), "transpose");
    check_reversal(SINGA_SHAPE(33, 2, 3, 17), "transpose");
    check_reversal(SINGA_SHAPE(2, 3, 2, 3, 2, 3, 2, 3, 2), "compiled");
}

static singa_tensor *chain(singa_tensor *x)
{
    return singa_add(scope, singa_mul(scope, singa_tanh(scope, x), x), singa_gelu(scope, x));
}

/* The product and the sum would contract, and the slices have odd lengths and addresses. */
static void compiled_and_fused_programs_give_the_interpreted_bits(void)
{
    enum { PIECE = 701, PIECES = 3, COUNT = PIECE * PIECES };
    singa_tensor *x = random_array(SINGA_FLOAT32, SINGA_SHAPE(COUNT), -6, 6).tensor;
    singa_recording_begin(scope);
    singa_tensor *fused = singa_retain(chain(x));
    singa_plan *plan = singa_recording_end(scope, NULL);
    singa_profile_start(scope);
    singa_replay(scope, plan);
    CHECK(runs_of("compiled") && !runs_of("interpreted"));
    CHECK_EQUAL(singa_plan_statistic(plan, SINGA_PLAN_KERNELS), 1);
    for (int first = 0; first < COUNT; first += PIECE) {
        singa_profile_start(scope);
        singa_tensor *piece = chain(singa_slice(scope, x, 0, first, first + PIECE, 1));
        CHECK(runs_of("interpreted") && !runs_of("compiled"));
        CHECK_ARRAY(singa_slice(scope, fused, 0, first, first + PIECE, 1), read_array(piece), 0);
    }
    singa_release(fused);
    singa_plan_destroy(plan);
}

/* Two lines of a permutation of 0, 1, 2, ..., at an offset, so that every answer has a formula. */
static void long_lines_go_to_the_primitives(void)
{
    enum { LINE = 40001, STEP = 7, ROWS = 2 };
    singa_shape shape = SINGA_SHAPE(ROWS, LINE);
    array values = new_array(shape);
    array sums = new_array(shape);
    array sorted = new_array(shape);
    array places = new_array(shape);
    int32_t *stored = allocate(choices, 1 + values.count, sizeof *stored);
    for (int64_t position = 0; position < values.count; position++) {
        int64_t line = position / LINE;
        int64_t column = position % LINE;
        int64_t value = (column + line) * STEP % LINE;
        stored[1 + position] = (int32_t)value;
        sums.values[position] = (double)value + (column ? sums.values[position - 1] : 0);
        sorted.values[position] = (double)(LINE - 1 - column);
        places.values[line * LINE + LINE - 1 - value] = (double)column;
    }
    singa_tensor *x = singa_tensor_from(scope, SINGA_INT32, SINGA_SHAPE(1 + values.count), stored);
    x = singa_reshape(scope, singa_slice(scope, x, 0, 1, 1 + values.count, 1), shape);

    singa_profile_start(scope);
    singa_tensor *positions = NULL;
    singa_tensor *results[] = {singa_sum(scope, x, SINGA_AXES(1), false),
                               singa_argmax(scope, x, 1, false), singa_cumsum(scope, x, 1),
                               singa_sort(scope, x, 1, true, &positions)};
    CHECK_EQUAL(runs_of("device-wide"), 4);
    double total = sums.values[LINE - 1];
    CHECK_VALUES(results[0], SINGA_SHAPE(ROWS), total, total);
    CHECK_VALUES(results[1], SINGA_SHAPE(ROWS), places.values[0], places.values[LINE]);
    CHECK_ARRAY(results[2], sums, 0);
    CHECK_ARRAY(results[3], sorted, 0);
    CHECK_ARRAY(positions, places, 0);

    singa_profile_start(scope);
    singa_tensor *largest = singa_topk(scope, x, 2, 1, true, NULL);
    CHECK_EQUAL(runs_of("device-wide"), 1);
    CHECK_VALUES(largest, SINGA_SHAPE(ROWS, 2), LINE - 1, LINE - 2, LINE - 1, LINE - 2);
}

/* It is a sum and a scan. The sort inside its scatter has no row of its own in a profile. */
static void a_long_selection_goes_to_the_primitives(void)
{
    enum { COUNT = 40001, STEP = 20000 };
    const char *depth = getenv("TEST_DEPTH");
    if (!depth || strcmp(depth, "long") != 0) {
        tap_skip("its three plans take long to compile; make check-long runs it");
        return;
    }
    bool *chosen = allocate(choices, COUNT, sizeof *chosen);
    for (int position = 0; position < COUNT; position++)
        chosen[position] = position % STEP == 0;
    singa_tensor *mask = singa_tensor_from(scope, SINGA_BOOL, SINGA_SHAPE(COUNT), chosen);
    singa_tensor *x = numbered(SINGA_SHAPE(COUNT));
    singa_profile_start(scope);
    singa_tensor *selected = singa_masked_select(scope, x, mask);
    CHECK_EQUAL(runs_of("device-wide"), 2);
    CHECK_VALUES(selected, SINGA_SHAPE(3), 0, STEP, 2 * STEP);
}

/* More than the plugin will hold copies of, from one buffer that changes at once. */
static void uploads_keep_their_bytes_and_their_order(void)
{
    enum { UPLOADS = 5, BYTES = 20 * MEGABYTE };
    uint8_t *bytes = allocate(choices, BYTES, 1);
    singa_tensor *copies[UPLOADS];
    singa_tensor *target = singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(BYTES));
    for (int upload = 0; upload < UPLOADS; upload++) {
        memset(bytes, upload + 1, BYTES);
        singa_write(scope, target, bytes, BYTES);
        copies[upload] = singa_clone(scope, singa_slice(scope, target, 0, 0, BYTES, BYTES - 1));
    }
    memset(bytes, 0, BYTES);
    for (int upload = 0; upload < UPLOADS; upload++)
        CHECK_VALUES(copies[upload], SINGA_SHAPE(2), upload + 1, upload + 1);
}

static void exhausted_memory_is_an_error_that_passes(void)
{
    enum { BLOCK = 128 * MEGABYTE, BLOCKS_IN_LIMIT = 8 };
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(INT64_C(1) << 46));
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "out of memory on backend opencl");

    if (getenv("POCL_MEMORY_LIMIT")) {
        singa_mark mark = singa_scope_mark(scope);
        int blocks = 0;
        while (blocks <= BLOCKS_IN_LIMIT && singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(BLOCK)))
            blocks++;
        CHECK_THAT(blocks >= BLOCKS_IN_LIMIT - 1 && blocks <= BLOCKS_IN_LIMIT, "%d blocks", blocks);
        CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "out of memory on backend opencl");
        singa_scope_unwind(scope, mark, NULL);
        /* Only by emptying the cache can this be had. */
        CHECK(singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(2 * BLOCK)) != NULL);
    }
    CHECK_VALUES(singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(2), 7), SINGA_SHAPE(2), 7, 7);
}

int main(void)
{
    RUN_IN_SCOPE(compiled_copies_transpose_and_take_many_axes);
    RUN_IN_SCOPE(compiled_and_fused_programs_give_the_interpreted_bits);
    RUN_IN_SCOPE(long_lines_go_to_the_primitives);
    RUN_IN_SCOPE(a_long_selection_goes_to_the_primitives);
    RUN_IN_SCOPE(uploads_keep_their_bytes_and_their_order);
    RUN_IN_SCOPE(exhausted_memory_is_an_error_that_passes);
    return tap_finish();
}
