/* What one cell says: a number as people write it, a missing value, a date or a name. */
#include "cell.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* No number with signs and separators is longer. */
enum { DRESSED_BYTES = 96 };

/* Up to here a double holds every whole number. */
#define WHOLE_LIMIT 0x1p53

static const char *const truths[] = {"true", NULL};
static const char *const falsehoods[] = {"false", NULL};
static const char *const minuses[] = {"-", "\u2212", "\u2013", NULL};
static const char *const pluses[] = {"+", NULL};
static const char *const percents[] = {"%", NULL};
static const char *const currencies[] = {"US$", "R$", "$",   "€",   "£",   "¥",   "₹",  "₩",
                                         "₽", "zł", "USD", "EUR", "GBP", "CHF", "kr", NULL};
static const char *const separators[] = {" ", "\u00A0", "\u202F", "\u2009", "'", "\u2019", NULL};

static size_t drop_digits(text_span *rest)
{
    size_t count = 0;
    while (count < rest->length && is_digit(rest->text[count]))
        count++;
    *rest = (text_span){rest->text + count, rest->length - count};
    return count;
}

static bool drop_around(text_span *cell, const char *before, const char *after)
{
    text_span inside = *cell;
    if (!span_drop_prefix(&inside, (const char *const[]){before, NULL}) ||
        !span_drop_suffix(&inside, (const char *const[]){after, NULL}))
        return false;
    *cell = span_trim(inside);
    return true;
}

static bool drop_at_an_end(text_span *cell, const char *const *words)
{
    if (cell->length == 0)
        return false;
    bool dropped = (!is_digit(cell->text[0]) && span_drop_prefix(cell, words)) ||
                   (!is_digit(cell->text[cell->length - 1]) && span_drop_suffix(cell, words));
    *cell = span_trim(*cell);
    return dropped;
}

/* Copies the digits before the decimal mark. Groups have three, or two before the last as in India.
 * Returns where the copy ends, or NULL if the groups are wrong. */
static char *copy_groups(text_span *rest, number_style style, char *to)
{
    const char *const other_mark[] = {style.decimal_mark == '.' ? "," : ".", NULL};
    const char *group = rest->text;
    size_t length = drop_digits(rest);
    bool may_go_on = length >= 1 && length <= 3 && *group != '0';
    bool may_end = true;
    to = mempcpy(to, group, length);
    while (span_drop_prefix(rest, separators) ||
           (style.has_groups && span_drop_prefix(rest, other_mark))) {
        if (!may_go_on)
            return NULL;
        group = rest->text;
        length = drop_digits(rest);
        may_end = length == 3;
        may_go_on = may_end || (length == 2 && group[-1] == ',');
        to = mempcpy(to, group, length);
    }
    return may_end ? to : NULL;
}

static bool read_unsigned(text_span cell, number_style style, bool is_percent, double *value)
{
    static const char *const infinities[] = {"inf", "infinity", "∞", NULL};
    *value = INFINITY;
    if (span_is_word(cell, infinities))
        return true;
    if (cell.length == 0 || (!is_digit(*cell.text) && *cell.text != style.decimal_mark))
        return false;
    char plain[DRESSED_BYTES + sizeof "e-2"];
    char *end = copy_groups(&cell, style, plain);
    if (!end)
        return false;
    while (cell.length > 0) {
        if (span_drop_prefix(&cell, minuses)) {
            *end++ = '-';
        } else {
            *end++ = *cell.text++;
            cell.length--;
        }
    }
    /* Dividing by 100 would round twice. */
    if (is_percent)
        end = stpcpy(end, "e-2");
    return scan_number(plain, end, style.decimal_mark, value) == end;
}

/* East Asian keyboards type ASCII's signs as U+FF01 to U+FF5E. */
static text_span narrow(text_span cell, char *room)
{
    enum { WIDE_BYTES = 3 };
    const unsigned char *from = (const unsigned char *)cell.text;
    size_t length = 0;
    for (size_t index = 0; index < cell.length; index++) {
        int ascii = 0;
        if (from[index] == 0xEF && index + WIDE_BYTES <= cell.length)
            ascii = ' ' + (from[index + 1] - 0xBC) * 64 + (from[index + 2] - 0x80);
        bool is_wide = ascii > ' ' && ascii <= '~';
        room[length++] = (char)(is_wide ? ascii : from[index]);
        index += is_wide ? WIDE_BYTES - 1 : 0;
    }
    return (text_span){room, length};
}

bool cell_read_dressed(text_span cell, number_style style, double *value)
{
    static const char *const apostrophes[] = {"'", NULL};
    *value = span_is_word(cell, truths);
    if (*value == 1 || span_is_word(cell, falsehoods))
        return true;
    if (cell.length > DRESSED_BYTES)
        return false;
    char room[DRESSED_BYTES];
    cell = narrow(cell, room);
    /* Two ways to keep a spreadsheet from reformatting a number. */
    if (!drop_around(&cell, "=\"", "\""))
        span_drop_prefix(&cell, apostrophes);

    bool has_unit = drop_at_an_end(&cell, currencies);
    bool is_negative = drop_around(&cell, "(", ")") || drop_at_an_end(&cell, minuses);
    if (!is_negative)
        span_drop_prefix(&cell, pluses);
    bool is_percent =
        !has_unit && !drop_at_an_end(&cell, currencies) && drop_at_an_end(&cell, percents);
    if (!read_unsigned(cell, style, is_percent, value))
        return false;
    *value = is_negative ? -*value : *value;
    return true;
}

bool cell_is_number(text_span cell)
{
    double value;
    return cell_read_number(cell, (number_style){'.', true}, &value) ||
           cell_read_number(cell, (number_style){',', true}, &value);
}

/* It starts like 2024-01-31, 1/2/24, 31.01.24, 31-Jan-24 or 9:30, and unlike the version 1.2.3. */
bool cell_is_date(text_span cell)
{
    static const char *const joints[] = {"-", "/", ".", ":", " ", NULL};
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun", "jul",
                                         "aug", "sep", "oct", "nov", "dec", NULL};
    size_t first = drop_digits(&cell);
    if (first == 0 || first == 3 || first > 4 || !span_drop_prefix(&cell, joints))
        return false;
    char joint = cell.text[-1];
    if (cell.length > 3 && span_is_word((text_span){cell.text, 3}, months))
        return true;
    size_t second = drop_digits(&cell);
    if (joint == ':')
        return second == 2;
    if (second == 0 || second > 2 || joint == ' ' || !span_drop_prefix(&cell, joints))
        return false;
    size_t third = drop_digits(&cell);
    return first == 4 ? third > 0 : third == 4 || (third == 2 && (second == 2 || joint == '/'));
}

bool is_whole_number(double value)
{
    return fabs(value) < WHOLE_LIMIT && value == (double)(int64_t)value;
}

bool cell_lacks_name(text_span cell)
{
    /* The case counts, for Na is sodium and Nan a river. */
    static const char *const words[] = {"N/A",  "n/a",  "NA",   "NaN", "nan", "NULL",
                                        "null", "#N/A", "<NA>", "\\N", "?",   NULL};
    span_drop_prefix(&cell, words);
    return cell.length == 0;
}

bool cell_lacks_number(text_span cell)
{
    static const char *const words[] = {"na", "n/a", "n.a.",   "nan",    "-nan",    "null", "none",
                                        "-",  "--",  "\u2013", "\u2014", "missing", ".",    NULL};
    return cell_lacks_name(cell) || span_is_word(cell, words);
}

text_span cell_canonical(text_span cell, number_style style, name_room *room)
{
    if (span_is_word(cell, truths) || span_is_word(cell, falsehoods))
        return span_of(span_is_word(cell, truths) ? *truths : *falsehoods);
    const char *end = cell.text + cell.length;
    double value;
    if (cell.length >= sizeof room->text ||
        (cell.length > 1 && cell.text[0] == '0' && is_digit(cell.text[1])) ||
        !cell_read_number(cell, style, &value))
        return cell;
    /* "5%", "$5" and "(5)" are names of their own, and "1E5" is more likely a code. */
    for (const char *at = cell.text; at < end; at++)
        if (!is_digit(*at) && !strchr("+-.,\u2212", *at))
            return cell;
    if (is_whole_number(value)) {
        snprintf(room->text, sizeof room->text, "%" PRId64, (int64_t)value);
        return span_of(room->text);
    }
    const char *mark = memchr(cell.text, style.decimal_mark, cell.length);
    while (mark && end[-1] == '0')
        end--;
    memcpy(room->text, cell.text, end - cell.text);
    if (mark)
        room->text[mark - cell.text] = '.';
    return (text_span){room->text, end - cell.text};
}
