/* Numbers as decimal text, many times as fast as printf and the same in every locale. Each function
 * returns the end of what it wrote, and may touch all of NUMBER_ROOM. */
#ifndef SINGA_IO_SPARSE_DIGITS_H
#define SINGA_IO_SPARSE_DIGITS_H

#include <float.h>
#include <stdbool.h>
#include <stdint.h>

enum { NUMBER_ROOM = 32, SCIENTIFIC_DIGITS = 12 };

typedef struct decimal_powers {
    double of[2 * DBL_MAX_10_EXP + 1]; /* from 10^-DBL_MAX_10_EXP on */
} decimal_powers;
void powers_fill(decimal_powers *powers);

char *write_whole(char *to, uint64_t number);

/* As %e does with 9 to SCIENTIFIC_DIGITS digits in all, but "0" for zero. Within a thousandth of a
 * unit from a tie, the last digit may round the other way. The value must be finite. */
char *write_scientific(char *to, double value, int digits, const decimal_powers *powers);

/* In digits that read back to the same double or, with `is_single`, the same float. */
char *write_exact(char *to, double value, bool is_single, const decimal_powers *powers);

#endif
