/* The map x -> scale * x + shift. Composing these does not commute, so a slip in the order shows,
 * as long as the scales are odd and so never reach 0. */
#ifndef SINGA_TESTS_PRIM_AFFINE_H
#define SINGA_TESTS_PRIM_AFFINE_H

#include <stdint.h>

typedef struct affine {
    uint32_t scale;
    uint32_t shift;
} affine;

static const affine affine_identity = {1, 0};

static inline affine compose(affine first, affine second)
{
    return (affine){first.scale * second.scale, first.shift * second.scale + second.shift};
}

#endif
