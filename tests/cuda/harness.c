/* The environment of the tests, and the warnings that they cause. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARNING_BYTES = 4096 };

static char warnings[WARNING_BYTES];

static void keep_warning(void *user, singa_log_level level, const char *message)
{
    (void)user;
    size_t length = strlen(warnings);
    if (level == SINGA_LOG_WARNING)
        snprintf(warnings + length, sizeof warnings - length, "%s\n", message);
}

void start_harness(void)
{
    setenv("STANDIN_CUDA_CARDS", "91,91", true);
    setenv("SINGA_CUDA_LIBRARIES", "none", false);
    singa_set_log(keep_warning, NULL);
}

const char *take_warnings(void)
{
    static char taken[WARNING_BYTES];
    memcpy(taken, warnings, sizeof taken);
    warnings[0] = '\0';
    return taken;
}
