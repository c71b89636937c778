/* MPI as a whole process sees it: the launcher, the module, and starting and stopping. */
#ifndef SINGA_IO_COMM_RUNTIME_H
#define SINGA_IO_COMM_RUNTIME_H

#include "comm/module.h"

#include <singa/extend.h>

#include <pthread.h>

/* launcher.c. What the launcher says of the job: one process and no variable, if there is none. */
typedef struct launch {
    int size;
    const char *variable;
} launch;
bool launch_detect(singa_scope *scope, launch *job);

/* module_file.c. The module is never unloaded. */
const mpi_module *module_load(singa_scope *scope);

/* runtime.c. The lock is held over every call of the module, and every change to a transfer. */
extern pthread_mutex_t mpi_lock;

/* Starts MPI unless the program has, or `must_be_running`. `threads` tells whether a thread of ours
 * may call it. Each success needs a leave; after one that is not clean, MPI is not stopped at exit,
 * since that would wait for ranks that are not coming. */
const mpi_module *runtime_enter(singa_scope *scope, bool must_be_running, double timeout,
                                bool *threads);
void runtime_leave(bool clean);

/* patience.c. Paces a loop that polls, and times it out. Starts as zeros. */
typedef struct patience {
    double last_look;
    double idle_seconds;
} patience;
/* Returns false once `timeout` has passed since the last call with `moved`. */
bool patience_pause(patience *waiting, bool moved, double timeout);
void sleep_for(double seconds);
/* A thread that takes none of the program's signals. */
bool thread_start(singa_scope *scope, pthread_t *thread, void *(*body)(void *), void *argument);

#endif
