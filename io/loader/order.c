/* The order of the samples in an epoch: a shuffled list, or for many samples a cipher. */
#include "order.h"

#include "random.h"

#include <stdlib.h>

/* A list makes all orders equally likely, which only matters for few samples, and takes 8 MiB at
 * this size. Four rounds make a Feistel network look random (Luby and Rackoff, 1988). */
enum { MOST_LISTED = 1 << 20, ROUNDS = 6 };

sample_order order_create(singa_scope *scope, int64_t count, uint64_t seed, bool shuffle)
{
    sample_order order = {.count = count, .seed = seed, .shuffle = shuffle, .epoch = -1};
    if (shuffle && count <= MOST_LISTED)
        order.list = allocate_zeroed(scope, count, sizeof *order.list);
    return order;
}

void order_free(sample_order *order)
{
    free(order->list);
}

/* Fisher and Yates's shuffle, building the list as it goes. */
void order_set_epoch(sample_order *order, int64_t epoch)
{
    if (!order->shuffle || order->epoch == epoch)
        return;
    uint64_t state = random_derive(order->seed, epoch);
    for (int64_t index = 0; order->list && index < order->count; index++) {
        uint64_t other = random_below(&state, index + 1);
        order->list[index] = order->list[other];
        order->list[other] = index;
    }
    order->epoch = epoch;
    order->key = state;
}

/* Permutes the numbers of so many bits: each round changes one half by a hash of the other. */
static uint64_t encipher(uint64_t key, uint64_t number, int bits)
{
    uint64_t all = UINT64_MAX >> (64 - bits);
    uint64_t half = all >> bits / 2;
    for (int round = 0; round < ROUNDS; round++) {
        number ^= random_derive(key + round, number & half) & all & ~half;
        half ^= all;
    }
    return number;
}

int64_t order_at(const sample_order *order, int64_t place)
{
    if (!order->shuffle)
        return place;
    if (order->list)
        return order->list[place];
    /* Following the cycle until it is back in range permutes that range. */
    int bits = 64 - __builtin_clzll(order->count - 1);
    uint64_t number = place;
    do
        number = encipher(order->key, number, bits);
    while (number >= (uint64_t)order->count);
    return (int64_t)number;
}
