/* Prepared kernels, and each device's cache of them. */
#ifndef CORE_KERNEL_H
#define CORE_KERNEL_H

#include "tensor/tensor.h"

enum { MOST_VIEWS = 2 * SINGA_MAX_OPERANDS };

/* All that a plugin may know of a call. Of the views' storages only the identity counts. */
struct signature {
    singa_op op;
    const void *parameters; /* padded to SINGA_PARAMETER_BYTES */
    bool keep_state;
    bool allow_tf32;
    struct kernel *forward;
    int input_count;
    int output_count;
    const struct view *views[MOST_VIEWS]; /* the inputs, then the outputs; NULL where absent */
};

struct kernel_operand {
    size_t span; /* in bytes; 0 if absent */
    int alias;
};

/* A kernel does not keep its device open: whoever holds one holds a device that does. */
struct kernel {
    atomic_long references;
    uint64_t serial;
    struct device *device;
    struct kernel *forward;

    singa_op op;
    bool allow_tf32;
    bool declined; /* cached too, so that the plugin is asked once */
    singa_prepared prepared;
    char *description; /* of the operands */
    int input_count;
    int output_count;
    struct kernel_operand *operands;

    struct kernel *next_in_bucket;
    struct kernel *newer;
    struct kernel *older;
    uint64_t hash;
    size_t key_length;
    uint64_t key[];
};

/* Returns a reference, or NULL if the plugin declines or `failure` is set. */
struct kernel *kernel_find(struct failure *failure, struct device *device,
                           const struct signature *signature);
struct kernel *kernel_retain(struct kernel *kernel);
void kernel_release(struct kernel *kernel);
void kernel_cache_clear(struct device *device);

/* prepare.c: asks the plugin, and fills in all but the cache's fields. */
bool kernel_prepare(struct failure *failure, struct kernel *kernel,
                    const struct signature *signature);
/* The operand in slot `index`, as the plugin sees it. */
singa_operand signature_operand(const struct signature *signature, int index);

/* "[64, 784] [784, 256] -> [64, 256]", with any dtype other than float32 named. */
struct signature_text {
    char text[256];
};
struct signature_text signature_describe(const struct signature *signature);

#endif
