/* The list of fuzz targets. */
#include "fuzz.h"

extern const fuzz_target arrays_target;

const fuzz_target *const fuzz_targets[] = {
    &arrays_target,
    NULL,
};
