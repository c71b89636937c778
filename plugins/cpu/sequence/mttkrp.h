/* What MTTKRP's division of work shares with its loops. */
#ifndef SINGA_CPU_MTTKRP_H
#define SINGA_CPU_MTTKRP_H

#include "simd.h"

/* The most columns that one walk sums, in vectors: half of the fewest registers. */
enum { WALK_VECTORS = 8, VECTOR_BYTES = sizeof(vector) };

typedef struct mttkrp_factor {
    const int32_t *indices;
    const char *matrix;
    uint32_t length;
    bool prefetched;
} mttkrp_factor;

/* One call's operands. */
typedef struct mttkrp_operands {
    const int32_t *rows;
    const int32_t *offsets;
    const void *values;
    mttkrp_factor factors[SINGA_MAX_MTTKRP_FACTORS];
    char *y;
    int64_t entries;
    int64_t row_bytes;
    int factor_count;
    int shared_count;
    bool is_double;
    bool accumulates;
} mttkrp_operands;

/* Some nonzeros. Their first row may be shared with earlier pieces, so its sum goes to `carry`. */
typedef struct mttkrp_piece {
    cpu_range entries;
    int64_t first_fibre;
    int64_t end_row; /* it writes the rows of y after its first, and before this one */
    int64_t ahead;   /* how many entries on it prefetches */
    char *carry;
} mttkrp_piece;

/* Computes the columns that lie in `bytes` of a row: at most WALK_VECTORS vectors, and less than
 * one only if that is the whole row. All that it reads must have been checked. */
void ISA(mttkrp_walk)(const mttkrp_operands *operands, const mttkrp_piece *piece, cpu_range bytes);

#endif
