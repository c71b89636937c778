/* For kernel authors. A planner turns a call into a recipe: a list of steps that `run` queues in
 * order. Errors are sticky: after the first, every function here does nothing, so a planner reads
 * straight down. Nothing is compiled until the whole recipe stands. See docs/kernels.md. */
#ifndef KERNELS_RECIPE_H
#define KERNELS_RECIPE_H

#include "arrays.h"
#include "kernels.h"

typedef struct recipe recipe;

enum {
    MOST_INPUTS = SINGA_INPUT_GRADIENTS + SINGA_MAX_STEP_WEIGHTS,
    MOST_OUTPUTS = 3 * SINGA_MAX_STEP_WEIGHTS
};

/* An op of <singa/opset.h> on arrays. An absent operand is NULL. */
typedef struct call {
    singa_op op;
    const void *parameters;
    const array *inputs[MOST_INPUTS];
    const array *outputs[MOST_OUTPUTS];
    bool keep_state;      /* accept only if the gradient's planner will accept too */
    int64_t forward_note; /* for an op that reads state: what recipe_note was given */
} call;

typedef void planner(recipe *plan, const call *request);

/* Each folder has a table that ends with {0}. Of an op's rows, the first to accept wins. */
typedef struct op_row {
    singa_op op;
    planner *plan;
} op_row;
extern const op_row elementwise_ops[], product_ops[], order_ops[], network_ops[], sequence_ops[];

/* ---- The recipe ---- */

const device_traits *recipe_device(const recipe *plan);
bool recipe_failed(const recipe *plan);
/* Whether so few elements are not worth a program of their own. SINGA_KERNEL_INTERPRET decides. */
bool recipe_interprets(const recipe *plan, int64_t count);

/* Takes back all that the planner added. The core then copies operands into its own layouts, or
 * decomposes the op. Any float64 operand is declined before planning, if the device lacks it. */
void recipe_decline(recipe *plan, const char *reason);

/* Names the implementation for profiles. A name given by a part counts only if there is no other.
 */
void recipe_name(recipe *plan, const char *name);

/* Adds a whole op that has no saved state, through a vendor library or a planner. If all decline,
 * so does the recipe. The call must obey <singa/opset.h>, since nothing checks it. */
void recipe_add(recipe *plan, const call *part);
/* The same, but if all decline it returns false and leaves the recipe as it was. */
bool recipe_try(recipe *plan, const call *part);
void recipe_copy(recipe *plan, const array *to, const array *from);
void recipe_fill(recipe *plan, const array *to, double value);

/* Aligned memory that holds garbage. A part's scratch is reused once the part is over. */
place recipe_scratch(recipe *plan, size_t bytes);
array scratch_array(recipe *plan, singa_dtype dtype, int rank, const int64_t *shape);

/* Aligned saved state, to be asked for only under keep_state. A gradient finds the same places by
 * asking for the same sizes in the same order. */
place recipe_state(recipe *plan, size_t bytes);
/* Tells the gradient's planner which way the forward one took. */
void recipe_note(recipe *plan, int64_t note);

/* The int32 in which a kernel stores its op's number when it meets a bad index. */
#define FAULT_WORD ((place){.area = IN_FAULT, .alignment = sizeof(int32_t)})

/* ---- Source ---- */

/* The text of one program, which may hold several kernels. Each distinct text is compiled once,
 * slowly, so keep sizes and options out of it. It belongs to the recipe. */
typedef struct source source;

/* 1 in the CPU style; else 256, or the largest power of two that the device allows. */
int usual_group_size(const recipe *plan);

/* Starts with the prelude, and with GROUP_SIZE, CPU_STYLE, VECTOR_WIDTH and HAS_FLOAT64. */
source *source_create(recipe *plan, int group_size);
/* Appends an embedded file, unless it is there already. */
void source_include(source *code, const char *file);
void source_print(source *code, const char *format, ...) SINGA_PRINTF(2);
void source_define(source *code, const char *name, int64_t value);

/* Defines NAME_stored, NAME_value, NAME_load, NAME_store and more; see dialect/operand.cl. */
void source_operand(source *code, const char *name, singa_dtype dtype);
/* After that, and LANES: NAME_load_lanes and NAME_store_lanes; see dialect/lanes.cl. */
void source_lanes(source *code, const char *name);
/* Defines NAME as a pointwise function on the arithmetic type of `dtype`. SINGA_FN_NONE gives its
 * operand back. Declines a function that it does not know. */
void source_function(source *code, const char *name, singa_function function, singa_dtype dtype);
/* Whether source_function knows it. */
bool function_exists(singa_function function, singa_dtype dtype);
/* "float32" and so on, as in the names of dialect/dtypes.cl. */
const char *dtype_name(singa_dtype dtype);

extern const char dialect_axes_source[];    /* divisor, axes and strides */
extern const char prim_work_group_source[]; /* SINGA_PRIM_DEFINE_REDUCE and the like */

/* ---- Launches ---- */

/* How many groups FOR_EACH needs for `count` items, each worth `cost` simple element updates. */
int64_t groups_for(const source *code, int64_t count, int64_t cost);

/* Adds a launch of one of the source's kernels. Its arguments follow, in order. */
void recipe_launch(recipe *plan, source *code, const char *kernel, int64_t groups);

/* For a BUFFER parameter. A NULL array is an absent one. */
void pass_place(recipe *plan, place start);
void pass_array(recipe *plan, const array *x);
void pass_int(recipe *plan, int32_t value);
void pass_long(recipe *plan, int64_t value);
/* For a NAME_value: the number that NAME_store turns into `value` as COPY would. */
void pass_value(recipe *plan, singa_dtype dtype, double value);
uint64_t value_bits(singa_dtype dtype, double value); /* of that number */
/* For a struct of 4- and 8-byte members that has no padding. */
void pass_bytes(recipe *plan, const void *value, size_t bytes);
#define PASS_STRUCT(plan, value) pass_bytes(plan, &(value), sizeof(value))

#endif
