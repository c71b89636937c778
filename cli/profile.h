/* A scope's profile, the slowest kernels first. */
#ifndef SINGA_CLI_PROFILE_H
#define SINGA_CLI_PROFILE_H

#include "print.h"

#include <singa/core.h>

json_t *profile_as_json(const singa_scope *scope);
void print_profile(const singa_scope *scope);

#endif
