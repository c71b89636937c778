/* SIGINT and SIGTERM during a run that can be saved. */
#include "interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum {
    /* timeout(1) and other launchers signal a process and then its group, which is one request. */
    ECHO_MILLISECONDS = 200,
    SIGNALLED_STATUS = 128
};

/* A handler may run on any thread. */
static singa_trainer *_Atomic running;
static atomic_int caught;
static atomic_llong caught_at;

static long long clock_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000LL + time.tv_nsec / 1000000;
}

static int die_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
    return SIGNALLED_STATUS + number;
}

static void on_signal(int number)
{
    long long now = clock_milliseconds();
    long long first = 0;
    if (atomic_compare_exchange_strong(&caught_at, &first, now)) {
        caught = number;
        singa_trainer_stop(running);
    } else if (now - first > ECHO_MILLISECONDS) {
        _exit(die_by(number));
    }
}

void interrupt_catch(singa_trainer *trainer)
{
    running = trainer;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupt_was_caught(void)
{
    return caught != 0;
}

void interrupt_forget(void)
{
    running = NULL;
}

int interrupt_leave(void)
{
    return die_by(caught ? caught : SIGTERM); /* another rank may have had the signal */
}
