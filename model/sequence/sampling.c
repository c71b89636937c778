/* Draws tokens from a decoder's logits. */
#include "sequence.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Uniform in [0, 1), from a random stream that stands in for the scope's and is advanced. */
static singa_tensor *draw_uniform(singa_scope *scope, singa_tensor *stream)
{
    singa_tensor *state = singa_random_state(scope);
    singa_tensor *saved = singa_clone(scope, state);
    singa_assign(scope, state, stream);
    singa_tensor *uniform = singa_rand(scope, SINGA_FLOAT32, SINGA_SCALAR_SHAPE);
    singa_assign(scope, stream, state);
    singa_assign(scope, state, saved);
    return uniform;
}

static singa_tensor *seeded_stream(singa_scope *scope, uint64_t seed)
{
    singa_tensor *saved = singa_clone(scope, singa_random_state(scope));
    singa_seed(scope, seed);
    singa_tensor *stream = singa_clone(scope, singa_random_state(scope));
    singa_assign(scope, singa_random_state(scope), saved);
    return stream;
}

static singa_tensor *draw_token(singa_scope *scope, singa_tensor *logits,
                                const singa_sampling *sampling, singa_tensor *stream)
{
    singa_tensor *best = singa_max(scope, logits, SINGA_ALL_AXES, false);
    if (!isfinite(singa_item(scope, best)))
        singa_fail(scope, SINGA_ERROR_NUMERIC, "the model's logits are not finite");
    /* A smaller temperature would be zero in float32. */
    if (sampling->temperature < FLT_MIN)
        return singa_argmax(scope, logits, 0, false);

    singa_tensor *tokens = NULL;
    singa_tensor *sorted = singa_sort(scope, logits, 0, true, &tokens);
    if (sampling->top_k > 0)
        sorted = singa_slice(scope, sorted, 0, 0, sampling->top_k, 1);
    singa_tensor *weights = singa_exp(scope, singa_div(scope, singa_sub(scope, sorted, best),
                                                       singa_scalar(scope, sampling->temperature)));

    /* The first token at which the running total passes a uniform share of the whole. */
    singa_tensor *totals = singa_cumsum(scope, weights, 0);
    singa_tensor *share =
        singa_mul(scope, singa_select(scope, totals, 0, -1), draw_uniform(scope, stream));
    singa_tensor *passed = singa_cast(scope, singa_gt(scope, totals, share), SINGA_FLOAT32);
    return singa_gather(scope, tokens, 0, singa_argmax(scope, passed, 0, true));
}

static void check_sampling(singa_scope *scope, const singa_sampling *sampling, int64_t count)
{
    if (!(sampling->temperature >= 0 && sampling->temperature <= FLT_MAX))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the temperature is %g, but must be finite and not negative",
                   sampling->temperature);
    if (sampling->top_k < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "top_k is %" PRId64 ", but must not be negative",
                   sampling->top_k);
    if (count < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%" PRId64 " tokens cannot be generated", count);
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "tokens cannot be generated while recording");
}

singa_status singa_generate(singa_scope *scope, singa_decoder *decoder, int64_t count,
                            const singa_sampling *sampling, singa_token_callback callback,
                            void *user)
{
    singa_sampling merged = SINGA_SAMPLING_DEFAULTS;
    singa_merge_options(scope, &merged, sampling);
    check_sampling(scope, &merged, count);
    if (!callback)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "the callback is NULL");

    singa_mark mark = singa_scope_mark(scope);
    singa_tensor *logits = singa_decoder_feed(scope, decoder, NULL, 0);
    singa_tensor *stream = seeded_stream(scope, merged.seed);
    for (int64_t index = 0; index < count; index++) {
        int64_t token = 0;
        singa_read(scope, draw_token(scope, logits, &merged, stream), &token, sizeof token);
        singa_scope_unwind(scope, mark, stream);
        logits = singa_decoder_feed(scope, decoder, &token, 1);
        if (!logits || !callback(user, token))
            break;
    }
    singa_scope_unwind(scope, mark, NULL);
    return singa_scope_status(scope);
}
