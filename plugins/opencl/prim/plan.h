/* A plan: its settled options, the shape of its work on this device, and its kernels. */
#ifndef SINGA_PRIM_PLAN_H
#define SINGA_PRIM_PLAN_H

#include "environment.h"

#include <pthread.h>

typedef struct prim_type {
    const char *name;   /* for messages */
    const char *stored; /* in OpenCL C, as are the next four */
    const char *computed;
    const char *lowest;
    const char *highest;
    const char *infinity_bits; /* of a float; NULL for the rest */
    size_t bytes;
    bool is_signed;
} prim_type;

const prim_type *prim_type_of(singa_prim_type type);
bool prim_is_integer(singa_prim_type type);
bool prim_is_float(singa_prim_type type);

/* Algorithms of one family share their device source. */
typedef enum prim_family { FAMILY_FOLD, FAMILY_HISTOGRAM, FAMILY_RADIX } prim_family;

typedef enum prim_kernel {
    KERNEL_REDUCE,
    KERNEL_MERGE,
    KERNEL_SCAN,
    KERNEL_SHORT_SEGMENTS,
    KERNEL_TALLY,
    KERNEL_ADD_ROWS,
    KERNEL_COUNT,
    KERNEL_SCATTER,
    KERNEL_NARROW,
    KERNEL_KINDS
} prim_kernel;

/* A histogram's rows are a multiple of this many counters long, and on the tiles path each takes
 * the pieces that begin in so many elements: with pieces no longer, no counter can overflow. */
enum { ROW_GRAIN = 32, ROW_CAPACITY = 1 << 30 };

struct singa_prim_plan {
    const singa_prim_environment *environment;
    singa_prim_plan_options options; /* settled; the strings last only while it is made */
    prim_family family;
    bool has_tiles;
    bool has_predicate;
    size_t group;      /* work-items */
    size_t items;      /* of a tile, for each work-item */
    size_t digit_bits; /* of a sort's pass */
    cl_kernel kernels[KERNEL_KINDS];
    pthread_mutex_t lock; /* a kernel's arguments are state, from their setting to the launch */
};

/* Checks the options and fills in the types that they leave out. */
singa_prim_status prim_settle_options(singa_prim_plan_options *options,
                                      const singa_prim_capabilities *device);
const char *prim_algorithm_name(singa_prim_algorithm algorithm);
prim_family prim_family_of(singa_prim_algorithm algorithm);

/* Whether the algorithm is a scan, or built on one. */
bool prim_scans(singa_prim_algorithm algorithm);
bool prim_finds_positions(singa_prim_algorithm algorithm);

size_t prim_bytes_of(const singa_prim_plan *plan, singa_prim_type type);

/* No less than the size of a prim_result on the device. */
size_t prim_result_bytes(const singa_prim_plan *plan);

singa_prim_status prim_build_plan(const singa_prim_plan *plan, cl_program *program);

#endif
