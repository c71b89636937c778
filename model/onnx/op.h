/* A row of the op table, and what its function may ask of a call.
 *
 * An op is written once, on the public ops. The interpreter calls it on the device's scope or, when
 * all its inputs are small and follow from shapes and constants, on a scope of the host that never
 * records. So an op uses only the scope that it is given, and keeps nothing. */
#ifndef SINGA_MODEL_ONNX_OP_H
#define SINGA_MODEL_ONNX_OP_H

#include "onnx/graph.h"

/* Rows and rules give their first fields in order, and leave the others zero. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct onnx_problems;
struct onnx_frame;

struct onnx_call {
    const struct onnx_node *node;
    /* Training is as the model was exported: a node that was saved for evaluation stays so. One
     * that was saved for training acts as in evaluation unless this is SINGA_TRAINING, where the
     * file itself fixes that choice: by an ONNX_STATE statistic, or an ONNX_CONSTANT flag. */
    singa_mode mode;

    /* The interpreter's own. */
    singa_scope *scope;
    struct onnx_frame *frame;
    struct onnx_scratch *scratch;
};

/* An attribute that an op knows. Import refuses a node that has any other. */
struct onnx_rule {
    const char *name;
    enum onnx_kind kind;
    const char *choices; /* of texts or integers, such as "NOTSET|VALID" or "0|1"; NULL for any */
    bool is_required;
    bool is_type;  /* an integer that names an element type, which must be one of ours */
    int16_t since; /* the opsets that have it, ends included; 0 for no bound */
    int16_t until;
};
#define ONNX_RULES(...) ((const struct onnx_rule[]){__VA_ARGS__, {0}})

enum { ONNX_MANY = 1 << 20 }; /* inputs or outputs */

struct onnx_op {
    const char *name;
    /* Returns the first output, unless it has set that itself. It reports through the scope, and
     * may leave temporaries there. */
    singa_tensor *(*run)(singa_scope *scope, struct onnx_call *call);

    /* What each input makes of a float initializer that reaches it:
     *   w  a weight, which is trained
     *   a  an addend or factor: trained, unless it looks like a scale or a mask
     *   p  passed on, only rearranged or cast: whatever the outputs' readers make of it
     *   s  a running statistic, which the op may overwrite if its source is ONNX_STATE
     *   x  nothing: data, indices, sizes, bounds, masks
     * A capital marks an optional input. A last '*' repeats the letter before it any number of
     * times. So Conv has "wwW", Clip "xXX" and Concat "p*". */
    const char *inputs;
    int most_outputs; /* 0 stands for 1 */
    int since;        /* the opsets of this row, ends included; 0 for no bound */
    int until;

    const struct onnx_rule *rules;
    /* At import, for what the rules cannot say. It is called only if they hold. */
    void (*check)(struct onnx_problems *problems, const struct onnx_node *node);
    const char *limits; /* for the docs: what is refused that the rules do not show */

    bool is_random;      /* so it is never folded */
    bool uses_sequences; /* so it is never folded, and runs on the device */

    /* For a `run` that serves several rows. */
    int variant;
    singa_tensor *(*unary)(singa_scope *scope, singa_tensor *x);
    singa_tensor *(*binary)(singa_scope *scope, singa_tensor *a, singa_tensor *b);
};

/* Lists of tables. A list ends with NULL, and a table with a row that has no name. */
extern const struct onnx_op *const onnx_tensor_tables[];
extern const struct onnx_op *const onnx_network_tables[];

/* The row for that opset of the default domain, or NULL. */
const struct onnx_op *onnx_find_op(const char *name, int opset);

/* For `check`: adds "OP with WHAT" to the message that refuses the model. */
void onnx_refuse(struct onnx_problems *problems, const struct onnx_node *node, const char *format,
                 ...) SINGA_PRINTF(3);

/* ---- Inputs. An index may lie past the last, which is absent ---- */

bool onnx_has_input(const struct onnx_call *call, size_t index);
/* On the call's scope; NULL if absent. Never write to it, unless it is ONNX_STATE. */
singa_tensor *onnx_input(struct onnx_call *call, size_t index);
/* All of them, for the length of the call; NULL after an error. */
singa_tensor **onnx_inputs(struct onnx_call *call);
/* ONNX_COMPUTED if absent. */
enum onnx_source onnx_input_source(const struct onnx_call *call, size_t index);

/* Whether the host has an input's values, so that the four functions below cost no device read. A
 * read is correct too, but keeps the model from being recorded. */
bool onnx_is_known(const struct onnx_call *call, size_t index);
/* An input's values, of any dtype and shape, for the length of the call. Absent after an error. */
struct onnx_integers onnx_input_integers(struct onnx_call *call, size_t index);
struct onnx_reals onnx_input_reals(struct onnx_call *call, size_t index);
/* It is an error if the input has not exactly one element. */
int64_t onnx_input_integer(struct onnx_call *call, size_t index, int64_t fallback);
double onnx_input_real(struct onnx_call *call, size_t index, double fallback);

struct onnx_sequence {
    size_t count;
    singa_tensor *const *tensors;
};
/* It is an error if the input is no sequence. Empty after an error. */
struct onnx_sequence onnx_input_sequence(struct onnx_call *call, size_t index);

/* A tensor attribute on the call's scope, or NULL if absent. */
singa_tensor *onnx_tensor_attribute(struct onnx_call *call, const char *name);

/* ---- Outputs. Setting one that is absent does nothing ---- */

bool onnx_has_output(const struct onnx_call *call, size_t index);
void onnx_set_output(struct onnx_call *call, size_t index, singa_tensor *tensor);
/* An int64 output that the host knows, whatever scope the call is on. */
void onnx_set_integers(struct onnx_call *call, size_t index, singa_shape shape,
                       const int64_t *values);
/* Copies the list. */
void onnx_set_sequence(struct onnx_call *call, size_t index, struct onnx_sequence sequence);

/* ---- Helpers ---- */

/* Zeroed memory for the length of the call, or NULL after an error. */
void *onnx_scratch(struct onnx_call *call, size_t count, size_t size);
/* An axis from -rank to rank - 1, counted from the start. Any other is an error, and gives 0. */
int onnx_axis(singa_scope *scope, int64_t axis, int rank);
/* It is an error if the list is longer than a shape can be. */
singa_shape onnx_shape(singa_scope *scope, struct onnx_integers sizes);

#endif
