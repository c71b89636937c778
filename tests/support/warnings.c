/* Collects the warnings that the libraries log. */
#include "warnings.h"

#include <stdio.h>
#include <string.h>

char warnings[sizeof warnings];

void keep_warning(void *user, singa_log_level level, const char *message)
{
    (void)user;
    size_t length = strlen(warnings);
    if (level == SINGA_LOG_WARNING)
        snprintf(warnings + length, sizeof warnings - length, "%s\n", message);
}
