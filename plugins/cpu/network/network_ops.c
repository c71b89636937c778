/* The ops of this folder. */
#include "simd.h"

const cpu_op ISA(network_ops)[] = {
    {0},
};
