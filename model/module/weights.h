/* Matching an archive's tensors to a module's, and what model files share with checkpoints. */
#ifndef SINGA_MODEL_WEIGHTS_H
#define SINGA_MODEL_WEIGHTS_H

#include <jansson.h>
#include <singa/io.h>
#include <singa/module.h>

/* Starts the names of what a checkpoint holds besides a model, which loading a model passes over.
 */
#define CHECKPOINT_PREFIX "singa.checkpoint."

/* A model file's metadata, as an object of strings. After an error it may be NULL. */
json_t *model_metadata(singa_scope *scope, const singa_module *module);
void save_with_metadata(singa_scope *scope, const char *path, const singa_named_tensor *tensors,
                        size_t count, json_t *metadata);

/* Gives a declared module its tensors, which must be exactly the archive's. They are compared
 * first, so a description can claim no more memory than its file holds. Errors name `path`. */
singa_status weights_realize(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path);

/* singa_load_weights, from an open archive and with options that are complete. */
singa_status weights_replace(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path, const singa_load_options *options);

#endif
