/* Random tables in random dialects, and random damage. */
#include "tables.h"

#include <iconv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NUMBERS = 3, WORDS = 6 };

/* In the order of their code points, which is that of their classes. */
static const char *const words[WORDS] = {"5\" nail", "a, b", "c;d", "plain", "two\nlines", "€uro"};

typedef struct dialect {
    char delimiter;
    char decimal_mark;
    const char *line_end;
    const char *padding;
    const char *encoding;
    bool quotes_all;
    bool has_title;
    bool has_header;
    bool ends_in_delimiter;
    int label_place;
} dialect;

typedef struct random_row {
    int hundredths[NUMBERS];
    int word;
} random_row;

#define PICK(type, ...) ((type[]){__VA_ARGS__})[tap_random() % COUNT_OF(((type[]){__VA_ARGS__}))]

static dialect random_dialect(void)
{
    dialect form = {.delimiter = PICK(char, ',', ';', '\t', '|')};
    form.decimal_mark = PICK(char, '.', ',');
    form.line_end = PICK(const char *, "\n", "\r\n", "\r");
    form.padding = PICK(const char *, "", "", " ", "\u00A0");
    form.encoding = PICK(const char *, "UTF-8", "UTF-16", "WINDOWS-1252");
    form.quotes_all = PICK(bool, false, true);
    form.has_title = PICK(bool, false, true);
    form.has_header = PICK(bool, false, true, true);
    form.ends_in_delimiter = PICK(bool, false, false, true);
    form.label_place = (int)tap_random_between(0, NUMBERS);
    return form;
}

static void write_cell(FILE *stream, const dialect *form, const char *text, int place)
{
    bool is_quoted = form->quotes_all || strchr(text, form->delimiter) || strpbrk(text, "\"\n");
    fprintf(stream, "%s%s", form->padding, is_quoted ? "\"" : "");
    for (; *text; text++) {
        if (*text == '\n')
            fputs(form->line_end, stream);
        else if (*text == '"')
            fputs("\"\"", stream);
        else
            fputc(*text, stream);
    }
    fprintf(stream, "%s%s", is_quoted ? "\"" : "", form->padding);
    if (place < NUMBERS || form->ends_in_delimiter)
        fputc(form->delimiter, stream);
    if (place == NUMBERS)
        fputs(form->line_end, stream);
}

static void write_row(FILE *stream, const dialect *form, const random_row *row)
{
    for (int place = 0; place <= NUMBERS; place++) {
        if (place == form->label_place) {
            write_cell(stream, form, words[row->word], place);
            continue;
        }
        int value = row->hundredths[place - (place > form->label_place)];
        char text[32];
        snprintf(text, sizeof text, "%s%d%c%02d", value < 0 ? "-" : "", abs(value) / 100,
                 form->decimal_mark, abs(value) % 100);
        write_cell(stream, form, text, place);
    }
    if (tap_random() % 8 == 0)
        fputs(form->line_end, stream);
}

static blob write_table(const dialect *form, const random_row *rows, int count)
{
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (form->has_title)
        fprintf(stream, "Readings, as taken%s%s", form->line_end, form->line_end);
    for (int place = 0; form->has_header && place <= NUMBERS; place++)
        write_cell(stream, form, words[place], place);
    for (int row = 0; row < count; row++)
        write_row(stream, form, &rows[row]);
    fclose(stream);

    size_t room = 2 * length + 2;
    char *encoded = malloc(room);
    char *from = text;
    char *to = encoded;
    iconv_t converter = iconv_open(form->encoding, "UTF-8");
    CHECK(iconv(converter, &from, &length, &to, &room) == 0);
    iconv_close(converter);
    blob file = blob_of(encoded, to - encoded);
    free(encoded);
    free(text);
    return file;
}

static random_row *random_rows(int count)
{
    random_row *rows = calloc(count, sizeof *rows);
    for (int row = 0; row < count; row++) {
        for (int column = 0; column < NUMBERS; column++)
            rows[row].hundredths[column] = (int)tap_random_between(-999999, 999999);
        rows[row].word = row < WORDS ? WORDS - 1 - row : (int)tap_random_between(0, WORDS - 1);
    }
    return rows;
}

static served serve_blob(blob file, const dialect *form)
{
    unlink("random.csv");
    return serve_file(write_file("random.csv", file),
                      OPTIONS(.label = print("%d", form->label_place + 1)));
}

static bool has_the_values(served table, const random_row *rows, int count)
{
    bool holds = table.rows == count && table.inputs == NUMBERS;
    for (int column = 0; holds && column < NUMBERS; column++) {
        double mean = 0;
        double variance = 0;
        for (int row = 0; row < count; row++)
            mean += (double)rows[row].hundredths[column] / count;
        for (int row = 0; row < count; row++)
            variance += pow(rows[row].hundredths[column] - mean, 2) / count;
        for (int row = 0; row < count; row++) {
            double expected = (rows[row].hundredths[column] - mean) / sqrt(variance);
            holds &= fabs(table.samples[row * NUMBERS + column] - expected) < 1e-6 &&
                     table.targets[row] == rows[row].word;
        }
    }
    return holds && strcmp(table.classes, "5\" nail|a, b|c;d|plain|two\nlines|€uro|") == 0;
}

/* Some tables are long, so that every kind of cell comes to lie across the end of a buffer. */
static void any_dialect_gives_the_values_that_were_written(void)
{
    for (int trial = 0; trial < (tap_is_quick() ? 60 : 400) && !tap_is_failing(); trial++) {
        int count = trial % 20 ? (int)tap_random_between(WORDS, 20) : 6000;
        random_row *rows = random_rows(count);
        dialect form = random_dialect();
        blob file = write_table(&form, rows, count);
        served table = serve_blob(file, &form);
        CHECK_THAT(has_the_values(table, rows, count), "trial %d: %s: %.200s", trial,
                   singa_scope_error(scope), (const char *)concatenate(file, BYTES("\0")).data);
        singa_scope_clear_error(scope);
        free(rows);
    }
}

static void a_cell_may_be_longer_than_any_buffer(void)
{
    served table = serve(print("a,b,label\n1,\"%0900000d,\r\n\"\"\",x\n3,k,y\n", 0), NULL);
    CHECK_OK(scope);
    CHECK(table.rows == 2 && table.inputs == 3 && strlen(table.preparation) > 900000);
}

static void damage_gives_a_message_or_finite_samples(void)
{
    static const char harmful[] = "\"\",,;\t\n\r .-e9#\xFF\xC3";
    int refused = 0;
    int trials = tap_is_quick() ? 200 : 1500;
    for (int trial = 0; trial < trials && !tap_is_failing(); trial++) {
        random_row *rows = random_rows(WORDS);
        dialect form = random_dialect();
        blob file = write_table(&form, rows, (int)tap_random_between(1, WORDS));
        free(rows);
        for (int64_t count = tap_random_between(1, 4); count > 0; count--)
            file.data[tap_random() % file.size] = harmful[tap_random() % sizeof harmful];
        if (trial % 4 == 0)
            file.size = tap_random() % file.size;
        served table = serve_blob(file, &form);
        for (int64_t index = 0; index < table.rows * table.inputs; index++)
            CHECK(isfinite(table.samples[index]));
        if (table.rows == 0) {
            CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "random.csv: ");
            refused++;
        }
    }
    CHECK(refused > trials / 4 && refused < trials);
}

void run_random(void)
{
    RUN(any_dialect_gives_the_values_that_were_written);
    RUN(a_cell_may_be_longer_than_any_buffer);
    RUN(damage_gives_a_message_or_finite_samples);
}
