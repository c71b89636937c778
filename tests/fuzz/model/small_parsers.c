/* Fuzzes parsers that are too small for a run of their own. An input's first byte chooses one. */
#include "small_parsers.h"
#include "budget.h"

#include <singa/functions.h>

#include <string.h>

enum { MOST_OPERANDS = 6 };

/* After the equation, each part is an operand, and each of its bytes the size of an axis. */
static bool run_einsum(singa_scope *scope, blob input)
{
    const char *equation = fuzz_text(fuzz_take_part(&input));
    singa_tensor *operands[MOST_OPERANDS];
    size_t count = 0;
    budget_begin(scope);
    while (input.size && count < MOST_OPERANDS) {
        blob sizes = fuzz_take_part(&input);
        singa_shape shape = SINGA_SCALAR_SHAPE;
        while (sizes.size && shape.rank < SINGA_MAX_RANK)
            shape.sizes[shape.rank++] = fuzz_take_byte(&sizes) % 4;
        operands[count++] = sample_tensor(scope, SINGA_FLOAT32, shape);
    }
    singa_tensor *result = singa_einsum(scope, equation, operands, count);
    budget_end(scope);
    return result;
}

static const small_parser einsum_parser = {
    .run = run_einsum,
    .seed = "...ij, jkk->i...k" FUZZ_SEPARATOR "1223" FUZZ_SEPARATOR "322",
};

static const small_parser *const parsers[] = {
    &einsum_parser,  &arguments_parser,    &backend_parser,    &cgroup_parser, &elf_parser,
    &threads_parser, &kernel_cache_parser, &tune_cache_parser, &json_parser,
};

static bool run(singa_scope *scope, blob input)
{
    size_t chosen = fuzz_take_byte(&input) % COUNT_OF(parsers);
    return parsers[chosen]->run(scope, input);
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    for (size_t index = 0; index < COUNT_OF(parsers); index++) {
        const small_parser *parser = parsers[index];
        blob own = parser->seed ? blob_of(parser->seed, strlen(parser->seed)) : parser->make_seed();
        add(concatenate(ARRAY(uint8_t, index), own));
    }
}

static const char *const words[] = {
    "...",    "->",    "abcdefghijkl", "111111",    "--",
    "--help", "-h",    "--threads=",   "--backend", "help",
    "plain",  "1e400", "none",         "max",       "9223372036854775807",
    "-1",     "0::/",  "2147483648",   NULL,
};

const fuzz_target small_parsers_target = {
    .name = "small_parsers",
    .run = run,
    .seed = seed,
    .words = words,
    .backend = "cpu",
    .longest = 512,
};
