/* Simulated annealing over settings. It knows costs only through a judge. */
#include "decomp/scramble.h"
#include "tune.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_TRIED = 96,
    MOST_STEPS = 2048,     /* most meet a known setting, which is free */
    STEPS_PER_ROUND = 128, /* each round cools from hot to cold, and starts from the best so far */
    FINAL_ROUNDS = 3,
    MOST_FINALISTS = 3,
    TRIED_PER_FINALIST = 10 /* so that the final takes a minor part of a small budget */
};

/* At a temperature t, a step to a cost that is 1 + t times as high is taken one time in three. */
static const double hot = 0.15;
static const double cold = 0.005;
/* A smaller gain cannot be told from noise. */
static const double least_gain = 1.03;

struct tried {
    struct setting setting;
    double cost;
};

static int count_finalists(int tried)
{
    return (int)least_of(least_of(1 + tried / TRIED_PER_FINALIST, MOST_FINALISTS), tried - 1);
}

static int by_cost(const void *first, const void *second)
{
    double costs[] = {((const struct tried *)first)->cost, ((const struct tried *)second)->cost};
    return (costs[0] > costs[1]) - (costs[0] < costs[1]);
}

/* The least of many noisy costs flatters its setting. So the leaders and the start, which is first,
 * are judged afresh and in turn. Noise only adds time, so each counts with its least cost. */
static struct verdict hold_final(struct tried *tried, int count, const struct judge *judge)
{
    int finalists = count_finalists(count);
    qsort(tried + 1, count - 1, sizeof *tried, by_cost);
    for (int round = 0; finalists > 0 && round < FINAL_ROUNDS; round++) {
        for (int place = 0; place <= finalists; place++) {
            double cost = judge->cost(judge->user, tried[place].setting);
            tried[place].cost = round ? fmin(tried[place].cost, cost) : cost;
        }
    }
    struct verdict verdict = {tried[0].setting, count, 1};
    for (int place = 1; place <= finalists; place++) {
        double gain = tried[0].cost / tried[place].cost;
        if (gain >= least_gain && gain > verdict.gain)
            verdict = (struct verdict){tried[place].setting, count, gain};
    }
    return verdict;
}

struct verdict anneal(const struct space *space, struct setting start, const struct judge *judge,
                      uint64_t seed)
{
    struct tried tried[MOST_TRIED] = {{start, judge->cost(judge->user, start)}};
    int count = 1;
    uint64_t key = scramble(seed);
    const struct tried *best = tried;
    const struct tried *current = tried;
    for (int step = 0; step < MOST_STEPS; step++) {
        double cooled = (double)(step % STEPS_PER_ROUND) / STEPS_PER_ROUND;
        if (cooled == 0)
            current = best;
        struct setting setting = vary_setting(space, current->setting, scramble(key++));
        if (!space_has(space, setting) || !judge->is_promising(judge->user, setting))
            continue;
        int place = 0;
        while (place < count && !same_setting(tried[place].setting, setting))
            place++;
        if (place == count) {
            int final_costs = FINAL_ROUNDS * (1 + count_finalists(count + 1));
            if (count == MOST_TRIED || !judge->has_time(judge->user, 1 + final_costs))
                break;
            tried[count++] = (struct tried){setting, judge->cost(judge->user, setting)};
        }
        double temperature = hot * pow(cold / hot, cooled);
        double chance = ldexp((double)(scramble(key++) >> 11), -53);
        if (chance < pow(current->cost / tried[place].cost, 1 / temperature))
            current = &tried[place];
        if (current->cost < best->cost)
            best = current;
    }
    return hold_final(tried, count, judge);
}
