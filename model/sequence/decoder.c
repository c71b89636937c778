/* Feeds a causal model token by token, by replaying one recorded step. */
#include "loss/loss.h"
#include "sequence.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct singa_decoder {
    struct stepper stepper;
    singa_plan *plan;
    singa_tensor *inputs; /* the plan's: int64 [2], a token and its position */
    singa_tensor *logits;
    bool gives_probabilities; /* the model, which was trained with log-loss */

    int64_t *window; /* the tokens in the context, if it has a limit */
    int64_t length;
};

enum { TOKEN, POSITION, INPUTS };

static singa_tensor *step(singa_scope *scope, const singa_decoder *decoder)
{
    singa_tensor *token = singa_select(scope, decoder->inputs, 0, TOKEN);
    singa_tensor *y =
        singa_predict(scope, decoder->stepper.root, singa_reshape(scope, token, SINGA_SHAPE(1, 1)));
    int64_t classes = singa_tensor_size(y, -1);
    if (!same_shape(singa_tensor_shape(y), SINGA_SHAPE(1, 1, classes)))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the model gives %s for one token, not logits [1, 1, classes]",
                   singa_format_shape(singa_tensor_shape(y)).text);
    if (decoder->gives_probabilities)
        y = logits_of_probabilities(scope, y);
    return singa_reshape(scope, y, SINGA_SHAPE(classes));
}

static void record_step(singa_scope *scope, singa_decoder *decoder)
{
    /* A first step makes the layers' memories, which must be older than the plan. */
    singa_shape shape = singa_tensor_shape(step(scope, decoder));
    decoder->logits = singa_retain(singa_zeros(scope, SINGA_FLOAT32, shape));
    if (singa_recording_begin(scope) != SINGA_OK)
        return;
    singa_assign(scope, decoder->logits, step(scope, decoder));
    decoder->plan = singa_recording_end(scope, NULL);
}

singa_decoder *singa_decoder_create(singa_scope *scope, const singa_module *model, int64_t context)
{
    if (singa_scope_is_recording(scope))
        singa_fail(scope, SINGA_ERROR_STATE, "a decoder cannot be made while recording");
    singa_decoder *decoder =
        present(scope, model, "model") ? allocate(scope, 1, sizeof *decoder) : NULL;
    if (!decoder)
        return NULL;

    const char *loss = singa_module_get_info(model, &SINGA_MODULE_INFO_DEFAULTS)->loss;
    decoder->gives_probabilities = loss && strcmp(loss, "log-loss") == 0;
    singa_mark mark = singa_scope_mark(scope);
    decoder->inputs = singa_retain(singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(INPUTS)));
    singa_tensor *position = singa_slice(scope, decoder->inputs, 0, POSITION, POSITION + 1, 1);
    decoder->stepper = stepper_create(scope, model, position, context);
    if (decoder->stepper.context > 0)
        decoder->window = allocate(scope, decoder->stepper.context, sizeof *decoder->window);
    record_step(scope, decoder);
    singa_scope_unwind(scope, mark, NULL);
    if (singa_fail_context(scope, "decoder") == SINGA_OK)
        return decoder;
    singa_decoder_destroy(decoder);
    return NULL;
}

void singa_decoder_destroy(singa_decoder *decoder)
{
    if (!decoder)
        return;
    singa_plan_destroy(decoder->plan);
    stepper_free(&decoder->stepper);
    singa_release(decoder->inputs);
    singa_release(decoder->logits);
    free(decoder->window);
    free(decoder);
}

void singa_decoder_reset(singa_decoder *decoder)
{
    if (decoder)
        decoder->length = 0;
}

static void run(singa_scope *scope, singa_decoder *decoder, int64_t token, int64_t position)
{
    int64_t inputs[INPUTS] = {[TOKEN] = token, [POSITION] = position};
    singa_write(scope, decoder->inputs, inputs, sizeof inputs);
    singa_replay(scope, decoder->plan);
}

/* Sliding the window moves every position, so all that stays must run again. Dropping half at once
 * keeps that to one more step a token, and a long prompt runs only the window in which it ends. */
static void feed_window(singa_scope *scope, singa_decoder *decoder, const int64_t *tokens,
                        size_t count)
{
    int64_t context = decoder->stepper.context;
    int64_t done = decoder->length;
    for (size_t index = 0; index < count; index++) {
        if (decoder->length == context) {
            decoder->length = context / 2;
            memmove(decoder->window, decoder->window + context - decoder->length,
                    decoder->length * sizeof *decoder->window);
            done = 0;
        }
        decoder->window[decoder->length++] = tokens[index];
    }
    for (; done < decoder->length; done++)
        run(scope, decoder, decoder->window[done], done);
}

static bool check_tokens(singa_scope *scope, const singa_decoder *decoder, const int64_t *tokens,
                         size_t count)
{
    if (count == 0 && decoder->length == 0)
        singa_fail(scope, SINGA_ERROR_STATE, "the decoder has no token to continue; feed it one");
    if (count > 0)
        present(scope, tokens, "array of tokens");
    for (size_t index = 0; index < count && !failed(scope); index++)
        if (tokens[index] < 0 || tokens[index] >= decoder->stepper.tokens)
            singa_fail(scope, SINGA_ERROR_ARGUMENT,
                       "token %zu is %" PRId64 ", but the model knows only 0 to %" PRId64, index,
                       tokens[index], decoder->stepper.tokens - 1);
    return !failed(scope);
}

singa_tensor *singa_decoder_feed(singa_scope *scope, singa_decoder *decoder, const int64_t *tokens,
                                 size_t count)
{
    if (!present(scope, decoder, "decoder") || !check_tokens(scope, decoder, tokens, count))
        return NULL;
    if (decoder->window)
        feed_window(scope, decoder, tokens, count);
    else
        for (size_t index = 0; index < count; index++)
            run(scope, decoder, tokens[index], decoder->length++);
    if (!failed(scope))
        return decoder->logits;
    /* The memories may hold only some of the tokens. */
    singa_decoder_reset(decoder);
    return NULL;
}
