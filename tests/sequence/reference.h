/* Holds a layer to a reference in float64 loops: its results to the reference's, and its gradients
 * to the reference's finite differences. */
#ifndef SINGA_TESTS_SEQUENCE_REFERENCE_H
#define SINGA_TESTS_SEQUENCE_REFERENCE_H

#include "../ops/arrays.h"

#include <singa/sequence.h>
#include <singa/singa.h>

enum { MOST_RESULTS = 3, MOST_LEAVES = 32 };

/* The module's parameters, then the inputs that have gradients. */
typedef struct subject {
    singa_module *module;
    array leaves[MOST_LEAVES];
    int leaf_count;
} subject;

/* Takes over the module, and gives all its parameters random values. */
subject begin_subject(singa_module *module);
array add_input(subject *tested, singa_shape shape);
/* The values of a parameter, or NULL if there is none of that name. */
const double *parameter(const subject *tested, const char *name);

/* Fills in as many results as the layer gave. `details` is what check_subject was given. */
typedef void reference_function(const subject *tested, const void *details, array *results);

/* `results` ends at the first NULL. Destroys the module. */
void check_subject(subject *tested, singa_tensor *const results[MOST_RESULTS],
                   reference_function *reference, const void *details);

/* y = x weight^T + bias over the last axis, where bias may be NULL. */
array affine(array x, const double *weight, const double *bias, int64_t outputs);

#endif
