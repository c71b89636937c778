/* Runs each case under the caps, and makes the input that the cases share. */
#include "capped.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define IS_SANITIZED true
#endif
#endif
#if !defined(IS_SANITIZED) && defined(__SANITIZE_ADDRESS__)
#define IS_SANITIZED true
#elif !defined(IS_SANITIZED)
#define IS_SANITIZED false
#endif

enum { CAP_BYTES = 256 << 20, LARGE_CAP_BYTES = 1 << 30, CAP_SECONDS = 20 };
enum { LACKS_LIBRARY = 77, LACKS_HOLES = 78 };

static void (*current_feed)(void);
static const char *current_words;
static bool is_current_large;

blob repeated(blob part, size_t count)
{
    blob whole = {calloc(part.size * count + 1, 1), part.size * count};
    if (!whole.data)
        abort();
    for (size_t index = 0; index < count; index++)
        memcpy(whole.data + index * part.size, part.data, part.size);
    return whole;
}

const char *write_holed_file(const char *path, blob start, int64_t bytes)
{
    if (truncate(write_file(path, start), bytes) != 0)
        _exit(LACKS_HOLES);
    return path;
}

static int feed_under_caps(void)
{
    rlim_t bytes = is_current_large ? LARGE_CAP_BYTES : CAP_BYTES;
    if (setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) != 0 ||
        setrlimit(RLIMIT_CPU, &(struct rlimit){CAP_SECONDS, CAP_SECONDS}) != 0)
        abort();
    singa_set_threads(1);
    scope = singa_scope_create("cpu");
    CHECK_OK(scope);
    current_feed();
    const char *error = singa_scope_error(scope);
    if (singa_scope_status(scope) == SINGA_ERROR_UNSUPPORTED && strstr(error, "install"))
        return LACKS_LIBRARY;
    CHECK_CONTAINS(error, current_words);
    CHECK(singa_scope_status(scope) != SINGA_ERROR_MEMORY);
    fflush(stdout);
    return tap_is_failing();
}

static void run_current(void)
{
    if (IS_SANITIZED) {
        tap_skip("AddressSanitizer reserves more address space than the cap");
        return;
    }
    if (is_current_large && !tap_is_long()) {
        tap_skip("its input is large; TEST_DEPTH=long makes it");
        return;
    }
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        _exit(feed_under_caps());
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        abort();
    if (!CHECK_THAT(WIFEXITED(status), "%s", strsignal(WTERMSIG(status))))
        return;
    if (WEXITSTATUS(status) == LACKS_LIBRARY)
        tap_skip("built without the library for this format");
    else if (WEXITSTATUS(status) == LACKS_HOLES)
        tap_skip("this file system cannot hold so long a file");
    else
        CHECK_EQUAL(WEXITSTATUS(status), 0);
}

void run_capped(const char *name, void (*feed)(void), const char *words, bool is_large)
{
    current_feed = feed;
    current_words = words;
    is_current_large = is_large;
    tap_run(name, run_current);
}

int main(void)
{
    enter_scratch_folder();
    test_data_limits();
    test_model_limits();
    return tap_finish();
}
