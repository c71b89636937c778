/* Random bits from a key. */
#ifndef SINGA_MODEL_SCRAMBLE_H
#define SINGA_MODEL_SCRAMBLE_H

#include <stdint.h>

/* SplitMix64's finaliser. First factors and checkpoints rely on it, so it must never change. */
static inline uint64_t scramble(uint64_t bits)
{
    bits += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

#endif
