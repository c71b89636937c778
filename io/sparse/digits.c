/* Numbers as decimal text. */
#include "digits.h"
#include "table/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXPONENT_BIAS = DBL_MAX_EXP - 1 };

void powers_fill(decimal_powers *powers)
{
    for (int exponent = -DBL_MAX_10_EXP; exponent <= DBL_MAX_10_EXP; exponent++)
        powers->of[exponent + DBL_MAX_10_EXP] = pow(10, exponent);
}

/* With zeros in front, up to `least` digits. */
static char *write_padded(char *to, uint64_t number, int least)
{
    char digits[NUMBER_ROOM];
    int count = 0;
    for (; number > 0 || count < least; number /= 10)
        digits[count++] = (char)('0' + number % 10);
    while (count > 0)
        *to++ = digits[--count];
    return to;
}

char *write_whole(char *to, uint64_t number)
{
    return write_padded(to, number, 1);
}

/* Splits two numbers below 10,000 into pairs and then digits, all at once. The products and shifts
 * divide by 100 and by 10. */
static inline uint64_t eight_digits(uint64_t first, uint64_t second)
{
    uint64_t fours = first | second << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007Fu;
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000Fu;
    return htole64((tens | (pairs - 10 * tens) << 8) + EACH_BYTE('0'));
}

/* Of a normal number. log10(2) is 78913 / 2^18 closely enough, and leaves it at most one short. */
static inline int decimal_exponent(double size, const double *power_of_ten)
{
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    int exponent = (((int)(bits >> (DBL_MANT_DIG - 1)) - EXPONENT_BIAS) * 78913) >> 18;
    return exponent + (size >= power_of_ten[exponent + 1]);
}

char *write_scientific(char *to, double value, int digits, const decimal_powers *powers)
{
    /* The power that would scale the least numbers is no double, so they take two steps. */
    enum { LEAST_EXPONENT = -280, FIRST_STEP = 100 };
    const double *power_of_ten = powers->of + DBL_MAX_10_EXP;
    double size = fabs(value);
    int lift = 0;
    if (size < power_of_ten[LEAST_EXPONENT]) {
        if (size == 0) {
            *to = '0';
            return to + 1;
        }
        lift = FIRST_STEP;
        size *= power_of_ten[lift];
    }
    int exponent = decimal_exponent(size, power_of_ten);
    double scaled = size * power_of_ten[digits - 1 - exponent] + 0.5;
    if (scaled >= power_of_ten[digits]) {
        scaled = power_of_ten[digits - 1];
        exponent++;
    }
    uint64_t all = (int64_t)scaled * (int64_t)power_of_ten[SCIENTIFIC_DIGITS - digits];
    uint64_t leading = all / 10000;
    uint64_t front = eight_digits(leading / 10000, leading % 10000);
    exponent -= lift;
    uint64_t back = eight_digits(all % 10000, abs(exponent));

    *to = '-';
    to += value < 0;
    memcpy(to + 1, &front, sizeof front);
    memcpy(to + 1 + sizeof front, &back, sizeof back);
    to[0] = (char)front;
    to[1] = '.';
    to += 1 + digits;
    *to++ = 'e';
    *to++ = exponent < 0 ? '-' : '+';
    int length = abs(exponent) < 100 ? 2 : 3;
    back >>= 8 * (WORD_BYTES - length);
    memcpy(to, &back, sizeof(uint32_t));
    return to + length;
}

/* printf's digits, with a point for whatever the locale puts after the first. */
static char *write_all_digits(char *to, double size)
{
    char text[2 * NUMBER_ROOM];
    snprintf(text, sizeof text, "%.*e", DBL_DECIMAL_DIG - 1, size);
    *to++ = text[0];
    *to++ = '.';
    return stpcpy(to, strrchr(text, 'e') - (DBL_DECIMAL_DIG - 1));
}

char *write_exact(char *to, double value, bool is_single, const decimal_powers *powers)
{
    const double *power_of_ten = powers->of + DBL_MAX_10_EXP;
    double size = fabs(value);
    *to = '-';
    to += signbit(value) != 0;
    /* Most data has few decimals. Both operands are exact, so a reader gets this very quotient. */
    for (int places = 0; places <= DBL_DIG && size * power_of_ten[places] < 1e15; places++) {
        uint64_t digits = (uint64_t)(size * power_of_ten[places] + 0.5);
        double back = (double)digits / power_of_ten[places];
        if ((is_single ? (float)back : back) != size)
            continue;
        uint64_t one = (uint64_t)power_of_ten[places];
        to = write_whole(to, digits / one);
        *to = '.';
        return places > 0 ? write_padded(to + 1, digits % one, places) : to;
    }
    return is_single ? write_scientific(to, size, FLT_DECIMAL_DIG, powers)
                     : write_all_digits(to, size);
}
