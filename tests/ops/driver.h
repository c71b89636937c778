/* Runs the conformance cases as TAP tests, one for each op.
 * CONFORM_CASE=N runs that case alone, and CONFORM_ROUNDS=N runs N times as many as usual. */
#ifndef SINGA_TESTS_DRIVER_H
#define SINGA_TESTS_DRIVER_H

#include "../../cli/conform/conform.h"

typedef enum native_ops { ANY_OPS, EVERY_OP, BASE_OPS_ALONE } native_ops;

typedef struct setup {
    const char *label;
    const char *backend;
    const char *device; /* the tests skip unless this is part of the device's description */
    int threads;
    int round; /* of the case numbers: setups that differ here try different cases */
    bool strict;
    native_ops native; /* which ops the plugin's own kernels must have run */
} setup;

void run_conformance(setup given);

/* Looks first for the plugins built in this folder, given from the top of the build. */
void use_plugins_in(const char *folder);

#endif
