/* Times the primitives against a peer and a copy, in turns, and checks both sides' results.
 * Usage: prim [COUNT [ROUNDS [reduce|scan|sort|radix]]] */
#include "measure.h"
#include "prim_peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_COUNT = 1 << 24 };

/* Every element has four bytes. */
typedef struct workspace {
    singa_prim_environment *environment;
    cl_command_queue queue;
    size_t count;
    void *given;
    void *expected;
    void *found;
    cl_mem input;
    cl_mem output;
    cl_kernel copy;
    singa_prim_range scratch;
    singa_prim_plan *plan;
} workspace;

/* ---- The work ---- */

/* Small whole numbers around zero, whose sums are exact in any order. */
static void prepare_scan(workspace *work)
{
    float total = 0;
    for (size_t i = 0; i < work->count; i++) {
        float value = (float)(next_random() % 9) - 4;
        total += value;
        ((float *)work->given)[i] = value;
        ((float *)work->expected)[i] = total;
    }
}

static void prepare_reduce(workspace *work)
{
    prepare_scan(work);
    ((float *)work->expected)[0] = ((float *)work->expected)[work->count - 1];
}

static int compare_keys(const void *left, const void *right)
{
    return (*(const uint32_t *)left > *(const uint32_t *)right) -
           (*(const uint32_t *)left < *(const uint32_t *)right);
}

static void prepare_sort(workspace *work)
{
    for (size_t i = 0; i < work->count; i++)
        ((uint32_t *)work->given)[i] = next_random();
    memcpy(work->expected, work->given, work->count * sizeof(uint32_t));
    qsort(work->expected, work->count, sizeof(uint32_t), compare_keys);
}

static singa_prim_status reduce(const workspace *work)
{
    return singa_prim_reduce(work->plan, NULL, work->scratch,
                             SINGA_PRIM_RANGE(work->input, 0, work->count), NULL,
                             SINGA_PRIM_RANGE(work->output, 0, 1));
}

static singa_prim_status scan(const workspace *work)
{
    return singa_prim_scan(work->plan, NULL, work->scratch,
                           SINGA_PRIM_RANGE(work->input, 0, work->count), NULL,
                           SINGA_PRIM_RANGE(work->output, 0, work->count));
}

static singa_prim_status sort(const workspace *work)
{
    singa_prim_range keys = SINGA_PRIM_RANGE(work->output, 0, work->count);
    return singa_prim_sort(work->plan, NULL, work->scratch, keys, SINGA_PRIM_NO_RANGE, NULL, keys,
                           SINGA_PRIM_NO_RANGE);
}

typedef struct contest {
    const char *name;
    singa_prim_algorithm algorithm;
    singa_prim_type type;
    double traffic; /* the least that it must read and write, as a share of a copy's */
    void (*prepare)(workspace *work);
    singa_prim_status (*ours)(const workspace *work);
    bool (*peer)(cl_command_queue queue, cl_mem input, cl_mem output, size_t count);
} contest;

/* The last runs only by name: it is the sort that the peer keeps for GPUs. */
static const contest contests[] = {
    {"reduce", SINGA_PRIM_REDUCE, SINGA_PRIM_FLOAT32, 0.5, prepare_reduce, reduce, peer_reduce},
    {"scan", SINGA_PRIM_INCLUSIVE_SCAN, SINGA_PRIM_FLOAT32, 1, prepare_scan, scan, peer_scan},
    {"sort", SINGA_PRIM_SORT, SINGA_PRIM_UINT32, 1, prepare_sort, sort, peer_sort},
    {"radix", SINGA_PRIM_SORT, SINGA_PRIM_UINT32, 1, prepare_sort, sort, peer_radix_sort},
};

/* ---- Timing ---- */

static cl_kernel build_copy(const workspace *work)
{
    const char *source = "__kernel void copy(const __global uint *input, __global uint *output)\n"
                         "{\n"
                         "    output[get_global_id(0)] = input[get_global_id(0)];\n"
                         "}\n";
    cl_program program;
    require_done(singa_prim_build(work->environment, &source, 1, NULL, &program));
    cl_int code;
    cl_kernel kernel = clCreateKernel(program, "copy", &code);
    require_success(code);
    clReleaseProgram(program);
    require_success(clSetKernelArg(kernel, 0, sizeof(cl_mem), &work->input));
    require_success(clSetKernelArg(kernel, 1, sizeof(cl_mem), &work->output));
    return kernel;
}

/* The faster of the driver's copy and a kernel's: PoCL's own takes only one core. */
static double time_copy(const workspace *work)
{
    double start = seconds_when_idle(work->queue);
    require_success(clEnqueueCopyBuffer(work->queue, work->input, work->output, 0, 0,
                                        work->count * sizeof(uint32_t), 0, NULL, NULL));
    double middle = seconds_when_idle(work->queue);
    require_success(clEnqueueNDRangeKernel(work->queue, work->copy, 1, NULL, &work->count, NULL, 0,
                                           NULL, NULL));
    double end = seconds_when_idle(work->queue);
    return end - middle < middle - start ? end - middle : middle - start;
}

/* The copy before it wipes the last result, and gives a sort its keys. */
static double time_side(const workspace *work, const contest *tried, bool is_ours, double *copy)
{
    *copy = time_copy(work);
    require(is_ours || peer_fetch(work->queue, work->input, work->count), "the peer failed");
    double start = seconds_when_idle(work->queue);
    if (is_ours)
        require_done(tried->ours(work));
    else
        require(tried->peer(work->queue, work->input, work->output, work->count),
                "the peer failed");
    double seconds = seconds_when_idle(work->queue) - start;

    require(is_ours || peer_deliver(work->queue, work->output, work->count), "the peer failed");
    size_t bytes = (tried->algorithm == SINGA_PRIM_REDUCE ? 1 : work->count) * sizeof(uint32_t);
    require_success(clEnqueueReadBuffer(work->queue, work->output, CL_TRUE, 0, bytes, work->found,
                                        0, NULL, NULL));
    require(memcmp(work->found, work->expected, bytes) == 0,
            is_ours ? "our result is wrong" : "the peer's result is wrong");
    return seconds;
}

static void set_up(workspace *work, const contest *tried)
{
    singa_prim_plan_options options = SINGA_PRIM_PLAN_DEFAULTS;
    options.algorithm = tried->algorithm;
    options.input = tried->type;
    require_done(singa_prim_plan_create(work->environment, &options, &work->plan));
    uint64_t scratch_bytes = singa_prim_scratch_bytes(work->plan, work->count, 1, 0);
    work->scratch =
        SINGA_PRIM_RANGE(make_buffer(work->environment, scratch_bytes), 0, scratch_bytes);
    tried->prepare(work);
    require_success(clEnqueueWriteBuffer(work->queue, work->input, CL_TRUE, 0,
                                         work->count * sizeof(uint32_t), work->given, 0, NULL,
                                         NULL));
}

static void run_contest(workspace *work, const contest *tried, size_t rounds)
{
    double ours[MOST_ROUNDS];
    double peer[MOST_ROUNDS];
    double ratios[MOST_ROUNDS];
    double copies[2 * MOST_ROUNDS];
    set_up(work, tried);
    /* Both compile in their first turn. */
    time_side(work, tried, true, copies);
    time_side(work, tried, false, copies);
    for (size_t round = 0; round < rounds; round++) {
        ours[round] = time_side(work, tried, true, &copies[2 * round]);
        peer[round] = time_side(work, tried, false, &copies[2 * round + 1]);
        ratios[round] = peer[round] / ours[round];
    }
    double copy = median(copies, 2 * rounds);
    double our_time = median(ours, rounds);
    double peer_time = median(peer, rounds);
    double ratio = median(ratios, rounds);
    printf("| %s | %.2f | %.2f | %.2f (%.2f-%.2f) | %.2f | %.1f%% | %.1f%% |\n", tried->name,
           1e3 * our_time, 1e3 * peer_time, ratio, ratios[0], ratios[rounds - 1], 1e3 * copy,
           100 * tried->traffic * copy / our_time, 100 * tried->traffic * copy / peer_time);
    fflush(stdout);
    clReleaseMemObject(work->scratch.buffer);
    singa_prim_plan_destroy(work->plan);
}

static void print_heading(const workspace *work, size_t rounds)
{
    singa_prim_capabilities device = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    require_done(singa_prim_get_capabilities(singa_prim_device(work->environment), &device));
    bool has_tiles = singa_prim_chosen_path(work->environment) == SINGA_PRIM_PATH_TILES;
    printf("%s, driver %s, in %s; %s; %zu elements; medians of %zu rounds\n\n", device.name,
           device.driver, has_tiles ? "tiles" : "chunks", peer_name(), work->count, rounds);
    puts(
        "| Work | Ours, ms | Peer, ms | Speed-up (range) | Copy, ms | Our share of the copy rate | "
        "Peer's share |\n|---|---|---|---|---|---|---|");
}

int main(int count, char **arguments)
{
    workspace work = {.count = count > 1 ? strtoul(arguments[1], NULL, 10) : DEFAULT_COUNT};
    size_t rounds = count > 2 ? strtoul(arguments[2], NULL, 10) : DEFAULT_ROUNDS;
    require(work.count > 0 && work.count <= UINT32_MAX, "the count is from 1 to 2^32 - 1");
    require(rounds >= FEWEST_ROUNDS && rounds <= MOST_ROUNDS, "there are from 5 to 99 rounds");
    singa_prim_status status = singa_prim_open(NULL, &work.environment);
    if (status == SINGA_PRIM_ERROR_NO_DEVICE) {
        printf("The primitives are not timed: %s\n", singa_prim_error());
        return 0;
    }
    require_done(status);
    size_t bytes = work.count * sizeof(uint32_t);
    work.queue = singa_prim_queue(work.environment);
    work.input = make_buffer(work.environment, bytes);
    work.output = make_buffer(work.environment, bytes);
    work.copy = build_copy(&work);
    work.given = malloc(bytes);
    work.expected = malloc(bytes);
    work.found = malloc(bytes);
    require(work.given && work.expected && work.found, "memory ran out");

    print_heading(&work, rounds);
    size_t run = 0;
    for (size_t i = 0; i < sizeof contests / sizeof *contests; i++) {
        if (count > 3 ? strcmp(arguments[3], contests[i].name) == 0
                      : contests[i].peer != peer_radix_sort) {
            run_contest(&work, &contests[i], rounds);
            run++;
        }
    }
    require(run > 0, "the work is reduce, scan, sort or radix");
    free(work.given);
    free(work.expected);
    free(work.found);
    clReleaseKernel(work.copy);
    clReleaseMemObject(work.input);
    clReleaseMemObject(work.output);
    singa_prim_close(work.environment);
    return 0;
}
