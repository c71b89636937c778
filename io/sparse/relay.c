/* Threads that take pieces under one lock, and deliver them by turns under another. */
#include "relay.h"
#include "thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct relay {
    const relay_steps *steps;
    void *user;
    pthread_mutex_t taking;
    int64_t taken;
    pthread_mutex_t delivering;
    pthread_cond_t turn_passed;
    int64_t delivered;
    atomic_bool has_stopped;
} relay;

typedef struct runner {
    relay *team;
    void *piece;
    pthread_t thread;
} runner;

/* Returns the piece's turn, or -1. */
static int64_t take(relay *team, void *piece)
{
    pthread_mutex_lock(&team->taking);
    int64_t turn = !team->has_stopped && team->steps->take(team->user, piece) ? team->taken++ : -1;
    pthread_mutex_unlock(&team->taking);
    return turn;
}

static void deliver(relay *team, void *piece, int64_t turn)
{
    pthread_mutex_lock(&team->delivering);
    while (team->delivered != turn)
        pthread_cond_wait(&team->turn_passed, &team->delivering);
    if (!team->has_stopped && !team->steps->deliver(team->user, piece))
        team->has_stopped = true;
    team->delivered++;
    pthread_cond_broadcast(&team->turn_passed);
    pthread_mutex_unlock(&team->delivering);
}

static void *run(void *argument)
{
    const runner *self = argument;
    for (int64_t turn; (turn = take(self->team, self->piece)) >= 0;) {
        self->team->steps->work(self->team->user, self->piece);
        deliver(self->team, self->piece, turn);
    }
    return NULL;
}

void relay_run(const relay_steps *steps, void *user, void *pieces, size_t piece_bytes, int threads)
{
    relay team = {.steps = steps,
                  .user = user,
                  .taking = PTHREAD_MUTEX_INITIALIZER,
                  .delivering = PTHREAD_MUTEX_INITIALIZER,
                  .turn_passed = PTHREAD_COND_INITIALIZER};
    runner runners[RELAY_MOST_THREADS] = {{.team = &team, .piece = pieces}};

    /* If a thread cannot start, the others do its work. */
    int started = 1;
    for (; started < threads && started < RELAY_MOST_THREADS; started++) {
        runner *next = &runners[started];
        *next = (runner){.team = &team, .piece = (char *)pieces + started * piece_bytes};
        if (start_background_thread(&next->thread, run, next) != 0)
            break;
    }

    run(&runners[0]);
    while (--started > 0)
        pthread_join(runners[started].thread, NULL);
}
