/* NVIDIA's libraries, each behind a Math vtable, and a way to load a library's functions. */
#ifndef SINGA_CUDA_LIBRARIES_H
#define SINGA_CUDA_LIBRARIES_H

#include <singa/plugin.h>

/* ---- Loading ---- */

/* Given `#define FUNCTIONS(X) X(cuInit) X(cuMemAlloc)`, these make library_load's arguments:
 *     struct table { FUNCTIONS(LIBRARY_FIELD) };
 *     static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL};
 * Both follow a header's renaming, such as that of cuMemAlloc to cuMemAlloc_v2. */
#define LIBRARY_FIELD(function) __typeof__(function) *(function);
#define LIBRARY_NAME(function) LIBRARY_STRING(function),
#define LIBRARY_STRING(text) #text

typedef struct library_reason {
    char text[512];
} library_reason;

/* Opens a library for good, and fills `table` with a pointer for each name. A file without a slash
 * is sought by the system's loader, and then in the toolkit that the build was configured with. */
bool library_load(const char *file, const char *const *names, void *table, library_reason *reason);

/* ---- The libraries ---- */

/* What the plugin lends to a library. It is copied, and what it points to outlives the library. */
typedef struct library_device {
    const singa_host *host;
    int compute_capability; /* 90 for 9.0 */

    /* The plugin's own COPY and POINTWISE, which rearrange operands and finish epilogues. They run
     * on the queue that the library's `run` was given. */
    const singa_math_vtable *kernels;
    void *kernels_context;

    /* For SINGA_CUDA_TUNE=1, which uses only `alloc`, `free` and the timer. */
    const singa_device_vtable *memory;
    const singa_timer_extension *timer;
    void *device;
    void *stream; /* a CUstream that never captures */
} library_device;

/* Every call needs the device's primary context to be current.
 *
 * The `device` of each slot of `math` is the context that `open` gave. A `queue` is a CUstream,
 * never NULL, and a buffer's handle is a device address. Offer a library only the ops that it
 * lists, and an op that reads saved state only if `forward` is that library's own kernel.
 *
 * The first `prepare` that wants a library loads it. One that is missing, too old or unable to
 * start gives one warning and then declines everything. Since `prepare` may allocate, captures
 * must not use CU_STREAM_CAPTURE_MODE_GLOBAL, which forbids that on all threads.
 *
 * `release` and `close` do not wait: synchronize first. */
typedef struct nvidia_library {
    const char *name;
    singa_status (*open)(const library_device *device, void **context);
    void (*close)(void *context);
    singa_math_vtable math;
    /* The capturing thread calls these around each capture. Both may be NULL. */
    void (*before_capture)(void *context);
    void (*after_capture)(void *context);
} nvidia_library;

/* Those that this build has, then NULL. No two list the same op. */
extern const nvidia_library *const nvidia_libraries[];

#endif
