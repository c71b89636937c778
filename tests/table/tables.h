/* What the tests of CSV files share: opening some text as a data set, and all that it serves. */
#ifndef SINGA_TESTS_TABLES_H
#define SINGA_TESTS_TABLES_H

#include "../io/files.h"
#include "../support/tap.h"
#include "../support/warnings.h"

#include <singa/csv.h>
#include <singa/data.h>

extern singa_scope *scope;

/* It lasts until the program ends. After an error it has no rows. */
typedef struct served {
    int64_t rows;
    int64_t inputs;
    float *samples;
    double *targets;
    const char *classes; /* with '|' after each */
    const char *preparation;
    double target_mean;
    double target_deviation;
    bool streamed;
} served;

#define OPTIONS(...) (&(singa_dataset_options){.size = sizeof(singa_dataset_options), __VA_ARGS__})
served serve_file(const char *path, const singa_dataset_options *options);
served serve(const char *text, const singa_dataset_options *options);
/* Bit for bit. */
bool served_alike(served a, served b);

blob text_blob(const char *text);
/* As printf does. The text lasts until the program ends. */
char *print(const char *format, ...) SINGA_PRINTF(1);
/* `header`, then `rows` lines from `write_row`, then `ending`. */
char *long_table(const char *header, int rows, void (*write_row)(char *line, int row),
                 const char *ending);

/* Switches the process to a locale with a decimal comma, or skips the test and returns false. */
bool enter_comma_locale(void);

void run_forms(void);
void run_learning(void);
void run_numbers(void);
void run_random(void);

#endif
