/* A counter for each slice holds the start of its first block that nobody has claimed. */
#include "claims.h"

/* How many of the next slices one may help. */
enum { HELPED_SLICES = 3 };

static int64_t *counter_of(const block_claims *claims, int slice)
{
    return (int64_t *)claims->counters + slice * (CACHE_LINE / sizeof(int64_t));
}

void claims_close(const block_claims *claims)
{
    for (int slice = 0; slice < claims->grid->slices; slice++)
        *counter_of(claims, slice) = claims->grid->axes[0].count;
}

void claims_open(const block_claims *claims, int slice)
{
    __atomic_store_n(counter_of(claims, slice), grid_range(claims->grid, 0, slice).begin,
                     __ATOMIC_RELAXED);
}

bool claim_block(const block_claims *claims, int slice, claimed_block *taken)
{
    int slices = claims->grid->slices;
    int last_owner = (slice + (int)smaller(HELPED_SLICES, slices - 1)) % slices;
    for (;; taken->owner = (taken->owner + 1) % slices) {
        int64_t end = grid_range(claims->grid, 0, taken->owner).end;
        int64_t first =
            __atomic_fetch_add(counter_of(claims, taken->owner), claims->block, __ATOMIC_RELAXED);
        taken->range = (cpu_range){first, smaller(first + claims->block, end)};
        if (first < end)
            return true;
        if (taken->owner == last_owner)
            return false;
    }
}
