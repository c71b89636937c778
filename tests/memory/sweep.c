/* The trials of a sweep, and the verdict on each. */
#include "sweep.h"

#include "heap.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    QUICK_SAMPLE = 2,
    NORMAL_SAMPLE = 12,
    MOST_REPORTS = 20,
    HANG_SECONDS = 120,
    WATCHED_DESCRIPTORS = 64
};

/* In memory that the trial's process shares with the first. */
static struct trial {
    long failing; /* the number of the allocation that fails, or -1 */
    bool persists;

    long start;
    long allocations;
    singa_status status;
    char error[512];
    uint64_t digest;
    long leaked_memory;
    long leaked_descriptors;
    struct heap_stack stack;
} * trial;

static void (*current_work)(void);

/* ---- Within a trial ---- */

void failures_begin(void)
{
    trial->start = heap_calls();
    long first = trial->start + trial->failing;
    if (trial->failing >= 0)
        heap_fail(first, trial->persists ? LONG_MAX : first + 1);
}

bool failures_end(void)
{
    heap_fail(0, 0);
    trial->allocations = heap_calls() - trial->start;
    trial->status = singa_scope_status(scope);
    snprintf(trial->error, sizeof trial->error, "%s", singa_scope_error(scope));
    singa_scope_clear_error(scope);
    return trial->status == SINGA_OK;
}

void note_bytes(const void *data, size_t bytes)
{
    const uint64_t fnv_prime = 0x100000001b3;
    for (size_t index = 0; index < bytes; index++)
        trial->digest = (trial->digest ^ ((const uint8_t *)data)[index]) * fnv_prime + 1;
}

void note_text(const char *text)
{
    note_bytes(text, text ? strlen(text) + 1 : 0);
}

void note_tensor(singa_tensor *tensor)
{
    static char data[1 << 18];
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    note_text(singa_format_shape(singa_tensor_shape(tensor)).text);
    if (tensor && CHECK(bytes <= sizeof data) && singa_read(scope, tensor, data, bytes) == SINGA_OK)
        note_bytes(data, bytes);
}

void note_module(const singa_module *module)
{
    for (size_t index = 0; singa_module_member(module, index).name; index++) {
        note_text(singa_module_member(module, index).name);
        note_tensor(singa_module_member(module, index).tensor);
    }
}

void note_file(const char *path)
{
    char data[4096];
    int file = open(path, O_RDONLY);
    if (!CHECK_THAT(file >= 0, "%s is missing", path))
        return;
    for (ssize_t bytes; (bytes = read(file, data, sizeof data)) > 0;)
        note_bytes(data, bytes);
    close(file);
}

static long open_descriptors(void)
{
    long count = 0;
    for (int descriptor = 0; descriptor < WATCHED_DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static void do_work(void)
{
    nftw("trial", remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (mkdir("trial", S_IRWXU) != 0 || chdir("trial") != 0)
        abort();
    long descriptors = open_descriptors();
    long in_use = heap_in_use();
    scope = singa_scope_create("cpu");
    current_work();
    if (trial->status == SINGA_OK)
        CHECK_OK(scope);
    singa_scope_destroy(scope);
    trial->leaked_memory = heap_in_use() - in_use;
    trial->leaked_descriptors = open_descriptors() - descriptors;
    if (chdir("..") != 0)
        abort();
}

/* ---- The sweep ---- */

/* LLVM's runtime sets itself up anew in a child, and keeps that memory. A product through BLAS is
 * the one place that calls it on a single thread. */
static void wake_openmp(void)
{
    singa_scope *own = singa_scope_create("cpu");
    singa_tensor *x = singa_zeros(own, SINGA_FLOAT64, SINGA_SHAPE(2, 2));
    singa_matmul(own, x, x);
    singa_scope_destroy(own);
}

/* Returns the status of the process. */
static int run_trial(long failing, bool persists)
{
    *trial = (struct trial){.failing = failing, .persists = persists};
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(HANG_SECONDS);
        wake_openmp();
        do_work();
        fflush(stdout);
        _exit(tap_is_failing());
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        abort();
    return status;
}

/* libzip 1.7 loses the context of a member's decompressor or checksum if it cannot wrap it. */
static bool failed_as_libzip_opened_a_member(void)
{
    Dl_info frame;
    for (int index = 0; index < trial->stack.depth; index++)
        if (dladdr(trial->stack.frames[index], &frame) && frame.dli_sname &&
            strcmp(frame.dli_sname, "zip_fopen_index_encrypted") == 0)
            return true;
    return false;
}

/* What went wrong in the last trial, or NULL. */
static const char *verdict(int process_status, uint64_t right_digest)
{
    if (WIFSIGNALED(process_status))
        return strsignal(WTERMSIG(process_status));
    if (process_status != 0)
        return "a check failed";
    if (trial->status == SINGA_OK && trial->digest != right_digest)
        return "a wrong result, and no error";
    if (trial->status != SINGA_OK && trial->status != SINGA_ERROR_MEMORY)
        return "an error of another kind";
    if (trial->status != SINGA_OK && !strstr(trial->error, "memory"))
        return "an error that does not name memory";
    if (trial->leaked_memory > 0 && !failed_as_libzip_opened_a_member())
        return "a leak";
    return trial->leaked_descriptors > 0 ? "a file left open" : NULL;
}

static void report(const char *problem)
{
    tap_note("allocation %ld%s: %s: %s", trial->failing, trial->persists ? " and all later" : "",
             problem, trial->error);
    char **frames = backtrace_symbols(trial->stack.frames, trial->stack.depth);
    for (int index = 0; frames && index < trial->stack.depth; index++)
        tap_note("    %s", frames[index]);
    free(frames);
}

static void sweep(void)
{
    /* The C library and the plugins keep what they allocate on first use. */
    *trial = (struct trial){.failing = -1};
    do_work();
    if (trial->status == SINGA_ERROR_UNSUPPORTED && strstr(trial->error, "install")) {
        tap_skip(trial->error);
        return;
    }
    int status = run_trial(-1, false);
    const struct trial right = *trial;
    const char *problem = verdict(status, right.digest);
    if (!CHECK_THAT(!problem && right.status == SINGA_OK && right.digest != 0,
                    "with no failure: %s: %s", problem ? problem : "no result", right.error))
        return;

    long sample = tap_is_quick() ? QUICK_SAMPLE : NORMAL_SAMPLE;
    long stride = tap_is_long() ? 1 : right.allocations / sample + 1;
    long trials = 0;
    long errors = 0;
    long problems = 0;
    for (long first = 0; first < right.allocations; first += stride) {
        for (int persists = 0; persists < 2; persists++) {
            /* With no memory at all there must be an error, however small the sample is. */
            long failing = first + (first == 0 && persists ? 0 : tap_random_between(0, stride - 1));
            problem = verdict(run_trial(failing, persists), right.digest);
            trials++;
            errors += trial->status != SINGA_OK;
            if (problem && problems++ < MOST_REPORTS)
                report(problem);
        }
    }
    tap_note("%ld allocations, %ld trials, %ld ended in an error", right.allocations, trials,
             errors);
    CHECK_EQUAL(problems, 0);
    CHECK(errors > 0);
}

void run_sweep(const char *name, void (*work)(void))
{
    current_work = work;
    tap_run(name, sweep);
}

int main(void)
{
    trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        abort();
    heap_keep_stack(&trial->stack);
    enter_scratch_folder();
    /* libgomp ends the process when it cannot start a team. */
    singa_set_threads(1);
    test_models();
    test_data();
    /* The leak checker cannot follow the stack of a plugin's thread-local block through heap.c. */
    if (!heap_is_sanitized)
        singa_set_threads(0);
    test_steady_state();
    return tap_finish();
}
