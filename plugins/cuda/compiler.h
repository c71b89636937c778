/* Compiles the shared kernels through NVRTC. */
#ifndef SINGA_CUDA_COMPILER_H
#define SINGA_CUDA_COMPILER_H

#include <singa/plugin.h>

typedef struct compiler {
    const singa_host *host;
    char version[32];
    char architecture[32]; /* NVRTC's option */
    const char *extra;     /* SINGA_NVRTC_OPTION, or NULL */
    bool makes_cubin;      /* or else PTX, which the driver finishes */
} compiler;

/* Loads NVRTC, and chooses what to make for a compute capability, such as 90 for 9.0.
 * Not for two threads at once. */
singa_status compiler_open(const singa_host *host, int capability, compiler *opened);

/* Gives what cuModuleLoadData takes, from the disk cache if it is there. The caller frees it. */
singa_status compiler_run(const compiler *chosen, const char *source, void **image);

#endif
