/* What the primitives' tests share: an environment for each path, and arrays with guards. */
#ifndef SINGA_TESTS_PRIM_RIG_H
#define SINGA_TESTS_PRIM_RIG_H

#include "../support/tap.h"

#include <singa/prim.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK_DONE(call) rig_done(__FILE__, __LINE__, (call))
#define CHECK_REFUSED(call, status, part)                                                          \
    (CHECK_EQUAL(call, status), CHECK_CONTAINS(singa_prim_error(), part))

/* Open while a test runs. */
extern singa_prim_environment *rig_environment;

/* A driver takes seconds to compile each plan, so a case says when it is worth that. A simulator
 * compiles quickly, and runs every case in tiles. TEST_DEPTH=long runs them all on both paths. */
typedef enum rig_when {
    ALWAYS,           /* on both paths, and at the quick depth in chunks */
    ALWAYS_IN_CHUNKS, /* at the quick depth too */
    ON_BOTH,
    ON_CHUNKS,
    WHEN_LONG
} rig_when;

/* Runs a test on each path where it is due, or skips it if there is no device. */
#define RUN_ON_PATHS(test, when) rig_run(#test, test, when)
void rig_run(const char *name, void (*test)(void), rig_when when);

/* The same for a test that has nothing to do with paths. */
#define RUN_ON_DEVICE(test) rig_run_once(#test, test)
void rig_run_once(const char *name, void (*test)(void));

bool rig_is_simulated(void);
bool rig_is_long(void);
bool rig_done(const char *file, int line, singa_prim_status status);

/* NULL, and a failed check, if it does not compile. The size is filled in. */
singa_prim_plan *rig_plan(singa_prim_plan_options options);

/* An input's size and its segments. `offsets` always has segment_count + 1 entries. */
typedef struct rig_shape {
    uint64_t count;
    uint64_t segment_count;
    const uint64_t *offsets;
    const singa_prim_segments *segments; /* NULL for a whole range */
} rig_shape;

enum { WHOLE = 1, EQUAL = 2, RAGGED = 4, ANY_SHAPE = 7 };

/* Plans, and calls `check` with awkward shapes of these kinds until one fails. */
void rig_each_shape(singa_prim_plan_options options, int kinds,
                    void (*check)(singa_prim_plan *plan, const rig_shape *shape));

/* Elements on the host and on the device, where they lie at an offset between guards. They start
 * as noise, and last until the end of the shape or of the test. */
typedef struct rig_array {
    singa_prim_type type;
    size_t element_bytes;
    unsigned char *host;
    singa_prim_range range;
} rig_array;

rig_array rig_make(singa_prim_type type, uint64_t count);
rig_array rig_make_custom(size_t element_bytes, uint64_t count);

/* Exactly as much as the plan asks for, unaligned and full of noise. */
rig_array rig_scratch(const singa_prim_plan *plan, const rig_shape *shape, uint64_t outputs);

singa_prim_range rig_upload(rig_array array);

/* Also checks the guards. */
void rig_download(rig_array array);

/* A long double holds every value of every type. Setting rounds a float, and wraps an integer. */
long double rig_get(rig_array array, uint64_t index);
void rig_set(rig_array array, uint64_t index, long double value);

bool rig_is_float(singa_prim_type type);

/* Checks that the arrays hold equal numbers, or for custom types and with `by_bits`, equal bytes.
 */
bool rig_same(rig_array actual, rig_array expected, bool by_bits);

#endif
