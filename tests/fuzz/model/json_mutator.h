/* Changes JSON so that it stays JSON. A list of "layers" gets new ones, of any built-in type. */
#ifndef SINGA_TESTS_FUZZ_JSON_MUTATOR_H
#define SINGA_TESTS_FUZZ_JSON_MUTATOR_H

#include "../fuzz.h"

#include <jansson.h>

size_t mutate_json(blob input, size_t room, unsigned seed);

/* NULL unless the input is a JSON object. */
json_t *object_from(blob input);
/* Takes over the value. The text lasts until the end of the input. */
blob text_of(json_t *value);
/* A list of integers, of which any past the last axis are left out. */
singa_shape shape_from(const json_t *sizes);

#endif
