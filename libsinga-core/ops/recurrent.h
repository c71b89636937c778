/* What the recurrent op's checks share with its decompositions. */
#ifndef CORE_RECURRENT_H
#define CORE_RECURRENT_H

#include "ops/op.h"

void decompose_recurrent(struct call *call);
void decompose_recurrent_gradient(struct call *call);

/* lengths [B] -> bool [T, B, 1], true at the times within each sequence. */
singa_tensor *active_times(singa_scope *scope, singa_tensor *lengths, int64_t times);

#endif
