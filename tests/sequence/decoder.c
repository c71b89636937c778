/* Decoding one position at a time gives what a pass over the whole window gives. */
#include "../model/fixture.h"

#include <singa/sequence.h>
#include <stdio.h>

enum { TOKENS = 7, CONTEXT = 6, TEXT = 4 * CONTEXT };

#define POSITIONS "{'type': 'position', 'context': 6, 'width': 4}"
#define BLOCK "{'type': 'transformer', 'width': 4, 'heads': 2, 'causal': true, 'dropout': 0.5}"
#define ATTENTION "{'type': 'multihead', 'width': 4, 'heads': 2, 'causal': true}"
#define RECURRENT(type) "{'type': '" type "', 'inputs': 4, 'hidden': 4, 'depth': 2}"

/* The layers stand between an embedding and a head, and write ' for ". */
static singa_module *language_model(const char *layers)
{
    char text[2048];
    snprintf(text, sizeof text,
             "{'type': 'sequential', 'layers': [{'type': 'embedding', 'tokens': 7, 'width': 4}, %s,"
             " {'type': 'linear', 'inputs': 4, 'outputs': 7}]}",
             layers);
    for (char *letter = text; *letter; letter++)
        if (*letter == '\'')
            *letter = '"';
    return singa_module_parse(scope, text, NULL);
}

static void draw_text(int64_t text[TEXT])
{
    for (int index = 0; index < TEXT; index++)
        text[index] = tap_random_between(0, TOKENS - 1);
}

static struct values last_logits(const singa_module *model, const int64_t *tokens, int64_t count)
{
    singa_tensor *x = singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1, count), tokens);
    return values_of(singa_select(scope, singa_predict(scope, model, x), 1, -1));
}

/* Where the window starts once so many tokens are in: it moves by half a context when full. */
static int64_t window_start(int64_t count)
{
    return count <= CONTEXT ? 0 : ((count - CONTEXT - 1) / (CONTEXT / 2) + 1) * (CONTEXT / 2);
}

static void check_decoding(const char *layers, bool forgets)
{
    singa_module *model = language_model(layers);
    singa_decoder *decoder = singa_decoder_create(scope, model, CONTEXT);
    static const int64_t longest_pieces[] = {1, 4, TEXT};
    for (size_t round = 0; round < COUNT_OF(longest_pieces) && CHECK_OK(scope); round++) {
        int64_t text[TEXT];
        draw_text(text);
        singa_decoder_reset(decoder);
        for (int64_t fed = 0; fed < TEXT;) {
            int64_t piece = tap_random_between(1, longest_pieces[round]);
            piece = piece < TEXT - fed ? piece : TEXT - fed;
            singa_tensor *logits = singa_decoder_feed(scope, decoder, text + fed, piece);
            fed += piece;
            int64_t start = forgets ? window_start(fed) : 0;
            struct values expected = last_logits(model, text + start, fed - start);
            if (!CHECK_VALUES(logits, &expected, 1e-4))
                tap_note("after %d tokens, through %s", (int)fed, layers);
        }
    }
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

static void attention_is_cached(void)
{
    check_decoding(POSITIONS ", " BLOCK ", " BLOCK, true);
    check_decoding(ATTENTION, true);
}

static void recurrent_state_is_carried_without_end(void)
{
    check_decoding(RECURRENT("lstm"), false);
    check_decoding(RECURRENT("gru") ", " RECURRENT("rnn"), false);
}

static void containers_and_mixed_models_decode(void)
{
    check_decoding(POSITIONS ", {'type': 'residual', 'layers': [" ATTENTION ", {'type': 'relu'}, "
                             "{'type': 'dropout'}]}, " RECURRENT("lstm"),
                   true);
}

static void branches_decode(void)
{
    check_decoding("{'type': 'graph', 'layers': ["
                   "{'type': 'layer_norm', 'name': 'norm', 'features': 4}, " BLOCK ", "
                   "{'type': 'gelu', 'name': 'mixed'}, "
                   "{'type': 'concat', 'axis': -1, 'from': ['norm', 'mixed']}, "
                   "{'type': 'slice', 'axis': 2, 'step': 2}]}, "
                   "{'type': 'multiply', 'layers': [{'type': 'softmax'}, " ATTENTION "]}",
                   true);
}

static void tokens_allocate_nothing_and_write_no_weight(void)
{
    singa_module *model = language_model(POSITIONS ", " BLOCK ", " RECURRENT("lstm"));
    uint64_t versions = 0;
    for (size_t index = 0; singa_module_member(model, index).name; index++)
        versions += singa_tensor_version(singa_module_member(model, index).tensor);
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    int64_t text[TEXT];
    draw_text(text);
    singa_decoder_feed(scope, decoder, text, 1);

    int64_t allocations = singa_scope_statistic(scope, SINGA_ALLOCATIONS);
    int64_t kernels = singa_scope_statistic(scope, SINGA_KERNELS_PREPARED);
    for (int index = 0; index < TEXT; index++)
        singa_decoder_feed(scope, decoder, text + index, 1);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_ALLOCATIONS), allocations);
    CHECK_EQUAL(singa_scope_statistic(scope, SINGA_KERNELS_PREPARED), kernels);
    for (size_t index = 0; singa_module_member(model, index).name; index++)
        versions -= singa_tensor_version(singa_module_member(model, index).tensor);
    CHECK_EQUAL(versions, 0);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

static void a_layer_that_is_not_causal_is_named(void)
{
    static const char *const cases[][2] = {
        {"{'type': 'transformer', 'name': 'mix', 'width': 4, 'heads': 2}",
         "layer mix (transformer): generation needs causal layers, but \"causal\" is false"},
        {"{'type': 'residual', 'layers': [{'type': 'multihead', 'width': 4, 'heads': 1}]}",
         "layer 1.0 (multihead)"},
        {"{'type': 'gru', 'inputs': 4, 'hidden': 2, 'bidirectional': true}", "\"bidirectional\""},
        {"{'type': 'lstm', 'inputs': 4, 'hidden': 4, 'last_only': true}", "\"last_only\""},
        {"{'type': 'batch_norm', 'channels': 1}", "(batch_norm)"},
        {"{'type': 'softmax', 'axis': 1}", "\"axis\" is not the last"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        singa_module *model = language_model(cases[index][0]);
        CHECK(!singa_decoder_create(scope, model, CONTEXT));
        CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, cases[index][1]);
        singa_module_destroy(model);
    }
}

static void bad_input_is_named(void)
{
    singa_module *model = singa_linear_layer(scope, 2, 2, true);
    CHECK(!singa_decoder_create(scope, model, 0));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "no embedding");
    singa_module_destroy(model);

    model = language_model(ATTENTION);
    CHECK(!singa_decoder_create(scope, model, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "give a context");
    singa_module_info info = SINGA_MODULE_INFO_DEFAULTS;
    info.input_shape = SINGA_SHAPE(65537);
    singa_module_set_info(scope, model, &info);
    CHECK(!singa_decoder_create(scope, model, 0));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "is [65537], but a context over 65536");
    singa_module_destroy(model);

    model = language_model(POSITIONS);
    CHECK(!singa_decoder_create(scope, model, CONTEXT + 1));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be 0 to 6");
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    CHECK(!singa_decoder_feed(scope, decoder, NULL, 0));
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "no token to continue");
    CHECK(!singa_decoder_feed(scope, decoder, (int64_t[]){0, TOKENS}, 2));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "token 1 is 7, but the model knows only 0 to 6");
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

int main(void)
{
    TEST(attention_is_cached);
    TEST(recurrent_state_is_carried_without_end);
    TEST(containers_and_mixed_models_decode);
    TEST(branches_decode);
    TEST(tokens_allocate_nothing_and_write_no_weight);
    TEST(a_layer_that_is_not_causal_is_named);
    TEST(bad_input_is_named);
    return tap_finish();
}
