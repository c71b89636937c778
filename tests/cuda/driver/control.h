/* A stand-in for libcuda.so.1, written from the rules in cuda.h. It aborts when a caller breaks
 * one, and does no queued work until something waits for it.
 *
 *     STANDIN_CUDA_VERSION   what cuDriverGetVersion gives; by default, that of cuda.h
 *     STANDIN_CUDA_CARDS     their compute capabilities, as in "80,91", or "none"; by default 91
 *     STANDIN_CUDA_IDLE      if set, launches are checked but not run
 *
 * It runs only PTX, which the plugin makes for a card that NVRTC does not know, such as 9.1. */
#ifndef SINGA_TESTS_DRIVER_CONTROL_H
#define SINGA_TESTS_DRIVER_CONTROL_H

#include <singa/types.h>

/* What a test may set and see, while no other thread is in the driver. */
typedef struct driver_control {
    size_t memory_bytes; /* of each card */
    int calls;
    int failing_call; /* when `calls` reaches this, that call gives `failure` */
    int failure;
    const char *failed_function;
    const char *spared_function; /* whose calls are not counted */

    int contexts;    /* that are retained */
    int queued_work; /* not done yet */
    int launches;    /* by cuLaunchKernel, outside a capture */
    int graph_launches;
    size_t bytes_from_host[2]; /* copied on streams that have launched nothing, and on the others */
} driver_control;

SINGA_API extern driver_control standin_driver;

/* For the stand-ins of NVIDIA's other libraries: queues a call of `run` on a copy of `payload`. */
SINGA_API int standin_queue(void *stream, void (*run)(const void *payload), const void *payload,
                            size_t bytes);

#endif
