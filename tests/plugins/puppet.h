/* A plugin for tests. It passes calls on to a real plugin, counts them, and misbehaves as told. */
#ifndef SINGA_TESTS_PUPPET_H
#define SINGA_TESTS_PUPPET_H

#include <singa/plugin.h>

typedef const singa_plugin *plugin_entry(const singa_host *host);

typedef enum puppet_age {
    CURRENT,
    OLDER, /* its structs end before their optional fields; needs host memory */
    NEWER  /* a later minor version: longer structs and parameters, and an op of its own */
} puppet_age;

typedef struct puppet {
    /* Read when the core loads the plugin. */
    plugin_entry *real_entry;
    const char *name;
    const char *fallback;
    uint32_t abi_major;
    puppet_age age;
    singa_known_op shortened; /* this op is declared with this parameter size */

    /* Read at each call. */
    int32_t device_count;
    int32_t speed;
    bool fails_to_open;
    bool dense_products_only; /* declines a MATMUL unless its operands are row-major */
    singa_op declined;
    singa_op fails_to_prepare;
    singa_op fails_to_run;
    size_t memory_limit;

    /* What it has seen. */
    int entries;
    int opened_index;
    int open_devices;
    int live_kernels;
    int live_handles;
    size_t live_bytes;
    int refused_allocations;
    int offers[SINGA_OP_MAP]; /* calls of prepare, by op */
    int paired_runs;          /* gradients that were given the state of their forward kernel */
    const char *breach;       /* of the contract, by the core */
} puppet;

#endif
