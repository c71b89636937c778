/* Decimal numbers in text: correctly rounded, and the same in every locale. */
#ifndef SINGA_IO_TABLE_NUMBER_H
#define SINGA_IO_TABLE_NUMBER_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Reads the number that starts at `text`, such as 12, -.5, +3. or 1e-7, and nothing from `end` on.
 * Returns where it stops, or NULL if none starts there: spaces, "nan" and "inf" are for the caller.
 * A number too large for a double becomes an infinity. */
const char *scan_number(const char *text, const char *end, char decimal_mark, double *value);

/* ---- Eight characters at a time. The first is a word's lowest byte. ---- */

enum { WORD_BYTES = sizeof(uint64_t) };
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (unsigned char)(byte))

static inline uint64_t load_word(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return le64toh(word);
}

/* Of characters from which '0' has been taken by exclusive or. */
static inline bool are_digits(uint64_t word)
{
    return ((word | (word + EACH_BYTE(0x80 - 10))) & EACH_BYTE(0x80)) == 0;
}

/* Joins digits into pairs, fours and the whole. */
static inline uint64_t value_of_digits(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFu;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFu;
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

/* Reads all of a number that has up to eight digits and marks after any minus, or returns false.
 * Signs and lengths vary at random in data, so no branch depends on them. The text must be followed
 * by WORD_BYTES that may be read. */
static inline bool read_short_number(const char *text, size_t length, char decimal_mark,
                                     double *value)
{
    /* By the sign, and by the mark's place in the word. */
    static const double divisors[2][WORD_BYTES] = {
        {1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1},
        {-1e7, -1e6, -1e5, -1e4, -1e3, -1e2, -1e1, -1},
    };
    bool is_negative = *text == '-';
    length -= is_negative;
    if (length - 1 >= WORD_BYTES)
        return false;
    /* The shift puts zeros before the number, and drops what follows it. */
    uint64_t word = (load_word(text + is_negative) ^ EACH_BYTE('0')) << 8 * (WORD_BYTES - length);
    if (are_digits(word)) {
        *value = (double)(int64_t)value_of_digits(word) * divisors[is_negative][WORD_BYTES - 1];
        return true;
    }
    uint64_t others = word ^ EACH_BYTE(decimal_mark ^ '0');
    uint64_t marks = (others - EACH_BYTE(1)) & ~others & EACH_BYTE(0x80);
    if (marks == 0 || length == 1)
        return false;
    /* The digits before the first mark move over it. */
    uint64_t moving = marks ^ (marks - 1);
    word = (word & ~moving) | (word << 8 & moving);
    int place = __builtin_ctzll(marks) / 8;
    *value = (double)(int64_t)value_of_digits(word) / divisors[is_negative][place];
    return are_digits(word);
}

#endif
