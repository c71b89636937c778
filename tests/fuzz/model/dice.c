/* The random choices of the mutators. */
#include "dice.h"

#include <math.h>

static uint64_t state;

void dice_seed(unsigned seed)
{
    state = seed;
}

/* SplitMix64. */
size_t below(size_t bound)
{
    state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = (state ^ state >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bound ? (bits ^ bits >> 31) % bound : 0;
}

bool one_in(size_t times)
{
    return below(times) == 0;
}

int64_t random_integer(void)
{
    static const int64_t usual[] = {-3, -2, -1, -1, 0, 0, 0, 1, 1, 1,
                                    1,  2,  2,  2,  3, 3, 4, 5, 6, 13};
    static const int edges[] = {6, 8, 16, 20, 30, 31, 31, 32, 32, 40, 53, 58, 61, 62, 62};
    if (!one_in(4))
        return ONE_OF(usual);
    if (one_in(3))
        return one_in(3) ? INT64_MIN + (int64_t)below(2) : INT64_MAX - (int64_t)below(2);
    int64_t number = (INT64_C(1) << ONE_OF(edges)) + (int64_t)below(3) - 1;
    return one_in(4) ? -number : number;
}

double random_real(void)
{
    static const double reals[] = {0.5,   -0.5, 0.1,   1.5,      0.999,     1e-5, 1e-30,
                                   1e-45, 3e38, -3e38, INFINITY, -INFINITY, NAN,  1e300};
    return one_in(2) ? ONE_OF(reals) : (double)random_integer();
}
