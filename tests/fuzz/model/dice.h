/* The random choices of the mutators. */
#ifndef SINGA_TESTS_FUZZ_DICE_H
#define SINGA_TESTS_FUZZ_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void dice_seed(unsigned seed);
/* 0 if the bound is. */
size_t below(size_t bound);
bool one_in(size_t times);
#define ONE_OF(table) ((table)[below(sizeof(table) / sizeof((table)[0]))])

/* Mostly small, and otherwise at the edge of some type. */
int64_t random_integer(void);
double random_real(void);

#endif
