/* How the core defines an op. Each family's file holds its checks, its decomposition into simpler
 * ops, and its public functions; table.c lists the definitions. */
#ifndef CORE_OP_H
#define CORE_OP_H

#include "dispatch/kernel.h"

#include <singa/ops.h>

#include <inttypes.h>

union parameters {
    unsigned char bytes[SINGA_PARAMETER_BYTES];
    singa_function activation; /* of any op with an epilogue */
    singa_fill_parameters fill;
    singa_pointwise_parameters pointwise;
    singa_reduce_parameters reduce;
    singa_arg_reduce_parameters arg_reduce;
    singa_gather_parameters gather;
    singa_scatter_parameters scatter;
    singa_scan_parameters scan;
    singa_sort_parameters sort;
    singa_top_k_parameters top_k;
    singa_conv_parameters conv;
    singa_pool_parameters pool;
    singa_batch_norm_parameters batch_norm;
    singa_activation_gradient_parameters activation_gradient;
    singa_softmax_parameters softmax;
    singa_cross_entropy_parameters cross_entropy;
    singa_sgd_parameters sgd;
    singa_adam_parameters adam;
    singa_layer_norm_parameters layer_norm;
    singa_attention_parameters attention;
    singa_recurrent_parameters recurrent;
    singa_sparse_matmul_parameters sparse_matmul;
    singa_mttkrp_parameters mttkrp;
    singa_response_norm_parameters response_norm;
    singa_concat_parameters concat;
    singa_map_parameters map;
    singa_view_parameters view;
};

/* The core's own copy of a singa_call, with every slot present. */
struct call {
    singa_scope *scope;
    singa_op op;
    const struct op_definition *definition;
    const char *name; /* for messages */
    union parameters parameters;
    int input_count;
    int output_count;
    singa_tensor *inputs[SINGA_MAX_OPERANDS];
    singa_tensor *outputs[SINGA_MAX_OPERANDS];
    const struct view *output_layout; /* for COPY to create, or NULL */
    bool keep_state;
    singa_tensor *state;
};

#define SLOT(index) (UINT64_C(1) << ((unsigned)(index) % SINGA_MAX_OPERANDS))
#define ALL_SLOTS UINT64_MAX
#define RESIDUAL_AND_GATE (SLOT(SINGA_INPUT_RESIDUAL) | SLOT(SINGA_INPUT_GATE))
enum { ANY_COUNT = -1 };

struct op_definition {
    const char *name;
    size_t parameter_size;
    int input_count;  /* slots, or ANY_COUNT */
    int output_count; /* the same */
    uint64_t optional_inputs;
    uint64_t aliasing_inputs; /* may be the very elements of output 0 */
    uint64_t image_inputs;    /* retried as channels-last; the others as row-major */
    uint64_t image_outputs;

    bool base;            /* without an epilogue it has no decomposition */
    bool has_epilogue;    /* takes an activation, a residual and a gate */
    int gate_input;       /* if not 0, the slot of a gate on input 0 */
    bool updates_outputs; /* reads them too */
    bool writes_in_place; /* a plan may have it store its outputs where they would be copied to */
    bool saves_state;
    bool reads_state;
    const char *fault; /* what it means when this op sets the fault word */

    /* Validates the call, and creates or validates each output through expect_output. */
    bool (*check)(struct call *call);
    /* If set, runs in place of call_resolve, which it may call. */
    void (*lower)(struct call *call);
    /* Computes the outputs through other ops. 16-bit inputs have been widened to float32. */
    void (*decompose)(struct call *call);
};

/* ---- table.c ---- */

/* NULL for an unknown number. */
const struct op_definition *op_definition_of(singa_op op);

/* ---- dispatch/ ---- */

/* Finds a way to compute a checked call, and runs or records it. */
void call_resolve(struct call *call);

/* Whether a kernel could not read that input while it writes that output. */
bool operands_conflict(const struct op_definition *definition, int input_slot,
                       const struct view *input, int output_slot, const struct view *output);

/* Shorter forms of singa_apply. An output is given, or NULL to have it created. */
singa_status apply_many(singa_scope *scope, singa_op op, const void *parameters,
                        singa_tensor *const *inputs, int input_count, singa_tensor **outputs,
                        int output_count);
singa_tensor *apply_into(singa_scope *scope, singa_op op, const void *parameters,
                         singa_tensor *const *inputs, int input_count, singa_tensor *output);
/* A COPY whose output is created with that dense layout, so that observers may follow it. */
singa_tensor *apply_copy(singa_scope *scope, singa_tensor *x, struct view layout);
#define INPUTS(...)                                                                                \
    (singa_tensor *[]){__VA_ARGS__}, (int)COUNT_OF(((singa_tensor *[]){__VA_ARGS__}))

/* ---- check.c: each returns false with an error that names the op ---- */

void call_set_error(const struct call *call, const char *format, ...) SINGA_PRINTF(2);
#define call_fail(...) (call_set_error(__VA_ARGS__), failed())
/* `role` names the operand in the message. An absent operand passes. */
bool expect_rank(const struct call *call, const singa_tensor *tensor, const char *role, int rank);
bool expect_float(const struct call *call, const singa_tensor *tensor, const char *role);
bool expect_operand(const struct call *call, const singa_tensor *tensor, const char *role,
                    singa_dtype dtype, singa_shape shape);
/* That input has one value, in the arithmetic dtype, for each place on axis 1 of x. */
bool expect_per_channel(const struct call *call, const singa_tensor *x, int slot, const char *role);
bool expect_axis(const struct call *call, const singa_tensor *tensor, int axis);

/* The arrangement of an output that has to be created. */
enum arrangement { ROW_MAJOR, CHANNELS_LAST };
bool expect_output(struct call *call, int slot, singa_dtype dtype, singa_shape shape,
                   enum arrangement arrangement);
/* With the model's shape, and its order of axes if created. */
bool expect_output_like(struct call *call, int slot, singa_dtype dtype, const struct view *model);

/* For the public function `name`: checks the tensor, and makes `*axis` one from 0 to rank - 1. */
bool check_axis(singa_scope *scope, const char *name, const singa_tensor *tensor, int *axis);
/* Fails with SINGA_ERROR_ARGUMENT and returns NULL. */
singa_tensor *refuse(singa_scope *scope, const char *format, ...) SINGA_PRINTF(2);

/* ---- epilogue.c ---- */

bool call_has_epilogue(const struct call *call);
/* Checks the activation, the residual and the gate against output 0. */
bool expect_epilogue(const struct call *call);
/* Applies them, after `bias` (NULL, or one that broadcasts), and stores output 0. */
void finish_with_epilogue(const struct call *call, singa_tensor *result, singa_tensor *bias);

/* ---- Shared by the families ---- */

/* One function of up to three operands. `output` is NULL, or has the result's dtype and shape. */
singa_tensor *map_into(singa_scope *scope, singa_function function, singa_tensor *a,
                       singa_tensor *b, singa_tensor *c, singa_tensor *output);
/* The dtype that an elementwise op on these would give. */
singa_dtype promote_dtypes(singa_tensor *const *operands, size_t count);
/* An operand of a product, in the scope's mixed precision. Passes NULL. */
singa_tensor *autocast(singa_scope *scope, singa_tensor *x);
/* For a norm of x: the vector in x's arithmetic dtype or, for NULL, one filled with `otherwise`. */
singa_tensor *norm_vector(singa_scope *scope, const singa_tensor *x, singa_tensor *vector,
                          singa_shape shape, double otherwise);
singa_status fill_tensor(singa_scope *scope, singa_tensor *tensor, double value);
/* An integer tensor as int64, for the public function `name`. */
singa_tensor *as_index(singa_scope *scope, const char *name, singa_tensor *index);
/* A vector [C] as [C, 1, ...], to broadcast over a tensor [N, C, ...] of that rank. Passes NULL. */
singa_tensor *per_channel(singa_scope *scope, singa_tensor *vector, int rank);
/* The row of each of the `count` entries of a matrix in compressed rows. */
singa_tensor *rows_of_entries(singa_scope *scope, singa_tensor *offsets, int64_t count);

static inline singa_dtype dtype_of(const singa_tensor *tensor)
{
    return tensor->view.dtype;
}

static inline singa_shape shape_of(const singa_tensor *tensor)
{
    return tensor->view.shape;
}

static inline int rank_of(const singa_tensor *tensor)
{
    return tensor->view.shape.rank;
}

static inline int64_t size_of(const singa_tensor *tensor, int axis)
{
    return tensor->view.shape.sizes[axis];
}

#endif
