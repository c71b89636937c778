/* The sorted, distinct nonzeros from which every layout is made, and what is known about them. */
#ifndef SINGA_MODEL_FIBRES_SOURCE_H
#define SINGA_MODEL_FIBRES_SOURCE_H

#include "fibres.h"
#include "sort.h"

/* One more mode, after a tensor's own: it numbers the index pairs that occur in two of them. */
enum { PAIR_MODE = FIBRES_MOST_MODES, SOURCE_MODES };

typedef uint32_t mode_set; /* bit m stands for mode m */
#define MODE(mode) ((mode_set)1 << (mode))

struct source {
    int64_t count;
    int64_t sizes[SOURCE_MODES];
    int32_t *indices[SOURCE_MODES];
    double *values;
    bool is_sorted;                      /* by mode 0, then by mode 1, and so on */
    double distinct[MODE(SOURCE_MODES)]; /* answers of count_distinct, or 0 */
};

/* Takes the arrays of `nonzeros`, checks and sorts them, sums repeats and rounds the sums to
 * `dtype`. Free the source after an error too. */
singa_status source_take(singa_scope *scope, struct source *source, struct nonzeros *nonzeros,
                         singa_dtype dtype, struct fibres_facts *facts);
void source_free(struct source *source);

struct sort_key key_of_mode(const struct source *source, int mode);
/* As sort_positions, but spares the passes that the source's own order makes needless. */
int32_t *sort_source(singa_scope *scope, const struct source *source, const struct sort_key *keys,
                     int key_count);

/* Gives the source its PAIR_MODE, and makes `pairs` a source with a 1 for each pair. */
singa_status source_pair_modes(singa_scope *scope, struct source *source, int first, int second,
                               struct source *pairs);
void source_drop_mode(struct source *source, int mode);

/* ---- census.c ---- */

/* How many combinations of indices occur in these modes, within about 5%. */
double count_distinct(singa_scope *scope, struct source *source, mode_set modes);

#endif
