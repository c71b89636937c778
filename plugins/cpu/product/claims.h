/* Lets a slice that is done take blocks of work from a slower one. Cores that serve other work too
 * are often a fifth slower than the rest. No bit of a result may depend on who takes a block. */
#ifndef SINGA_CPU_CLAIMS_H
#define SINGA_CPU_CLAIMS_H

#include "work.h"

/* The blocks lie along the grid's first axis. */
typedef struct block_claims {
    const work_grid *grid;
    int64_t block;
    void *counters; /* CACHE_LINE bytes of scratch memory for each slice */
} block_claims;

typedef struct claimed_block {
    int owner; /* the slice whose box it is in */
    cpu_range range;
} claimed_block;

/* Before the slices run. A slice offers nothing until it starts, so slices that run in turn keep to
 * their own. */
void claims_close(const block_claims *claims);
void claims_open(const block_claims *claims, int slice);

/* Gives a slice its own blocks and then others', until it returns false. `taken` starts with the
 * slice as its owner. */
bool claim_block(const block_claims *claims, int slice, claimed_block *taken);

#endif
