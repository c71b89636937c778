/* What a table's columns mean to a model. It is learnt from a file, or comes from a preparation. */
#ifndef SINGA_IO_TABLE_SCHEMA_H
#define SINGA_IO_TABLE_SCHEMA_H

#include "cell.h"
#include "table.h"

#include <singa/data.h>

enum {
    MOST_FOUND_CATEGORIES = 1000, /* a column with more is left out, unless it is asked for */
    MOST_CATEGORIES = 1 << 16,
    MOST_FOUND_CLASSES = 100, /* more whole numbers may as well be amounts */
    MOST_CLASSES = 1 << 20,
    MOST_INPUTS = 1 << 24
};

typedef enum column_type {
    COLUMN_IGNORED,
    COLUMN_NUMBER,
    COLUMN_CATEGORY,
    COLUMN_TARGET,
    COLUMN_CLASS,
    COLUMN_ANY_INPUT, /* these two last until the survey */
    COLUMN_ANY_LABEL
} column_type;

/* Why a column is ignored. */
typedef enum omission {
    OMITTED_AS_ASKED,
    OMITTED_IDENTIFIER,
    OMITTED_EMPTY,
    OMITTED_DATES,
    OMITTED_TEXT,
    OMISSION_COUNT
} omission;

typedef struct table_column {
    char *name;
    column_type type;
    omission reason;
    int64_t source;  /* its place in the file, or -1 if it is not read */
    bool is_guessed; /* its content chose its type */
    bool is_whole;   /* its classes are whole numbers, and nothing else may be one */
    bool is_known;   /* its scaling, categories or classes were given, and are not learnt */
    double mean;
    double deviation;
    int64_t missing;
    dictionary names; /* of its categories or classes, in the order in which they are served */
    int32_t *places;  /* among those, by the stored number, or -1; NULL if that is the place */
} table_column;

typedef struct table_schema {
    table_column *columns;
    int64_t count;
    table_column *label; /* or NULL */
    bool is_prepared;
    /* Of the file that it was learnt from; the style becomes that of the file being read. */
    const char *encoding;
    char delimiter;
    bool has_header;
    number_style style;
} table_schema;

static inline bool column_is_numeric(const table_column *column)
{
    return column->type == COLUMN_NUMBER || column->type == COLUMN_TARGET;
}

/* The values that it adds to a sample. */
static inline int64_t column_inputs(const table_column *column)
{
    return column->type == COLUMN_CATEGORY ? column->names.count : column->type == COLUMN_NUMBER;
}

/* A schema starts as zeros, and must be freed after an error too. */
void schema_free(table_schema *schema);

/* ---- schema.c ---- */

/* What the file's header may hold, by the options and any prepared schema. The caller frees the
 * hints' names. */
header_hints schema_hints(singa_scope *scope, const table_schema *schema,
                          const singa_dataset_options *options);
/* Gives each column of a prepared schema its place in the file, or makes an empty schema the file's
 * own, with the types that the options settle. */
void schema_bind(singa_scope *scope, table_schema *schema, const table_layout *layout,
                 const singa_dataset_options *options);

/* The place of the column with that name or number, which `option` asks for; negative after an
 * error. */
int64_t layout_column(singa_scope *scope, const table_layout *layout, text_span name,
                      const char *option);
/* Takes the first name off a list with commas. */
text_span next_listed(const char **list);

/* ---- survey.c ---- */

/* Settles the open types and the style of numbers by the first `row_limit` rows. `decimal_mark` may
 * be 0. Fails with SINGA_ERROR_FORMAT if those rows are in doubt, which more rows may resolve. */
void schema_survey(singa_scope *scope, table_schema *schema, const table_layout *layout,
                   char decimal_mark, int64_t row_limit);

/* ---- preparation.c ---- */

bool preparation_is_table(singa_scope *scope, const char *json);
void schema_from_preparation(singa_scope *scope, table_schema *schema, const char *json);
/* The caller frees it. */
char *schema_to_preparation(singa_scope *scope, const table_schema *schema);

/* "an identifier" and so on. */
extern const char *const omission_reasons[OMISSION_COUNT];

#endif
