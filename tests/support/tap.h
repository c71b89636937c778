/* A small TAP producer. A test is a function; a failed check reports itself and fails that test. */
#ifndef SINGA_TESTS_TAP_H
#define SINGA_TESTS_TAP_H

#include <singa/types.h>

/* Runs a test, unless TAP_ONLY is set and is no part of its name. */
#define RUN(test) tap_run(#test, test)
void tap_run(const char *name, void (*test)(void));

/* Prints the plan, and returns main's exit status. */
int tap_finish(void);

/* Whether a check of the running test has failed. */
bool tap_is_failing(void);

/* Whether TEST_DEPTH is "quick", as it is under the sanitizers. */
bool tap_is_quick(void);
/* Whether it is "long". */
bool tap_is_long(void);

void tap_skip(const char *reason);
void tap_note(const char *format, ...) SINGA_PRINTF(1);

/* Each check returns whether it held. NaN is near NaN, and an infinity is near itself. */
#define CHECK(condition) tap_check(__FILE__, __LINE__, (condition), "%s", #condition)
#define CHECK_THAT(condition, ...) tap_check(__FILE__, __LINE__, (condition), __VA_ARGS__)
#define CHECK_EQUAL(actual, expected) tap_equal(__FILE__, __LINE__, #actual, (actual), (expected))
#define CHECK_NEAR(actual, expected, tolerance)                                                    \
    tap_near(__FILE__, __LINE__, #actual, (actual), (expected), (tolerance))
#define CHECK_CONTAINS(text, part) tap_contains(__FILE__, __LINE__, (text), (part))

bool tap_check(const char *file, int line, bool held, const char *format, ...) SINGA_PRINTF(4);
bool tap_equal(const char *file, int line, const char *what, int64_t actual, int64_t expected);
bool tap_near(const char *file, int line, const char *what, double actual, double expected,
              double tolerance);
bool tap_contains(const char *file, int line, const char *text, const char *part);

/* These two need <singa/core.h>. CHECK_FAILS clears the error that it expected. */
#define CHECK_OK(scope)                                                                            \
    CHECK_THAT(singa_scope_status(scope) == SINGA_OK, "failed: %s", singa_scope_error(scope))
#define CHECK_FAILS(scope, status, part)                                                           \
    (CHECK_EQUAL(singa_scope_status(scope), status),                                               \
     CHECK_CONTAINS(singa_scope_error(scope), part), singa_scope_clear_error(scope))

/* Removes a folder with all that it holds, as far as it can. */
void tap_remove_tree(const char *path);

/* Seeded afresh for each test, from its name and TAP_SEED. The ranges include both ends. */
uint64_t tap_random(void);
int64_t tap_random_between(int64_t low, int64_t high);
double tap_random_real(double low, double high);

#endif
