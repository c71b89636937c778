/* The Device contract on order: what may be done at once, from which threads, and how often. */
#include "device.h"

#include <pthread.h>
#include <string.h>

void check_source_reuse(conform_trial *trial)
{
    /* Drivers copy small sources at once, and are tempted to read large ones later. */
    static const int64_t counts[] = {1, CELLS, 1 << 18};
    for (size_t index = 0; index < LENGTH(counts); index++) {
        size_t bytes = (size_t)counts[index] * sizeof(float);
        const float *values = draw_floats(trial, counts[index]);
        float *source = memcpy(allocate(trial, 1, bytes), values, bytes);
        singa_tensor *x = singa_empty(trial->scope, SINGA_FLOAT32, SINGA_SHAPE(counts[index]));
        occupy_queue(trial);
        singa_write(trial->scope, x, source, bytes);
        memset(source, 0, bytes);
        expect_contents(trial, x, values, "the upload read its source after it had returned");
    }
}

/* Each upload replaces what the kernel before it has yet to read. Nothing waits until the end. */
void check_queue_order(conform_trial *trial)
{
    enum { TURNS = 6 };
    singa_scope *scope = trial->scope;
    singa_tensor *x = matrix_from(scope, draw_floats(trial, CELLS));
    const float *expected = draw_floats(trial, CELLS);
    singa_tensor *total = matrix_from(scope, expected);
    for (int turn = 0; turn < TURNS; turn++) {
        const float *values = draw_floats(trial, CELLS);
        write_matrix(scope, x, values);
        if (turn % 2)
            occupy_queue(trial);
        total = singa_add(scope, total, x);
        expected = host_sum(trial, expected, values, CELLS);
    }
    expect_contents(trial, total, expected, "a chain of uploads and sums ran out of order");
}

void check_early_free(conform_trial *trial)
{
    enum { SUCCESSORS = 4 };
    singa_scope *scope = trial->scope;
    const float *values = draw_floats(trial, CELLS);
    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *x = matrix_from(scope, values);
    singa_sync(scope);
    occupy_queue(trial);
    singa_tensor *y = singa_scope_unwind(scope, mark, singa_add(scope, x, x));
    /* The core would otherwise keep x's memory in its cache. */
    singa_scope_trim(scope);
    for (int turn = 0; turn < SUCCESSORS; turn++)
        matrix_from(scope, draw_floats(trial, CELLS));
    expect_contents(trial, y, host_sum(trial, values, values, CELLS),
                    "a kernel lost its input, which was freed after it was queued");
}

/* ---- Threads ---- */

typedef struct worker {
    conform_trial trial; /* with a scope of its own */
    singa_scope *outer;
    singa_tensor *weight;
    const float *weight_values;
    pthread_t thread;
    bool started;
} worker;

/* Every thread prepares and runs the same kernels, on its own values and a shared weight. */
static void *work(void *argument)
{
    enum { TURNS = 8 };
    worker *self = argument;
    conform_trial *trial = &self->trial;
    singa_scope *scope = trial->scope;
    for (int turn = 0; turn < TURNS; turn++) {
        const float *values = draw_floats(trial, CELLS);
        const float *product = host_product(trial, values, self->weight_values, false);
        singa_tensor *x = matrix_from(scope, values);
        expect_contents(trial, singa_add(scope, singa_matmul(scope, x, self->weight), x),
                        host_sum(trial, product, values, CELLS),
                        "a product and a sum are wrong beside other threads");
        singa_scope_reset(scope);
        if (turn % 2)
            singa_scope_trim(scope);
    }
    return NULL;
}

void check_threads(conform_trial *trial)
{
    enum { THREADS = 4 };
    const float *values = draw_floats(trial, CELLS);
    singa_tensor *weight = matrix_from(trial->scope, values);
    if (!weight)
        return;
    worker *workers = allocate(trial, THREADS, sizeof *workers);
    for (worker *each = workers; each < workers + THREADS; each++) {
        /* Entering from a scope without a device is the way to another scope on this very one. */
        *each = (worker){
            .outer = singa_scope_create("none"), .weight = weight, .weight_values = values};
        each->trial = begin_trial(singa_scope_enter(each->outer, weight), draw_bits(trial));
    }
    for (worker *each = workers; each < workers + THREADS; each++)
        each->started = pthread_create(&each->thread, NULL, work, each) == 0;
    for (worker *each = workers; each < workers + THREADS; each++) {
        if (each->started)
            pthread_join(each->thread, NULL);
        else
            conclude(trial, CONFORM_FAILED, "the system refused to start a thread");
        if (each->trial.result.outcome != CONFORM_PASSED)
            conclude(trial, CONFORM_FAILED, "%s", each->trial.result.reason);
        end_trial(&each->trial);
        singa_scope_leave(each->outer, each->trial.scope);
        singa_scope_destroy(each->outer);
    }
}

/* ---- Repetition and faults ---- */

/* Sums that round, and that are long enough for a kernel to split them among its workers. */
void check_same_bits(conform_trial *trial)
{
    enum { ROWS = 2, DEPTH = 1 << 14, RUNS = 4 };
    singa_scope *scope = trial->scope;
    float *values = allocate(trial, (int64_t)ROWS * DEPTH, sizeof *values);
    for (int index = 0; index < ROWS * DEPTH; index++)
        values[index] = (float)draw_real(trial, -1, 1);
    singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(ROWS, DEPTH), values);
    float first_sum = 0;
    float first_product[ROWS * ROWS] = {0};
    for (int run = 0; run < RUNS; run++) {
        singa_tensor *total = singa_sum(scope, x, SINGA_ALL_AXES, false);
        singa_tensor *product = singa_matmul(scope, x, singa_transpose(scope, x, 0, 1));
        if (run == 0) {
            singa_read(scope, total, &first_sum, sizeof first_sum);
            singa_read(scope, product, first_product, sizeof first_product);
            continue;
        }
        expect_contents(trial, total, &first_sum, "a later run of a sum gave other bits");
        expect_contents(trial, product, first_product, "a later run of a product gave other bits");
    }
}

static singa_tensor *pick(singa_scope *scope, singa_tensor *table, int64_t position)
{
    return singa_gather(scope, table, 0,
                        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1), &position));
}

void check_fault_word(conform_trial *trial)
{
    singa_scope *scope = trial->scope;
    const float *values = draw_floats(trial, SIDE);
    singa_tensor *table = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE), values);
    expect_contents(trial, pick(scope, table, 0), values, "a gather is wrong");
    if (singa_scope_status(scope) != SINGA_OK)
        return;

    pick(scope, table, SIDE);
    pick(scope, table, 1);
    singa_status status = singa_sync(scope);
    if (status == SINGA_OK)
        conclude(trial, CONFORM_FAILED, "a bad index, and then a good one, went unreported");
    else if (status != SINGA_ERROR_ARGUMENT ||
             !strstr(singa_scope_error(scope), singa_op_name(SINGA_OP_GATHER)))
        conclude(trial, CONFORM_FAILED, "a bad index in a gather was reported as: %s",
                 singa_scope_error(scope));
    singa_scope_clear_error(scope);
    expect_contents(trial, pick(scope, table, SIDE - 1), values + SIDE - 1,
                    "a gather after a fault is wrong");
}
