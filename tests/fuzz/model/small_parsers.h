/* The parsers of the target "small_parsers". Each returns whether it accepted the input. */
#ifndef SINGA_TESTS_FUZZ_SMALL_PARSERS_H
#define SINGA_TESTS_FUZZ_SMALL_PARSERS_H

#include "../fuzz.h"

typedef struct small_parser {
    bool (*run)(singa_scope *scope, blob input);
    const char *seed;
    blob (*make_seed)(void); /* instead, for one that is not text */
} small_parser;

extern const small_parser arguments_parser, json_parser;
extern const small_parser backend_parser, cgroup_parser, elf_parser, threads_parser;
extern const small_parser kernel_cache_parser, tune_cache_parser;

#endif
