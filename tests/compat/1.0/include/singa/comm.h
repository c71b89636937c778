/* Tensors between the processes of a job: messages and collectives, over MPI.
 *
 * A communicator serves one thread at a time, with any scope. Nothing here can be recorded in a
 * plan, and no gradient flows through it.
 *
 * A call that ends with `transfer` blocks if that is NULL. Otherwise it stores a handle (NULL after
 * an error) and returns at once; until singa_transfer_wait, leave its inputs unchanged and its
 * outputs alone. */
#ifndef SINGA_COMM_H
#define SINGA_COMM_H

#include <singa/core.h>
#include <singa/opset.h>
#include <singa/pool.h>

SINGA_BEGIN_DECLARATIONS

typedef struct singa_comm singa_comm;
typedef struct singa_transfer singa_transfer;

/* ---- The communicator ---- */

typedef struct singa_comm_options {
    size_t size;
    /* The address of an MPI_Comm, which is duplicated. NULL: the job of mpirun or srun. */
    const void *mpi_comm;
    /* A wait fails after this long with no progress, and the communicator with it.
     * 0 stands for SINGA_COMM_TIMEOUT, or else 600. */
    double timeout_seconds;
    /* How long a helper thread sleeps between two looks at unfinished transfers. With 0 there is
     * no thread, and they advance only inside the calls of this header. */
    double poll_seconds;
    int64_t piece_bytes;   /* the most in one MPI message: 8 to 2^30, and the same on every rank */
    int64_t receive_limit; /* the bytes of the largest tensor that singa_comm_receive accepts */
    bool device_collectives; /* false: go through the host, even if the backend has collectives */
} singa_comm_options;
#define SINGA_COMM_DEFAULTS                                                                        \
    SINGA_LITERAL(singa_comm_options, sizeof(singa_comm_options), NULL, 0, 0.001, 1 << 22,         \
                  INT64_C(1) << 34, true)

/* Every rank calls both. A process that no launcher started is a world of one, and loads no MPI.
 * The scope only takes the error, so one on backend "none" will do. `options` may be NULL.
 *
 * Closing takes NULL, and always frees. It waits for the other ranks, unless the scope or the
 * communicator has failed. If opening started MPI, it is finalised when the process exits, but
 * only if every close succeeded and the other ranks exit within the timeout; otherwise the launcher
 * takes the exit for a failure. */
SINGA_API singa_comm *singa_comm_open(singa_scope *scope, const singa_comm_options *options);
SINGA_API singa_status singa_comm_close(singa_scope *scope, singa_comm *comm);

/* These take NULL for a world of one. The host's ranks are those with this one's host name. */
SINGA_API int singa_comm_rank(const singa_comm *comm);
SINGA_API int singa_comm_size(const singa_comm *comm);
SINGA_API int singa_comm_host_rank(const singa_comm *comm);
SINGA_API int singa_comm_host_size(const singa_comm *comm);
/* By this rank since opening, headers included. */
SINGA_API int64_t singa_comm_bytes_sent(const singa_comm *comm);

/* For an error that the other ranks cannot know of: writes the message to standard error and has
 * MPI end every process with that status. Returns, having done nothing, if `comm` is NULL or has
 * no other rank. */
SINGA_API void singa_comm_end_job(singa_comm *comm, int exit_status, const char *message);

/* ---- Transfers ---- */

/* Advances all the communicator's transfers without waiting, and tells whether this one has ended,
 * well or badly. True for NULL. */
SINGA_API bool singa_transfer_test(singa_transfer *transfer);
/* Completes the transfer and ends the handle. Takes NULL. On a scope that has failed it does
 * nothing, and the handle stays good. */
SINGA_API singa_status singa_transfer_wait(singa_scope *scope, singa_transfer *transfer);

/* ---- Collectives ----
 *
 * All ranks make the same calls in the same order, with equal dtypes and counts of elements; if
 * they differ, each gets an error that says how. Elements are taken in row-major order whatever
 * the shape, and a tensor is cut into equal parts, one for each rank. An output must not overlap
 * the input. Reductions give every rank the same bits. Bools have only a minimum and a maximum. */

SINGA_API singa_status singa_comm_barrier(singa_scope *scope, singa_comm *comm,
                                          singa_transfer **transfer);

/* In place, with any count of elements. */
SINGA_API singa_status singa_comm_broadcast(singa_scope *scope, singa_comm *comm,
                                            singa_tensor *tensor, int root,
                                            singa_transfer **transfer);
SINGA_API singa_status singa_comm_all_reduce(singa_scope *scope, singa_comm *comm,
                                             singa_tensor *tensor, singa_reduction reduction,
                                             singa_transfer **transfer);

/* Rank r's output is the reduction of every rank's part r. */
SINGA_API singa_status singa_comm_reduce_scatter(singa_scope *scope, singa_comm *comm,
                                                 singa_tensor *output, singa_tensor *input,
                                                 singa_reduction reduction,
                                                 singa_transfer **transfer);
/* Part r of the output is rank r's input. */
SINGA_API singa_status singa_comm_all_gather(singa_scope *scope, singa_comm *comm,
                                             singa_tensor *output, singa_tensor *input,
                                             singa_transfer **transfer);
/* Part r of rank q's output is part q of rank r's input. */
SINGA_API singa_status singa_comm_all_to_all(singa_scope *scope, singa_comm *comm,
                                             singa_tensor *output, singa_tensor *input,
                                             singa_transfer **transfer);

/* ---- Messages ---- */

#define SINGA_ANY_RANK (-1)
#define SINGA_MESSAGE_METADATA_BYTES 4096 /* with the closing zero */

typedef struct singa_message {
    singa_tensor *tensor; /* of the sender's dtype and shape; the scope that waited owns it */
    int source;
    char metadata[SINGA_MESSAGE_METADATA_BYTES];
} singa_message;

/* Messages from one rank to another meet receives in the order of the calls. A send may not end
 * before its receive has begun. `metadata` is any text, or NULL. `message` is filled by the wait.
 */
SINGA_API singa_status singa_comm_send(singa_scope *scope, singa_comm *comm, singa_tensor *tensor,
                                       const char *metadata, int destination,
                                       singa_transfer **transfer);
SINGA_API singa_status singa_comm_receive(singa_scope *scope, singa_comm *comm,
                                          singa_message *message, int source,
                                          singa_transfer **transfer);

/* Passes an object of a pool. A receiver that finds the same object in its own `pool`, which may be
 * NULL, maps it with no copy; any other is sent the bytes. The name arrives as the metadata, and
 * may be removed once sending has returned. Both block, and no other message may be under way
 * between the two ranks. */
SINGA_API singa_status singa_comm_send_name(singa_scope *scope, singa_comm *comm, singa_pool *pool,
                                            const char *name, int destination);
SINGA_API singa_status singa_comm_receive_name(singa_scope *scope, singa_comm *comm,
                                               singa_pool *pool, singa_message *message,
                                               int source);

SINGA_END_DECLARATIONS

#endif
