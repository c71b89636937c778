/* Runs a piece of work again and again, each time in a new process, failing another allocation.
 *
 * Each allocation is failed in two ways: alone, and with all that follow it. The second gets past
 * the retries, such as the device allocator's. A run must end with SINGA_ERROR_MEMORY or with the
 * results of a run without failures, and must leave no memory and no open file behind.
 * TEST_DEPTH=long takes every allocation, and the other depths a sample. */
#ifndef SINGA_TESTS_MEMORY_SWEEP_H
#define SINGA_TESTS_MEMORY_SWEEP_H

#include "../io/files.h"
#include "../model/fixture.h"

/* The work starts in an empty folder, with a new `scope`. It may use CHECK. */
#define SWEEP(work) run_sweep(#work, work)
void run_sweep(const char *name, void (*work)(void));

/* The work calls both once, around what is tested. The end clears the scope's error, and returns
 * whether there was none. If a library was left out of the build, the test is skipped. */
void failures_begin(void);
bool failures_end(void);

/* Results. They count if there was no error, and noting them never fails. */
void note_bytes(const void *data, size_t bytes);
void note_text(const char *text);
void note_tensor(singa_tensor *tensor);
void note_module(const singa_module *module);
void note_file(const char *path);

void test_steady_state(void);
void test_models(void);
void test_data(void);

#endif
