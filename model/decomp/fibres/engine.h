/* The inside of struct fibres. */
#ifndef SINGA_MODEL_FIBRES_ENGINE_H
#define SINGA_MODEL_FIBRES_ENGINE_H

#include "layout.h"

/* Mode m and the next, taken round, may be a pair. The nonzeros are then multiplied once for both,
 * by the factors of the other modes, into a row for each pair of indices that occurs. The layouts
 * of the two modes go over those rows, as the factor of PAIR_MODE. */
struct pair {
    struct layout layout;
    int64_t size;
    singa_tensor *partial;                    /* [size, rank], or NULL */
    singa_tensor *made_of[FIBRES_MOST_MODES]; /* retained, so that no handle is used again */
    uint64_t versions[FIBRES_MOST_MODES];
};

struct fibres {
    int order;
    int64_t sizes[FIBRES_MOST_MODES];
    struct fibres_facts facts;
    struct layout layouts[FIBRES_MOST_MODES];
    struct pair pairs[FIBRES_MOST_MODES]; /* by their first mode */
    singa_tensor *description;
};

static inline int next_mode(const struct fibres *fibres, int mode)
{
    return (mode + 1) % fibres->order;
}

/* Makes the description, once the layouts are there. */
singa_status fibres_describe(singa_scope *scope, struct fibres *fibres);

#endif
