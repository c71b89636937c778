/* The example backend: the base ops, written plainly. singa builds all other ops from them. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include "line.h"

#define UNUSED __attribute__((unused))

enum { MOST_INPUTS = SINGA_MAX_PROGRAM_INPUTS, MOST_OUTPUTS = 2 };
enum { PANEL = 32 }; /* columns of a product whose sums fit in registers together */

typedef union parameters {
    singa_fill_parameters fill;
    singa_pointwise_parameters pointwise;
    singa_reduce_parameters reduce;
    singa_arg_reduce_parameters arg_reduce;
    singa_matmul_parameters matmul;
    singa_gather_parameters gather;
    singa_scatter_parameters scatter;
    singa_scan_parameters scan;
    singa_sort_parameters sort;
} parameters;

/* A piece of an op's work: a line of each input and of each output. */
typedef struct task {
    const parameters *parameters;
    uint32_t other_axes; /* along which the task itself must move its lines */
    line x[MOST_INPUTS];
    line y[MOST_OUTPUTS];
    void *scratch;
    int32_t *fault;
} task;

extern const singa_host *host;
extern const singa_math_vtable math_vtable;
extern void (*const runners[])(const task *);

void *address_of(singa_buffer buffer);
number evaluate(singa_function function, number a, number b, number c);

#endif
