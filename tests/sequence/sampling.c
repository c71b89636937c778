/* Generation from a model whose logits are a table, with one row for each last token. */
#include "../model/fixture.h"

#include <math.h>
#include <singa/sequence.h>
#include <string.h>

enum { TOKENS = 4, DRAWS = 2000 };

static const float shares[TOKENS] = {0.2F, 0.1F, 0.4F, 0.3F};

struct text {
    int64_t tokens[DRAWS];
    int64_t count;
    int64_t limit;
};

static bool append(void *user, int64_t token)
{
    struct text *text = user;
    text->tokens[text->count++] = token;
    return text->count != text->limit;
}

/* After the token t, the token (j + shift * t) mod TOKENS has the probability shares[j]. */
static singa_module *table_model(int shift)
{
    float logits[TOKENS][TOKENS];
    for (int last = 0; last < TOKENS; last++)
        for (int next = 0; next < TOKENS; next++)
            logits[last][(next + shift * last) % TOKENS] = 100 + logf(shares[next]);
    singa_module *model = singa_embedding_layer(scope, TOKENS, TOKENS, -1);
    singa_write(scope, singa_module_tensor(model, "weight"), logits, sizeof logits);
    return model;
}

static void generate(int shift, singa_sampling sampling, int64_t count, struct text *text)
{
    singa_module *model = table_model(shift);
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    singa_decoder_feed(scope, decoder, (int64_t[]){1}, 1);
    singa_generate(scope, decoder, count, &sampling, append, text);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

static void check_frequencies(double temperature, int64_t top_k, const double weights[TOKENS])
{
    struct text text = {0};
    generate(0, (singa_sampling){sizeof(singa_sampling), temperature, top_k, tap_random()}, DRAWS,
             &text);
    CHECK_EQUAL(text.count, DRAWS);
    double total = weights[0] + weights[1] + weights[2] + weights[3];
    for (int token = 0; token < TOKENS; token++) {
        double seen = 0;
        for (int index = 0; index < DRAWS; index++)
            seen += text.tokens[index] == token;
        double share = weights[token] / total;
        CHECK_NEAR(seen, DRAWS * share, 5 * sqrt(DRAWS * share * (1 - share)));
    }
}

static void frequencies_follow_temperature_and_top_k(void)
{
    check_frequencies(1, 0, (double[]){2, 1, 4, 3});
    check_frequencies(0.5, 100, (double[]){4, 1, 16, 9});
    check_frequencies(1, 2, (double[]){0, 0, 4, 3});
}

static void greedy_choices_are_fed_back(void)
{
    static const singa_sampling greedy[] = {{sizeof(singa_sampling), 0, 0, 0},
                                            {sizeof(singa_sampling), 1e-30, 0, 0},
                                            {sizeof(singa_sampling), 5, 1, 0}};
    for (size_t index = 0; index < COUNT_OF(greedy); index++) {
        struct text text = {.limit = 4};
        generate(2, greedy[index], 100, &text);
        CHECK_EQUAL(text.count, 4);
        CHECK(memcmp(text.tokens, (int64_t[]){0, 2, 2, 2}, 4 * sizeof(int64_t)) == 0);
    }
}

static void the_seed_alone_decides_the_text(void)
{
    static struct text texts[3];
    singa_sampling sampling = SINGA_SAMPLING_DEFAULTS;
    for (int run = 0; run < 3; run++) {
        singa_seed(scope, run);
        sampling.seed = run / 2;
        generate(1, sampling, 50, &texts[run]);
    }
    CHECK(memcmp(texts[0].tokens, texts[1].tokens, sizeof texts[0].tokens) == 0);
    CHECK(memcmp(texts[0].tokens, texts[2].tokens, sizeof texts[0].tokens) != 0);
}

static bool check_memory(void *user, int64_t token)
{
    (void)token;
    int64_t *first = user;
    int64_t bytes = singa_scope_statistic(scope, SINGA_BYTES_IN_USE);
    *first = *first ? *first : bytes;
    return CHECK_EQUAL(bytes, *first);
}

static void the_scope_keeps_its_stream_and_its_size(void)
{
    singa_module *model = table_model(1);
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    singa_decoder_feed(scope, decoder, (int64_t[]){1}, 1);
    singa_tensor *before = singa_clone(scope, singa_random_state(scope));
    int64_t bytes = 0;
    singa_generate(scope, decoder, 50, NULL, check_memory, &bytes);
    CHECK(bytes > 0);
    CHECK(same_bits(before, singa_random_state(scope)));
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

static void bad_input_is_named(void)
{
    struct text text = {0};
    generate(0, (singa_sampling){sizeof(singa_sampling), NAN, 0, 0}, 1, &text);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "temperature");
    generate(0, (singa_sampling){sizeof(singa_sampling), 1, -1, 0}, 1, &text);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "top_k is -1");

    singa_module *model = table_model(0);
    singa_init_constant(scope, singa_module_tensor(model, "weight"), NAN);
    singa_decoder *decoder = singa_decoder_create(scope, model, 0);
    singa_generate(scope, decoder, 1, NULL, append, &text);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "no token to continue");
    singa_decoder_feed(scope, decoder, (int64_t[]){1}, 1);
    singa_generate(scope, decoder, 1, NULL, append, &text);
    CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "not finite");
    CHECK_EQUAL(text.count, 0);
    singa_decoder_destroy(decoder);
    singa_module_destroy(model);
}

int main(void)
{
    TEST(frequencies_follow_temperature_and_top_k);
    TEST(greedy_choices_are_fed_back);
    TEST(the_seed_alone_decides_the_text);
    TEST(the_scope_keeps_its_stream_and_its_size);
    TEST(bad_input_is_named);
    return tap_finish();
}
