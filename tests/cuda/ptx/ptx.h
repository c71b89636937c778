/* An interpreter of the PTX that NVRTC makes of the shared kernels, written from NVIDIA's PTX ISA.
 * It aborts on what it does not know. Approximate instructions give exact results. */
#ifndef SINGA_TESTS_PTX_H
#define SINGA_TESTS_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PTX_MOST_PARAMETERS = 256, PTX_NAME_BYTES = 128 };

typedef struct ptx_module ptx_module;

typedef struct ptx_function {
    struct ptx_function *next;
    ptx_module *module;
    char name[PTX_NAME_BYTES];
    bool is_kernel;
    int first_instruction;
    int return_register;
    int most_threads; /* from __launch_bounds__, or 0 */
    size_t shared_bytes;
    size_t parameter_bytes;
    int parameter_count; /* a function's result comes first, and counts */
    struct {
        uint64_t offset;
        size_t size;
    } parameters[PTX_MOST_PARAMETERS];
} ptx_function;

typedef struct ptx_range {
    uintptr_t start;
    size_t bytes;
} ptx_range;

typedef struct ptx_launch {
    const ptx_function *kernel;
    uint32_t groups;
    uint32_t threads;
    const void *parameters;
    bool backwards; /* the order of groups and of warps, on which no result may depend */
    ptx_range (*allocation_at)(uintptr_t address); /* empty if there is none */
} ptx_launch;

typedef enum ptx_outcome { PTX_DONE, PTX_ILLEGAL_ADDRESS, PTX_MISALIGNED_ADDRESS } ptx_outcome;

ptx_module *ptx_parse(const char *text);
void ptx_free(ptx_module *module);
/* 90 for sm_90. */
int ptx_target(const ptx_module *module);
ptx_function *ptx_functions(const ptx_module *module);
ptx_function *ptx_find(ptx_function *list, const char *name);
void ptx_free_functions(ptx_function *list);
ptx_outcome ptx_run(const ptx_launch *launch);

#endif
