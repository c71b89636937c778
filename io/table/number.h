/* Decimal numbers in text: correctly rounded, and the same in every locale. */
#ifndef SINGA_IO_TABLE_NUMBER_H
#define SINGA_IO_TABLE_NUMBER_H

#include <stdbool.h>

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Reads the number that starts at `text`, such as 12, -.5, +3. or 1e-7, and nothing from `end` on.
 * Returns where it stops, or NULL if none starts there: spaces, "nan" and "inf" are for the caller.
 * A number too large for a double becomes an infinity. */
const char *scan_number(const char *text, const char *end, char decimal_mark, double *value);

#endif
