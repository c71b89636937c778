/* The ops of this folder. */
#include "simd.h"

const cpu_op ISA(base_ops)[] = {
    {0},
};
