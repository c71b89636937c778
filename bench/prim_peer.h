/* A peer's algorithms, for the benchmark's C. Each enqueues or does its work, or returns false. */
#ifndef SINGA_BENCH_PRIM_PEER_H
#define SINGA_BENCH_PRIM_PEER_H

#include <singa/prim.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With its version. */
const char *peer_name(void);

/* Untimed, around each algorithm: a peer outside OpenCL moves the data to its memory and back. */
bool peer_fetch(cl_command_queue queue, cl_mem input, size_t count);
bool peer_deliver(cl_command_queue queue, cl_mem output, size_t count);

/* Of floats. */
bool peer_reduce(cl_command_queue queue, cl_mem input, cl_mem output, size_t count);
bool peer_scan(cl_command_queue queue, cl_mem input, cl_mem output, size_t count);

/* Of 32-bit unsigned keys, in place: by the algorithm that it picks, and by its radix sort. */
bool peer_sort(cl_command_queue queue, cl_mem unused, cl_mem keys, size_t count);
bool peer_radix_sort(cl_command_queue queue, cl_mem unused, cl_mem keys, size_t count);

#ifdef __cplusplus
}
#endif

#endif
