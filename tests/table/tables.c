/* What the tests of CSV files share, and the program that runs them. */
#include "tables.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };

singa_scope *scope;

blob text_blob(const char *text)
{
    return blob_of(text, strlen(text));
}

static void *lasting(void *data, size_t bytes)
{
    blob copy = blob_of(data, bytes);
    free(data);
    return copy.data;
}

char *print(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    return lasting(text, length + 1);
}

char *long_table(const char *header, int rows, void (*write_row)(char *line, int row),
                 const char *ending)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    fputs(header, stream);
    for (int row = 0; row < rows; row++) {
        char line[LINE_BYTES];
        write_row(line, row);
        fprintf(stream, "%s\n", line);
    }
    fputs(ending, stream);
    fclose(stream);
    return lasting(text, length + 1);
}

static void read_values(const singa_dataset *dataset, served *table)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = table->rows;
    options.shuffle = false;
    options.workers = 0;
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_SPLIT_TRAIN, &options);
    singa_batch batch = singa_loader_next(scope, loader);
    size_t bytes = table->rows * table->inputs * sizeof(float);
    table->samples = lasting(calloc(bytes, 1), bytes);
    singa_read(scope, batch.samples, table->samples, bytes);

    bool has_classes = singa_dataset_get_info(dataset)->target_dtype == SINGA_INT64;
    void *targets = calloc(table->rows, sizeof(int64_t));
    singa_read(scope, batch.targets, targets,
               table->rows * (has_classes ? sizeof(int64_t) : sizeof(float)));
    table->targets = lasting(calloc(table->rows, sizeof(double)), table->rows * sizeof(double));
    for (int64_t row = 0; row < table->rows; row++)
        table->targets[row] =
            has_classes ? (double)((int64_t *)targets)[row] : ((float *)targets)[row];
    free(targets);
    singa_loader_destroy(loader);
}

served serve_file(const char *path, const singa_dataset_options *options)
{
    warnings[0] = '\0';
    singa_dataset *dataset = singa_dataset_open(scope, path, options);
    if (!dataset)
        return (served){.classes = "", .preparation = ""};
    const singa_dataset_info *info = singa_dataset_get_info(dataset);
    served table = {
        .rows = info->sizes[SINGA_SPLIT_TRAIN],
        .inputs = info->sample_shape.sizes[0],
        .classes = "",
        .preparation = print("%s", info->preparation ? info->preparation : ""),
        .target_mean = info->target_mean,
        .target_deviation = info->target_deviation,
        .streamed = info->streamed,
    };
    for (int64_t index = 0; info->class_names && index < info->classes; index++)
        table.classes = print("%s%s|", table.classes, info->class_names[index]);
    read_values(dataset, &table);
    singa_dataset_close(dataset);
    return table;
}

served serve(const char *text, const singa_dataset_options *options)
{
    /* Some file systems flush a file that is written again in place. */
    unlink("table.csv");
    return serve_file(write_file("table.csv", text_blob(text)), options);
}

bool served_alike(served a, served b)
{
    return a.rows > 0 && a.rows == b.rows && a.inputs == b.inputs &&
           memcmp(a.samples, b.samples, a.rows * a.inputs * sizeof *a.samples) == 0 &&
           memcmp(a.targets, b.targets, a.rows * sizeof *a.targets) == 0 &&
           strcmp(a.classes, b.classes) == 0;
}

bool enter_comma_locale(void)
{
    if (setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        return true;
    /* localedef complains of the categories that this leaves out, and writes it all the same. */
    write_file("comma.txt", BYTES("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                                  "grouping 3\nEND LC_NUMERIC\n"));
    if (access("comma", F_OK) != 0 && system("localedef -c -i comma.txt ./comma 2>/dev/null") < 0)
        tap_note("no shell could be started");
    setenv("LOCPATH", ".", true);
    bool entered = setlocale(LC_NUMERIC, "comma") != NULL;
    unsetenv("LOCPATH");
    if (!entered)
        tap_skip("no locale has a decimal comma, and localedef could not build one");
    return entered && CHECK_CONTAINS(print("%.1f", 1.5), "1,5");
}

int main(void)
{
    enter_scratch_folder();
    singa_set_log(keep_warning, NULL);
    scope = singa_scope_create("none");
    run_numbers();
    run_forms();
    run_learning();
    run_random();
    singa_scope_destroy(scope);
    return tap_finish();
}
