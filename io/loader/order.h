/* The order of the samples in an epoch. Saved positions rely on it, so it must never change. */
#ifndef SINGA_IO_ORDER_H
#define SINGA_IO_ORDER_H

#include "array.h"

typedef struct sample_order {
    int64_t count;
    uint64_t seed;
    bool shuffle;
    int64_t epoch;
    uint64_t key;  /* of that epoch, or 0 without shuffling */
    int64_t *list; /* unless there are too many samples to list */
} sample_order;

sample_order order_create(singa_scope *scope, int64_t count, uint64_t seed, bool shuffle);
void order_free(sample_order *order);

void order_set_epoch(sample_order *order, int64_t epoch);
int64_t order_at(const sample_order *order, int64_t place);

#endif
