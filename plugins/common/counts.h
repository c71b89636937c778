/* Arithmetic on sizes and counts. */
#ifndef SINGA_PLUGINS_COUNTS_H
#define SINGA_PLUGINS_COUNTS_H

#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t divide_up(int64_t count, int64_t divisor)
{
    return (count + divisor - 1) / divisor;
}

static inline int64_t round_up(int64_t count, int64_t multiple)
{
    return divide_up(count, multiple) * multiple;
}

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

#endif
