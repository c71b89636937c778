/* Scopes, tensors, plans, profiles and backends.
 *
 * A scope computes on one device and belongs to one thread at a time. It owns the tensors that
 * calls return, and keeps the first error. From then on every call on it does nothing and returns
 * NULL or that status, so calls nest and one check serves. */
#ifndef SINGA_CORE_H
#define SINGA_CORE_H

#include <singa/types.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_scope singa_scope;
typedef struct singa_tensor singa_tensor;
typedef struct singa_plan singa_plan;

/* SINGA_SHAPE(64, 10) and SINGA_AXES(0, -1) write these in place. A negative axis counts from the
 * end. */
typedef struct singa_shape {
    int rank;
    int64_t sizes[SINGA_MAX_RANK];
} singa_shape;

typedef struct singa_axes {
    int count;
    int axes[SINGA_MAX_RANK];
} singa_axes;

/* clang-format off */
#ifdef __cplusplus
#define SINGA_LITERAL(type, ...) (type{__VA_ARGS__})
#else
#define SINGA_LITERAL(type, ...) ((type){__VA_ARGS__})
#endif
#define SINGA_THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, ...) m
#define SINGA_COUNT(...) SINGA_THIRTEENTH(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define SINGA_SHAPE(...) SINGA_LITERAL(singa_shape, SINGA_COUNT(__VA_ARGS__), {__VA_ARGS__})
#define SINGA_AXES(...) SINGA_LITERAL(singa_axes, SINGA_COUNT(__VA_ARGS__), {__VA_ARGS__})
#define SINGA_SCALAR_SHAPE SINGA_LITERAL(singa_shape, 0, {0})
#define SINGA_ALL_AXES SINGA_LITERAL(singa_axes, 0, {0})
/* clang-format on */

/* ---- The library ---- */

/* Of these headers. A later minor version only adds. */
#define SINGA_VERSION_MAJOR 1
#define SINGA_VERSION_MINOR 0
#define SINGA_VERSION_PATCH 0

/* Of the library that is loaded, such as "1.0.0". */
SINGA_API const char *singa_version(void);

/* "float32" and so on. */
SINGA_API const char *singa_dtype_name(singa_dtype dtype);

/* The library never prints: without a callback its messages are dropped. The callback may run on
 * any thread, one call at a time, and must not call the library. */
typedef void (*singa_log_callback)(void *user, singa_log_level level, const char *message);
SINGA_API void singa_set_log(singa_log_callback callback, void *user);

/* Host threads for the devices opened from now on. 0 restores the default: SINGA_THREADS, or else
 * what the affinity mask and the cgroup's quota allow, shared among a job's ranks on this host. */
SINGA_API void singa_set_threads(int threads);

/* ---- Scopes ---- */

/* `backend` is "name" or "name:index". NULL stands for SINGA_BACKEND, or else the fastest usable
 * backend. "none" loads no plugin: it holds tensors, for reading and writing files, but runs no op.
 * Scopes on one device can use each other's tensors. If the backend cannot be had, the
 * scope holds the error for good. NULL is returned only when memory runs out, and every function
 * takes it for a scope with that error. Without an index, a job's ranks on a host take turns at the
 * backend's devices. */
SINGA_API singa_scope *singa_scope_create(const char *backend);
SINGA_API void singa_scope_destroy(singa_scope *scope);

SINGA_API singa_status singa_scope_status(const singa_scope *scope);
/* The first error's message, or "". */
SINGA_API const char *singa_scope_error(const singa_scope *scope);
SINGA_API void singa_scope_clear_error(singa_scope *scope);

/* Sets the scope's error, unless it has one, and returns its status. This is how a layer, a loss or
 * a gradient of your own reports. */
SINGA_API singa_status singa_fail(singa_scope *scope, singa_status status, const char *format, ...)
    SINGA_PRINTF(3);
/* Puts "context: " before the scope's error, if it has one. Returns the scope's status. */
SINGA_API singa_status singa_fail_context(singa_scope *scope, const char *format, ...)
    SINGA_PRINTF(2);

/* Releases the scope's tensors, clears its error and abandons any recording. */
SINGA_API void singa_scope_reset(singa_scope *scope);

/* Nesting: unwind releases the tensors made since the mark, but for `keep` (which may be NULL).
 * It works after an error too, and returns `keep`, or NULL after an error. */
typedef size_t singa_mark;
SINGA_API singa_mark singa_scope_mark(const singa_scope *scope);
SINGA_API singa_tensor *singa_scope_unwind(singa_scope *scope, singa_mark mark, singa_tensor *keep);

/* Waits for the device, and reports a bad index or label that a kernel has met. */
SINGA_API singa_status singa_sync(singa_scope *scope);

/* The plugin's name, its description of the device, and the host threads that it was given. */
SINGA_API const char *singa_scope_backend(const singa_scope *scope);
SINGA_API const char *singa_scope_device(const singa_scope *scope);
SINGA_API int singa_scope_threads(const singa_scope *scope);

/* Counters of the scope's device, over all the scopes on it. */
typedef enum singa_statistic {
    SINGA_BYTES_IN_USE = 0,
    SINGA_BYTES_PEAK = 1,         /* the most in use since the last singa_scope_trim */
    SINGA_BYTES_CACHED = 2,       /* freed, and kept for reuse */
    SINGA_ALLOCATIONS = 3,        /* blocks asked of the caching allocator */
    SINGA_DEVICE_ALLOCATIONS = 4, /* those that the cache could not serve */
    SINGA_KERNELS_PREPARED = 5,
    SINGA_HOST_FALLBACKS = 6 /* kernel runs that went through the host */
} singa_statistic;
SINGA_API int64_t singa_scope_statistic(const singa_scope *scope, singa_statistic statistic);

/* Gives cached memory, and the scope's replay arena, back to the device. */
SINGA_API void singa_scope_trim(singa_scope *scope);

/* ---- Tensors ---- */

/* A copy of row-major host data. */
SINGA_API singa_tensor *singa_tensor_from(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                          const void *data);

/* A tensor on the caller's memory, with no copy, for a backend that computes in host memory.
 * `strides` count elements, and may be NULL for row-major data. `release`, unless NULL, is called
 * once nothing uses the memory any more: at once if this call fails. The library sees neither the
 * caller's own writes nor that two wrapped buffers overlap. */
SINGA_API singa_tensor *singa_tensor_wrap(singa_scope *scope, singa_dtype dtype, singa_shape shape,
                                          const int64_t *strides, void *data,
                                          void (*release)(void *user), void *user);
/* The address of the first element, on such a backend. NULL if the tensor is empty.
 * The library does not see writes through it, so backward cannot report them. */
SINGA_API void *singa_tensor_data(singa_scope *scope, singa_tensor *tensor);

/* The tensor itself if it is on the scope's device, or else a copy there. Gradients flow back
 * through the move, but a plan cannot hold it. */
SINGA_API singa_tensor *singa_to_device(singa_scope *scope, singa_tensor *tensor);

/* Retain a tensor to keep it past its scope, and release it when done. Both take NULL, and are safe
 * on any thread. */
SINGA_API singa_tensor *singa_retain(singa_tensor *tensor);
SINGA_API void singa_release(singa_tensor *tensor);

/* These take NULL for a float32 scalar, so that a chain of calls needs no check in its middle.
 * An axis that does not exist has size and stride 0. */
SINGA_API singa_dtype singa_tensor_dtype(const singa_tensor *tensor);
SINGA_API int singa_tensor_rank(const singa_tensor *tensor);
SINGA_API singa_shape singa_tensor_shape(const singa_tensor *tensor);
SINGA_API int64_t singa_tensor_size(const singa_tensor *tensor, int axis);
SINGA_API int64_t singa_tensor_stride(const singa_tensor *tensor, int axis);
SINGA_API int64_t singa_tensor_count(const singa_tensor *tensor);

/* Copy between a tensor and row-major host data of its dtype. `bytes` must be the exact size. */
SINGA_API singa_status singa_read(singa_scope *scope, singa_tensor *tensor, void *data,
                                  size_t bytes);
SINGA_API singa_status singa_write(singa_scope *scope, singa_tensor *tensor, const void *data,
                                   size_t bytes);

/* The value of a tensor with one element, or NaN after an error. */
SINGA_API double singa_item(singa_scope *scope, singa_tensor *tensor);

/* ---- Record and replay ---- */

typedef struct singa_plan_options {
    size_t size;
    bool fuse;
    bool poison; /* for tests: fill the arena's dead ranges with NaN around every kernel */
} singa_plan_options;
#define SINGA_PLAN_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_plan_options, sizeof(singa_plan_options), true, false)

/* Between these two calls ops are checked and listed, but not run; singa_read and singa_write are
 * errors. The end unwinds the scope to the beginning, and must be called after an error too.
 * Tensors from before the recording are the plan's inputs and state: write to them between replays.
 * Tensors made during it are its results if they were retained, and hold values from the first
 * replay on. All others share one arena. `options` may be NULL. */
SINGA_API singa_status singa_recording_begin(singa_scope *scope);
SINGA_API singa_plan *singa_recording_end(singa_scope *scope, const singa_plan_options *options);

/* Runs the plan. The plans replayed on one scope share its arena, so that nothing is allocated once
 * the largest has run. A plan serves one thread at a time. */
SINGA_API singa_status singa_replay(singa_scope *scope, singa_plan *plan);
SINGA_API void singa_plan_destroy(singa_plan *plan);

typedef enum singa_plan_measure {
    SINGA_PLAN_RECORDED_KERNELS = 0,
    SINGA_PLAN_KERNELS = 1, /* after pruning and fusion */
    SINGA_PLAN_ARENA_BYTES = 2,
    SINGA_PLAN_LIVE_BYTES = 3 /* the largest set alive at once, which no arena can beat */
} singa_plan_measure;
SINGA_API int64_t singa_plan_statistic(const singa_plan *plan, singa_plan_measure measure);

/* ---- Profile ---- */

/* One prepared kernel. Later versions may add fields. */
typedef struct singa_profile_row {
    const char *op;
    const char *plugin;
    const char *implementation;
    const char *operands; /* such as "[64, 784] [784, 256] -> [64, 256]" */
    int64_t calls;
    double seconds;
} singa_profile_row;

/* Starting forgets the earlier rows. While it is on, the scope waits for each kernel. */
SINGA_API void singa_profile_start(singa_scope *scope);
SINGA_API void singa_profile_stop(singa_scope *scope);
/* Rows in the order of first use, then NULL. A row is valid until the scope next runs a kernel. */
SINGA_API const singa_profile_row *singa_profile_at(const singa_scope *scope, size_t index);

/* ---- Backends ---- */

/* One plugin file. Later versions may add fields. */
typedef struct singa_backend_info {
    const char *name;
    const char *path;
    int abi_major; /* 0 if the file could not be loaded */
    int abi_minor;
    bool available;
    const char *reason; /* why not, or "" */
    int device_count;
    const char *const *devices;
} singa_backend_info;

/* Loads every plugin on the search path and shows it to `visit`, for the length of that call.
 * Fails only if `visit` is NULL, or when memory runs out. */
typedef void (*singa_backend_visitor)(void *user, const singa_backend_info *info);
SINGA_API singa_status singa_list_backends(singa_backend_visitor visit, void *user);

SINGA_END_DECLARATIONS

#endif
