/* What the onednn tests share: a scope on the plugin, and a spy between it and oneDNN. */
#ifndef SINGA_TESTS_ONEDNN_HARNESS_H
#define SINGA_TESTS_ONEDNN_HARNESS_H

#include "../ops/arrays.h"

#include <stdatomic.h>

/* `scope` is on onednn, with its profile on. */
#define RUN_ON_ONEDNN(test) run_on_onednn(#test, test)
void run_on_onednn(const char *name, void (*test)(void));

/* Opens the device afresh, with an environment variable set for that long. */
void reopen_with(const char *variable, const char *value);

/* How many primitives oneDNN has run, and how many threads the last one was offered. */
extern atomic_int primitives_run;
extern atomic_int threads_offered;
/* oneDNN claims to be built on another threading runtime. */
extern bool fakes_runtime;

/* Uniform in [-1, 1). An image is channels-last. */
singa_tensor *noise(singa_shape shape);
singa_tensor *image(singa_shape shape);

/* The plugin takes no float64, so a result from widened operands is a reference. */
singa_tensor *wide(singa_tensor *x);

/* The plugin that first ran the op, or "nobody". */
const char *who_ran(singa_op op);
#define CHECK_RAN(op, plugin) CHECK_CONTAINS(who_ran(op), plugin)

bool same_bits(singa_tensor *a, singa_tensor *b);

#endif
