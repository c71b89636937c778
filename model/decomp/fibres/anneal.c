/* Simulated annealing over settings. It knows costs only through a judge. */
#include "tune.h"

#include <math.h>

enum {
    MOST_TRIED = 96,
    MOST_STEPS = 2048,     /* most meet a known setting, which is free */
    STEPS_PER_ROUND = 128, /* each round cools from hot to cold, and starts from the best so far */
    REMATCHES = 3
};

/* At a temperature t, a step to a cost that is 1 + t times as high is taken one time in three. */
static const double hot = 0.15;
static const double cold = 0.005;
/* A smaller gain cannot be told from noise. */
static const double least_gain = 1.02;

struct tried {
    struct setting setting;
    double cost;
};

/* SplitMix64. */
static uint64_t draw_bits(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* The least of many noisy costs flatters its setting, so the winner must win afresh, every time. */
static double least_gain_over(struct setting start, struct setting best, const struct judge *judge)
{
    double gain = INFINITY;
    for (int match = 0; match < REMATCHES && gain >= least_gain; match++) {
        double start_cost = judge->cost(judge->user, start);
        double ratio = start_cost / judge->cost(judge->user, best);
        gain = ratio < gain || isnan(ratio) ? ratio : gain;
    }
    return gain;
}

struct verdict anneal(const struct space *space, struct setting start, const struct judge *judge,
                      uint64_t seed)
{
    struct tried tried[MOST_TRIED] = {{start, judge->cost(judge->user, start)}};
    int count = 1;
    const struct tried *best = tried;
    const struct tried *current = tried;
    for (int step = 0; step < MOST_STEPS; step++) {
        double cooled = (double)(step % STEPS_PER_ROUND) / STEPS_PER_ROUND;
        if (cooled == 0)
            current = best;
        struct setting setting = vary_setting(space, current->setting, draw_bits(&seed));
        if (!space_has(space, setting))
            continue;
        int place = 0;
        while (place < count && !same_setting(tried[place].setting, setting))
            place++;
        if (place == count) {
            if (count == MOST_TRIED || !judge->has_time(judge->user, 1 + 2 * REMATCHES))
                break;
            tried[count++] = (struct tried){setting, judge->cost(judge->user, setting)};
        }
        double temperature = hot * pow(cold / hot, cooled);
        double chance = ldexp((double)(draw_bits(&seed) >> 11), -53);
        if (chance < pow(current->cost / tried[place].cost, 1 / temperature))
            current = &tried[place];
        if (current->cost < best->cost)
            best = current;
    }
    double gain = best == tried ? 1 : least_gain_over(start, best->setting, judge);
    if (gain >= least_gain)
        return (struct verdict){best->setting, count, gain};
    return (struct verdict){start, count, 1};
}
