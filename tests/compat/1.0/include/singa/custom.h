/* Defining a layer. The built-in ones use nothing else, except to run in a singa_decoder. */
#ifndef SINGA_CUSTOM_H
#define SINGA_CUSTOM_H

#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

/* A layer keeps its settings in a struct of its own. A table of the fields lets the library check
 * them, write them as JSON and read them back. */
typedef enum singa_setting_kind {
    SINGA_SETTING_INTEGER = 0, /* int64_t */
    SINGA_SETTING_REAL = 1,    /* double */
    SINGA_SETTING_FLAG = 2,    /* bool */
    SINGA_SETTING_PAIR = 3,    /* int64_t[2]; in JSON, one number may stand for both */
    SINGA_SETTING_REALS = 4,   /* singa_reals, whose values the module copies */
    SINGA_SETTING_CHOICE = 5,  /* singa_choice; in JSON, the name */
    SINGA_SETTING_INTEGERS = 6 /* singa_shape, as a list; in JSON, one number is a list of one */
} singa_setting_kind;

typedef struct singa_reals {
    const double *values;
    int64_t count;
} singa_reals;

/* The type's defaults give the names, which end with NULL. The bounds are not used: an index of -1
 * makes the key required. */
typedef struct singa_choice {
    int index;
    const char *const *names;
} singa_choice;

/* A key that a description leaves out gets the default, or is required if that is out of bounds.
 * No key may be "type", "name", "layers", "from", "init" or "version", or start with "singa.". */
typedef struct singa_setting {
    const char *key;
    singa_setting_kind kind;
    size_t offset;
    double least; /* bounds on every number, ends included */
    double most;
} singa_setting;

/* It must outlive its modules. Only `size`, `name` and `forward` are required. The functions report
 * through the scope, and may leave temporaries in it. */
struct singa_layer_type {
    size_t size;
    const char *name;

    const singa_setting *settings; /* ending with a NULL key */
    size_t settings_size;
    const void *defaults; /* NULL for zeros */
    size_t least_children;
    size_t most_children;

    /* Checks what the bounds cannot, and declares the tensors. They do not exist yet, so that a
     * whole model can be judged before any of it is allocated. */
    void (*declare)(singa_scope *scope, singa_module *module);
    /* Gives them values; they start as zeros. Loading skips it if the file has them all. */
    void (*initialize)(singa_scope *scope, singa_module *module);
    /* In evaluation it must write to none of them. */
    singa_tensor *(*forward)(singa_scope *scope, const singa_module *module, singa_tensor *x,
                             singa_mode mode);

    /* Keys that a description may leave to the data: the first gets the size of that axis of the
     * layer's input, and the second, in the last layer that has one, the model's outputs. */
    const char *input_key;
    int input_axis;
    const char *output_key;

    /* For a layer that a graph gives several inputs. */
    singa_tensor *(*join)(singa_scope *scope, const singa_module *module,
                          singa_tensor *const *inputs, size_t count, singa_mode mode);
};

/* Copies the settings (NULL for the defaults), takes over the children, and initialises. */
SINGA_API singa_module *singa_module_create(singa_scope *scope, const singa_layer_type *type,
                                            const void *settings, singa_module *const *children,
                                            size_t child_count);
SINGA_API const void *singa_module_settings(const singa_module *module);

/* For a type's `declare` alone. The name may hold dots, as in "out_proj.weight". */
SINGA_API singa_status singa_module_declare(singa_scope *scope, singa_module *module,
                                            const char *name, singa_role role, singa_dtype dtype,
                                            singa_shape shape);

/* ---- Initial values, written in place. A NULL tensor, such as an absent bias, is skipped ---- */

SINGA_API singa_status singa_init_constant(singa_scope *scope, singa_tensor *tensor, double value);
SINGA_API singa_status singa_init_uniform(singa_scope *scope, singa_tensor *tensor, double low,
                                          double high);
SINGA_API singa_status singa_init_normal(singa_scope *scope, singa_tensor *tensor, double mean,
                                         double deviation);

typedef struct singa_init_options {
    size_t size;
    double value; /* of constant */
    double low;   /* of uniform, with the next */
    double high;
    double mean; /* of normal, with the next */
    double deviation;
    double gain;  /* multiplies the values of all the others */
    double slope; /* for He: that of the leaky ReLU that follows */
    bool fan_out; /* for He and LeCun: keep the gradient's variance, not the output's */
} singa_init_options;
#define SINGA_INIT_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_init_options, sizeof(singa_init_options), 0, 0, 1, 0, 1, 1, 0, false)

/* `name` is "constant", "uniform", "normal", or one for a weight [outputs, inputs, kernel...]:
 * "xavier_", "he_" or "lecun_" and then "uniform" or "normal"; "orthogonal"; or "identity".
 * `options` may be NULL. */
SINGA_API singa_status singa_init(singa_scope *scope, singa_tensor *tensor, const char *name,
                                  const singa_init_options *options);

/* ---- Finding the name that someone meant ---- */

/* Start from {.typed = NAME} and offer each name that would have been right. */
typedef struct singa_suggestion {
    const char *typed;
    bool is_exact;
    int distance;
    char hint[96]; /* "; did you mean 'NAME'?", or "" if no name is near */
} singa_suggestion;
SINGA_API void singa_suggestion_offer(singa_suggestion *best, const char *name);

SINGA_END_DECLARATIONS

#endif
