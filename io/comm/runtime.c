/* Starts and stops MPI. Both wait for every rank and take no timeout, so a keeper thread does them
 * while the caller watches the clock. Stopping is left until the process exits, because MPI cannot
 * start twice. */
#include "comm/runtime.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

pthread_mutex_t mpi_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    const mpi_module *module;
    _Atomic int unfinished; /* communicators that are open, or did not close cleanly */
    pid_t process;          /* that has the keeper, or 0 */
    pthread_t keeper;
    sem_t stop;
    atomic_bool started; /* publishes the next two */
    int code;
    bool threads;
    atomic_bool stopped;
    _Atomic double longest_timeout; /* of any communicator */
} runtime;

static const double nap_seconds = 0.001;

static void *keep(void *unused)
{
    (void)unused;
    runtime.code = runtime.module->start(&runtime.threads);
    runtime.started = true;
    while (sem_wait(&runtime.stop) != 0)
        continue;
    if (runtime.module->state() != STATE_ENDED)
        runtime.module->stop();
    runtime.stopped = true;
    return NULL;
}

static bool await_flag(const atomic_bool *flag, double timeout)
{
    patience waiting = {0};
    while (!*flag && patience_pause(&waiting, false, timeout))
        sleep_for(nap_seconds);
    return *flag;
}

/* The launcher takes an exit without MPI's stop for a failure, and ends the other ranks. */
static void stop_at_exit(void)
{
    if (runtime.process != getpid() || !runtime.started || runtime.code || runtime.unfinished)
        return;
    sem_post(&runtime.stop);
    double timeout = runtime.longest_timeout;
    if (await_flag(&runtime.stopped, timeout))
        pthread_join(runtime.keeper, NULL);
    else
        singa_log_message(SINGA_LOG_WARNING,
                          "timed out after %g s, waiting for the other ranks to exit; if one is "
                          "meant to work on alone, raise SINGA_COMM_TIMEOUT",
                          timeout);
}

static bool start_keeper(singa_scope *scope)
{
    sem_init(&runtime.stop, 0, 0);
    if (!thread_start(scope, &runtime.keeper, keep, NULL))
        return false;
    runtime.process = getpid();
    return true;
}

static bool await_keeper(singa_scope *scope, double timeout)
{
    if (!await_flag(&runtime.started, timeout))
        singa_fail(scope, SINGA_ERROR_IO,
                   "MPI did not start within %g s; every process of the job must open the "
                   "communicator",
                   timeout);
    else if (runtime.code)
        singa_fail(scope, SINGA_ERROR_IO, "MPI failed to start, with code %d", runtime.code);
    else if (!runtime.threads)
        singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                   "this MPI was built without threads; call MPI_Init before opening");
    return singa_scope_status(scope) == SINGA_OK;
}

static bool enter(singa_scope *scope, bool must_be_running, double timeout, bool *threads)
{
    if (!runtime.module)
        runtime.module = module_load(scope);
    if (!runtime.module)
        return false;
    if (!runtime.process && runtime.module->state() == STATE_UNSTARTED) {
        if (must_be_running) {
            singa_fail(scope, SINGA_ERROR_STATE,
                       "mpi_comm is set, but MPI is not running; call MPI_Init first, from the MPI "
                       "that singa was built with");
            return false;
        }
        if (!start_keeper(scope) || !await_keeper(scope, timeout))
            return false;
        /* After the start, so that it runs before any handlers of MPI's own. */
        atexit(stop_at_exit);
    }
    if (runtime.process && !await_keeper(scope, timeout))
        return false;
    mpi_state state = runtime.module->state();
    *threads = runtime.process || state == STATE_RUNNING_FOR_ALL_THREADS;
    if (state == STATE_ENDED)
        singa_fail(scope, SINGA_ERROR_STATE, "MPI_Finalize has been called");
    return state != STATE_ENDED;
}

const mpi_module *runtime_enter(singa_scope *scope, bool must_be_running, double timeout,
                                bool *threads)
{
    pthread_mutex_lock(&mpi_lock);
    bool entered = enter(scope, must_be_running, timeout, threads);
    runtime.unfinished += entered;
    if (entered && timeout > runtime.longest_timeout)
        runtime.longest_timeout = timeout;
    pthread_mutex_unlock(&mpi_lock);
    return entered ? runtime.module : NULL;
}

void runtime_leave(bool clean)
{
    runtime.unfinished -= clean;
}
