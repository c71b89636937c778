/* The ops of this folder. */
#include "simd.h"

const cpu_op ISA(product_ops)[] = {
    {0},
};
