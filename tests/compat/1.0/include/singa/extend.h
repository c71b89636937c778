/* For libraries built on the core: logging, calling any op of <singa/opset.h>, and observing
 * calls, which is how autograd works. */
#ifndef SINGA_EXTEND_H
#define SINGA_EXTEND_H

#include <singa/core.h>
#include <singa/opset.h>

SINGA_BEGIN_DECLARATIONS

SINGA_API void singa_log_message(singa_log_level level, const char *format, ...) SINGA_PRINTF(2);

/* "[64, 10]". Returned by value, to be used in place: singa_format_shape(shape).text */
typedef struct singa_shape_text {
    char text[24 * SINGA_MAX_RANK];
} singa_shape_text;
SINGA_API singa_shape_text singa_format_shape(singa_shape shape);

/* Lays a caller's options struct (or NULL) over `defaults`; each starts with its size. A struct
 * from a later version is refused if it sets a field that this one lacks. */
SINGA_API singa_status singa_merge_options(singa_scope *scope, void *defaults, const void *given);

/* Makes the scope an owner of the tensor. Returns it, or NULL after an error. */
SINGA_API singa_tensor *singa_scope_hold(singa_scope *scope, singa_tensor *tensor);
SINGA_API bool singa_scope_is_recording(const singa_scope *scope);

/* A scope on the tensor's device: `scope` itself if that is one, or has failed; or else a new one
 * that observes nothing. Leaving destroys a new one, and hands its error to `scope`. */
SINGA_API singa_scope *singa_scope_enter(singa_scope *scope, const singa_tensor *tensor);
SINGA_API singa_status singa_scope_leave(singa_scope *scope, singa_scope *entered);

/* Grows with every write to the tensor's memory: through any view, by an op or by a replay. */
SINGA_API uint64_t singa_tensor_version(const singa_tensor *tensor);

/* Whether the tensor fills memory that only the caller's one reference can reach. */
SINGA_API bool singa_tensor_is_exclusive(const singa_tensor *tensor);

/* Where a tensor's elements are, for as long as it lives. The caller sets `size`. */
typedef struct singa_place {
    size_t size;
    void *handle; /* with the offset, a singa_buffer of <singa/plugin.h>; NULL if it is empty */
    size_t offset;
    bool in_host_memory;
    bool is_row_major;
    /* For calling the plugin: its device, its extensions or NULL, and the reason why a slot has
     * just failed on this thread. */
    void *device;
    const struct singa_queues_extension *queues;
    const struct singa_collectives_extension *collectives;
    const char *(*take_reason)(void);
} singa_place;

/* Does not wait for the device. `will_write` counts as a write, so ask again for each one. */
SINGA_API singa_status singa_tensor_place(singa_scope *scope, singa_tensor *tensor, bool will_write,
                                          singa_place *place);

/* ---- Calls ---- */

/* The ops that the core handles itself:
 * MAP:     a, b?, c? -> y: one function, with broadcasting and dtype promotion. As many inputs as
 *          the function's arity.
 * RESHAPE, PERMUTE, SLICE, EXPAND: x -> a view of x, which the caller cannot supply. Axes and
 *          positions are not negative, and RESHAPE's sizes are all given.
 * CONCAT:  x0, x1, ... -> y, all of one dtype, joined along an axis. */
typedef struct singa_map_parameters {
    singa_function function;
} singa_map_parameters;

typedef struct singa_view_parameters {
    singa_shape shape; /* RESHAPE, EXPAND */
    singa_axes order;  /* PERMUTE */
    int axis;          /* SLICE, with the next three */
    int64_t start;
    int64_t length;
    int64_t step;
} singa_view_parameters;

#define SINGA_MAX_CONCAT_INPUTS 32
typedef struct singa_concat_parameters {
    int64_t axis;
    int64_t starts[SINGA_MAX_CONCAT_INPUTS]; /* of each input in y; the core fills them in */
} singa_concat_parameters;

#define SINGA_MAX_OPERANDS 64 /* inputs of one call, and outputs */

typedef struct singa_call {
    size_t size;
    singa_op op;
    const void *parameters;
    size_t parameter_size;
    int input_count; /* may stop short of optional inputs */
    int output_count;
    singa_tensor *const *inputs; /* NULL where absent */
    /* A NULL output is created, and stored here. Any other is written to: it needs the right shape
     * and dtype, and may have any strides and overlap the inputs. A created output of COPY or
     * POINTWISE has the dtype of the input or the last instruction; FILL, RANDOM and the optimizer
     * steps create none. */
    singa_tensor **outputs;
    /* For an op that saves state, `keep_state` asks for it (being observed does too) and `state`
     * receives it, or NULL if there is none. Pass that in with the call of the gradient. */
    bool keep_state;
    singa_tensor *state;
} singa_call;

/* Checks the call, then runs or records it. */
SINGA_API singa_status singa_apply(singa_scope *scope, singa_call *call);

/* The same for an op with one output, which is created. */
SINGA_API singa_tensor *singa_apply_one(singa_scope *scope, singa_op op, const void *parameters,
                                        size_t parameter_size, singa_tensor *const *inputs,
                                        int input_count);

/* "conv_weight_gradient", "exp" and so on, or NULL for an unknown number. */
SINGA_API const char *singa_op_name(singa_op op);
SINGA_API const char *singa_function_name(singa_function function);

/* For checking a plugin: while strict, a call that it declines fails with SINGA_ERROR_UNSUPPORTED,
 * and eager calls get poisoned, guarded scratch and saved state. Returns the previous setting. */
SINGA_API bool singa_scope_set_strict(singa_scope *scope, bool strict);

/* ---- Hooks ---- */

/* Work on the host between a plan's kernels, such as sending gradients. The functions report
 * through the scope, and must not record or replay on it. */
typedef struct singa_hook {
    size_t size;
    void (*run)(singa_scope *scope, void *user);
    void (*poll)(singa_scope *scope, void *user); /* after each kernel up to the next hook */
    void *user;
    bool early; /* run once the tensor is written and the earlier hooks have run */
} singa_hook;

/* Calls `run` now or, while recording, at this point of each replay. It may read and write the
 * tensor, which must be from before the recording; no other is sure to be up to date. A temporary
 * that is copied to an aligned part of that tensor is computed there instead. `poll` may be NULL.
 * A plan with hooks is never captured. */
SINGA_API singa_status singa_run_hook(singa_scope *scope, const singa_hook *hook,
                                      singa_tensor *tensor);

/* ---- Observing ---- */

/* An observer leaves notes on tensors. It is shown each successful call with its note on an input,
 * and may then note the outputs, which are always new. It is SINGA_ERROR_STATE to mix observers in
 * a call's inputs, or to give an output if any operand has a note. It sees neither its own ops nor
 * those of a decomposition. A move between devices is a COPY whose state views the source. */
typedef struct singa_observer {
    size_t size;
    void (*observe)(singa_scope *scope, const singa_call *call); /* may call singa_fail */
    void (*release)(void *note); /* when the tensor dies or gets another note; at once for NULL */
} singa_observer;

/* Replaces a tensor's one note, which autograd uses too. A NULL observer only removes it. */
SINGA_API void singa_tensor_set_note(singa_tensor *tensor, const singa_observer *observer,
                                     void *note);
/* The note that this observer left, or NULL. */
SINGA_API void *singa_tensor_note(const singa_tensor *tensor, const singa_observer *observer);

/* Whether this scope's calls are shown to observers, as they are at first. Returns the previous
 * setting. */
SINGA_API bool singa_scope_set_observed(singa_scope *scope, bool observed);

/* ---- Tracing, which is how a model is exported ---- */

/* A tracer is shown every successful call, even one that has no inputs or writes in place, but none
 * of the ops that a call decomposes into, and none of its own. singa_detach is shown as a RESHAPE.
 * It may call singa_fail. A scope has one tracer at a time, and NULL removes it. */
typedef void (*singa_tracer)(singa_scope *scope, void *user, const singa_call *call);
SINGA_API void singa_scope_set_tracer(singa_scope *scope, singa_tracer tracer, void *user);

SINGA_END_DECLARATIONS

#endif
