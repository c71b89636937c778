/* The lazy queue, and the timer and capture extensions. */
#include "planted.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

typedef struct job_list {
    job *first;
    job *last;
} job_list;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static job_list waiting;

static singa_status append(job_list *list, const job *wanted)
{
    job *added = malloc(sizeof *added);
    if (!added)
        return SINGA_ERROR_MEMORY;
    *added = *wanted;
    added->next = NULL;
    pthread_mutex_lock(&lock);
    *(list->first ? &list->last->next : &list->first) = added;
    list->last = added;
    pthread_mutex_unlock(&lock);
    return SINGA_OK;
}

singa_status enqueue(void *queue, const job *wanted)
{
    if (queue && has_flaw("capture that runs"))
        append(&waiting, wanted);
    return append(queue ? queue : &waiting, wanted);
}

static void empty(job_list *list, bool performs)
{
    while (list->first) {
        job *current = list->first;
        list->first = current->next;
        if (performs && current->perform)
            current->perform(current);
        free(current->owned);
        free(current);
    }
}

void drain(void)
{
    pthread_mutex_lock(&lock);
    empty(&waiting, true);
    pthread_mutex_unlock(&lock);
}

static singa_status start_timer(void *device, void *queue, void **timer)
{
    (void)device;
    (void)queue;
    drain();
    *timer = malloc(sizeof(struct timespec));
    return *timer && !clock_gettime(CLOCK_MONOTONIC, *timer) ? SINGA_OK : SINGA_ERROR_MEMORY;
}

static singa_status stop_timer(void *device, void *queue, void *timer, double *seconds)
{
    (void)device;
    (void)queue;
    drain();
    const struct timespec *start = timer;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *seconds = (double)(now.tv_sec - start->tv_sec) + 1e-9 * (double)(now.tv_nsec - start->tv_nsec);
    if (has_flaw("timer in nanoseconds"))
        *seconds *= 1e9;
    free(timer);
    return SINGA_OK;
}

static singa_status begin_capture(void *device, void **queue)
{
    (void)device;
    *queue = calloc(1, sizeof(job_list));
    return *queue ? SINGA_OK : SINGA_ERROR_MEMORY;
}

static singa_status end_capture(void *device, void *queue, void **graph)
{
    (void)device;
    *graph = queue;
    return SINGA_OK;
}

static singa_status launch_graph(void *device, void *queue, void *graph)
{
    (void)device;
    singa_status status = SINGA_OK;
    for (const job *each = ((job_list *)graph)->first; each && !status; each = each->next)
        if (each->next || !has_flaw("graph without its last kernel"))
            status = enqueue(queue, each);
    return status;
}

static void release_graph(void *device, void *graph)
{
    (void)device;
    empty(graph, false);
    free(graph);
}

const singa_timer_extension timer_extension = {sizeof timer_extension, start_timer, stop_timer};
const singa_capture_extension capture_extension = {sizeof capture_extension, begin_capture,
                                                   end_capture, launch_graph, release_graph};
