/* Counting fibres without sorting them, by a HyperLogLog sketch (Flajolet et al., 2007). */
#include "source.h"

#include <math.h>
#include <stdlib.h>

enum {
    REGISTER_BITS = 10, /* the standard error is 1.04 / sqrt(REGISTERS) */
    REGISTERS = 1 << REGISTER_BITS,
    BLOCK = 512
};

struct census {
    const struct source *source;
    mode_set modes;
    uint32_t (*registers)[REGISTERS]; /* for each share: the largest hash that has met each */
};

static void sketch_share(void *context, struct share share)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    struct census *census = context;
    uint32_t *registers = census->registers[share.number];
    for (int64_t first = share.begin; first < share.end; first += BLOCK) {
        int64_t length = least_of(BLOCK, share.end - first);
        uint64_t hashes[BLOCK] = {0};
        for (int mode = 0; mode < SOURCE_MODES; mode++) {
            if (!(census->modes & MODE(mode)))
                continue;
            const int32_t *column = census->source->indices[mode] + first;
            for (int64_t at = 0; at < length; at++)
                hashes[at] = (hashes[at] + (uint32_t)column[at] + 1) * golden;
        }
        for (int64_t at = 0; at < length; at++) {
            uint64_t hash = (hashes[at] ^ hashes[at] >> 32) * golden;
            uint32_t rest = (uint32_t)(hash >> (32 - REGISTER_BITS));
            uint32_t *own = &registers[hash >> (64 - REGISTER_BITS)];
            if (*own < rest)
                *own = rest;
        }
    }
}

static double read_sketch(const struct census *census, int shares)
{
    const double bias = 0.7213 / (1 + 1.079 / REGISTERS);
    double sum = 0;
    int unused = 0;
    for (int place = 0; place < REGISTERS; place++) {
        uint32_t most = 0;
        for (int share = 0; share < shares; share++)
            if (most < census->registers[share][place])
                most = census->registers[share][place];
        sum += most ? ldexp(1, -1 - __builtin_clz(~most | 1)) : 1;
        unused += most == 0;
    }
    double estimate = bias * REGISTERS * REGISTERS / sum;
    bool is_small = estimate < 2.5 * REGISTERS && unused > 0;
    return is_small ? REGISTERS * log((double)REGISTERS / unused) : estimate;
}

double count_distinct(singa_scope *scope, struct source *source, mode_set modes)
{
    if (source->distinct[modes] == 0) {
        int shares = count_shares(scope, source->count);
        struct census census = {source, modes,
                                allocate_cleared(scope, shares, sizeof *census.registers)};
        if (!census.registers)
            return 1;
        for_each_share(scope, source->count, sketch_share, &census);
        source->distinct[modes] = fmin(read_sketch(&census, shares), (double)source->count);
        free(census.registers);
    }
    return source->distinct[modes];
}
