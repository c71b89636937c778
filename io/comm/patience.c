/* Waiting without holding a core for long, and the threads that do so. */
#include "comm/runtime.h"
#include "thread.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

/* MPI moves a large message only while it is polled, and shows no progress until the end. So a wait
 * polls flat out for about as long as a piece takes on a slow network, and only then naps. */
static const double eager_seconds = 0.02;
static const double nap_seconds = 0.0001;

/* A longer gap between two looks means that the job was suspended, which is no peer's fault. */
static const double longest_gap_seconds = 1;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void sleep_for(double seconds)
{
    struct timespec span = {.tv_sec = (time_t)seconds, .tv_nsec = (long)(1e9 * fmod(seconds, 1))};
    nanosleep(&span, NULL);
}

bool patience_pause(patience *waiting, bool moved, double timeout)
{
    double time = now();
    if (moved || waiting->last_look == 0)
        waiting->idle_seconds = 0;
    else
        waiting->idle_seconds += fmin(time - waiting->last_look, longest_gap_seconds);
    waiting->last_look = time;
    if (waiting->idle_seconds > timeout)
        return false;
    if (waiting->idle_seconds > eager_seconds)
        sleep_for(nap_seconds);
    else if (!moved)
        sched_yield();
    return true;
}

bool thread_start(singa_scope *scope, pthread_t *thread, void *(*body)(void *), void *argument)
{
    int code = start_background_thread(thread, body, argument);
    if (code)
        singa_fail(scope, SINGA_ERROR_MEMORY, "cannot start a thread: %s", strerror(code));
    return code == 0;
}
