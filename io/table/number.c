/* Decimal numbers in text. Usual ones take one exact operation, and the C library gets the rest. */
#include "number.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD_DIGITS = 19,          /* so many always fit 64 bits */
    EXACT_POWER_OF_TEN = 22,   /* the greatest that a double holds */
    WORD_POWER_OF_FIVE = 27,   /* the greatest that 63 bits hold */
    DECIDING_DIGITS = 768,     /* no point halfway between two doubles has more */
    EXPONENT_CEILING = 1 << 30 /* far past any double, and far from overflow */
};

static const double powers_of_ten[EXACT_POWER_OF_TEN + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

static const uint64_t powers_of_five[WORD_POWER_OF_FIVE + 1] = {1,
                                                                5,
                                                                25,
                                                                125,
                                                                625,
                                                                3125,
                                                                15625,
                                                                78125,
                                                                390625,
                                                                1953125,
                                                                9765625,
                                                                48828125,
                                                                244140625,
                                                                1220703125,
                                                                6103515625,
                                                                30517578125,
                                                                152587890625,
                                                                762939453125,
                                                                3814697265625,
                                                                19073486328125,
                                                                95367431640625,
                                                                476837158203125,
                                                                2384185791015625,
                                                                11920928955078125,
                                                                59604644775390625,
                                                                298023223876953125,
                                                                1490116119384765625,
                                                                7450580596923828125};

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* digits * 10^exponent is digits * 5^exponent * 2^exponent, and only the conversion rounds. */
static double scale_in_integers(uint64_t digits, int exponent)
{
    uint64_t power = powers_of_five[abs(exponent)];
    if (exponent >= 0)
        return (double)((__uint128_t)digits * power) * power_of_two(exponent);
    /* The quotient gets 62 or 63 bits. Its last one records a remainder, which breaks a tie. */
    int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(power);
    __uint128_t dividend = (__uint128_t)digits << shift;
    uint64_t quotient = dividend / power;
    quotient |= (__uint128_t)quotient * power != dividend;
    return (double)(int64_t)quotient * power_of_two(exponent - shift);
}

/* strtod gets the digits without their mark, which leaves the locale nothing to decide. */
static double scale_in_library(const char *text, const char *end, int64_t exponent)
{
    char plain[DECIDING_DIGITS + 32] = "0";
    size_t length = 1;
    bool has_more = false;
    for (; text < end; text++) {
        if (!is_digit(*text) || (*text == '0' && length == 1))
            continue;
        if (length <= DECIDING_DIGITS) {
            plain[length++] = *text;
        } else {
            has_more |= *text != '0';
            exponent++;
        }
    }
    snprintf(plain + length, sizeof plain - length, "%de%" PRId64, has_more, exponent - 1);
    return strtod(plain, NULL);
}

static inline const char *scan_digits(const char *text, const char *end, uint64_t *digits)
{
    uint64_t sum = *digits;
    for (; text < end && is_digit(*text); text++)
        sum = sum * 10 + (*text - '0');
    *digits = sum;
    return text;
}

static const char *scan_words(const char *text, const char *end, uint64_t *digits)
{
    for (; end - text >= WORD_BYTES; text += WORD_BYTES) {
        uint64_t word = load_word(text) ^ EACH_BYTE('0');
        if (!are_digits(word))
            break;
        *digits = *digits * 100000000 + value_of_digits(word);
    }
    return text;
}

static const char *scan_exponent(const char *text, const char *end, int64_t *exponent)
{
    const char *at = text + 1;
    bool is_negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    if (at == end || !is_digit(*at))
        return text;
    int64_t size = 0;
    for (; at < end && is_digit(*at); at++)
        if (size < EXPONENT_CEILING)
            size = size * 10 + (*at - '0');
    *exponent += is_negative ? -size : size;
    return at;
}

/* Leading zeros take no room. */
static bool fits_a_word(const char *text, const char *end, int64_t count)
{
    for (; count > WORD_DIGITS && text < end && (*text == '0' || !is_digit(*text)); text++)
        count -= *text == '0';
    return count <= WORD_DIGITS;
}

const char *scan_number(const char *text, const char *end, char decimal_mark, double *value)
{
    if (text == end)
        return NULL;
    /* The sign is a coin toss in much data, so it is applied without a branch. */
    static const double signs[] = {1, -1};
    bool is_negative = *text == '-';
    const char *first = text + (is_negative | (*text == '+'));

    uint64_t digits = 0;
    int64_t exponent = 0;
    const char *last = scan_digits(first, end, &digits);
    int64_t count = last - first;
    if (last < end && *last == decimal_mark) {
        const char *fraction = last + 1;
        last = scan_digits(scan_words(fraction, end, &digits), end, &digits);
        exponent = fraction - last;
        count -= exponent;
    }
    if (count == 0)
        return NULL;
    bool has_exponent = last < end && (*last == 'e' || *last == 'E');
    const char *stop = has_exponent ? scan_exponent(last, end, &exponent) : last;

    double size;
    if (!fits_a_word(first, last, count) || llabs(exponent) > WORD_POWER_OF_FIVE)
        size = scale_in_library(first, last, exponent);
    else if (digits == 0 || (exponent == 0 && digits <= INT64_MAX))
        size = (double)(int64_t)digits;
    else if (digits >> DBL_MANT_DIG == 0 && exponent < 0 && exponent >= -EXACT_POWER_OF_TEN)
        size = (double)(int64_t)digits / powers_of_ten[-exponent];
    else
        size = scale_in_integers(digits, (int)exponent);
    *value = size * signs[is_negative];
    return stop;
}
