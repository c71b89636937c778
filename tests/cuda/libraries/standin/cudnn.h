/* The descriptors of the stand-in for cuDNN, as its two halves see them. */
#ifndef SINGA_TESTS_STANDIN_CUDNN_H
#define SINGA_TESTS_STANDIN_CUDNN_H

#include "standin.h"

#pragma GCC visibility push(default)
#include <cudnn_graph.h>
#pragma GCC visibility pop

enum { MOST_SETTINGS = 8, MOST_VALUES = 64 };

typedef struct setting {
    cudnnBackendAttributeName_t name;
    int64_t count;
    /* Integers, enums and booleans are widened to `whole`, and floats to `real`. */
    union value {
        int64_t whole;
        double real;
        void *pointer;
    } values[MOST_VALUES];
} setting;

typedef struct object {
    cudnnBackendDescriptorType_t type;
    bool finalized;
    int setting_count;
    setting settings[MOST_SETTINGS];
    /* For an engine, its configuration and its plan. */
    const struct object *graph;
    int engine;
} object;

/* NULL if it was never set. */
const setting *find_setting(const object *owner, cudnnBackendAttributeName_t name);
/* The first value, or zeros. */
union value value_of(const object *owner, cudnnBackendAttributeName_t name);

/* Aborts unless the operation's tensors fit each other, and the engines' documented limits. */
void check_operation(const object *operation);

/* `notes` has a bit for each numerical note of the engine, whose liberties it then takes. */
void compute_graph(const object *graph, const object *variant_pack, uint32_t notes);

#endif
