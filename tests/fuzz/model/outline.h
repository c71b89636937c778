/* A safetensors file as JSON that a mutator can change freely:
 *     {"metadata": {KEY: VALUE}, "tensors": {NAME: [DTYPE, SHAPE, FIRST VALUE]}}
 * A value that is no string stands for its text. The format itself has a target of its own. */
#ifndef SINGA_TESTS_FUZZ_OUTLINE_H
#define SINGA_TESTS_FUZZ_OUTLINE_H

#include "json_mutator.h"

json_t *outline_of(singa_scope *scope, const char *path);
/* Returns the path. With `seal`, the file gets the version and the checksums of a checkpoint. */
const char *outline_write(singa_scope *scope, json_t *outline, bool seal);

#endif
