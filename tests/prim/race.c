/* Misuses the scratch of a work-group function, so that oclgrind.sh can show that it sees races. */
#include "rig.h"

static const char source[] = "SINGA_PRIM_DEFINE_REDUCE(sum, int, SINGA_PRIM_SUM)\n"
                             "__kernel void race(__global int *output)\n"
                             "{\n"
                             "    __local int scratch[4];\n"
                             "    scratch[3 - get_local_id(0)] = 9;\n"
                             "    output[get_local_id(0)] = sum(1, scratch);\n"
                             "}\n";

static void runs_a_race(void)
{
    const char *sources[] = {singa_prim_work_group_source(), source};
    const size_t group = 4;
    cl_program program;
    if (!CHECK_DONE(singa_prim_build(rig_environment, sources, 2, NULL, &program)))
        return;
    cl_kernel kernel = clCreateKernel(program, "race", NULL);
    rig_array output = rig_make(SINGA_PRIM_INT32, group);
    cl_command_queue queue = singa_prim_queue(rig_environment);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &output.range.buffer);
    CHECK_EQUAL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &group, &group, 0, NULL, NULL),
                CL_SUCCESS);
    clFinish(queue);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

int main(void)
{
    RUN_ON_DEVICE(runs_a_race);
    return tap_finish();
}
