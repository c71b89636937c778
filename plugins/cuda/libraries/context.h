/* What the three libraries share: a context that starts on first use, and kernels that run their
 * aids around the library's call. */
#ifndef SINGA_CUDA_CONTEXT_H
#define SINGA_CUDA_CONTEXT_H

#include "libraries.h"
#include "staging.h"

#include <pthread.h>

extern const nvidia_library cublaslt_library;
extern const nvidia_library cudnn_library;
extern const nvidia_library cub_library;

/* Each library's context starts with this. */
typedef struct library_context {
    library_device device;
    const char *name;
    pthread_mutex_t lock; /* recursive */
    enum { UNTRIED, STARTED, UNUSABLE } state;
    library_reason absence;
} library_context;

/* Allocates `bytes`, of which all after the shared part are zeros. */
singa_status context_open(const library_device *device, const char *name, size_t bytes,
                          void **context);
void context_close(void *context);

/* Calls `start` the first time. If that fails, declines with its reason, now and ever after. */
singa_status context_start(library_context *context,
                           bool (*start)(library_context *context, library_reason *reason));

/* Fails with a reason that starts with the library's name. */
singa_status context_fail(const library_context *context, singa_status status, const char *reason);

/* For a library's refusal, in `prepare`, of what should have been valid. Other kernels can still
 * serve, so this warns and declines. */
singa_status context_distrust(const library_context *context, const char *reason);

typedef struct prepared_aid {
    void *kernel;
    bool follows;
    int input_count;
    place inputs[MOST_AID_INPUTS];
    place output;
    place scratch;
} prepared_aid;

/* Each library's kernel starts with this. */
typedef struct staged_kernel {
    place workspace;
    size_t workspace_bytes;
    int aid_count;
    prepared_aid aids[MOST_AIDS];
} staged_kernel;

/* Prepares the aids, adds the workspace to the scratch, and fills in `prepared`. Even after a
 * failure, the kernel needs staged_release. */
singa_status staged_prepare(const library_context *context, staging *staged, staged_kernel *kernel,
                            const char *implementation, singa_prepared *prepared);
void staged_release(const library_context *context, staged_kernel *kernel);

/* Runs the aids around `call`, which gets the other arguments as they are. */
typedef singa_status library_call(void *context, void *queue, const void *kernel,
                                  const singa_arguments *arguments);
singa_status staged_run(void *context, void *queue, const void *kernel,
                        const singa_arguments *arguments, library_call *call);

/* A device address, or NULL for NOWHERE. */
void *address_of(place where, const singa_arguments *arguments);

#endif
