/* The random numbers of data sets. Saved positions rely on them, so they must never change. */
#ifndef SINGA_IO_RANDOM_H
#define SINGA_IO_RANDOM_H

#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t random_next(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = *state;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* A seed of its own for each value. */
static inline uint64_t random_derive(uint64_t seed, uint64_t value)
{
    uint64_t state = random_next(&seed) ^ value;
    return random_next(&state);
}

/* A draw from the incomplete run of `bound` values at the top would favour small results. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    for (;;) {
        uint64_t bits = random_next(state);
        if (bits - bits % bound <= -bound)
            return bits % bound;
    }
}

/* From 0 up to, but short of, 1. */
static inline double random_fraction(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

#endif
