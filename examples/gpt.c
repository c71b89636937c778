/* A small character-level GPT trains on a text file, and then continues a prompt.
 *
 *     ./gpt book.txt 2000 'Once upon' */
#include <singa/singa.h>
#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 256, CONTEXT = 32, WIDTH = 32, HEADS = 2, LENGTH = 100 };

static singa_module *create_gpt(singa_scope *scope)
{
    singa_transformer_options block = SINGA_TRANSFORMER_DEFAULTS;
    block.causal = true;
    /* clang-format off */
    return singa_sequential(scope,
        singa_embedding_layer(scope, BYTES, WIDTH, -1),
        singa_position_layer(scope, CONTEXT, WIDTH),
        singa_transformer_layer(scope, WIDTH, HEADS, &block),
        singa_transformer_layer(scope, WIDTH, HEADS, &block),
        singa_layer_norm_layer(scope, WIDTH, 1e-5),
        singa_linear_layer(scope, WIDTH, BYTES, true));
    /* clang-format on */
}

static void train(singa_scope *scope, singa_module *gpt, const char *path, int64_t steps)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.context = CONTEXT;
    singa_dataset *text = singa_dataset_open(scope, path, &options);

    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.rate = 1e-2;
    recipe.schedule = "cosine";
    recipe.batch_size = 8;
    recipe.steps = steps;
    singa_trainer *trainer = singa_trainer_create(scope, gpt, &recipe);
    const singa_trainer_report *report = singa_fit(scope, trainer, text, NULL, NULL);
    if (report && report->test)
        printf("test loss %.3f\n", report->test->loss);
    singa_trainer_destroy(trainer);
    singa_dataset_close(text);
}

static bool print_byte(void *file, int64_t token)
{
    return fputc((int)token, file) != EOF;
}

/* The decoder keeps the keys and values of earlier bytes, so each new one costs one position. */
static void generate(singa_scope *scope, const singa_module *gpt, const char *prompt)
{
    singa_decoder *decoder = singa_decoder_create(scope, gpt, CONTEXT);
    for (; *prompt; prompt++) {
        int64_t token = (unsigned char)*prompt;
        if (singa_decoder_feed(scope, decoder, &token, 1))
            print_byte(stdout, token);
    }
    singa_sampling sampling = SINGA_SAMPLING_DEFAULTS;
    sampling.temperature = 0.5;
    if (singa_generate(scope, decoder, LENGTH, &sampling, print_byte, stdout) == SINGA_OK)
        putchar('\n');
    singa_decoder_destroy(decoder);
}

int main(int argc, char **argv)
{
    int64_t steps = argc == 4 ? strtoll(argv[2], NULL, 10) : 0;
    if (steps < 1) {
        fprintf(stderr, "usage: %s TEXT_FILE STEPS PROMPT\n", argv[0]);
        return 2;
    }
    singa_scope *scope = singa_scope_create(NULL);
    singa_module *gpt = create_gpt(scope);
    train(scope, gpt, argv[1], steps);
    generate(scope, gpt, argv[3]);
    singa_module_destroy(gpt);

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
