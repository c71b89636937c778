/* A stand-in for libnccl.so.2, on the stand-in driver's streams and MPI's own collectives. It
 * aborts when a caller breaks a rule of non-blocking communicators. Its ranks are the job's. */
#ifndef SINGA_TESTS_COMM_STANDIN_CONTROL_H
#define SINGA_TESTS_COMM_STANDIN_CONTROL_H

#include <singa/types.h>

typedef struct nccl_control {
    _Atomic int collectives; /* that have been queued */
    _Atomic int members;     /* communicators alive */
    bool refuses_to_join;
    bool loses_a_peer; /* the next collective fails in the background */
} nccl_control;

SINGA_API extern nccl_control standin_nccl;

#endif
