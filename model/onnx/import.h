/* The importer, as model files see it. The options are complete. */
#ifndef SINGA_MODEL_ONNX_IMPORT_H
#define SINGA_MODEL_ONNX_IMPORT_H

#include <singa/io.h>
#include <singa/module.h>

/* From the file at `path` or, if that is NULL, from memory. */
singa_module *onnx_load(singa_scope *scope, const char *path, const void *data, size_t bytes,
                        const singa_load_options *options);
/* From the graph that singa_save_model kept, and the tensors of the same file. */
singa_module *onnx_restore(singa_scope *scope, const char *graph, singa_archive *archive,
                           const singa_load_options *options);

#endif
