/* What singa inspect shows of each kind of file. Each reads all of it first, so that damage gives
 * an error and no result. */
#ifndef SINGA_CLI_INSPECT_H
#define SINGA_CLI_INSPECT_H

#include "content.h"

typedef struct inspection {
    singa_scope *scope;
    const invocation *call;
    const char *path;
    bool as_json;
} inspection;

void inspect_archive(const inspection *job);
void inspect_onnx_tensor(const inspection *job);
void inspect_sparse(const inspection *job);
void inspect_image(const inspection *job);
void inspect_records(const inspection *job);
void inspect_dataset(const inspection *job);
void inspect_onnx_model(const inspection *job);
void inspect_written_net(const inspection *job);
/* A described or built-in net, for the data that --data names. Returns the exit status. */
int inspect_built_net(const invocation *call);

/* An object with the path and the format. */
json_t *begin_result(const char *path, const char *format);
json_t *shape_as_json(singa_shape shape);
json_t *tensor_as_json(const char *name, const char *type, singa_shape shape);

#endif
