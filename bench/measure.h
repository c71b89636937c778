/* What the OpenCL benchmarks share. */
#ifndef SINGA_BENCH_MEASURE_H
#define SINGA_BENCH_MEASURE_H

#include "gauges.h"

#include <singa/prim.h>

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_ROUNDS = 7, FEWEST_ROUNDS = 5, MOST_ROUNDS = 99 };

static inline void require_done(singa_prim_status status)
{
    require(status == SINGA_PRIM_OK, singa_prim_error());
}

static inline void require_success(cl_int code)
{
    require(code == CL_SUCCESS, singa_prim_opencl_error_name(code));
}

static inline uint32_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

static inline cl_mem make_buffer(const singa_prim_environment *environment, size_t bytes)
{
    cl_int code;
    cl_mem buffer = clCreateBuffer(singa_prim_context(environment), CL_MEM_READ_WRITE,
                                   bytes > 0 ? bytes : 1, NULL, &code);
    require_success(code);
    return buffer;
}

static inline double seconds_when_idle(cl_command_queue queue)
{
    require_success(clFinish(queue));
    return seconds_now();
}

#endif
