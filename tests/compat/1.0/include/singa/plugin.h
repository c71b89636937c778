/* The backend contract. A plugin is a shared object, singa-NAME.so, that exports
 * singa_plugin_entry and links to none of singa's libraries. <singa/opset.h> defines its ops.
 *
 * The major version must match the core's; either side may have the later minor one. A struct that
 * starts with its size may grow at the end, where zero or NULL means the old behaviour. The other
 * structs here, and the limits in these headers, never change. */
#ifndef SINGA_PLUGIN_H
#define SINGA_PLUGIN_H

#include <singa/opset.h>
#include <singa/types.h>

SINGA_BEGIN_DECLARATIONS

#define SINGA_ABI_MAJOR 1
#define SINGA_ABI_MINOR 0

/* Every enum of the ABI takes four bytes, so this stops a build with -fshort-enums. */
typedef char singa_enums_take_four_bytes[sizeof(singa_dtype) == 4 ? 1 : -1];

/* Allocations, scratch and saved state all start on a multiple of this many bytes. */
#define SINGA_ALIGNMENT 256

/* The core pads a request's parameters with zeros to the first size, and each of its structs that
 * starts with a size to the second. So a plugin may copy them whole, and read or write fields that
 * an older core has never heard of. */
#define SINGA_PARAMETER_BYTES 1024
#define SINGA_STRUCT_BYTES 512

/* Whether a struct from the other side is recent enough to have `field`. A `reserved` field fills
 * the padding at a struct's end and stays 0, so that every new field changes the size. */
#define SINGA_HAS_FIELD(type, object, field)                                                       \
    ((object)->size >= offsetof(type, field) + sizeof(((type *)0)->field))

/* What the core offers. It outlives the plugin, and its functions are safe on any thread.
 * These five fields are the same in every major version. */
typedef struct singa_host {
    size_t size;
    uint32_t abi_major;
    uint32_t abi_minor;
    void (*log)(singa_log_level level, const char *format, ...) SINGA_PRINTF(2);
    /* Gives the reason why the slot running on this thread is about to fail. Returns `status`. */
    singa_status (*fail)(singa_status status, const char *format, ...) SINGA_PRINTF(2);
} singa_host;

/* A place in device memory. The offset is apart because some handles allow no arithmetic.
 * In host memory the handle is an address. An absent operand has a NULL handle. */
typedef struct singa_buffer {
    void *handle;
    size_t offset; /* in bytes */
} singa_buffer;

typedef struct singa_device_info {
    size_t size;
    char name[128];
    uint64_t memory_bytes;
    /* When no backend is named, the highest wins: about 100 for tuned CPU code, 1000 for a GPU. */
    int32_t speed;
    int32_t reserved;
} singa_device_info;

typedef struct singa_open_options {
    size_t size;
    int32_t index;
    int32_t threads; /* how many host threads a kernel may use */
} singa_open_options;

/* `device` is what open returned. A NULL `queue` is the default queue; work on one queue runs in
 * order. enumerate, open and close are never called concurrently; the rest may be. */
typedef struct singa_device_vtable {
    size_t size;
    /* Describes device `index`, from 0. Past the last, fails with SINGA_ERROR_UNSUPPORTED; the
     * reason given at index 0 tells the user why there are none. Should be quick. */
    singa_status (*enumerate)(int32_t index, singa_device_info *info);
    singa_status (*open)(const singa_open_options *options, void **device);
    void (*close)(void *device);

    /* A plugin that computes in host memory leaves all five NULL, and its `run` is synchronous.
     * No size is 0. Exhausted memory is SINGA_ERROR_MEMORY: the core empties its cache and retries.
     * free must let queued work finish with the memory first. When upload returns, `source` may be
     * reused; when download returns, `destination` is complete. */
    singa_status (*alloc)(void *device, size_t bytes, void **handle);
    void (*free)(void *device, void *handle);
    singa_status (*upload)(void *device, void *queue, singa_buffer destination, const void *source,
                           size_t bytes);
    singa_status (*download)(void *device, void *queue, void *destination, singa_buffer source,
                             size_t bytes);
    singa_status (*sync)(void *device, void *queue);
} singa_device_vtable;

/* An operand's layout. It is never empty. Strides count elements and are never negative; an axis of
 * size 1 has the stride 0. No two elements of an output share an address. */
typedef struct singa_operand {
    size_t size;
    singa_dtype dtype;
    int32_t rank;
    int64_t shape[SINGA_MAX_RANK];
    int64_t strides[SINGA_MAX_RANK];
    uint32_t alignment; /* of the first element, in bytes: a power of two up to SINGA_ALIGNMENT */
    int32_t alias;      /* for an input, the output with the very same elements, or -1 */
} singa_operand;

/* A call that the core has checked against <singa/opset.h>. Valid only during prepare. Whatever
 * later versions add here, to an operand or to the arguments is safe to ignore. They may also give
 * an op more slots, which are NULL for a plugin that does not know them. */
typedef struct singa_request {
    size_t size;
    singa_op op;
    int32_t keep_state; /* the op's gradient will follow: accept only if you will accept that too */
    const void *parameters;
    int32_t input_count; /* every slot of the op counts; an absent operand is NULL */
    int32_t output_count;
    const singa_operand *const *inputs;
    const singa_operand *const *outputs;
    const void *forward; /* for an op that reads saved state, your kernel that saved it */
    int32_t allow_tf32;  /* the operands of float32 products may be rounded to 10 fraction bits */
    int32_t reserved;
} singa_request;

/* What prepare returns. The core zeroes it first, and takes a kernel for declined if it sets a
 * field that the core lacks. */
typedef struct singa_prepared {
    size_t size;
    void *kernel;
    size_t scratch_bytes;
    size_t state_bytes;
    char implementation[64]; /* shown in profiles, such as "tiled-avx2" */
    /* With the packing extension, a kernel may read one input in a layout of its own. */
    size_t packed_bytes;    /* 0 if it reads none */
    uint64_t packed_layout; /* equal only for kernels that pack the same bytes from one address */
    int32_t packed_input;
    /* The kernel gives the same bits without `packed`, which it then gets only if the core keeps a
     * copy. */
    int32_t packing_is_optional;
} singa_prepared;

/* Where one run's operands are, in the order of the request. */
typedef struct singa_arguments {
    size_t size;
    const singa_buffer *inputs;
    const singa_buffer *outputs;
    singa_buffer scratch; /* holds garbage, and belongs to this run alone */
    singa_buffer state;   /* written by a forward kernel and read by its gradient */
    /* An int32. A kernel that meets a bad index or label touches nothing out of bounds and stores
     * its op's number here. */
    singa_buffer fault;
    singa_buffer packed; /* what the kernel's `pack` made of its packed input */
} singa_arguments;

/* An op that the plugin knows, with sizeof its parameter struct (0 if it has none). The core offers
 * no other op, no call that sets a field past that size, and no field or enum value that came after
 * the plugin's abi_minor. */
typedef struct singa_known_op {
    singa_op op;
    uint32_t parameter_size;
} singa_known_op;

/* Every slot may be called from several threads at once, `run` also on one kernel. */
typedef struct singa_math_vtable {
    size_t size;
    const singa_known_op *ops;
    size_t op_count;
    /* Chooses a kernel, without timing anything. SINGA_ERROR_UNSUPPORTED declines the request, and
     * the core tries another way. */
    singa_status (*prepare)(void *device, const singa_request *request, singa_prepared *prepared);
    /* Queues the kernel. Does not allocate, compile or wait; gives the same bits on every run. */
    singa_status (*run)(void *device, void *queue, const void *kernel,
                        const singa_arguments *arguments);
    /* Must let queued runs of the kernel finish. */
    void (*release)(void *device, void *kernel);
} singa_math_vtable;

/* ---- Extensions: optional tables, which singa_plugin's `extension` returns by name ----
 *
 * A table needs every slot that is here. Slots that later versions add may be NULL. */

/* The core packs before each run, into scratch; but it keeps the packed form of an input that stays
 * unchanged between runs, as weights do in inference, and frees it with that input. */
#define SINGA_PACKING_EXTENSION "packing.1"
typedef struct singa_packing_extension {
    size_t size;
    /* Under the rules of `run`. Writes the kernel's packed_bytes to an aligned `destination`. */
    singa_status (*pack)(void *device, void *queue, const void *kernel, singa_buffer source,
                         singa_buffer destination);
} singa_packing_extension;

/* Times work by the device's own clock, for profiles. Without it the core times a sync. */
#define SINGA_TIMER_EXTENSION "timer.1"
typedef struct singa_timer_extension {
    size_t size;
    singa_status (*start)(void *device, void *queue, void **timer);
    /* Waits for what was queued since the start, and frees the timer even if it fails. */
    singa_status (*stop)(void *device, void *queue, void *timer, double *seconds);
} singa_timer_extension;

/* Turns the runs of a replayed plan, which have all run once before, into one launch. */
#define SINGA_CAPTURE_EXTENSION "capture.1"
typedef struct singa_capture_extension {
    size_t size;
    /* Gives a queue that lists work without doing it. One thread uses it, for `run` and `pack`
     * alone, while other threads go on using the device. */
    singa_status (*begin)(void *device, void **queue);
    /* Follows every successful begin, even after a failed run, and always frees the queue.
     * If begin, a run or end fails, the core replays that plan kernel by kernel. */
    singa_status (*end)(void *device, void *queue, void **graph);
    singa_status (*launch)(void *device, void *queue, void *graph);
    /* Must let queued launches finish. The graph's kernels outlive it; its buffers may not. */
    void (*release)(void *device, void *graph);
} singa_capture_extension;

/* Queues that run beside the default one, and events that order them. No slot waits but
 * `destroy`. A queue's user keeps its buffers alive until their work is done. */
#define SINGA_QUEUES_EXTENSION "queues.1"
typedef struct singa_queues_extension {
    size_t size;
    singa_status (*create)(void *device, void **queue);
    /* Lets its work finish first. */
    void (*destroy)(void *device, void *queue);
    singa_status (*create_event)(void *device, void **event);
    void (*destroy_event)(void *device, void *event);
    /* The event now stands for the work that is on the queue. Earlier awaits keep their meaning. */
    singa_status (*record)(void *device, void *queue, void *event);
    /* What the queue gets next starts after the event's work. */
    singa_status (*await)(void *device, void *queue, void *event);
    singa_status (*query)(void *device, void *event, bool *done);
} singa_queues_extension;

typedef enum singa_collective_kind {
    SINGA_COLLECTIVE_BROADCAST = 0,
    SINGA_COLLECTIVE_ALL_REDUCE = 1,
    SINGA_COLLECTIVE_REDUCE_SCATTER = 2,
    SINGA_COLLECTIVE_ALL_GATHER = 3,
    SINGA_COLLECTIVE_ALL_TO_ALL = 4
} singa_collective_kind;

/* A call of <singa/comm.h> on dense buffers, which every rank is known to have made alike. Input
 * and output are the same for the first two kinds, and otherwise do not overlap. */
typedef struct singa_collective {
    size_t size;
    singa_collective_kind kind;
    singa_dtype dtype;
    singa_reduction reduction;
    int32_t root;
    int64_t count; /* of the larger buffer's elements; never 0 */
    singa_buffer input;
    singa_buffer output;
} singa_collective;

#define SINGA_INVITATION_BYTES 128

/* Collectives between the devices of several processes; they need the queues extension.
 * No slot waits for another rank. A group is used by one thread at a time. */
#define SINGA_COLLECTIVES_EXTENSION "collectives.1"
typedef struct singa_collectives_extension {
    size_t size;
    /* Comes first. If it, `invite` or joining fails on any rank, all go through the host. */
    singa_status (*probe)(void *device);
    /* On rank 0. Writes up to SINGA_INVITATION_BYTES, which every rank's `join` gets. */
    singa_status (*invite)(void *device, void *invitation);
    singa_status (*join)(void *device, const void *invitation, int32_t rank, int32_t rank_count,
                         void **group);
    /* Whether the last `join` is complete, or the last `run` is on its queue; until then, neither
     * the group nor that queue gets more work. Also reports a failure of queued work. */
    singa_status (*poll)(void *device, void *group, bool *ready);
    /* Every rank must get the same bits. Fails for an enum value that it does not know. */
    singa_status (*run)(void *device, void *queue, void *group, const singa_collective *call);
    /* Frees the group, and cuts short any of its work that is still queued. */
    void (*leave)(void *device, void *group);
} singa_collectives_extension;

/* ---- The plugin ---- */

/* The first three fields are the same in every major version. */
typedef struct singa_plugin {
    size_t size;
    uint32_t abi_major;
    /* The version that the source was written for, as a number. SINGA_ABI_MINOR here would claim,
     * on a rebuild with later headers, all that they add. */
    uint32_t abi_minor;
    const char *name; /* the NAME in the file's name */
    const singa_device_vtable *device;
    const singa_math_vtable *math;
    /* A host-memory plugin may name another one that takes what it declines. */
    const char *fallback;
    /* Returns the extension of that name, or NULL. May be NULL itself. */
    const void *(*extension)(const char *name);
} singa_plugin;

/* Called once. The result must stay valid, since a plugin is never unloaded. */
SINGA_API const singa_plugin *singa_plugin_entry(const singa_host *host);

SINGA_END_DECLARATIONS

#endif
