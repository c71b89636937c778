/* In place of import and export, in a build without protobuf-c. */
#include "onnx/import.h"

#include <singa/extend.h>
#include <singa/onnx.h>

static void *refuse(singa_scope *scope)
{
    singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
               "this singa was built without ONNX; install libprotobuf-c-dev and "
               "protobuf-c-compiler, and build it again");
    return NULL;
}

singa_module *onnx_load(singa_scope *scope, const char *path, const void *data, size_t bytes,
                        const singa_load_options *options)
{
    (void)path;
    (void)data;
    (void)bytes;
    (void)options;
    return refuse(scope);
}

singa_module *onnx_restore(singa_scope *scope, const char *graph, singa_archive *archive,
                           const singa_load_options *options)
{
    (void)graph;
    (void)archive;
    (void)options;
    return refuse(scope);
}

singa_tensor *singa_load_onnx_tensor(singa_scope *scope, const char *path)
{
    (void)path;
    return refuse(scope);
}

singa_status singa_save_onnx(singa_scope *scope, const char *path, const singa_module *module,
                             const singa_onnx_options *options)
{
    (void)path;
    (void)module;
    (void)options;
    refuse(scope);
    return singa_scope_status(scope);
}
