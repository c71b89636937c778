/* What the files of this folder share, and neither plugins nor planners see. */
#ifndef KERNELS_INTERNAL_H
#define KERNELS_INTERNAL_H

#include "recipe.h"

#include <pthread.h>

/* ---- Programs, shared by their text (programs.c) ---- */

typedef struct program program;

typedef struct program_function {
    struct program_function *next;
    program *owner;
    void *handle;
    pthread_mutex_t launch_lock; /* OpenCL keeps a launch's arguments in the function */
    char name[];
} program_function;

struct kernel_set {
    kernel_backend backend;
    int64_t most_interpreted;
    pthread_mutex_t lock;
    program *programs; /* the most recently used first */
};

/* Compiles the text unless the set has it. Each success needs a function_release. */
singa_status function_acquire(kernel_set *set, const char *text, const char *name,
                              program_function **function);
void function_release(kernel_set *set, program_function *function);
void programs_free(kernel_set *set);

/* ---- Recipes ---- */

enum {
    MOST_ARGUMENTS = 192,   /* of one launch, with a buffer as two */
    MOST_SOURCE_FILES = 32, /* that source_include can remember */
    IMPLEMENTATION_BYTES = sizeof((singa_prepared *)0)->implementation
};

struct source {
    source *next;
    recipe *plan;
    int group_size;
    char *text;
    size_t length;
    size_t capacity;
    const char *files[MOST_SOURCE_FILES];
    int file_count;
};

/* A place if `bytes` is 0, and else a value in the recipe's `values`. */
typedef struct argument {
    place place;
    size_t bytes;
    size_t start;
} argument;

/* A vendor library's kernel. Steps with equal requests share one, as an RNN's time steps do. */
typedef struct vendor_kernel {
    struct vendor_kernel *next;
    const vendor_library *library;
    singa_prepared prepared;
    int input_count;
    int output_count;
    struct vendor_request *request;
} vendor_kernel;

/* A vendor's step has places for arguments: its inputs, its outputs, its scratch and its state. */
typedef struct step {
    size_t first_argument;
    int argument_count;
    const vendor_kernel *vendor;
    source *code; /* with `name`, until the function is found */
    const char *name;
    program_function *function;
    size_t groups;
    size_t group_size;
} step;

/* How far a recipe has got. Going back to an earlier one takes back what came since. */
typedef struct progress {
    size_t steps;
    size_t arguments;
    size_t value_bytes;
    size_t scratch_in_use;
    size_t scratch_bytes;
    size_t state_bytes;
    int64_t note;
    int name_depth;
    char name[IMPLEMENTATION_BYTES];
} progress;

struct recipe {
    kernel_set *set;
    singa_status status;
    const char *reason; /* why it was last declined */
    bool allow_tf32;
    int depth; /* 1 in the request's own planner, and more in those of its parts */
    progress made;

    step *steps;
    size_t step_capacity;
    argument *arguments;
    size_t argument_capacity;
    char *values;
    size_t value_capacity;
    source *sources;
    vendor_kernel *vendor_kernels;
    const vendor_kernel *whole; /* the one that took the request itself, if any */
};

/* recipe.c */
void recipe_out_of_memory(recipe *plan);
/* Returns the list with room for `count` items, or NULL with the recipe failed. */
void *recipe_grow(recipe *plan, void *list, size_t *capacity, size_t count, size_t item_bytes);
step *recipe_step(recipe *plan);
void recipe_compile(recipe *plan);
void recipe_free(recipe *plan);

/* vendor.c. `request` is the core's own, or NULL for a part; `forward` is the library's kernel. */
void vendor_plan(recipe *plan, const vendor_library *library, const call *part,
                 const singa_request *request, const void *forward);
void vendor_kernels_free(recipe *plan);

/* dispatch.c */
size_t parameter_bytes(singa_op op);

/* run.c */
singa_status recipe_run(const recipe *plan, void *queue, const singa_arguments *arguments);

#endif
