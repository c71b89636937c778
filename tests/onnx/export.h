/* What the tests of export share. */
#ifndef SINGA_TESTS_ONNX_EXPORT_H
#define SINGA_TESTS_ONNX_EXPORT_H

#include "../model/fixture.h"

#include <singa/onnx.h>

enum { TOKENS = 11 };

/* Returns the module, whose info now gives that shape. */
singa_module *taking(singa_module *module, singa_shape sample);
singa_tensor *random_batch(singa_dtype dtype, int64_t batch, singa_shape sample);

/* Exports the model for x's dtype. The file, imported again, must give the model's own output. */
void check_round_trip(const char *title, const singa_module *model, singa_tensor *x);
/* The file of the latest round trip, and whether it has a node of that type. */
const char *exported_path(void);
bool exported_has(const char *type);

void test_built_in_exports(void);
void test_own_exports(void);

#endif
