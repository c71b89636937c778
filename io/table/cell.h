/* What one cell says: a number as people write it, a missing value, a date or a name. */
#ifndef SINGA_IO_TABLE_CELL_H
#define SINGA_IO_TABLE_CELL_H

#include "number.h"
#include "span.h"

typedef struct number_style {
    char decimal_mark;
    bool has_groups; /* the other of '.' and ',' may stand between thousands */
} number_style;

/* Also takes thousands separators, currency and percent signs, brackets or a Unicode minus for
 * the sign, full-width digits, "inf", and true and false as 1 and 0. */
bool cell_read_dressed(text_span cell, number_style style, double *value);

static inline bool cell_read_number(text_span cell, number_style style, double *value)
{
    const char *end = cell.text + cell.length;
    return scan_number(cell.text, end, style.decimal_mark, value) == end ||
           cell_read_dressed(cell, style, value);
}

/* With either decimal mark. */
bool cell_is_number(text_span cell);
bool cell_is_date(text_span cell);
bool is_whole_number(double value);

/* Among numbers, more words mean "no value" than among names, where "none" is as good as any. */
bool cell_lacks_name(text_span cell);
bool cell_lacks_number(text_span cell);

/* One spelling for the name of a category or class: 1 for 1.0, true for TRUE. It may lie in `room`.
 * A code with leading zeros stays as it is. */
typedef struct name_room {
    char text[32];
} name_room;
text_span cell_canonical(text_span cell, number_style style, name_room *room);

#endif
