/* Random sparse tensors, and their products worked out one nonzero at a time. */
#ifndef SINGA_TESTS_FIBRES_SAMPLE_H
#define SINGA_TESTS_FIBRES_SAMPLE_H

#include "decomp/fibres/engine.h"
#include "decomp/fibres/tune.h"
#include "tap.h"

extern singa_scope *scope;

/* Checks that the test left no error, and resets the scope. */
#define RUN_IN_SCOPE(test) run_in_scope(#test, test)
void run_in_scope(const char *name, void (*test)(void));

struct sample {
    struct nonzeros nonzeros;
    struct fibres_options options;
    singa_tensor *factors[SOURCE_MODES];
};

/* Low indices are the most popular, and coordinates may repeat. */
struct sample draw_sample(singa_shape sizes, int64_t count, singa_dtype dtype, int64_t rank);
void free_sample(struct sample *sample);
singa_tensor *draw_factor(const struct sample *sample, int mode);
struct nonzeros copy_nonzeros(const struct sample *sample);
struct fibres *build_sample(const struct sample *sample);

/* A matrix of NaN for a product to overwrite. */
singa_tensor *poisoned_result(const struct sample *sample, int mode);
void check_product(const struct sample *sample, int mode, singa_tensor *result);
/* Multiplies in every mode, and checks. */
void check_sweep(const struct sample *sample, struct fibres *fibres);

void run_op_tests(void);
void run_tuning_tests(void);

#endif
