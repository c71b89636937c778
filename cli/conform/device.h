/* What the checks of the Device contract share. They compute on small whole numbers in float32, so
 * that every result is exact, and they need only the kernels that any backend has or borrows. */
#ifndef SINGA_CONFORM_DEVICE_H
#define SINGA_CONFORM_DEVICE_H

#include "trial.h"

#include <singa/ops.h>

/* Matrices are square and of this side, which is round enough for any library's kernels. */
enum { SIDE = 32, CELLS = SIDE * SIDE };

float *draw_floats(conform_trial *trial, int64_t count);
singa_tensor *matrix_from(singa_scope *scope, const float *values);
void write_matrix(singa_scope *scope, singa_tensor *matrix, const float *values);

/* On the host: a + b, and a b or a b^T. */
float *host_sum(conform_trial *trial, const float *a, const float *b, int64_t count);
float *host_product(conform_trial *trial, const float *a, const float *b, bool transposed);

/* Queues work without waiting, so that what follows has to wait its turn. */
void occupy_queue(conform_trial *trial);

/* Reads the tensor, without a sync first. A difference fails the trial with `complaint`. */
void expect_contents(conform_trial *trial, singa_tensor *tensor, const void *expected,
                     const char *complaint);

/* device_memory.c */
void check_round_trips(conform_trial *trial);
void check_transfer_offsets(conform_trial *trial);
void check_separate_blocks(conform_trial *trial);
void check_alignment(conform_trial *trial);
void check_empty_buffers(conform_trial *trial);
void check_exhaustion(conform_trial *trial);

/* device_queue.c */
void check_source_reuse(conform_trial *trial);
void check_queue_order(conform_trial *trial);
void check_early_free(conform_trial *trial);
void check_threads(conform_trial *trial);
void check_same_bits(conform_trial *trial);
void check_fault_word(conform_trial *trial);

/* device_extensions.c */
void check_replay(conform_trial *trial);
void check_timer(conform_trial *trial);
void check_packing(conform_trial *trial);

#endif
