/* Input past each limit of docs/limits.md, in a process with little memory and processor time. */
#ifndef SINGA_TESTS_LIMITS_CAPPED_H
#define SINGA_TESTS_LIMITS_CAPPED_H

#include "../io/files.h"
#include "../model/fixture.h"

/* `feed` runs in a process of its own, and must leave `scope` with an error that contains `words`.
 * Lack of memory does not count. */
#define REFUSES(feed, words) run_capped(#feed, feed, words, false)
/* The same for input that takes long to make, so only at TEST_DEPTH=long. */
#define REFUSES_LARGE(feed, words) run_capped(#feed, feed, words, true)
void run_capped(const char *name, void (*feed)(void), const char *words, bool is_large);

blob repeated(blob part, size_t count);
/* A file that goes on with a hole, which takes no room on the disk. Returns the path. */
const char *write_holed_file(const char *path, blob start, int64_t bytes);

void test_data_limits(void);
void test_model_limits(void);

#endif
