/* Preloaded in place of libgomp's team, to show how finely work is split on a machine with few
 * cores. A team's members run in turn, and the clock advances only by the slowest one's time. */
#include <dlfcn.h>
#include <stdint.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))

enum { NANOSECONDS = 1000000000 };

static _Thread_local int member;
static _Thread_local int members = 1;
static _Thread_local int64_t hidden_nanoseconds;

static int real_clock(clockid_t clock, struct timespec *time)
{
    static _Thread_local int (*next)(clockid_t, struct timespec *);
    if (!next)
        *(void **)&next = dlsym(RTLD_NEXT, "clock_gettime");
    return next(clock, time);
}

static int64_t real_nanoseconds(void)
{
    struct timespec time;
    real_clock(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
EXPORTED int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC)
        return real_clock(clock, time);
    int64_t shown = real_nanoseconds() - hidden_nanoseconds;
    *time = (struct timespec){shown / NANOSECONDS, shown % NANOSECONDS};
    return 0;
}

EXPORTED int omp_get_thread_num(void);
EXPORTED int omp_get_num_threads(void);
EXPORTED void GOMP_parallel(void (*body)(void *), void *shared, unsigned threads, unsigned flags);

int omp_get_thread_num(void)
{
    return member;
}

int omp_get_num_threads(void)
{
    return members;
}

void GOMP_parallel(void (*body)(void *), void *shared, unsigned threads, unsigned flags)
{
    (void)flags;
    members = threads ? (int)threads : 1;
    int64_t start = real_nanoseconds();
    int64_t previous = start;
    int64_t slowest = 0;
    for (member = 0; member < members; member++) {
        body(shared);
        int64_t now = real_nanoseconds();
        if (now - previous > slowest)
            slowest = now - previous;
        previous = now;
    }
    hidden_nanoseconds += previous - start - slowest;
    member = 0;
    members = 1;
}
