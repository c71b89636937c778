/* The environment of the tests, and the warnings that they cause. */
#include "harness.h"
#include "../support/warnings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void start_harness(void)
{
    setenv("STANDIN_CUDA_CARDS", "91,91", true);
    setenv("SINGA_CUDA_LIBRARIES", "none", false);
    singa_set_log(keep_warning, NULL);
}

const char *take_warnings(void)
{
    static char taken[sizeof warnings];
    memcpy(taken, warnings, sizeof taken);
    warnings[0] = '\0';
    return taken;
}
