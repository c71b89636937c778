/* The inside of a module, for the files that build, describe and store one. */
#ifndef SINGA_MODEL_TREE_H
#define SINGA_MODEL_TREE_H

#include <jansson.h>
#include <singa/custom.h>

/* These keep a hostile description cheap to refuse. The largest published networks stay far below
 * each: they nest under ten deep and have about a thousand layers. */
enum {
    MAX_DEPTH = 32,
    MAX_LAYERS = 10000,
    MAX_NAME = 63,
    MAX_PATH = 255,
};
#define MAX_VALUES (INT64_C(1) << 36)

/* A declared tensor. Its name sits at the end of `path`, and each ancestor puts one more part in
 * front, so that every module on the way up finds its own name for it there. */
struct slot {
    singa_role role;
    singa_dtype dtype;
    singa_shape shape;
    singa_tensor *tensor;
    char path[]; /* MAX_PATH + 1 bytes, or more for an imported name that needs them */
};

struct member {
    char *name;
    struct slot *slot;
};

/* What a module that was imported has in place of layers. All zeros in any other. */
struct imported {
    struct onnx_model *model;
    const singa_port *inputs;
    size_t input_count;
    const singa_port *outputs;
    size_t output_count;
    uint64_t refreshes;

    void (*run)(singa_scope *scope, const struct onnx_model *model, singa_tensor *const *inputs,
                singa_tensor **outputs, size_t output_count, singa_mode mode);
    /* After its buffers were overwritten. */
    void (*refresh)(singa_scope *scope, struct onnx_model *model);
    /* The graph as text, for free(). */
    char *(*encode)(singa_scope *scope, const struct onnx_model *model);
    void (*destroy)(struct onnx_model *model);
};

struct singa_module {
    singa_layer_type type;
    void *settings;

    char name[MAX_NAME + 1];
    bool named; /* not merely numbered */
    const singa_module *parent;
    singa_module **children;
    size_t child_count;

    json_t *from;    /* in a graph, the list of names that it reads, or NULL for the one before */
    size_t *sources; /* the same as numbers: 0 for the graph's input, and children from 1 */
    json_t *init;    /* the description's initializers, or NULL */

    struct member *members;
    size_t member_count;
    size_t own_count; /* the first members, whose slots this module owns */
    bool declaring;

    /* Over the whole tree below, for the limits. */
    int depth;
    int64_t layer_count;
    int64_t value_count;

    struct imported imported;
    singa_port input; /* unless it is imported */

    singa_module_info info;
    json_t *class_names; /* these three hold the info's text */
    json_t *loss;
    json_t *preparation;
};

/* As singa_module_create, but the tensors are only declared. */
singa_module *module_declare(singa_scope *scope, const singa_layer_type *type, const void *settings,
                             singa_module *const *children, size_t child_count);
/* Gives a module that has no parent or children a tensor of its own, under any unused name. */
void module_adopt_tensor(singa_scope *scope, singa_module *module, const char *name,
                         singa_role role, singa_tensor *tensor);
/* Makes the tensors of a declared tree. When `loading`, saved ones may be left as zeros. */
singa_status module_realize(singa_scope *scope, singa_module *module, bool loading);
/* While recording, gives a declared tree tensors that have a shape but no memory. */
void module_sketch(singa_scope *scope, singa_module *module);
/* Applies the initializers that the description named, the outermost first. */
void module_apply_inits(singa_scope *scope, singa_module *module);
/* A declared tree from its description. */
singa_module *module_declare_from(singa_scope *scope, const char *description,
                                  const singa_load_options *options);

/* singa_forward for one input, and the type's `join` for more. */
singa_tensor *module_run(singa_scope *scope, const singa_module *module,
                         singa_tensor *const *inputs, size_t count, singa_mode mode);

/* Works out `input` from the info and the first layer. */
void module_update_input(singa_module *module);

/* The names from the root down to a layer, joined by dots. */
struct layer_path {
    char text[MAX_DEPTH * (MAX_NAME + 1) + 1];
};
struct layer_path module_path(const singa_module *module);
/* Puts the layer's path and type before the scope's error, unless one is there already. */
void module_blame(singa_scope *scope, const singa_module *module);
/* Whether a member is a parameter whose name matches the shell pattern. */
bool is_matching_parameter(const struct member *member, const char *pattern);
/* It is an error if no parameter matches. */
void check_pattern(singa_scope *scope, const singa_module *module, const char *pattern);

extern const singa_layer_type graph_type;

/* Returns the module or, after an error, destroys it and returns NULL. */
singa_module *module_finish(singa_scope *scope, singa_module *module);
void module_free_info(singa_module *module);

/* A checked copy of the settings, or of the defaults for NULL. */
void *settings_copy(singa_scope *scope, const singa_layer_type *type, const void *given);
void settings_free(const singa_layer_type *type, void *settings);
/* Settings from an object that holds nothing else. Their bounds are left to settings_copy. */
void *settings_read(singa_scope *scope, const singa_layer_type *type, json_t *object);
/* Returns false when memory runs out. */
bool settings_write(const singa_layer_type *type, const void *settings, json_t *object);
/* Gives a layer's object the settings that it leaves out, unless they are required. */
void settings_add_defaults(singa_scope *scope, const singa_layer_type *type, json_t *object);

#endif
