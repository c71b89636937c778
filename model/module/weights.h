/* Matching an archive's tensors to a module's, and what model files share with checkpoints. */
#ifndef SINGA_MODEL_WEIGHTS_H
#define SINGA_MODEL_WEIGHTS_H

#include <jansson.h>
#include <singa/io.h>
#include <singa/module.h>

/* Starts the names of what a checkpoint holds besides a model, which loading a model passes over.
 */
#define CHECKPOINT_PREFIX "singa.checkpoint."

#define MODEL_VERSION_KEY "singa.version"
/* Fails for the text under that key, if it is a later one. A file of another program has NULL. */
bool model_version_is_known(singa_scope *scope, const char *version);

/* A model file's metadata, as an object of strings. After an error it may be NULL. */
json_t *model_metadata(singa_scope *scope, const singa_module *module);
/* Only its version and the module's info, which an ONNX file holds under the same keys. */
json_t *model_info_metadata(singa_scope *scope, const singa_module *module);
/* Sets the parts of the module's info that `find` has a text for. */
typedef const char *metadata_finder(const void *source, const char *key);
void model_read_info(singa_scope *scope, singa_module *module, metadata_finder *find,
                     const void *source);
/* They point into the object. The caller frees the list. */
singa_metadata *metadata_pairs(singa_scope *scope, json_t *metadata);
void save_with_metadata(singa_scope *scope, const char *path, const singa_named_tensor *tensors,
                        size_t count, json_t *metadata);

/* It is an error unless the module's tensors are exactly the archive's. */
void weights_check(singa_scope *scope, const singa_module *module, const singa_archive *archive,
                   const char *path);
/* Gives a declared module its tensors, which must be exactly the archive's. They are compared
 * first, so a description can claim no more memory than its file holds. Errors name `path`. */
singa_status weights_realize(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path);

/* After buffers were overwritten, since an imported model computes constants from them. A plan that
 * was recorded at another count of refreshes has the old constants. */
void weights_refresh(singa_scope *scope, singa_module *module);
uint64_t weights_refreshes(const singa_module *module);

/* singa_load_weights, from an open archive and with options that are complete. */
singa_status weights_replace(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path, const singa_load_options *options);

#endif
