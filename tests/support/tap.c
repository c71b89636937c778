/* A small TAP producer. */
/* For nftw. A vendor compiles this file without our flags. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "tap.h"

#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A check in a loop could otherwise bury the first failure. */
enum { MOST_REPORTS_A_TEST = 10 };

static int tests_run;
static int tests_failed;
static int checks_failed;
static const char *skip_reason;
static uint64_t random_state;

static void seed_from(const char *name)
{
    const char *seed = getenv("TAP_SEED");
    random_state = seed ? strtoull(seed, NULL, 0) : 0;
    for (const char *letter = name; *letter; letter++)
        random_state = random_state * 31 + (unsigned char)*letter;
}

void tap_run(const char *name, void (*test)(void))
{
    const char *only = getenv("TAP_ONLY");
    if (only && !strstr(name, only))
        return;
    checks_failed = 0;
    skip_reason = NULL;
    seed_from(name);
    test();
    tests_run++;
    tests_failed += checks_failed > 0;
    printf("%s %d - %s", checks_failed ? "not ok" : "ok", tests_run, name);
    if (skip_reason && !checks_failed)
        printf(" # SKIP %s", skip_reason);
    printf("\n");
    fflush(stdout);
}

int tap_finish(void)
{
    printf("1..%d\n", tests_run);
    return tests_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

bool tap_is_failing(void)
{
    return checks_failed > 0;
}

bool tap_is_quick(void)
{
    const char *depth = getenv("TEST_DEPTH");
    return depth && strcmp(depth, "quick") == 0;
}

bool tap_is_long(void)
{
    const char *depth = getenv("TEST_DEPTH");
    return depth && strcmp(depth, "long") == 0;
}

void tap_skip(const char *reason)
{
    skip_reason = reason;
}

void tap_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("# ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
}

bool tap_check(const char *file, int line, bool held, const char *format, ...)
{
    if (held || ++checks_failed > MOST_REPORTS_A_TEST)
        return held;
    va_list arguments;
    va_start(arguments, format);
    printf("# %s:%d: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    fflush(stdout);
    va_end(arguments);
    return false;
}

bool tap_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected)
{
    return tap_check(file, line, actual == expected, "%s is %" PRId64 ", not %" PRId64, what,
                     actual, expected);
}

bool tap_near(const char *file, int line, const char *what, double actual, double expected,
              double tolerance)
{
    bool near = actual == expected || (isnan(actual) && isnan(expected)) ||
                fabs(actual - expected) <= tolerance;
    return tap_check(file, line, near, "%s is %.10g, not within %g of %.10g", what, actual,
                     tolerance, expected);
}

bool tap_contains(const char *file, int line, const char *text, const char *part)
{
    return tap_check(file, line, text && strstr(text, part), "\"%s\" lacks \"%s\"",
                     text ? text : "(null)", part);
}

/* SplitMix64. */
uint64_t tap_random(void)
{
    random_state += 0x9e3779b97f4a7c15U;
    uint64_t bits = random_state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t tap_random_between(int64_t low, int64_t high)
{
    return low + (int64_t)(tap_random() % (uint64_t)(high - low + 1));
}

double tap_random_real(double low, double high)
{
    return low + (high - low) * ldexp((double)(tap_random() >> 11), -53);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

void tap_remove_tree(const char *path)
{
    enum { MOST_OPEN_FOLDERS = 8 };
    nftw(path, remove_entry, MOST_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
