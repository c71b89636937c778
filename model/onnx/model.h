/* An imported model, and the steps of importing one. */
#ifndef SINGA_MODEL_ONNX_MODEL_H
#define SINGA_MODEL_ONNX_MODEL_H

#include "onnx/onnx.pb-c.h"
#include "onnx/op.h"

#include <jansson.h>

/* In the value_info of an initializer: "PARAMETER" if it is trained. */
#define ONNX_KIND_KEY "pkg.torch.export.graph_signature.InputSpec.kind"

/* Published models nest two or three deep, and the largest have some 100,000 nodes. */
enum {
    ONNX_LAST_IR_VERSION = 14,
    ONNX_MAX_NESTING = 32, /* of subgraphs and function calls together */
    ONNX_MAX_NODES = 1 << 20,
    ONNX_MAX_FILE_BYTES = INT32_MAX, /* protobuf's own limit */
    ONNX_SMALL = 1024,               /* the most elements of a value that the host keeps */
};

struct onnx_model {
    Onnx__Model *file; /* the main graph's initializers lose their data once loaded */
    struct onnx_graph *graph;
    struct onnx_value **initializers; /* the main graph's, in the file's order */
    struct onnx_value **values;
    size_t value_count;
    bool is_for_inference;
    /* Otherwise, the main graph's nodes before the rewrites, which depend on constants' values. */
    struct onnx_node **plain_nodes;
    size_t plain_node_count;

    struct onnx_block *blocks;
    size_t allowance; /* bytes left, so that a small file cannot expand without end */

    /* singa_scope_enter makes a scope on a tensor's device, if that is not the given scope's. So
     * these two give each run a host scope of its own, with no search for plugins. */
    singa_scope *no_device;
    singa_tensor *on_host;
};

/* ---- graph.c ---- */

/* Takes over the file, even when it fails. */
struct onnx_model *onnx_model_create(singa_scope *scope, Onnx__Model *file);
void onnx_model_destroy(struct onnx_model *model);
/* Takes bytes from the allowance. */
bool onnx_spend(singa_scope *scope, struct onnx_model *model, size_t bytes);
/* To be ended with singa_scope_leave. */
singa_scope *onnx_enter_host(const struct onnx_model *model);
/* A copy of a tensor of `source` on `target`, which may be recording. */
singa_tensor *onnx_transfer(singa_scope *target, singa_scope *source, singa_tensor *tensor);
/* Makes the value a constant that holds the tensor, in place of any other. */
void onnx_set_constant(singa_scope *scope, struct onnx_model *model, struct onnx_value *value,
                       singa_tensor *tensor);
void onnx_release_value(struct onnx_value *value);

/* ---- order.c ---- */

/* The subgraphs of a node in turn, then NULL. `position` starts at 0. */
struct onnx_graph *onnx_next_subgraph(const struct onnx_node *node, size_t *position);
/* Puts each node after those that it reads from. A cycle is an error. */
void onnx_sort(singa_scope *scope, struct onnx_model *model);

/* ---- wire.c ---- */

/* A descriptor of a regular file, or -1 after an error. */
int onnx_open(singa_scope *scope, const char *path, uint64_t *bytes);
/* For free(). */
uint8_t *onnx_read_range(singa_scope *scope, int descriptor, uint64_t offset, size_t bytes);
/* A message for onnx_free_message, or NULL after an error. */
void *onnx_unpack(singa_scope *scope, const ProtobufCMessageDescriptor *type, const void *data,
                  size_t bytes);
void *onnx_unpack_file(singa_scope *scope, const ProtobufCMessageDescriptor *type,
                       const char *path);
/* A message's bytes, for free(). */
uint8_t *onnx_pack(singa_scope *scope, const void *message, size_t *bytes);
void *onnx_copy_message(singa_scope *scope, const void *message);
void onnx_free_message(void *message);
/* "" for a field that is absent. */
static inline const char *onnx_field(const char *text)
{
    return text ? text : "";
}

/* The value under a key of some metadata_props, or NULL. */
const char *onnx_property(Onnx__Entry *const *entries, size_t count, const char *key);

/* ---- tensor.c and external.c ---- */

/* `path` is the model's file, or NULL if it has none. External data moves into the message. */
singa_tensor *onnx_load_tensor(singa_scope *scope, Onnx__Tensor *message, const char *path);
void onnx_load_external(singa_scope *scope, Onnx__Tensor *message, const char *path, size_t bytes);
void onnx_drop_data(Onnx__Tensor *message);
/* Checks the message's sizes, so that the count of its bytes cannot overflow. */
singa_shape onnx_tensor_shape(singa_scope *scope, const Onnx__Tensor *message);

/* ---- store.c ---- */

/* The model's file as it is kept, in base 64 for free(), and back. */
char *onnx_encode(singa_scope *scope, const struct onnx_model *model);
Onnx__Model *onnx_decode(singa_scope *scope, const char *text);
/* Refuses weights that no file can hold, before they are copied. */
void onnx_check_weight_bytes(singa_scope *scope, double bytes);
/* Gives the message a copy of the tensor's values, for free(). */
void onnx_fill_tensor(singa_scope *scope, Onnx__Tensor *message, singa_tensor *tensor);
/* Writes the file with the module's info in place of any that it had. */
void onnx_write_with_info(singa_scope *scope, const char *path, Onnx__Model file,
                          const singa_module *module);
/* Writes an imported module as ONNX, with its present weights and info. */
singa_status onnx_write_imported(singa_scope *scope, const char *path, const singa_module *module);

/* ---- table.c ---- */

/* All that a model needs and we lack, each said once. */
struct onnx_problems {
    singa_scope *scope;
    json_t *seen;
    char text[3600]; /* with its context, it fits a scope's error */
    size_t left_out;
    size_t count; /* with those that were said before */
};
void onnx_problem(struct onnx_problems *problems, const char *format, ...) SINGA_PRINTF(2);
/* Fails the scope if there are any, and frees them. */
void onnx_report(struct onnx_problems *problems);

extern const struct onnx_op onnx_basic_ops[];
extern const struct onnx_op onnx_control_ops[];
/* All the rows in turn, then NULL. */
const struct onnx_op *onnx_op_at(size_t index);
/* An input's letter in the op's row, or 0 past the last. */
char onnx_input_letter(const struct onnx_op *op, size_t index);
void onnx_check_node(struct onnx_problems *problems, const struct onnx_node *node);

/* ---- What PyTorch's newer exporter records ---- */

bool onnx_has_marks(const Onnx__Graph *graph);
/* By name, whether a tensor is a parameter, where that is recorded. For json_decref(). */
json_t *onnx_read_marks(singa_scope *scope, const Onnx__Graph *graph);

/* ---- The steps, in order ---- */

/* Gives back their own tensors to the weights that PyTorch merged because they were equal. */
void onnx_untie(singa_scope *scope, struct onnx_model *model);
/* Makes the graph. The main graph's initializers are given values, but no tensors yet. */
void onnx_build(singa_scope *scope, struct onnx_model *model, const char *path);
/* Gives the last layer before the first output new weights, with `outputs` of them unless 0. */
void onnx_renew_head(singa_scope *scope, struct onnx_model *model, int64_t outputs);
/* Tells the parameters and the running statistics from the other initializers. */
void onnx_assign_roles(singa_scope *scope, struct onnx_model *model);
/* Computes, or computes again, all that follows from constants alone. */
void onnx_fold(singa_scope *scope, struct onnx_model *model);
/* Runs the main graph on all its inputs, and gives its first outputs to the scope. */
void onnx_run(singa_scope *scope, const struct onnx_model *model, singa_tensor *const *inputs,
              singa_tensor **outputs, size_t output_count, singa_mode mode);

#endif
