/* What libsinga-io asks of the module that links to MPI. Calls are never concurrent. */
#ifndef SINGA_IO_COMM_MODULE_H
#define SINGA_IO_COMM_MODULE_H

#include <singa/types.h>

/* The name does not start with "singa-", so the core takes it for no backend. */
#define MODULE_FILE "comm-mpi.so"
#define MODULE_SYMBOL "singa_mpi_module"

/* The two may be upgraded apart. Any change to the table raises this, and a mismatch is refused. */
enum { MODULE_VERSION = 1 };

/* An MPI_Comm or an MPI_Request, which are pointers in one MPI and integers in another. */
typedef uint64_t mpi_handle;

typedef enum mpi_state {
    STATE_UNSTARTED,
    STATE_RUNNING,
    STATE_RUNNING_FOR_ALL_THREADS,
    STATE_ENDED
} mpi_state;

typedef struct mpi_arrival {
    bool done;
    int source; /* these two for a receive that is done */
    int bytes;
} mpi_arrival;

/* A slot that returns an int returns MPI's error code, which is 0 for success. */
typedef struct mpi_module {
    uint32_t version;
    mpi_state (*state)(void);
    /* One thread calls both. `threads` tells whether others may call MPI in turn. */
    int (*start)(bool *threads);
    int (*stop)(void);
    void (*explain)(int code, char *text, size_t capacity);

    /* `parent` points to an MPI_Comm, or is NULL for the world. `group` must stay where it is,
     * unused, until the request is done; then it is adopted. */
    int (*duplicate)(const void *parent, mpi_handle *group, mpi_handle *request);
    int (*adopt)(mpi_handle group, int *rank, int *size, int *highest_tag);
    int (*release)(mpi_handle group);

    /* A negative source is any. */
    int (*send)(mpi_handle group, const void *data, int bytes, int destination, int tag,
                mpi_handle *request);
    int (*receive)(mpi_handle group, void *data, int bytes, int source, int tag,
                   mpi_handle *request);
    int (*test)(mpi_handle *request, mpi_arrival *arrival);
    void (*end_job)(int rank, int exit_status, const char *message);
} mpi_module;

#endif
