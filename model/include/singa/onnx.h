/* ONNX's files. singa_load_model, in <singa/module.h>, reads its models. */
#ifndef SINGA_ONNX_H
#define SINGA_ONNX_H

#include <singa/module.h>

SINGA_BEGIN_DECLARATIONS

/* The tensor in a .pb file, as ONNX's test data has them. */
SINGA_API singa_tensor *singa_onnx_read_tensor(singa_scope *scope, const char *path);

SINGA_END_DECLARATIONS

#endif
