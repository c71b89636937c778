/* What the test programs that run the plugin on the stand-in driver share. */
#ifndef SINGA_TESTS_CUDA_HARNESS_H
#define SINGA_TESTS_CUDA_HARNESS_H

#include "../support/tap.h"
#include "driver/control.h"

#include <singa/singa.h>

/* Sets up two cards. NVIDIA's libraries stay off, unless SINGA_CUDA_LIBRARIES is set. */
void start_harness(void);

/* The warnings since the last call, a line each. */
const char *take_warnings(void);

#endif
