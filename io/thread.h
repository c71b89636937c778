/* The library's own threads. */
#ifndef SINGA_IO_THREAD_H
#define SINGA_IO_THREAD_H

#include <pthread.h>
#include <signal.h>

/* As pthread_create, but signals stay with the program's own threads. */
static inline int start_background_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    int error = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return error;
}

#endif
