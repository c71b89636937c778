/* A custom operator from the work-group functions: a softmax of each row that finds the row's
 * maximum and its sum of exponentials in one reduction, of a struct.
 *
 *     cc softmax.c $(pkg-config --cflags --libs singa-prim) -lm */
#include <singa/prim.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char kernel_source[] =
    "/* The sum of exp(x - peak) over some elements, of which `peak` is the largest. */\n"
    "typedef struct { float peak; float sum; } mass;\n"
    "\n"
    "static mass merge(mass a, mass b)\n"
    "{\n"
    "    float peak = fmax(a.peak, b.peak);\n"
    "    return (mass){peak, a.sum * exp(a.peak - peak) + b.sum * exp(b.peak - peak)};\n"
    "}\n"
    "\n"
    "SINGA_PRIM_DEFINE_REDUCE(group_mass, mass, merge)\n"
    "SINGA_PRIM_DEFINE_TRANSFER(row, float)\n"
    "\n"
    "/* A group takes a row of at most GROUP * ITEMS elements. */\n"
    "__kernel void softmax(__global float *rows, uint length)\n"
    "{\n"
    "    __local mass scratch[GROUP];\n"
    "    __global float *row = rows + get_group_id(0) * length;\n"
    "    float items[ITEMS];\n"
    "    row_load_striped(row, length, -INFINITY, items, ITEMS);\n"
    "\n"
    "    mass own = {-FLT_MAX, 0};\n"
    "    for (int k = 0; k < ITEMS; k++)\n"
    "        own = merge(own, (mass){items[k], 1});\n"
    "    mass whole = group_mass(own, scratch);\n"
    "\n"
    "    for (int k = 0; k < ITEMS; k++)\n"
    "        items[k] = exp(items[k] - whole.peak) / whole.sum;\n"
    "    row_store_striped(row, length, items, ITEMS);\n"
    "}\n";

enum { ROWS = 5, LENGTH = 150, GROUP = 48, ITEMS = 4 };

static void check_prim(singa_prim_status status)
{
    if (status != SINGA_PRIM_OK) {
        fprintf(stderr, "softmax: %s\n", singa_prim_error());
        exit(1);
    }
}

static void check_opencl(cl_int code)
{
    if (code != CL_SUCCESS) {
        fprintf(stderr, "softmax: %s\n", singa_prim_opencl_error_name(code));
        exit(1);
    }
}

static cl_kernel build_kernel(const singa_prim_environment *environment)
{
    const char *sources[] = {singa_prim_work_group_source(), kernel_source};
    char options[64];
    snprintf(options, sizeof options, "-DGROUP=%d -DITEMS=%d", GROUP, ITEMS);
    cl_program program;
    check_prim(singa_prim_build(environment, sources, 2, options, &program));
    cl_int code;
    cl_kernel kernel = clCreateKernel(program, "softmax", &code);
    check_opencl(code);
    clReleaseProgram(program);
    return kernel;
}

static void softmax(const singa_prim_environment *environment, float rows[ROWS][LENGTH])
{
    const size_t bytes = sizeof(float[ROWS][LENGTH]);
    const size_t group = GROUP;
    const size_t work_items = ROWS * group;
    const cl_uint length = LENGTH;
    cl_command_queue queue = singa_prim_queue(environment);
    cl_kernel kernel = build_kernel(environment);
    cl_int code;
    cl_mem buffer =
        clCreateBuffer(singa_prim_context(environment), CL_MEM_COPY_HOST_PTR, bytes, rows, &code);
    check_opencl(code);
    check_opencl(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    check_opencl(clSetKernelArg(kernel, 1, sizeof length, &length));
    check_opencl(
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &work_items, &group, 0, NULL, NULL));
    check_opencl(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, rows, 0, NULL, NULL));
    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
}

/* Large enough that a float's exp() would overflow without the peak. */
static float logit(int row, int column)
{
    return 100.0f * (float)row + 5 * sinf((float)(row + column));
}

int main(void)
{
    static float rows[ROWS][LENGTH];
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < LENGTH; column++)
            rows[row][column] = logit(row, column);
    }
    singa_prim_environment *environment;
    check_prim(singa_prim_open(NULL, &environment));
    softmax(environment, rows);
    singa_prim_close(environment);

    int close_count = 0;
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int column = 0; column < LENGTH; column++)
            sum += exp((double)logit(row, column));
        for (int column = 0; column < LENGTH; column++)
            close_count +=
                fabs(rows[row][column] * sum / exp((double)logit(row, column)) - 1) < 1e-5;
    }
    printf("%d of %d probabilities agree with the host's\n", close_count, ROWS * LENGTH);
    return close_count != ROWS * LENGTH;
}
