/* Calls the cpu plugin through its ABI, with no core in between. */
#ifndef SINGA_TESTS_CPU_HARNESS_H
#define SINGA_TESTS_CPU_HARNESS_H

#include "../support/tap.h"

#include <singa/plugin.h>

/* The installable plugin, and the reason that it last gave for failing. */
const singa_plugin *cpu_plugin(void);
const char *last_failure(void);

/* Reopens the device that the calls below use. */
void use_threads(int threads);

/* Runs a test on each instruction set, with three threads, and skips those that cannot run here.
 * Arrays are freed when it ends. */
#define RUN_EACH_ISA(test) run_each_isa(#test, test)
void run_each_isa(const char *name, void (*test)(void));

typedef struct array {
    singa_operand layout;
    void *data;
} array;

/* Zeros, in an allocation of the exact size. NULL strides stand for row-major ones. */
array new_array(singa_dtype dtype, int rank, const int64_t *shape, const int64_t *strides);
array new_vector(singa_dtype dtype, int64_t count);

int64_t count_of(const array *x);
/* Where the element with this row-major number is, in elements. */
int64_t offset_of(const array *x, int64_t number);

/* Prepares and runs an op with one output. Returns the fault word. */
int32_t call_op(singa_op op, const void *parameters, const array *inputs, int input_count,
                const array *output);

/* POINTWISE with one float32 function of as many inputs as it takes. */
void call_function(singa_function function, const array *inputs, const array *output);

#endif
