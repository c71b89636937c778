/* ONNX's files. singa_load_model, in <singa/module.h>, reads its models. */
#ifndef SINGA_ONNX_H
#define SINGA_ONNX_H

#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_onnx_options {
    size_t size;
    singa_dtype input_dtype; /* float32 stands for the model's own, which is int64 for tokens */
} singa_onnx_options;
#define SINGA_ONNX_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_onnx_options, sizeof(singa_onnx_options), SINGA_FLOAT32)

/* Writes what singa_predict computes, for any size of batch, whole or not at all. The model's info
 * must give its input's shape. An imported model keeps its own graph and inputs. `options` may be
 * NULL. */
SINGA_API singa_status singa_save_onnx(singa_scope *scope, const char *path,
                                       const singa_module *module,
                                       const singa_onnx_options *options);

/* The tensor in a .pb file, as ONNX's test data has them. */
SINGA_API singa_tensor *singa_load_onnx_tensor(singa_scope *scope, const char *path);

SINGA_END_DECLARATIONS

#endif
