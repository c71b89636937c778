/* What the files of the onednn plugin share. A kernel is a list of steps, each a primitive or a
 * loop of ours, over places in the operands, the scratch, the saved state and the packed weights.
 */
#ifndef SINGA_ONEDNN_H
#define SINGA_ONEDNN_H

#include "../common/operands.h"
#include "adapter.h"

#include <singa/plugin.h>

#include <stdatomic.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

extern const singa_host *onednn_host;
singa_status report_failure(dnnl_status_t status, const char *action);

/* How much the plugin takes on, from SINGA_ONEDNN_ACCEPT. */
typedef enum acceptance { ACCEPT_FASTEST, ACCEPT_OPTIMIZED, ACCEPT_REFERENCE } acceptance;

typedef struct onednn_device {
    dnnl_engine_t engine;
    int threads;
    acceptance accepts;
    bool has_bfloat16;
    bool has_avx512;
    bool stops_at_avx2;
    bool lacks_fma;
} onednn_device;

/* ---- Kernels ---- */

typedef enum area { NOWHERE, IN_INPUT, IN_OUTPUT, IN_SCRATCH, IN_STATE, IN_PACKED } area;

typedef struct place {
    area area;
    int slot;      /* of an input or output */
    size_t offset; /* in bytes */
} place;

/* An LSTM's gradient has the most. */
enum { MOST_ARGUMENTS = 20 };

/* Elements of one dtype, in rows. */
typedef struct extent {
    singa_dtype dtype;
    int64_t count;
    int64_t row_length;
    bool rectify; /* for the epilogue's loop */
} extent;

/* The addresses are those of its places, and NULL for one that is nowhere. */
typedef void host_loop(void *const *addresses, const extent *size);

/* A memory object holds an address, so a run needs these to itself. */
typedef struct binding {
    dnnl_stream_t stream;
    dnnl_exec_arg_t arguments[MOST_ARGUMENTS];
} binding;

typedef struct step {
    struct step *next;
    bool packs; /* it belongs to `pack`, and not to `run` */
    int count;
    place places[MOST_ARGUMENTS];

    host_loop *loop;
    extent size;

    dnnl_primitive_t primitive;
    int names[MOST_ARGUMENTS];
    layout layouts[MOST_ARGUMENTS];
    binding ready;
    atomic_bool is_taken; /* a run is using `ready` */
} step;

/* The first failure stands, and makes every later call that builds the kernel do nothing. */
typedef struct kernel {
    const onednn_device *device;
    step *steps;
    struct possession *possessions;

    /* Only while it is being prepared. */
    const singa_request *request;
    singa_prepared *prepared;
    singa_status status;
    size_t state_bytes; /* a gradient reserves its state again, in the same order */
    bool is_packing;    /* new steps belong to `pack` */
} kernel;

/* Elements in memory. A form of rank 0 stands for whatever layout the primitive chooses. */
typedef struct tensor {
    singa_operand form;
    place place;
} tensor;

typedef enum usage {
    READ,
    PACK, /* read, and kept in the primitive's layout while it stays unchanged */
    WRITE,
    ACCUMULATE /* written by adding, so it starts from zeros */
} usage;

/* What a primitive knows as DNNL_ARG_name. One whose tensor is nowhere is left out. */
typedef struct argument {
    int name;
    usage use;
    tensor tensor;
} argument;

/* ---- kernel.c ---- */

/* Hands a good kernel to the core. */
void kernel_finish(kernel *built);
void kernel_destroy(kernel *built);

/* Declines the request unless the condition holds. Returns whether the kernel is still good. */
bool require(kernel *built, bool condition, const char *reason);
/* Declines work that the cpu plugin does faster, unless there is little of it. The unit of `work`
 * is an element, or MULTIPLICATIONS_PER_ELEMENT of a product's multiplications. */
enum { MULTIPLICATIONS_PER_ELEMENT = 32 };
void leave_to_cpu_if(kernel *built, bool is_slower, int64_t work, const char *reason);

/* Absent operands are nowhere. */
tensor input(const kernel *built, int slot);
tensor output(const kernel *built, int slot);
bool is_present(const tensor *subject);
tensor reserve_like(kernel *built, area where, singa_operand form);

/* For a problem: by the form's strides, or by its shape and a tag. */
layout layout_of(kernel *built, const singa_operand *form);
layout tagged_layout(kernel *built, const singa_operand *form, dnnl_format_tag_t tag);

/* Returns NULL, leaving the kernel good, if oneDNN has nothing that the device accepts. */
const_dnnl_primitive_desc_t try_to_choose(kernel *built, const problem *posed);
const_dnnl_primitive_desc_t choose(kernel *built, const problem *posed);
const char *name_of(const_dnnl_primitive_desc_t chosen);
bool uses_gemm(const_dnnl_primitive_desc_t chosen);
/* Room for an argument in the primitive's own layout, or nowhere if it has no such argument. */
tensor reserve_for(kernel *built, area where, const_dnnl_primitive_desc_t chosen, int name);

/* Adds the primitive, with reorders for the arguments that it wants in another layout. The list
 * ends with {0}. The first primitive of a kernel gives it its name. */
void add_primitive(kernel *built, const_dnnl_primitive_desc_t chosen, const argument *arguments);
void add_copy(kernel *built, tensor from, tensor to);
void add_loop(kernel *built, host_loop *loop, extent size, const place *places, int count);

/* ---- run.c ---- */

/* oneDNN takes its thread count from the calling thread's OpenMP settings. The first of these sets
 * them for the device, and returns the caller's for the second to put back. */
typedef struct team_settings {
    int threads;
    int dynamic;
    int active_levels;
} team_settings;
team_settings team_begin(const onednn_device *device);
void team_end(team_settings callers);

dnnl_status_t binding_create(binding *made, const step *bound, dnnl_engine_t engine);
void binding_destroy(binding *made);

singa_status kernel_run(void *device, void *queue, const void *built,
                        const singa_arguments *arguments);
singa_status kernel_pack(void *device, void *queue, const void *built, singa_buffer source,
                         singa_buffer destination);

/* A loop of ours over fewer elements is not worth waking the team for. */
enum { LEAST_PARALLEL_ELEMENTS = 32768 };

/* ---- layout.c ---- */

/* From the first element to just past the last. */
size_t span_bytes(const singa_operand *form);
singa_operand row_major(singa_operand form);
singa_operand channels_last(singa_operand form);
bool is_broadcast(const singa_operand *form);
/* With size 1 on the broadcast axes. */
singa_operand distinct_part(singa_operand form);
singa_operand swap_axes(singa_operand form, int first, int second);
/* Makes two axes of one, the outer of them having `outer_size`. */
singa_operand split_axis(singa_operand form, int axis, int64_t outer_size);
/* A dense form as one axis. */
singa_operand flattened(singa_operand form);
/* oneDNN reads the order of the axes from their strides, so those of size 1 need one too. */
void complete_strides(const singa_operand *form, int64_t strides[SINGA_MAX_RANK]);
void set_window(problem *posed, const singa_window *window);

/* ---- epilogue.c ---- */

/* y = GATE(activation((y + bias) + residual), gate). The bias has y's shape, and is broadcast. */
typedef struct epilogue {
    tensor y;
    tensor bias;
    tensor residual;
    singa_function activation;
    tensor gate;
} epilogue;

/* The request's own, without a bias. */
epilogue epilogue_of(const kernel *built);
/* Adds the primitive chosen for a problem, which writes `after.y`, and the epilogue. */
void add_with_epilogue(kernel *built, const problem *posed, const_dnnl_primitive_desc_t chosen,
                       const argument *arguments, epilogue after);
/* Returns GATE(source, gate), in the scratch. */
tensor add_gate(kernel *built, tensor source, tensor gate);

/* ---- eltwise.c ---- */

/* Returns false if oneDNN's version of the function would break <singa/opset.h>. */
bool find_function(const kernel *built, singa_function function, post_op *found);
void add_function(kernel *built, singa_function function, tensor x, tensor y);

/* ---- The ops ---- */

/* oneDNN adds values one by one in float32. With a mean of 1e4 and a spread of 1, a longer sum
 * rounds more coarsely than the spread, and drifts. Along a row, four lanes or more share the sum.
 */
enum { MOST_SUMMED_VALUES = 2048, LONGEST_ROW = 4 * MOST_SUMMED_VALUES };

void build_pointwise(kernel *built);
void build_matmul(kernel *built);
void build_conv(kernel *built);
void build_conv_input_gradient(kernel *built);
void build_conv_weight_gradient(kernel *built);
void build_pool(kernel *built);
void build_pool_gradient(kernel *built);
void build_batch_norm(kernel *built);
void build_batch_norm_gradient(kernel *built);
void build_layer_norm(kernel *built);
void build_layer_norm_gradient(kernel *built);
void build_response_norm(kernel *built);
void build_response_norm_gradient(kernel *built);
void build_softmax(kernel *built);
void build_softmax_gradient(kernel *built);
void build_recurrent(kernel *built);
void build_recurrent_gradient(kernel *built);

#endif
