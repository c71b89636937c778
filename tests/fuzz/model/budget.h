/* A bound on the work that an input may ask for. A well-formed model can want terabytes or loop for
 * ever, which is no defect; within the budget, a hang or a large allocation is one. */
#ifndef SINGA_TESTS_FUZZ_BUDGET_H
#define SINGA_TESTS_FUZZ_BUDGET_H

#include "../fuzz.h"

#include <singa/module.h>

/* Between these, a large tensor or a long computation is SINGA_ERROR_MEMORY. */
void budget_begin(singa_scope *scope);
void budget_end(singa_scope *scope);

/* A tensor of small values, or NULL after an error. */
singa_tensor *sample_tensor(singa_scope *scope, singa_dtype dtype, singa_shape shape);

enum { MOST_PORTS = 16 };
struct outputs {
    size_t count;
    singa_tensor *tensors[MOST_PORTS];
};
/* Runs a model on inputs such as it declares, and in training goes backward too. If they are large
 * it is only recorded, which checks the arithmetic of its sizes for nothing and gives no outputs.
 */
struct outputs run_model(singa_scope *scope, const singa_module *model, singa_mode mode);

#endif
