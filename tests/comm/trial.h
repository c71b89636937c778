/* Random collectives. Every rank draws the same numbers, so each can work out all the inputs, and
 * from them its own result with plain loops. */
#ifndef SINGA_TESTS_COMM_TRIAL_H
#define SINGA_TESTS_COMM_TRIAL_H

#include "../support/tap.h"

#include <singa/comm.h>
#include <singa/extend.h>
#include <singa/ops.h>

typedef struct trial_limits {
    int batches;       /* each of several collectives in flight at once */
    int most_elements; /* of one rank's part */
    bool strided;      /* some tensors are transposed views */
    bool reduces_16_bits;
} trial_limits;

void try_collectives(singa_scope *scope, singa_comm *comm, trial_limits limits);

/* In by_name.c. */
void try_passing_by_name(singa_scope *scope, singa_comm *comm);

/* The defaults, with that size of piece. */
singa_comm *open_with_pieces(singa_scope *scope, int64_t piece_bytes);

#endif
