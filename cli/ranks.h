/* A command as one of the processes of mpirun or srun. Only rank 0 prints. */
#ifndef SINGA_CLI_RANKS_H
#define SINGA_CLI_RANKS_H

#include "command.h"

#include <singa/comm.h>

/* open_backend, once the job is joined. A single process gets a communicator of one. */
singa_scope *open_ranks(const invocation *call, singa_comm **comm);
/* close_scope, once every rank has come here. After an error it waits for none. */
int close_ranks(singa_scope *scope, singa_comm *comm);

/* Instead of both: joins the job only to tell an error and a line of advice once. If this process
 * is not one of several, it prints nothing and returns false. */
bool refuse_as_ranks(const char *error, const char *advice);

/* What rank 0 says. Every rank must ask. */
bool as_first_rank_says(singa_scope *scope, singa_comm *comm, bool answer);

#endif
