/* What a plugin needs in order to run the shared kernels. It describes its device, supplies the
 * calls into its API, and gets a Math vtable. <recipe.h> is the side that kernel authors see. */
#ifndef KERNELS_H
#define KERNELS_H

#include <singa/plugin.h>

/* The two preludes of the dialect. */
extern const char dialect_opencl_source[];
extern const char dialect_cuda_source[];

typedef struct device_traits {
    int units;             /* compute units, or multiprocessors */
    int most_group_size;   /* work-items in a group */
    size_t local_bytes;    /* that a kernel may declare */
    size_t argument_bytes; /* of one launch; at least 1024 */
    bool has_float64;
    bool cpu_style;   /* contiguous chunks in small groups, rather than coalesced accesses */
    int vector_width; /* the floats in a float_vector: 1, 4, 8 or 16; always 1 in CUDA */
} device_traits;

/* A buffer is two arguments: its handle, then its offset as a 64-bit integer. */
typedef struct kernel_launch {
    void *function;
    size_t groups; /* below 2^31 */
    size_t group_size;
    int argument_count;
    void **arguments; /* the address of each value */
    const size_t *sizes;
} kernel_launch;

/* Each may be called from several threads at once, but only one at a time launches a function.
 * They give their reasons through singa_host's `fail`. */
typedef struct kernel_hooks {
    /* `source` starts with the prelude. The compiler must not fuse a product with a sum. */
    singa_status (*compile)(void *context, const char *source, void **program);
    singa_status (*find)(void *context, void *program, const char *name, void **function);
    singa_status (*launch)(void *context, void *queue, const kernel_launch *launch);
    /* Both must let queued launches finish. The first may be NULL. */
    void (*release_function)(void *context, void *function);
    void (*release_program)(void *context, void *program);
} kernel_hooks;

/* A library that is offered every request, and every part of one, before the shared kernels are.
 * It needs no table of ops: it declines what it does not know, or would do slowly. A part's slots
 * past its counts are there, and NULL. It may not ask for packing. */
typedef struct vendor_library {
    const singa_math_vtable *math;
    void *context; /* its `device` argument */
} vendor_library;

enum { MOST_VENDOR_LIBRARIES = 8 };

typedef struct kernel_backend {
    const singa_host *host;
    device_traits traits;
    const char *prelude;
    kernel_hooks hooks;
    void *context;
    vendor_library libraries[MOST_VENDOR_LIBRARIES]; /* in order; a NULL `math` is skipped */
} kernel_backend;

/* The shared kernels on one device. Release every kernel before closing it. */
typedef struct kernel_set kernel_set;

/* Copies `backend`. SINGA_KERNEL_STYLE=cpu or gpu overrides its style. */
singa_status kernels_open(const kernel_backend *backend, kernel_set **set);
void kernels_close(kernel_set *set);

/* The plugin's Math vtable. The first member of the plugin's device must be its `kernel_set *`. */
extern const singa_math_vtable kernels_math;

#endif
