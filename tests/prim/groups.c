/* The work-group functions, for groups of awkward sizes and shapes, with and without shuffles. */
#include "affine.h"
#include "rig.h"

#include <stdio.h>
#include <string.h>

extern const char prim_groups_source[];

enum { COUNT = 3, LANES = 4 };
enum { REDUCED, INCLUSIVE, EXCLUSIVE, SINGLE, RUNNING, STRIPED_AS_BLOCKED, COPIED, TILE_COUNT };

static void work_out(const affine *input, size_t group, size_t valid, affine *output)
{
    size_t size = COUNT * group;
    affine running = affine_identity;
    for (size_t i = 0; i < valid; i++) {
        running = compose(running, input[i]);
        output[INCLUSIVE * size + i] = running;
        output[COPIED * size + i] = input[i];
    }
    for (size_t item = 0; item < group; item++)
        output[REDUCED * size + item] = running;
    for (size_t i = 0; i < valid; i++) {
        output[EXCLUSIVE * size + i] = running;
        running = compose(running, input[i]);
    }
    for (size_t item = 0; item < group; item++) {
        running = compose(running, item < valid ? input[item] : affine_identity);
        output[SINGLE * size + item] = running;
    }
    for (size_t item = 0; item < group; item++)
        output[RUNNING * size + item] = running;
    for (size_t i = 0; i < size; i++)
        output[STRIPED_AS_BLOCKED * size + i % group * COUNT + i / group] =
            i < valid ? input[i] : affine_identity;
}

static void check_group(cl_kernel kernel, const size_t shape[3], cl_uint valid)
{
    size_t group = shape[0] * shape[1] * shape[2];
    rig_array input = rig_make_custom(sizeof(affine), valid);
    rig_array output = rig_make_custom(sizeof(affine), TILE_COUNT * COUNT * group);
    rig_array expected = rig_make_custom(sizeof(affine), output.range.count);
    for (size_t i = 0; i < valid; i++)
        ((affine *)input.host)[i].scale |= 1;
    memcpy(expected.host, output.host, output.range.count * sizeof(affine));
    work_out((affine *)input.host, group, valid, (affine *)expected.host);

    cl_uint offset = rig_upload(input).offset;
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &input.range.buffer);
    clSetKernelArg(kernel, 1, sizeof(cl_mem), &output.range.buffer);
    clSetKernelArg(kernel, 2, sizeof offset, &offset);
    clSetKernelArg(kernel, 3, sizeof valid, &valid);
    clSetKernelArg(kernel, 4, COUNT * group * sizeof(affine), NULL);
    CHECK_EQUAL(clEnqueueNDRangeKernel(singa_prim_queue(rig_environment), kernel, 3, NULL, shape,
                                       shape, 0, NULL, NULL),
                CL_SUCCESS);
    rig_download(output);
    if (!rig_same(output, expected, true))
        tap_note("in a group of %zu x %zu x %zu", shape[0], shape[1], shape[2]);
}

static void check_groups(const char *options)
{
    static const size_t shapes[][3] = {{37, 1, 1}, {1, 1, 1},  {2, 1, 1}, {4, 1, 1},  {17, 1, 1},
                                       {18, 1, 1}, {34, 1, 1}, {5, 2, 2}, {100, 1, 1}};
    const char *sources[] = {singa_prim_work_group_source(), prim_groups_source};
    cl_program program;
    if (!CHECK_DONE(singa_prim_build(rig_environment, sources, 2, options, &program)))
        return;
    cl_kernel kernel = clCreateKernel(program, "exercise", NULL);
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        cl_uint size = COUNT * shapes[i][0] * shapes[i][1] * shapes[i][2];
        check_group(kernel, shapes[i], size);
        check_group(kernel, shapes[i], tap_random() % size);
    }
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

static void agree_with_loops(void)
{
    if (!rig_is_simulated() && !rig_is_long()) {
        tap_skip("a driver compiles again for each shape; oclgrind.sh and check-long run this");
        return;
    }
    /* Oclgrind cannot run an inlined function that returns a struct. */
    check_groups(rig_is_simulated() ? "-cl-std=CL1.2 -Werror -fno-inline"
                                    : "-cl-std=CL1.2 -Werror");
}

static void agree_with_loops_by_shuffles(void)
{
    char options[64];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -Werror -fno-inline -DSINGA_PRIM_LANES=%d",
             LANES);
    if (rig_is_simulated())
        check_groups(options);
    else
        tap_skip("the stand-in for a shuffle needs a simulator; oclgrind.sh runs this");
}

int main(void)
{
    RUN_ON_DEVICE(agree_with_loops);
    RUN_ON_DEVICE(agree_with_loops_by_shuffles);
    return tap_finish();
}
