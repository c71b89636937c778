/* All that reaches standard output and standard error, made safe for a terminal on its way. */
#ifndef SINGA_CLI_PRINT_H
#define SINGA_CLI_PRINT_H

#include "text.h"

#include <jansson.h>

/* Of the JSON results and of a run's files. It grows when a key or a column changes meaning. */
enum { FORMAT_VERSION = 1 };

/* While muted, lines and statuses are dropped. */
void print_mute(bool muted);

/* A line of the result, on standard output. */
void print_result(const char *format, ...) SINGA_PRINTF(1);
/* Flushes standard output. Returns 0, or the errno of the first failure, now or earlier. */
int print_flush(void);

/* A line on standard error. */
void print_note(const char *format, ...) SINGA_PRINTF(1);
/* From now on the library's messages up to that level become notes. */
void print_library_messages(singa_log_level most);
/* Replaces the terminal's last line, which the next note or status wipes. "" only wipes it. */
void print_status(const char *text);

/* Columns that line up. A heading that starts with '>' has its column aligned to the right. */
enum { MAX_COLUMNS = 8 };
typedef struct text_table {
    const char *headings[MAX_COLUMNS];
    char **cells;
    size_t count;
} text_table;

/* Cells fill the rows from left to right. Printing frees them. */
void table_add(text_table *table, const char *format, ...) SINGA_PRINTF(2);
void table_print(text_table *table);

/* JSON for any bytes, and for any number: NULL, NaN and infinities become null. */
json_t *json_text(const char *text);
json_t *json_number(double number);
/* These take over `value`. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);
void print_json(json_t *value);

#endif
