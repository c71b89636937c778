/* For kernels with too few rows to pay for packing an operand. */
#ifndef SINGA_CPU_DOTS_H
#define SINGA_CPU_DOTS_H

#include "sequence.h"

#define dot_rows ISA(dot_rows)

/* sums[i] = the dot product of x with the row that starts at rows[i * stride]. The sums are stored
 * in whole vectors. */
void dot_rows(float *sums, const float *rows, int64_t stride, int64_t count, const float *x,
              int64_t depth);

#endif
