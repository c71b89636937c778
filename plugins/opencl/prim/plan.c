/* Makes plans: shapes the work for the device, compiles, and keeps the kernels. */
#include "plan.h"

#include <stdlib.h>

enum {
    FOLD_GROUP = 256,
    /* A sort keeps 16 counters for each work-item. */
    RADIX_GROUP = 128,
    /* Odd, so that work-items that read blocked items from local memory meet in no bank. */
    TILE_ITEMS = 7,
    /* Half of the local memory that OpenCL 1.2 promises, so that two groups fit. */
    TILE_BYTES = 16384,
    /* A chunk is a multiple of this many elements, which is a cache line or more. */
    CHUNK_GRAIN = 64
};

static const char *const kernel_names[KERNEL_KINDS] = {
    [KERNEL_REDUCE] = "prim_reduce", [KERNEL_MERGE] = "prim_merge",
    [KERNEL_SCAN] = "prim_scan",     [KERNEL_SHORT_SEGMENTS] = "prim_short_segments",
    [KERNEL_TALLY] = "prim_tally",   [KERNEL_ADD_ROWS] = "prim_add_rows",
    [KERNEL_COUNT] = "prim_count",   [KERNEL_SCATTER] = "prim_scatter",
    [KERNEL_NARROW] = "prim_narrow",
};

static bool has_kernel(const singa_prim_plan *plan, prim_kernel kernel)
{
    singa_prim_algorithm algorithm = plan->options.algorithm;
    bool folds = plan->family == FAMILY_FOLD;
    const bool has[KERNEL_KINDS] = {
        [KERNEL_REDUCE] = folds,
        [KERNEL_MERGE] = folds && !prim_scans(algorithm),
        [KERNEL_SCAN] = prim_scans(algorithm),
        [KERNEL_SHORT_SEGMENTS] = folds && plan->has_tiles,
        [KERNEL_TALLY] = plan->family == FAMILY_HISTOGRAM,
        [KERNEL_ADD_ROWS] = plan->family == FAMILY_HISTOGRAM,
        [KERNEL_COUNT] = plan->family == FAMILY_RADIX,
        [KERNEL_SCATTER] = plan->family == FAMILY_RADIX,
        [KERNEL_NARROW] = algorithm == SINGA_PRIM_TOP_K,
    };
    return has[kernel];
}

size_t prim_result_bytes(const singa_prim_plan *plan)
{
    if (prim_finds_positions(plan->options.algorithm))
        return 2 * sizeof(cl_ulong);
    if (plan->options.algorithm == SINGA_PRIM_SELECT ||
        plan->options.accumulator != SINGA_PRIM_CUSTOM)
        return sizeof(cl_ulong);
    return plan->options.custom_bytes;
}

static void shape_chunks(singa_prim_plan *plan)
{
    plan->group = 1;
    plan->items = CHUNK_GRAIN;
    /* An even number of passes ends in the output. */
    plan->digit_bits = prim_bytes_of(plan, plan->options.input) == 1 ? 4 : 8;
}

static void shape_tiles(singa_prim_plan *plan)
{
    plan->group = plan->family == FAMILY_RADIX ? RADIX_GROUP : FOLD_GROUP;
    plan->items = TILE_ITEMS;
    plan->digit_bits = 4;
    while (plan->group > 1 && plan->group > plan->environment->capabilities.largest_group)
        plan->group /= 2;
    while (plan->group * plan->items * prim_result_bytes(plan) > TILE_BYTES) {
        if (plan->items > 1)
            plan->items -= 2;
        else
            plan->group /= 2;
    }
}

static void release_kernels(singa_prim_plan *plan)
{
    for (prim_kernel kernel = 0; kernel < KERNEL_KINDS; kernel++) {
        if (plan->kernels[kernel])
            clReleaseKernel(plan->kernels[kernel]);
        plan->kernels[kernel] = NULL;
    }
}

static singa_prim_status check_fit(const singa_prim_plan *plan, cl_kernel kernel, bool *fits)
{
    cl_device_id device = plan->environment->device;
    size_t group = 0;
    cl_ulong local_bytes = 0;
    cl_int code = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof group,
                                           &group, NULL);
    if (code == CL_SUCCESS)
        code = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE,
                                        sizeof local_bytes, &local_bytes, NULL);
    *fits &= plan->group <= group && local_bytes <= plan->environment->capabilities.local_bytes;
    return prim_check(code, "clGetKernelWorkGroupInfo");
}

static singa_prim_status make_kernels(singa_prim_plan *plan, bool *fits)
{
    cl_program program;
    singa_prim_status status = prim_build_plan(plan, &program);
    if (status)
        return status;
    *fits = true;
    for (prim_kernel kernel = 0; !status && kernel < KERNEL_KINDS; kernel++) {
        if (!has_kernel(plan, kernel))
            continue;
        cl_int code;
        plan->kernels[kernel] = clCreateKernel(program, kernel_names[kernel], &code);
        status = prim_check(code, "clCreateKernel");
        if (!status)
            status = check_fit(plan, plan->kernels[kernel], fits);
    }
    clReleaseProgram(program);
    return status;
}

/* Only the compiler knows how large a group a kernel's registers allow. */
static singa_prim_status compile_to_fit(singa_prim_plan *plan)
{
    bool needs_digit_owners = plan->has_tiles && plan->family == FAMILY_RADIX;
    size_t smallest_group = needs_digit_owners ? (size_t)1 << plan->digit_bits : 1;
    for (; plan->group >= smallest_group; plan->group /= 2) {
        bool fits = false;
        singa_prim_status status = make_kernels(plan, &fits);
        if (status || fits)
            return status;
        release_kernels(plan);
    }
    return PRIM_FAIL(
        SINGA_PRIM_ERROR_UNSUPPORTED,
        "%s has too little local memory, or too small a work-group, for %s on this path",
        plan->environment->capabilities.name, prim_algorithm_name(plan->options.algorithm));
}

singa_prim_status singa_prim_plan_create(const singa_prim_environment *environment,
                                         const singa_prim_plan_options *options,
                                         singa_prim_plan **plan)
{
    if (plan)
        *plan = NULL;
    if (!environment || !options || !plan)
        return PRIM_REFUSE("singa_prim_plan_create was given a NULL pointer");
    singa_prim_plan_options settled = SINGA_PRIM_PLAN_DEFAULTS;
    singa_prim_status status = prim_merge_options(&settled, options);
    if (!status)
        status = prim_settle_options(&settled, &environment->capabilities);
    if (status)
        return status;

    singa_prim_plan *made = malloc(sizeof *made);
    if (!made)
        return PRIM_OUT_OF_MEMORY();
    *made = (singa_prim_plan){.environment = environment,
                              .options = settled,
                              .family = prim_family_of(settled.algorithm),
                              .has_tiles = environment->path == SINGA_PRIM_PATH_TILES,
                              .has_predicate = settled.predicate,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (made->has_tiles)
        shape_tiles(made);
    else
        shape_chunks(made);
    status = compile_to_fit(made);
    if (status)
        singa_prim_plan_destroy(made);
    else
        *plan = made;
    return status;
}

void singa_prim_plan_destroy(singa_prim_plan *plan)
{
    if (!plan)
        return;
    release_kernels(plan);
    pthread_mutex_destroy(&plan->lock);
    free(plan);
}
