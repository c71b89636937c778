/* Attention split into heads, between the projections of a multihead layer or a transformer block.
 */
#ifndef SINGA_MODEL_HEADS_H
#define SINGA_MODEL_HEADS_H

#include "sequence.h"

enum { QUERY, KEY, VALUE, PROJECTIONS };

/* The settings that both layers have. */
struct heads {
    int64_t width;
    int64_t count;
    double dropout;
    bool causal;
};

void check_heads(singa_scope *scope, const struct heads *heads);

/* q [B, L, width], k and v [B, S, width] -> [B, L, width]. `mask` is as for singa_attention. */
singa_tensor *attend(singa_scope *scope, const struct heads *heads,
                     singa_tensor *const projected[PROJECTIONS], singa_tensor *mask,
                     singa_mode mode);

/* The same for q, k and v side by side, [B, L, 3 * width]. With a memory, that is one position,
 * which is added to those there and sees them; `mask` is then unused. */
singa_tensor *attend_packed(singa_scope *scope, const struct heads *heads, singa_tensor *packed,
                            singa_tensor *mask, singa_mode mode, struct memory *memory);

#endif
