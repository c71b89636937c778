/* Times the three products of a linear layer on the cpu backend, in turns with the multiply-add
 * peak and with OpenBLAS. Usage: linear [BATCH INPUTS OUTPUTS]... */
#include "config.h"
#include "peak.h"

#include <singa/core.h>
#include <singa/ops.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_OPENBLAS
#include <cblas.h>
#endif

enum {
    ROUNDS = 15,
    PEAK_STEPS = 1 << 17,     /* a fraction of a millisecond, like a turn */
    TURN_FLOPS = 200000000,   /* a small product is repeated to make up so many */
    SMALLEST_FLOPS = 1000000, /* a call costs as much as these */
    LARGEST_SIZE = 1 << 16
};

typedef struct layer {
    int batch;
    int inputs;
    int outputs;
} layer;

static const layer layers[] = {
    {64, 784, 256},   {64, 256, 128},   {64, 3136, 128},   {37, 500, 300},  {2048, 128, 128},
    {2048, 128, 512}, {2048, 512, 128}, {2048, 256, 1024}, {3136, 64, 256}, {196, 1024, 256},
};

typedef struct product {
    int rows;
    int depth;
    int columns;
    bool transposed[2]; /* a and b */
} product;

typedef struct figures {
    double of_peak;
    double over_peer;
} figures;

/* Whole numbers, whose sums are exact in any order. Once its address is taken, no packed copy of it
 * is kept, as in training. */
static singa_tensor *make_factor(singa_scope *scope, int rows, int columns, bool transposed,
                                 const float **data)
{
    singa_shape shape = transposed ? SINGA_SHAPE(columns, rows) : SINGA_SHAPE(rows, columns);
    singa_tensor *factor = singa_round(scope, singa_randn(scope, SINGA_FLOAT32, shape));
    *data = singa_tensor_data(scope, factor);
    return transposed ? singa_transpose(scope, factor, 0, 1) : factor;
}

/* Returns NaN without OpenBLAS. The first call warms the caches. */
static double time_peer(const product *p, const float *const factors[2], float *y, int calls)
{
#ifdef HAVE_OPENBLAS
    double start = 0;
    for (int call = -1; call < calls; call++) {
        if (call == 0)
            start = seconds_now();
        cblas_sgemm(CblasRowMajor, p->transposed[0] ? CblasTrans : CblasNoTrans,
                    p->transposed[1] ? CblasTrans : CblasNoTrans, p->rows, p->columns, p->depth, 1,
                    factors[0], p->transposed[0] ? p->rows : p->depth, factors[1],
                    p->transposed[1] ? p->depth : p->columns, 0, y, p->columns);
    }
    return seconds_now() - start;
#else
    (void)p;
    (void)factors;
    (void)y;
    (void)calls;
    return NAN;
#endif
}

static double time_ours(singa_scope *scope, singa_plan *plan, int calls)
{
    singa_replay(scope, plan);
    double start = seconds_now();
    for (int call = 0; call < calls; call++)
        singa_replay(scope, plan);
    return seconds_now() - start;
}

static figures measure(singa_scope *scope, instruction_set set, product p)
{
    const float *factors[2];
    singa_tensor *a = make_factor(scope, p.rows, p.depth, p.transposed[0], &factors[0]);
    singa_tensor *b = make_factor(scope, p.depth, p.columns, p.transposed[1], &factors[1]);
    singa_tensor *theirs = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(p.rows, p.columns));
    float *y = singa_tensor_data(scope, theirs);
    singa_recording_begin(scope);
    singa_tensor *ours = singa_retain(singa_matmul(scope, a, b));
    singa_plan *plan = singa_recording_end(scope, NULL);
    require(singa_scope_status(scope) == SINGA_OK, singa_scope_error(scope));

    double flops = 2.0 * p.rows * p.depth * p.columns;
    int calls = (int)ceil(TURN_FLOPS / fmax(flops, SMALLEST_FLOPS));
    double of_peak[ROUNDS];
    double over_peer[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double peak = flops_a_second(set, singa_scope_threads(scope), PEAK_STEPS);
        double seconds = time_ours(scope, plan, calls);
        of_peak[round] = flops * calls / seconds / peak;
        over_peer[round] = time_peer(&p, factors, y, calls) / seconds;
    }
    singa_tensor *errors = singa_abs(scope, singa_sub(scope, ours, theirs));
    double error = singa_item(scope, singa_max(scope, errors, SINGA_ALL_AXES, false));
    require(error == 0 || isnan(over_peer[0]), "the results differ");
    singa_plan_destroy(plan);
    singa_release(ours);
    singa_scope_reset(scope);
    return (figures){median(of_peak, ROUNDS), median(over_peer, ROUNDS)};
}

static void print_layer(singa_scope *scope, instruction_set set, layer one)
{
    const product products[] = {{one.batch, one.inputs, one.outputs, {false, true}},
                                {one.batch, one.outputs, one.inputs, {false, false}},
                                {one.outputs, one.batch, one.inputs, {true, false}}};
    printf("| %d | %d to %d |", one.batch, one.inputs, one.outputs);
    for (size_t index = 0; index < sizeof products / sizeof *products; index++) {
        figures result = measure(scope, set, products[index]);
        printf(" %.0f%%", 100 * result.of_peak);
        if (!isnan(result.over_peer))
            printf(" (%.2f)", result.over_peer);
        printf(" |");
    }
    putchar('\n');
    fflush(stdout);
}

static int read_size(const char *text)
{
    long size = strtol(text, NULL, 10);
    require(size >= 1 && size <= LARGEST_SIZE, "each size is a number from 1 to 65536");
    return (int)size;
}

int main(int count, char **arguments)
{
    require(count % 3 == 1, "usage: linear [BATCH INPUTS OUTPUTS]...");
    singa_scope *scope = singa_scope_create("cpu");
    require(singa_scope_status(scope) == SINGA_OK, singa_scope_error(scope));
    const char *device = singa_scope_device(scope);
    int lanes = strstr(device, "(avx512)") ? 16 : strstr(device, "(avx2)") ? 8 : 4;
    instruction_set set = widest_instruction_set(lanes);
    int threads = singa_scope_threads(scope);
    printf("%s, %d threads; medians of %d rounds\n", device, threads, ROUNDS);
#ifdef HAVE_OPENBLAS
    openblas_set_num_threads(threads);
    printf("In brackets, our speed over that of %s\n", openblas_get_config());
#endif
    puts("\n| Batch | Layer | Forward, of peak | Input gradient | Weight gradient |\n"
         "|---|---|---|---|---|");
    for (int index = 1; index < count; index += 3)
        print_layer(scope, set,
                    (layer){read_size(arguments[index]), read_size(arguments[index + 1]),
                            read_size(arguments[index + 2])});
    for (size_t index = 0; count == 1 && index < sizeof layers / sizeof *layers; index++)
        print_layer(scope, set, layers[index]);
    singa_scope_destroy(scope);
    return 0;
}
