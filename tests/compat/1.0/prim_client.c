/* A program written for version 1.0 of libsinga-prim. It prints the sums of the squares of 0 to 3
 * that follow each place, the place's own included. */
#include <singa/prim.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 4, NO_DEVICE_STATUS = 77 };

static void need(singa_prim_status status)
{
    if (status == SINGA_PRIM_OK)
        return;
    fprintf(stderr, "%s\n", singa_prim_error());
    _Exit(status == SINGA_PRIM_ERROR_NO_DEVICE ? NO_DEVICE_STATUS : EXIT_FAILURE);
}

int main(void)
{
    singa_prim_environment_options where = SINGA_PRIM_ENVIRONMENT_DEFAULTS;
    where.path = SINGA_PRIM_PATH_CHUNKS;
    singa_prim_environment *environment;
    need(singa_prim_open(&where, &environment));
    singa_prim_capabilities capabilities = SINGA_PRIM_CAPABILITIES_DEFAULTS;
    need(singa_prim_get_capabilities(singa_prim_device(environment), &capabilities));

    singa_prim_plan_options options = SINGA_PRIM_PLAN_DEFAULTS;
    options.algorithm = SINGA_PRIM_INCLUSIVE_SCAN;
    options.accumulator = SINGA_PRIM_INT32;
    options.transform = "index * index";
    options.reverse = true;
    singa_prim_plan *plan;
    need(singa_prim_plan_create(environment, &options, &plan));

    cl_int sums[COUNT] = {0};
    cl_context context = singa_prim_context(environment);
    uint64_t bytes = singa_prim_scratch_bytes(plan, COUNT, 1, 0);
    cl_mem scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes + 1, NULL, NULL);
    cl_mem output = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof sums, NULL, NULL);
    need(singa_prim_scan(plan, NULL, SINGA_PRIM_RANGE(scratch, 0, bytes),
                         SINGA_PRIM_RANGE(NULL, 0, COUNT), NULL,
                         SINGA_PRIM_RANGE(output, 0, COUNT)));
    clEnqueueReadBuffer(singa_prim_queue(environment), output, CL_TRUE, 0, sizeof sums, sums, 0,
                        NULL, NULL);
    printf("%d %d %d %d\n", sums[0], sums[1], sums[2], sums[3]);

    bool is_as_asked = singa_prim_chosen_path(environment) == where.path;
    clReleaseMemObject(output);
    clReleaseMemObject(scratch);
    singa_prim_plan_destroy(plan);
    singa_prim_close(environment);
    return is_as_asked && capabilities.compute_units > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
