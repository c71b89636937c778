/* What the cuda plugin lends to the libraries, made of host memory and the cpu plugin's kernels. */
#ifndef SINGA_TESTS_LENDER_H
#define SINGA_TESTS_LENDER_H

#include "../../../plugins/cuda/libraries/libraries.h"

/* Returns whether the cpu plugin could be opened. */
bool open_lender(const singa_host *host, int compute_capability, library_device *lent);
void close_lender(library_device *lent);

/* The timer reads this, and not a clock. */
extern const double *lender_clock;

#endif
