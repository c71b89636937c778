/* What is learnt from a table's training rows, and reading other files by it. */
#include "config.h"

#include "tables.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* More than the rows that the types are first guessed from. */
enum { LONG_ROWS = 3000 };

static void check_row(served table, int64_t row, int64_t count, const double *expected)
{
    if (CHECK_OK(scope) && CHECK_EQUAL(table.inputs, count) && CHECK(row < table.rows))
        for (int64_t index = 0; index < count; index++)
            CHECK_NEAR(table.samples[row * count + index], expected[index], 1e-6);
    singa_scope_clear_error(scope);
}

#define CHECK_ROW(table, row, ...)                                                                 \
    check_row(table, row, COUNT_OF(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static void an_empty_cell_shifts_nothing(void)
{
    const char *text = "a,b,c,label\n1,10,u,x\n,30,v,y\n3,N/A,,x\n9,9,u,\n";
    served table = serve(text, NULL);
    CHECK_EQUAL(table.rows, 3);
    CHECK_ROW(table, 1, 0, 1, 0, 1);
    CHECK_ROW(table, 2, 1, 0, 0, 0);
    CHECK_CONTAINS(warnings, "1 in a (first in line 3), 1 in b (first in line 4), 1 in c");
    CHECK_CONTAINS(warnings, "1 of 4 rows are left out for missing values: 1 in label");

    CHECK_EQUAL(serve(text, OPTIONS(.missing = SINGA_MISSING_DROP)).rows, 1);
    CHECK_CONTAINS(warnings, "3 of 4 rows are left out");
    serve(text, OPTIONS(.missing = SINGA_MISSING_REFUSE));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 3, column 1 (a): the value is missing");
    table = serve("a,note,label\n1,,x\n2,,y\n", OPTIONS(.missing = SINGA_MISSING_REFUSE));
    CHECK_ROW(table, 1, 1);
}

static void labels_have_one_spelling_and_a_fixed_order(void)
{
    CHECK_CONTAINS(serve("a,y\n1,10\n2,2.0\n3, 2 \n4,-1\n5,+10\n", NULL).classes, "-1|2|10|");
    CHECK_CONTAINS(serve("a;y\n1,5;1,0\n2;1\n3;0,00\n", NULL).classes, "0|1|");
    CHECK_CONTAINS(serve("a,y\n1,TRUE\n2,False\n3,true\n", NULL).classes, "false|true|");
    CHECK_CONTAINS(serve("a,y\n1,none\n2,Na\n3,\"q\"\"\n,\"\n", NULL).classes, "Na|none|q\"\n,|");
    CHECK_CONTAINS(serve("a,y\n1,cat\n2,Cat\n", NULL).classes, "Cat|cat|");
    CHECK_CONTAINS(warnings, "differ only in case or spacing, but stay apart: \"Cat\" and \"cat\"");
    CHECK_CONTAINS(serve("x,y,label\n1,2,a\n3,5,b\n", NULL).classes, "a|b|");
    CHECK_OK(scope);
}

static void accents_match_however_they_are_spelt(void)
{
#ifdef HAVE_UTF8PROC
    served table = serve("town,varie\u0301te\u0301\nZu\u0308rich,the\u0301\nZ\u00FCrich,th\u00E9\n"
                         "Zurich,the\n",
                         OPTIONS(.label = "VARI\u00C9T\u00C9"));
    CHECK_CONTAINS(table.classes, "the|th\u00E9|");
    CHECK_ROW(table, 0, 0, 1);
    CHECK_ROW(table, 1, 0, 1);
    CHECK_ROW(table, 2, 1, 0);
#else
    tap_skip("this build lacks utf8proc");
#endif
}

static void large_offsets_and_constants_keep_their_meaning(void)
{
    served table = serve("time,k,y\n1700000000001,0.1,1e9\n1700000000003,0.1,1000000000.5\n", NULL);
    CHECK_ROW(table, 0, -1, 0);
    CHECK_ROW(table, 1, 1, 0);
    CHECK_CONTAINS(warnings, "one value in all training rows: k");
    CHECK_NEAR(table.target_mean, 1000000000.25, 0);
    CHECK_NEAR(table.target_deviation, 0.25, 0);
    CHECK(table.rows == 2 && table.targets[0] == -1 && table.targets[1] == 1);
}

static void write_squares(char *line, int row)
{
    sprintf(line, "%d,c%d,%d.5", row * row, row, row);
}

static void nothing_is_learnt_from_validation_rows(void)
{
    const char *text = long_table("a,c,y\n", 40, write_squares, "");
    served table = serve(text, OPTIONS(.validation = 0.25, .seed = 3, .categorical = "c"));
    CHECK(table.rows > 20 && table.rows < 40);
    CHECK_EQUAL(table.inputs, 1 + table.rows);
    double sum = 0;
    double squares = 0;
    double target_sum = 0;
    for (int64_t row = 0; row < table.rows; row++) {
        double value = table.samples[row * table.inputs];
        sum += value;
        squares += value * value;
        target_sum += table.targets[row];
    }
    CHECK_NEAR(sum, 0, 1e-5);
    CHECK_NEAR(squares / (double)table.rows, 1, 1e-5);
    CHECK_NEAR(target_sum, 0, 1e-5);
}

static void write_named(char *line, int row)
{
    sprintf(line, "%d,person %d,town%d,%d", row % 7, row, row % 600, row % 2);
}

static void free_text_is_left_out_and_categories_are_not(void)
{
    const char *text = long_table("a,name,town,label\n", LONG_ROWS, write_named, "");
    CHECK_EQUAL(serve(text, NULL).inputs, 1 + 600);
    CHECK_CONTAINS(warnings, "too varied for categories are left out: name");
    serve(text, OPTIONS(.label = "name"));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "3000 different texts in 3000 rows");
    serve(long_table("y,a,b\n", 200, write_squares, ""), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 102, column 1 (y): with over 100 different whole");
}

static void write_plain(char *line, int row)
{
    sprintf(line, "%d;;k%d;%d", row % 5, row % 2, row % 3);
}

static served serve_with_late_row(const char *row)
{
    return serve(long_table("a;b;c;y\n", LONG_ROWS, write_plain, row), NULL);
}

static void write_pointed(char *line, int row)
{
    sprintf(line, "%d.5,%d", row % 5, row % 3);
}

static void late_rows_count_as_much_as_early_ones(void)
{
    CHECK_CONTAINS(serve_with_late_row("1;word;k0;1\n").preparation, "[\"word\"]");
    CHECK_CONTAINS(serve_with_late_row("1;;k\xE9;1\n").preparation, "\"ké\"");
    CHECK_NEAR(serve_with_late_row("1;;k0;0,5\n").target_mean, 3000.5 / 3001, 1e-12);
    CHECK_NEAR(
        serve(long_table("a,y\n", LONG_ROWS, write_pointed, "\"1,000.5\",0.5\n"), NULL).target_mean,
        3000.5 / 3001, 1e-12);
    CHECK_OK(scope);
    serve_with_late_row("1,234;;k0;1\n");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 3002, column 1 (a): the comma");
    serve_with_late_row("x;;k0;1\n");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 3002, column 1 (a): \"x\" is not a number");
}

static void write_colour(char *line, int row)
{
    sprintf(line, "%s,%d", row % 3 ? "red" : "blue", row % 2);
}

static void a_name_with_one_row_gets_a_warning(void)
{
    serve(long_table("a,y\n", 30, write_pointed, "1,7\n"), NULL);
    CHECK_CONTAINS(warnings, "only one row, and may be misspelt: \"7\"\n");
    serve(long_table("colour,y\n", 30, write_colour, "red.,1\n"), NULL);
    CHECK_CONTAINS(warnings, "of colour have only one row, and may be misspelt: \"red.\"\n");
}

static void a_table_past_the_memory_limit_is_streamed(void)
{
    const char *text = long_table("a;b;c;y\n", 4 * LONG_ROWS, write_plain, "");
    served held = serve(text, NULL);
    served streamed = serve(text, OPTIONS(.memory_limit = 200000));
    CHECK(!held.streamed && streamed.streamed);
    CHECK(served_alike(held, streamed));
}

static const char training[] = "id,Größe,b,c,label\n1,1,10,u,x\n2,3,30,v,y\n";
static const char *const class_names[] = {"x", "y"};

static served serve_as_trained(const char *text, singa_label_kind kind)
{
    return serve(text, OPTIONS(.preparation = serve(training, NULL).preparation, .class_count = 2,
                               .class_names = class_names, .label_kind = kind,
                               .missing = SINGA_MISSING_DROP));
}

static void another_file_is_read_as_the_training_one_was(void)
{
    CHECK(served_alike(serve_as_trained(training, SINGA_LABEL_BY_CONTENT), serve(training, NULL)));
    served table = serve_as_trained("C;LABEL;extra;B;GRÖßE\nv;y;?!;50;2,5\nw;y;;20;0\n",
                                    SINGA_LABEL_BY_CONTENT);
    CHECK_ROW(table, 0, 0.5, 3, 0, 1);
    CHECK_ROW(table, 1, -2, 0, 0, 0);
    CHECK(table.rows == 2 && table.targets[0] == 1 && strcmp(table.classes, "x|y|") == 0);
    CHECK_CONTAINS(warnings, "count as none: 1 in c (first \"w\" in line 3)");
    CHECK(!strstr(warnings, "left out: id"));

    serve_as_trained("b,d,label\n1,2,x\n", SINGA_LABEL_BY_CONTENT);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT,
                "lacks 2 of the columns that the model was trained with: Größe, c");
    serve_as_trained("größe,b,c,label\n1,2,u,z\n", SINGA_LABEL_BY_CONTENT);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT,
                "line 2, column 4 (label): \"z\" is none of the model's classes, which are x, y");
    table = serve_as_trained("label,größe,b,c\nz,1,,u\nx,1,2,u\n", SINGA_LABEL_BY_CONTENT);
    CHECK_EQUAL(table.rows, 1); /* training would not have learnt z from that row either */
    serve_as_trained("größe,b,c\n1,big,u\n", SINGA_LABEL_NONE);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 2, column 2 (b): \"big\" is not a number");
    serve_as_trained("1,5\n", SINGA_LABEL_NONE);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "there are 2, and the model needs 3");
}

static void each_row_is_one_sample_for_prediction(void)
{
    served table = serve_as_trained("c,größe,b,label\nu,,,z\nv,3,40,\nu,,,\n", SINGA_LABEL_NONE);
    CHECK_EQUAL(table.rows, 3);
    CHECK_ROW(table, 0, 0, 0, 1, 0);
    CHECK_ROW(table, 1, 1, 2, 0, 1);
    static const char *const headerless[] = {"3,40,v", "9,3,40,v", "9,3,40,v,x"};
    for (size_t row = 0; row < COUNT_OF(headerless); row++)
        CHECK_ROW(serve_as_trained(headerless[row], SINGA_LABEL_NONE), 0, 1, 2, 0, 1);

    const char *preparation = serve("a,y\n1,0.5\n3,4.5\n", NULL).preparation;
    table = serve("a\n5\n", OPTIONS(.preparation = preparation, .label_kind = SINGA_LABEL_NONE));
    CHECK_ROW(table, 0, 3);
    CHECK(table.rows == 1 && table.targets[0] == 0);
    CHECK(table.target_mean == 2.5 && table.target_deviation == 2);
}

static void a_damaged_preparation_is_refused(void)
{
    static const char *const changes[][3] = {
        {"{", "", "not JSON"},
        {"\"table\"", "\"images\"", "not for a table"},
        {"\"header\":true", "\"header\":1", "preparation: Expected true or false"},
        {"\"columns\":[", "\"columns\":[],\"old\":[", "a list of 1 to"},
        {"\"name\":\"b\"", "\"name\":7", "column 3: Expected string"},
        {"\"number\"", "\"colour\"", "unknown type \"colour\""},
        {"\"deviation\":1.0", "\"deviation\":0", "a deviation above 0"},
        {"\"mean\"", "\"middle\"", "needs a mean"},
        {"\"v\"", "\"u\"", "category 2 is not text, or comes twice"},
        {"\"categories\"", "\"kinds\"", "a list of up to"},
        {"\"ignored\"", "\"class\"", "a second label"},
        {"\"version\":1", "\"version\":2", "version is not 1"},
    };
    const char *good = serve(training, NULL).preparation;
    for (size_t row = 0; row < COUNT_OF(changes); row++) {
        const char *at = strstr(good, changes[row][0]);
        if (!CHECK_THAT(at != NULL, "no %s in %s", changes[row][0], good))
            continue;
        const char *bad = print("%.*s%s%s", (int)(at - good), good, changes[row][1],
                                at + strlen(changes[row][0]));
        serve(training, OPTIONS(.preparation = bad, .label_kind = SINGA_LABEL_NONE));
        CHECK_FAILS(scope,
                    row + 1 < COUNT_OF(changes) ? SINGA_ERROR_FORMAT : SINGA_ERROR_UNSUPPORTED,
                    changes[row][2]);
    }
    serve(training, OPTIONS(.preparation = good));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "needs `class_names`");
}

void run_learning(void)
{
    RUN(an_empty_cell_shifts_nothing);
    RUN(labels_have_one_spelling_and_a_fixed_order);
    RUN(accents_match_however_they_are_spelt);
    RUN(large_offsets_and_constants_keep_their_meaning);
    RUN(nothing_is_learnt_from_validation_rows);
    RUN(free_text_is_left_out_and_categories_are_not);
    RUN(late_rows_count_as_much_as_early_ones);
    RUN(a_name_with_one_row_gets_a_warning);
    RUN(a_table_past_the_memory_limit_is_streamed);
    RUN(another_file_is_read_as_the_training_one_was);
    RUN(each_row_is_one_sample_for_prediction);
    RUN(a_damaged_preparation_is_refused);
}
