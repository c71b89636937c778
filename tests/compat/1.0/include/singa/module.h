/* Modules: trees of layers with named tensors, their descriptions and their files.
 *
 * A module belongs to the caller, not to the scope. A function that is given modules as children
 * takes them over, even when it fails, so constructors nest and one singa_module_destroy frees all.
 * Evaluation writes to no module, so threads may share one, each with its own scope. */
#ifndef SINGA_MODULE_H
#define SINGA_MODULE_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_module singa_module;
typedef struct singa_layer_type singa_layer_type;

/* Takes NULL. A child is destroyed only with its parent. */
SINGA_API void singa_module_destroy(singa_module *module);

/* ---- Running ---- */

/* Training applies dropout and moves batch norm's running statistics. */
typedef enum singa_mode { SINGA_EVALUATION = 0, SINGA_TRAINING = 1 } singa_mode;

/* Leaves only the result in the scope. */
SINGA_API singa_tensor *singa_forward(singa_scope *scope, const singa_module *module,
                                      singa_tensor *x, singa_mode mode);
/* Evaluation, without gradients. */
SINGA_API singa_tensor *singa_predict(singa_scope *scope, const singa_module *module,
                                      singa_tensor *x);

/* An input or an output. Later versions may add fields. */
typedef struct singa_port {
    const char *name;
    singa_dtype dtype;
    singa_shape shape; /* with the batch; a size that may vary is -1, and so is an unknown rank */
} singa_port;

/* In order, then NULL. Only an imported model has more than one of each. */
SINGA_API const singa_port *singa_module_input(const singa_module *module, size_t index);
SINGA_API const singa_port *singa_module_output(const singa_module *module, size_t index);
/* Takes all the inputs, and gives the first `output_count` outputs; NULLs after an error. */
SINGA_API singa_status singa_forward_all(singa_scope *scope, const singa_module *module,
                                         singa_tensor *const *inputs, size_t input_count,
                                         singa_tensor **outputs, size_t output_count,
                                         singa_mode mode);

/* ---- The tree. What these return is borrowed, and they take NULL for an empty module ---- */

typedef enum singa_role {
    SINGA_PARAMETER = 0, /* trained and saved */
    SINGA_BUFFER = 1,    /* saved */
    SINGA_CONSTANT = 2   /* neither: it follows from the layer's settings */
} singa_role;

typedef struct singa_member {
    const char *name; /* as in PyTorch's state_dict, such as "1.running_mean" */
    singa_tensor *tensor;
    singa_role role;
} singa_member;

/* The module's own tensors, then its children's; past the last, `name` is NULL. */
SINGA_API singa_member singa_module_member(const singa_module *module, size_t index);
/* The tensor with that name, or NULL. */
SINGA_API singa_tensor *singa_module_tensor(const singa_module *module, const char *name);
/* The children in order, then NULL. */
SINGA_API singa_module *singa_module_child(const singa_module *module, size_t index);
/* A child's name or number, as it stands in the names of its tensors. */
SINGA_API const char *singa_module_name(const singa_module *module);
/* The number of values in all parameters. */
SINGA_API int64_t singa_module_parameter_count(const singa_module *module);

/* Names a module that is about to become a child, and returns it. The children that have no name
 * are numbered from 0. A name is made of letters, digits, '_' and '-'. */
SINGA_API singa_module *singa_named(singa_scope *scope, const char *name, singa_module *module);
/* Says what a module that is about to become a graph's child reads, and returns it. `names` are
 * those of earlier children, or "input", with spaces between them. */
SINGA_API singa_module *singa_fed_from(singa_scope *scope, const char *names, singa_module *module);

/* Stops, or resumes, the training of the parameters whose names match a shell pattern such as
 * "layer[12].*". It is an error if none does. Call it before making an optimizer or a trainer. */
SINGA_API singa_status singa_module_freeze(singa_scope *scope, singa_module *module,
                                           const char *pattern, bool frozen);

/* ---- What a model is for, which is saved with it ---- */

typedef struct singa_module_info {
    size_t size;
    singa_shape input_shape;        /* of one sample; a scalar if unknown */
    const char *const *class_names; /* UTF-8 */
    int64_t class_count;            /* of names */
    const char *loss;               /* the one that it was trained with, or NULL */
    const char *preparation;        /* its training data's, as in singa_dataset_info; or NULL */
} singa_module_info;
#define SINGA_MODULE_INFO_DEFAULTS                                                                 \
    SINGA_LITERAL(singa_module_info, sizeof(singa_module_info), {0, {0}}, NULL, 0, NULL, NULL)

/* Fills `info`, which starts from its defaults, and returns it. What it points to is the module's,
 * until the info is next set. Setting copies everything, and may be given what the module holds. */
SINGA_API singa_module_info *singa_module_get_info(const singa_module *module,
                                                   singa_module_info *info);
SINGA_API singa_status singa_module_set_info(singa_scope *scope, singa_module *module,
                                             const singa_module_info *info);

/* ---- Descriptions and files. `options` may be NULL ---- */

typedef struct singa_load_options {
    size_t size;
    const singa_layer_type *const *types; /* the program's own layers, ending with NULL */
    bool partial; /* for singa_load_weights: load what fits, and log a warning about the rest */

    /* What a description may leave to the data. Given a shape, the net is also checked against it,
     * and it goes into the model's info. */
    singa_shape input_shape; /* of one sample; a scalar if unknown */
    singa_dtype input_dtype;
    int64_t outputs; /* 0 if unknown */

    /* For fine-tuning: the last layer that has "outputs" is not loaded. In a model from a file or a
     * description it starts afresh, with `outputs` of them unless that is 0. */
    bool new_head;

    /* Lets an ONNX model be rewritten for speed. It then has no members, and cannot be trained or
     * saved. */
    bool for_inference;
} singa_load_options;
#define SINGA_LOAD_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_load_options, sizeof(singa_load_options), NULL, false, {0, {0}},           \
                  SINGA_FLOAT32, 0, false, false)

/* The architecture as JSON, which the caller frees with free(). */
SINGA_API char *singa_module_describe(singa_scope *scope, const singa_module *module);
/* A newly initialised module from such a description. */
SINGA_API singa_module *singa_module_parse(singa_scope *scope, const char *description,
                                           const singa_load_options *options);
/* The same from a file. */
SINGA_API singa_module *singa_load_net(singa_scope *scope, const char *path,
                                       const singa_load_options *options);

/* A safetensors file of the parameters and buffers, with the description and the info. */
SINGA_API singa_status singa_save_model(singa_scope *scope, const char *path,
                                        const singa_module *module);
/* Such a file, or an ONNX model, told apart by content. */
SINGA_API singa_module *singa_load_model(singa_scope *scope, const char *path,
                                         const singa_load_options *options);
SINGA_API singa_module *singa_load_model_memory(singa_scope *scope, const void *data, size_t bytes,
                                                const singa_load_options *options);

/* Overwrites the module's tensors from any archive of named tensors. If one is missing, left over
 * or of another shape, the error lists them and nothing changes. */
SINGA_API singa_status singa_load_weights(singa_scope *scope, const char *path,
                                          singa_module *module, const singa_load_options *options);

SINGA_END_DECLARATIONS

#endif
