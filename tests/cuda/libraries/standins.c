/* Loads a stand-in from the build, and tries a library on it. */
#include "standins.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

standin *use_standin(const char *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, BUILD_FOLDER "/tests/cuda/libraries/standin/.libs/%s", file);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        printf("Bail out! %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return dlsym(library, "standin_state");
}

static singa_status try_once(const nvidia_library *library, standin *state, const offer *call,
                             const char *name)
{
    client user;
    if (!CHECK_EQUAL(open_client(&user, library, 90), SINGA_OK))
        return SINGA_OK;
    singa_prepared prepared;
    singa_status status = prepare_offer(&user, call, &prepared);
    if (status != SINGA_OK) {
        CHECK_CONTAINS(last_failure, library->name);
        CHECK_CONTAINS(warning_count ? last_warning : last_failure, name);
    } else {
        bool fails_in_run = state->calls < state->failing_call;
        singa_status ran = run_offer(&user, call, &prepared, &user);
        fails_in_run = fails_in_run && state->calls >= state->failing_call;
        if (CHECK_EQUAL(ran != SINGA_OK, fails_in_run) && fails_in_run) {
            CHECK(ran == SINGA_ERROR_BACKEND || ran == SINGA_ERROR_MEMORY);
            CHECK_CONTAINS(last_failure, name);
        }
        library->math.release(user.context, prepared.kernel);
    }
    close_client(&user);
    CHECK_EQUAL(state->objects, 0);
    return status;
}

unsigned check_every_failure(const nvidia_library *library, standin *state, const offer *call,
                             int failure, const char *name)
{
    unsigned statuses = 0;
    state->failure = failure;
    state->failing_call = 0;
    do {
        state->calls = 0;
        state->failing_call++;
        statuses |= 1U << try_once(library, state, call, name);
    } while (state->calls >= state->failing_call && !tap_is_failing());
    if (tap_is_failing())
        tap_note("when call %d failed", state->failing_call);
    state->failing_call = 0;
    return statuses;
}

enum { THREADS = 4, RUNS_EACH = 100 };

typedef struct worker {
    const client *shared;
    const offer *call;
    const singa_prepared *prepared;
    int failures;
} worker;

static void *work(void *argument)
{
    worker *own = argument;
    for (int run = 0; run < RUNS_EACH; run++)
        own->failures += run_offer(own->shared, own->call, own->prepared, own) != SINGA_OK;
    return NULL;
}

void check_threads(const client *shared, standin *state, const offer *call)
{
    singa_prepared prepared;
    if (!CHECK_EQUAL(prepare_offer(shared, call, &prepared), SINGA_OK))
        return;
    state->runs = 0;
    worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; index++) {
        workers[index] = (worker){shared, call, &prepared, 0};
        CHECK_EQUAL(pthread_create(&threads[index], NULL, work, &workers[index]), 0);
    }
    for (int index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
        CHECK_EQUAL(workers[index].failures, 0);
    }
    CHECK_EQUAL(state->runs, THREADS * RUNS_EACH);
    CHECK_EQUAL(run_offer(shared, call, &prepared, &prepared), SINGA_OK);
    CHECK(state->stream == &prepared);
    shared->library->math.release(shared->context, prepared.kernel);
}
