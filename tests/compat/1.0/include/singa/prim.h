/* Parallel primitives for any OpenCL 1.2 device. This library needs no other part of singa.
 *
 * Open an environment, create a plan (which compiles), ask how much scratch it needs, and enqueue
 * it as often as you like. Every function may be called from several threads at once. */
#ifndef SINGA_PRIM_H
#define SINGA_PRIM_H

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SINGA_PRIM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum singa_prim_status {
    SINGA_PRIM_OK = 0,
    SINGA_PRIM_ERROR_ARGUMENT = 1,    /* a bad option, range or plan, or too little scratch */
    SINGA_PRIM_ERROR_MEMORY = 2,      /* host or device memory ran out */
    SINGA_PRIM_ERROR_UNSUPPORTED = 3, /* valid, but beyond this device or library */
    SINGA_PRIM_ERROR_NO_DEVICE = 4,   /* no platform, or no device that matches */
    SINGA_PRIM_ERROR_BUILD = 5,       /* the message holds the compiler's log */
    SINGA_PRIM_ERROR_OPENCL = 6       /* another OpenCL call failed */
} singa_prim_status;

/* The message of the calling thread's latest error. */
SINGA_PRIM_API const char *singa_prim_error(void);

/* Such as "CL_OUT_OF_RESOURCES". */
SINGA_PRIM_API const char *singa_prim_opencl_error_name(cl_int code);

/* ---- Devices ---- */

/* Structs that start with `size` can grow. Start each from its DEFAULTS macro. A `reserved` field
 * fills the padding at the end and stays 0, so that every new field changes the size. The other
 * structs never change. */
typedef struct singa_prim_capabilities {
    size_t size;
    char name[256];
    char vendor[256];
    char version[256]; /* the device's OpenCL version string */
    char driver[256];
    char platform[256];
    cl_device_type type;
    uint64_t global_bytes;
    uint64_t largest_buffer_bytes;
    uint64_t local_bytes;
    size_t largest_group;
    uint32_t compute_units;
    uint32_t float_vector_width;
    bool is_cpu; /* and nothing else: a simulator may claim every type */
    bool shares_host_memory;
    bool has_float16; /* arithmetic; storage always works */
    bool has_float64;
    int32_t reserved;
} singa_prim_capabilities;

#define SINGA_PRIM_CAPABILITIES_DEFAULTS singa_prim_capabilities_defaults()

/* Every platform's usable devices: GPUs, then accelerators, then the rest. It writes at most
 * `capacity` of them, and sets `count` to how many there are. None at all is an error. */
SINGA_PRIM_API singa_prim_status singa_prim_list_devices(cl_device_id *devices, size_t capacity,
                                                         size_t *count);
SINGA_PRIM_API singa_prim_status singa_prim_get_capabilities(cl_device_id device,
                                                             singa_prim_capabilities *capabilities);

/* ---- Environments ---- */

typedef enum singa_prim_path {
    SINGA_PRIM_PATH_AUTOMATIC = 0, /* $SINGA_PRIM_PATH (tiles or chunks), or else by device type */
    SINGA_PRIM_PATH_TILES = 1,     /* for GPUs: coalesced tiles in local memory */
    SINGA_PRIM_PATH_CHUNKS = 2     /* for CPUs: each work-item takes a contiguous chunk */
} singa_prim_path;

/* Whether built programs are kept on disk. SINGA_CACHE_MB bounds the cache, and 0 turns it off. */
typedef enum singa_prim_cache {
    SINGA_PRIM_CACHE_AUTOMATIC = 0, /* $SINGA_PRIM_CACHE (on or off), or else on except for PoCL */
    SINGA_PRIM_CACHE_ON = 1,
    SINGA_PRIM_CACHE_OFF = 2
} singa_prim_cache;

typedef struct singa_prim_environment_options {
    size_t size;
    /* Objects to adopt, which are retained. Each implies those below it; the rest are made. */
    cl_command_queue queue; /* in order */
    cl_context context;
    cl_device_id device;
    /* Without a device: the one at this index among those that match. */
    cl_platform_id platform;    /* NULL: any */
    cl_device_type device_type; /* 0: any */
    size_t device_index;
    cl_command_queue_properties queue_properties; /* for a queue that is made here */
    singa_prim_path path;
    singa_prim_cache cache;
} singa_prim_environment_options;

#define SINGA_PRIM_ENVIRONMENT_DEFAULTS singa_prim_environment_defaults()

typedef struct singa_prim_environment singa_prim_environment;

/* NULL options take the first device. Destroy an environment's plans before closing it. */
SINGA_PRIM_API singa_prim_status singa_prim_open(const singa_prim_environment_options *options,
                                                 singa_prim_environment **environment);
SINGA_PRIM_API void singa_prim_close(singa_prim_environment *environment);

/* The environment keeps its references to these. */
SINGA_PRIM_API cl_device_id singa_prim_device(const singa_prim_environment *environment);
SINGA_PRIM_API cl_context singa_prim_context(const singa_prim_environment *environment);
SINGA_PRIM_API cl_command_queue singa_prim_queue(const singa_prim_environment *environment);
/* Never AUTOMATIC. */
SINGA_PRIM_API singa_prim_path singa_prim_chosen_path(const singa_prim_environment *environment);

/* Builds the sources, joined in order, or loads the binary that an earlier build left on disk.
 * Files that they #include are no part of the cache's key. The caller releases the program. */
SINGA_PRIM_API singa_prim_status singa_prim_build(const singa_prim_environment *environment,
                                                  const char *const *sources, size_t source_count,
                                                  const char *options, cl_program *program);

/* The text of <singa/work_group.cl>, to put before your own kernels. */
SINGA_PRIM_API const char *singa_prim_work_group_source(void);

/* ---- Plans ---- */

typedef enum singa_prim_algorithm {
    SINGA_PRIM_REDUCE = 1,
    SINGA_PRIM_ARG_MIN = 2,
    SINGA_PRIM_ARG_MAX = 3,
    SINGA_PRIM_INCLUSIVE_SCAN = 4,
    SINGA_PRIM_EXCLUSIVE_SCAN = 5,
    SINGA_PRIM_SELECT = 6,
    SINGA_PRIM_HISTOGRAM = 7,
    SINGA_PRIM_SORT = 8,
    SINGA_PRIM_TOP_K = 9
} singa_prim_algorithm;

typedef enum singa_prim_type {
    SINGA_PRIM_NO_TYPE = 0,
    SINGA_PRIM_INT8 = 1,
    SINGA_PRIM_UINT8 = 2,
    SINGA_PRIM_INT16 = 3,
    SINGA_PRIM_UINT16 = 4,
    SINGA_PRIM_INT32 = 5,
    SINGA_PRIM_UINT32 = 6,
    SINGA_PRIM_INT64 = 7,
    SINGA_PRIM_UINT64 = 8,
    SINGA_PRIM_FLOAT16 = 9, /* this and the next are stored in 16 bits, and computed as float */
    SINGA_PRIM_BFLOAT16 = 10,
    SINGA_PRIM_FLOAT32 = 11,
    SINGA_PRIM_FLOAT64 = 12,
    SINGA_PRIM_CUSTOM = 13 /* the type that the plan's `source` names `custom` */
} singa_prim_type;

/* A NaN wins both MIN and MAX. Integer sums and products wrap. */
typedef enum singa_prim_operation {
    SINGA_PRIM_SUM = 0,
    SINGA_PRIM_PRODUCT = 1,
    SINGA_PRIM_MIN = 2,
    SINGA_PRIM_MAX = 3
} singa_prim_operation;

/* An option that the algorithm has no use for is an error. The strings are OpenCL C, and all but
 * `source` are expressions. `x` is an input element, and `index` its place in the input range. */
typedef struct singa_prim_plan_options {
    size_t size;
    singa_prim_algorithm algorithm;
    singa_prim_type input;       /* NO_TYPE: there is no buffer, and `transform` uses `index` */
    singa_prim_type accumulator; /* what `transform` gives; by default the input's type */
    singa_prim_type output;      /* by default the accumulator's; for a histogram, UINT64 */
    singa_prim_type values;      /* sort and top-k: what moves with the keys, if anything */
    singa_prim_operation operation;
    const char *source;    /* types and functions for the expressions */
    const char *transform; /* of x and index */
    const char *combine;   /* of a and b, in place of `operation`: associative, with a before b */
    const char *identity;  /* required with `combine` */
    const char *predicate; /* select: of x and index; without one, the call takes flags */
    size_t custom_bytes;   /* sizeof(custom) */
    bool commutative;      /* `combine` may take elements in any order, which is faster */
    bool reverse;          /* scan from each segment's last element to its first */
    bool descending;       /* sort: the largest first; top-k: the k largest */
    bool positions;        /* sort and top-k: the values are the keys' places in their segments */
    int32_t reserved;
} singa_prim_plan_options;

#define SINGA_PRIM_PLAN_DEFAULTS singa_prim_plan_defaults()

typedef struct singa_prim_plan singa_prim_plan;

SINGA_PRIM_API singa_prim_status singa_prim_plan_create(const singa_prim_environment *environment,
                                                        const singa_prim_plan_options *options,
                                                        singa_prim_plan **plan);
/* Work that is already enqueued still runs. */
SINGA_PRIM_API void singa_prim_plan_destroy(singa_prim_plan *plan);

/* The scratch for a call on `count` elements in `segments` segments (1 for a whole range).
 * `outputs` is a histogram's number of bins or top-k's k; the other algorithms ignore it.
 * The answer may be 0. It is UINT64_MAX for sizes that no call accepts. */
SINGA_PRIM_API uint64_t singa_prim_scratch_bytes(const singa_prim_plan *plan, uint64_t count,
                                                 uint64_t segments, uint64_t outputs);

/* ---- Device-wide calls ----
 *
 * Each checks its ranges, enqueues a few kernels and returns: it never compiles, allocates or waits
 * for the device. The same input gives the same bits on every run. A NULL queue is the
 * environment's; any other is in order, and of the same context and device. Outputs overlap neither
 * each other nor an input, except where a call says so. */

/* Offset and count are in elements; for scratch, in bytes. */
typedef struct singa_prim_range {
    cl_mem buffer;
    uint64_t offset;
    uint64_t count;
} singa_prim_range;

/* Segment s is the elements from offsets[s] up to offsets[s + 1] of the input range: count + 1
 * ascending cl_ulongs, starting at element `offset` of their buffer. With no buffer, the input is
 * cut into `count` equal segments. A NULL pointer to this struct makes the whole range one. */
typedef struct singa_prim_segments {
    cl_mem offsets;
    uint64_t offset;
    uint64_t count;
} singa_prim_segments;

#define SINGA_PRIM_RANGE(buffer, offset, count) singa_prim_make_range(buffer, offset, count)
#define SINGA_PRIM_NO_RANGE singa_prim_make_range(NULL, 0, 0)

/* One output for each segment. An empty one gives the identity. */
SINGA_PRIM_API singa_prim_status singa_prim_reduce(singa_prim_plan *plan, cl_command_queue queue,
                                                   singa_prim_range scratch, singa_prim_range input,
                                                   const singa_prim_segments *segments,
                                                   singa_prim_range output);

/* For each segment, the place in it (a cl_long) of the first NaN, or else of the first extreme; for
 * an empty one, -1. `extremes` gets the values there, and may be NO_RANGE. */
SINGA_PRIM_API singa_prim_status singa_prim_arg_reduce(
    singa_prim_plan *plan, cl_command_queue queue, singa_prim_range scratch, singa_prim_range input,
    const singa_prim_segments *segments, singa_prim_range extremes, singa_prim_range positions);

/* The output may be the input, if their elements are of one size. */
SINGA_PRIM_API singa_prim_status singa_prim_scan(singa_prim_plan *plan, cl_command_queue queue,
                                                 singa_prim_range scratch, singa_prim_range input,
                                                 const singa_prim_segments *segments,
                                                 singa_prim_range output);

/* Copies, in order, the elements that meet the predicate or whose flag (a cl_uchar) is not 0, for
 * as long as the output has room. `selected` gets one cl_ulong: how many there are in all. */
SINGA_PRIM_API singa_prim_status singa_prim_select(singa_prim_plan *plan, cl_command_queue queue,
                                                   singa_prim_range scratch, singa_prim_range input,
                                                   singa_prim_range flags, singa_prim_range output,
                                                   singa_prim_range selected);

/* Counts the elements in `bins.count` equal parts of [lower, upper). NaNs and elements outside it
 * count nowhere. For integers the bounds are whole numbers and the bins are exact. */
SINGA_PRIM_API singa_prim_status singa_prim_histogram(singa_prim_plan *plan, cl_command_queue queue,
                                                      singa_prim_range scratch,
                                                      singa_prim_range input, double lower,
                                                      double upper, singa_prim_range bins);

/* Sorts each segment, and is stable in both directions. NaN is the largest key, -0 equals 0, and
 * every key keeps its bits. Each output may be its input. Unused value ranges are NO_RANGE. */
SINGA_PRIM_API singa_prim_status singa_prim_sort(singa_prim_plan *plan, cl_command_queue queue,
                                                 singa_prim_range scratch, singa_prim_range keys,
                                                 singa_prim_range values,
                                                 const singa_prim_segments *segments,
                                                 singa_prim_range sorted_keys,
                                                 singa_prim_range sorted_values);

/* The first k of what singa_prim_sort would give for each of the segments, which are equal. */
SINGA_PRIM_API singa_prim_status singa_prim_top_k(singa_prim_plan *plan, cl_command_queue queue,
                                                  singa_prim_range scratch, singa_prim_range keys,
                                                  singa_prim_range values,
                                                  const singa_prim_segments *segments, uint64_t k,
                                                  singa_prim_range top_keys,
                                                  singa_prim_range top_values);

/* ---- What the macros above expand to ---- */

/* clang-format off */
#ifdef __cplusplus
#define SINGA_PRIM_ZEROS {}
#else
#define SINGA_PRIM_ZEROS {0}
#endif
/* clang-format on */

static inline singa_prim_capabilities singa_prim_capabilities_defaults(void)
{
    singa_prim_capabilities capabilities = SINGA_PRIM_ZEROS;
    capabilities.size = sizeof capabilities;
    return capabilities;
}

static inline singa_prim_environment_options singa_prim_environment_defaults(void)
{
    singa_prim_environment_options options = SINGA_PRIM_ZEROS;
    options.size = sizeof options;
    return options;
}

static inline singa_prim_plan_options singa_prim_plan_defaults(void)
{
    singa_prim_plan_options options = SINGA_PRIM_ZEROS;
    options.size = sizeof options;
    return options;
}

static inline singa_prim_range singa_prim_make_range(cl_mem buffer, uint64_t offset, uint64_t count)
{
    singa_prim_range range = {buffer, offset, count};
    return range;
}

#ifdef __cplusplus
}
#endif

#endif
