/* Times the opencl plugin's float32 product against CLBlast's, in turns, and compares the results.
 * Usage: product [ROUNDS [ROWS DEPTH COLUMNS]] */
#include "measure.h"

#include <singa/core.h>
#include <singa/ops.h>

#include <clblast_c.h>
#include <string.h>

typedef struct problem {
    size_t rows;
    size_t depth;
    size_t columns;
    bool is_linear; /* b is stored transposed, as a linear layer's weight is */
} problem;

static const problem problems[] = {
    {1024, 1024, 1024, false}, {1000, 777, 513, false}, {256, 256, 256, false},
    {2048, 128, 512, true},    {64, 784, 256, true},    {128, 8192, 128, false},
};

/* Each side has a context of its own, on the same device. */
typedef struct sides {
    singa_scope *scope;
    singa_tensor *tensors[2];
    singa_prim_environment *environment;
    cl_command_queue queue;
    cl_mem buffers[2];
    cl_mem result;
    cl_mem temporary;
} sides;

static void require_ours(const sides *both)
{
    require(singa_sync(both->scope) == SINGA_OK, singa_scope_error(both->scope));
}

/* Small whole numbers, whose sums are exact in any order. */
static void make_factor(sides *both, int which, size_t rows, size_t columns)
{
    size_t bytes = rows * columns * sizeof(float);
    float *values = malloc(bytes);
    require(values != NULL, "memory ran out");
    for (size_t index = 0; index < rows * columns; index++)
        values[index] = (float)(next_random() % 9) - 4;
    both->tensors[which] = singa_tensor_from(both->scope, SINGA_FLOAT32,
                                             SINGA_SHAPE((int64_t)rows, (int64_t)columns), values);
    both->buffers[which] = make_buffer(both->environment, bytes);
    require_success(clEnqueueWriteBuffer(both->queue, both->buffers[which], CL_TRUE, 0, bytes,
                                         values, 0, NULL, NULL));
    free(values);
}

static CLBlastTranspose form_of_b(const problem *sizes)
{
    return sizes->is_linear ? CLBlastTransposeYes : CLBlastTransposeNo;
}

static size_t pitch_of_b(const problem *sizes)
{
    return sizes->is_linear ? sizes->depth : sizes->columns;
}

/* The peer gets its temporary buffer beforehand, so that it allocates nothing while timed. */
static void set_up(sides *both, const problem *sizes)
{
    make_factor(both, 0, sizes->rows, sizes->depth);
    make_factor(both, 1, sizes->is_linear ? sizes->columns : sizes->depth, pitch_of_b(sizes));
    both->result = make_buffer(both->environment, sizes->rows * sizes->columns * sizeof(float));
    size_t bytes = 0;
    require_success(CLBlastSGemmTempBufferSize(CLBlastLayoutRowMajor, CLBlastTransposeNo,
                                               form_of_b(sizes), sizes->rows, sizes->columns,
                                               sizes->depth, 0, sizes->depth, 0, pitch_of_b(sizes),
                                               0, sizes->columns, &both->queue, &bytes));
    both->temporary = make_buffer(both->environment, bytes);
}

static void tear_down(const sides *both)
{
    singa_scope_reset(both->scope);
    clReleaseMemObject(both->buffers[0]);
    clReleaseMemObject(both->buffers[1]);
    clReleaseMemObject(both->result);
    clReleaseMemObject(both->temporary);
}

static double time_ours(const sides *both, const problem *sizes, void *result, size_t bytes)
{
    singa_mark mark = singa_scope_mark(both->scope);
    require_ours(both);
    double start = seconds_when_idle(both->queue);
    singa_tensor *y = sizes->is_linear
                          ? singa_linear(both->scope, both->tensors[0], both->tensors[1], NULL)
                          : singa_matmul(both->scope, both->tensors[0], both->tensors[1]);
    require_ours(both);
    double seconds = seconds_when_idle(both->queue) - start;
    singa_read(both->scope, y, result, bytes);
    singa_scope_unwind(both->scope, mark, NULL);
    require_ours(both);
    return seconds;
}

static double time_peer(sides *both, const problem *sizes, void *result, size_t bytes)
{
    double start = seconds_when_idle(both->queue);
    require_success(CLBlastSgemmWithTempBuffer(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, form_of_b(sizes), sizes->rows, sizes->columns,
        sizes->depth, 1, both->buffers[0], 0, sizes->depth, both->buffers[1], 0, pitch_of_b(sizes),
        0, both->result, 0, sizes->columns, &both->queue, NULL, both->temporary));
    double seconds = seconds_when_idle(both->queue) - start;
    require_success(
        clEnqueueReadBuffer(both->queue, both->result, CL_TRUE, 0, bytes, result, 0, NULL, NULL));
    return seconds;
}

static void run_contest(sides *both, const problem *sizes, size_t rounds)
{
    double ours[MOST_ROUNDS + 1];
    double peer[MOST_ROUNDS + 1];
    double ratios[MOST_ROUNDS + 1];
    size_t count = sizes->rows * sizes->columns;
    float *results = malloc(2 * count * sizeof *results);
    require(results != NULL, "memory ran out");
    set_up(both, sizes);
    /* Both compile in round 0, which does not count. */
    for (size_t round = 0; round <= rounds; round++) {
        ours[round] = time_ours(both, sizes, results, count * sizeof *results);
        peer[round] = time_peer(both, sizes, results + count, count * sizeof *results);
        ratios[round] = peer[round] / ours[round];
        for (size_t index = 0; index < count; index++)
            require(results[index] == results[count + index], "the results differ");
    }
    double gigaflops = 2e-9 * (double)count * (double)sizes->depth;
    double ratio = median(ratios + 1, rounds);
    printf("| %zu x %zu x %zu%s | %.1f | %.1f | %.1f (%.1f-%.1f) |\n", sizes->rows, sizes->depth,
           sizes->columns, sizes->is_linear ? ", b transposed" : "",
           gigaflops / median(ours + 1, rounds), gigaflops / median(peer + 1, rounds), ratio,
           ratios[1], ratios[rounds]);
    fflush(stdout);
    tear_down(both);
    free(results);
}

static size_t read_count(const char *text)
{
    size_t count = strtoul(text, NULL, 10);
    require(count > 0 && count <= 1 << 20, "each argument is a number from 1 to 2^20");
    return count;
}

int main(int count, char **arguments)
{
    require(count <= 2 || count == 5, "usage: product [ROUNDS [ROWS DEPTH COLUMNS]]");
    size_t rounds = count > 1 ? read_count(arguments[1]) : DEFAULT_ROUNDS;
    require(rounds >= FEWEST_ROUNDS && rounds <= MOST_ROUNDS, "there are from 5 to 99 rounds");
    sides both = {0};
    singa_prim_status status = singa_prim_open(NULL, &both.environment);
    if (status == SINGA_PRIM_ERROR_NO_DEVICE) {
        printf("The product is not timed: %s\n", singa_prim_error());
        return 0;
    }
    require_done(status);
    both.queue = singa_prim_queue(both.environment);
    singa_prim_capabilities device = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    require_done(singa_prim_get_capabilities(singa_prim_device(both.environment), &device));
    setenv("SINGA_OPENCL_CLBLAST", "never", 1);
    singa_set_threads((int)device.compute_units);
    both.scope = singa_scope_create("opencl");
    require_ours(&both);
    require(strstr(singa_scope_device(both.scope), device.name) != NULL,
            "the two sides chose different devices");

    printf("%s, driver %s; float32; medians of %zu rounds\n\n", device.name, device.driver, rounds);
    puts("| Rows x depth x columns | Ours, GFLOP/s | CLBlast, GFLOP/s | Speed-up (range) |\n"
         "|---|---|---|---|");
    if (count == 5) {
        problem given = {read_count(arguments[2]), read_count(arguments[3]),
                         read_count(arguments[4]), false};
        run_contest(&both, &given, rounds);
    }
    for (size_t index = 0; count != 5 && index < sizeof problems / sizeof *problems; index++)
        run_contest(&both, &problems[index], rounds);
    singa_scope_destroy(both.scope);
    CLBlastClearCache();
    singa_prim_close(both.environment);
    return 0;
}
