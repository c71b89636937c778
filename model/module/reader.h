/* Turning a parsed description into a declared tree. */
#ifndef SINGA_MODEL_READER_H
#define SINGA_MODEL_READER_H

#include "tree.h"

struct reader {
    singa_scope *scope;
    const singa_layer_type *const *types; /* the program's own, or NULL */
    /* Unless NULL, makes what takes the place of a layer whose input size is left out. */
    singa_module *(*stand_in)(const struct reader *reader, const singa_layer_type *type,
                              json_t *object);
    struct layer_path path; /* of the layer being read; an error leaves it */
    int depth;              /* below the root */
    int64_t layer_count;
};

/* The type that a layer's object names, or NULL. */
const singa_layer_type *find_layer_type(const singa_layer_type *const *own_types,
                                        const json_t *object);
singa_module *read_tree(struct reader *reader, json_t *object);

/* Writes into the description the sizes that it leaves to the data. */
void infer_sizes(singa_scope *scope, json_t *root, const singa_load_options *options);

#endif
