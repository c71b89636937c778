/* One table in the forms that people save it in, and the files that get a message instead. */
#include "tables.h"

#include <locale.h>
#include <math.h>
#include <string.h>
#include <uchar.h>

#define HEADER "size,price,colour,label\n"
#define FIRST_ROWS "1.5,1200,rød,café\n-2.25,30,blue,tea\n"
#define LAST_ROWS "3,4500,rød,tea\n0.75,6,blue,café\n"
#define CLEAN HEADER FIRST_ROWS LAST_ROWS

static void the_clean_table_is_standardised_and_one_hot(void)
{
    served table = serve(CLEAN, NULL);
    if (!CHECK_OK(scope) || !CHECK_EQUAL(table.rows, 4) || !CHECK_EQUAL(table.inputs, 4))
        return;
    const double sizes[] = {1.5, -2.25, 3, 0.75};
    const double prices[] = {1200, 30, 4500, 6};
    for (int row = 0; row < 4; row++) {
        CHECK_NEAR(table.samples[4 * row], (sizes[row] - 0.75) / sqrt(3.65625), 1e-6);
        CHECK_NEAR(table.samples[4 * row + 1], (prices[row] - 1434) / sqrt(3366378), 1e-6);
        CHECK_NEAR(table.samples[4 * row + 2], row % 2, 0);
        CHECK_NEAR(table.samples[4 * row + 3], 1 - row % 2, 0);
        CHECK_NEAR(table.targets[row], row == 1 || row == 2, 0);
    }
    CHECK_CONTAINS(table.classes, "café|tea|");
    CHECK_THAT(!*warnings, "%s", warnings);
}

/* clang-format off */
static const struct {
    const char *text;
    const char *warning; /* NULL for none */
    const char *label;
} forms[] = {
    {.text = "size;price;colour;label\n1,5;1200;rød;café\n-2,25;30;blue;tea\n3;4500;rød;tea\n"
             "0,75;6;blue;café\n"},
    {.text = "size;price;colour;label\n1.5;1200;rød;café\n-2.25;30;blue;tea\n3;4500;rød;tea\n"
             "0.75;6;blue;café"},
    {.text = "size\tprice\tcolour\tlabel\r\n1,5\t1.200,00\trød\tcafé\r\n-2,25\t30\tblue\ttea\r\n"
             "3\t4.500\trød\ttea\r\n0,75\t6\tblue\tcafé\r\n"},
    {.text = "size|price|colour|label\r1.5|1200|rød|café\r-2.25|30|blue|tea\r3|4500|rød|tea\r"
             ".75|6|blue|café\r"},
    {.text = HEADER "\"1,5\",1200,rød,café\n\"-2,25\",30,blue,tea\n3,4500,rød,tea\n"
             "\"0,75\",6,blue,café\n"},
    {.text = "\uFEFF\"size\",\"price\r\n(\"\"net\"\", each)\",\"colour\",\"label\"\r\n"
             "\"1.5\",\"$1,200\",\"rød\",\"café\"\r\n\"\u22122.25\",\"$30\",\"blue\",\"tea\"\r\n"
             LAST_ROWS},
    {.text = " size , price,colour\u00A0, LABEL \n 1.5 ,\t1200, \"rød\" ,café\u00A0\n"
             "-2.25, 30 ,blue,\" tea \"\n" LAST_ROWS},
    {.text = "sep=,\r\n" CLEAN},
    {.text = "\uFEFFsep=:\nsize:price:colour:label\n1.5:1200:rød:café\n-2.25:30:blue:tea\n"
             "3:4500:rød:tea\n0.75:6:blue:café\n"},
    {.text = "Drinks sold\n" CLEAN, "starts in line 2"},
    {.text = "Drinks, spring; all shops\n\n" CLEAN, "starts in line 3"},
    {.text = "\"Drinks\" sold,,,\nYear,2024,,\n,,,\n" CLEAN, "starts in line 4"},
    {.text = "# made by a, b, c, d and e\n" HEADER FIRST_ROWS "# more\n" LAST_ROWS, "line 2"},
    {.text = "\n\n" HEADER "\n" FIRST_ROWS ",,,\n  \n" LAST_ROWS "\n,,,\n\x1A"},
    {.text = HEADER "$,-,,\n" FIRST_ROWS LAST_ROWS},
    {.text = HEADER "-,-----,,\n" FIRST_ROWS LAST_ROWS},
    {.text = HEADER FIRST_ROWS HEADER LAST_ROWS},
    {.text = CLEAN "Total,5736,,\n", "footer from line 6 on (\"Total\")"},
    {.text = CLEAN "\nSource: the tills, 2024\nChecked,,,\n", "footer from line 7"},
    {.text = FIRST_ROWS LAST_ROWS, .label = "4"},
    {.text = "Drinks\n" FIRST_ROWS LAST_ROWS, "starts in line 2", "4"},
    {.text = "Kind Of Drink,size,price,colour\ncafé,1.5,1200,rød\ntea,-2.25,30,blue\n"
             "tea,3,4500,rød\ncafé,0.75,6,blue\n", .label = "kind_of_drink"},
    {.text = "size,price,colour,GRÖSSE\n" FIRST_ROWS LAST_ROWS, .label = "grösse"},
    {.text = "size,price,colour,label,,\n1.5,1200,rød,café,,\n-2.25,30,blue,tea,,\n"
             "3,4500,rød,tea,,\n0.75,6,blue,café,,\n"},
    {.text = HEADER "1.5,1200,rød,café,\n-2.25,30,blue,tea,\n3,4500,rød,tea,\n0.75,6,blue,café,\n"},
    {.text = "size,price,colour,label,\n" FIRST_ROWS LAST_ROWS},
    {.text = "size,,price,colour,label\n1.5,,1200,rød,café\n-2.25,,30,blue,tea\n"
             "3,,4500,rød,tea\n0.75,,6,blue,café\n", "no values are left out: column 2"},
    {.text = ",size,price,colour,label\n0,1.5,1200,rød,café\n1,-2.25,30,blue,tea\n"
             "2,3,4500,rød,tea\n3,0.75,6,blue,café\n", "identifiers are left out: column 1"},
    {.text = "CupId,day,size,price,colour,label\n7,2024-01-31,1.5,1200,rød,café\n"
             "9,1/2/24,-2.25,30,blue,tea\n4,03.02.2024,3,4500,rød,tea\n5,9:30,0.75,6,blue,café\n",
     "dates or times are left out: day"},
    {.text = "x,x,,label\n" FIRST_ROWS LAST_ROWS},
    {.text = "0,1,colour,label\n" FIRST_ROWS LAST_ROWS},
};
/* clang-format on */

static void each_form_gives_the_clean_result(void)
{
    served clean = serve(CLEAN, NULL);
    for (size_t row = 0; row < COUNT_OF(forms); row++) {
        served table = serve(forms[row].text, OPTIONS(.label = forms[row].label));
        CHECK_THAT(served_alike(table, clean), "form %zu: %s", row, singa_scope_error(scope));
        CHECK_THAT(forms[row].warning ? strstr(warnings, forms[row].warning) != NULL : !*warnings,
                   "form %zu warns: %s", row, warnings);
        singa_scope_clear_error(scope);
    }
}

static void the_locale_changes_nothing(void)
{
    served clean = serve(CLEAN, NULL);
    if (enter_comma_locale()) {
        each_form_gives_the_clean_result();
        served table = serve(CLEAN, NULL);
        CHECK(served_alike(table, clean) && strcmp(table.preparation, clean.preparation) == 0);
        const char *names[] = {"café", "tea"};
        table = serve(CLEAN, OPTIONS(.preparation = clean.preparation, .class_count = 2,
                                     .class_names = names));
        CHECK(served_alike(table, clean));
    }
    setlocale(LC_ALL, "C");
}

/* The table's letters are all in Latin-1, so a code is one unit in any encoding. */
static blob encode(const char16_t *text, size_t unit_bytes, bool is_big_endian)
{
    uint8_t bytes[1024] = {0};
    size_t length = 0;
    for (; *text; text++, length += unit_bytes)
        for (size_t index = 0; index < unit_bytes && index < 2; index++)
            bytes[length + (is_big_endian ? unit_bytes - 1 - index : index)] = *text >> 8 * index;
    return blob_of(bytes, length);
}

static void each_encoding_gives_the_clean_result(void)
{
    served clean = serve(CLEAN, NULL);
    const char16_t *marked = u"\uFEFF" CLEAN;
    const blob files[] = {
        encode(marked + 1, 1, false),
        encode(marked, 2, false),
        encode(marked, 2, true),
        encode(marked + 1, 2, false),
        encode(marked + 1, 2, true),
        encode(marked, 4, false),
        encode(marked, 4, true),
        gzip_file(BYTES(CLEAN)),
        gzip_file(encode(marked, 2, false)),
    };
    for (size_t row = 0; row < COUNT_OF(files); row++) {
        served table = serve_file(write_file("nameless", files[row]), NULL);
        CHECK_THAT(served_alike(table, clean), "file %zu: %s", row, singa_scope_error(scope));
        singa_scope_clear_error(scope);
    }
    CHECK_CONTAINS(serve("x,label\n1,\x80\n2,\x93q\x94\n", NULL).classes, "“q”|€|");
}

/* clang-format off */
static const struct {
    const char *text;
    const char *message;
} refusals[] = {
    {"", "table.csv: it is empty"},
    {"\n,,\n", "it is empty"},
    {HEADER, "a header, but no rows"},
    {"\xD0\xCF\x11\xE0junk", "a workbook"},
    {CLEAN "1,2,r\xF8" "d,tea\n", "line 6: it holds a byte that is no letter in UTF-8"},
    {HEADER FIRST_ROWS "3,oops,rød,tea\n", "line 4, column 2 (price): \"oops\" is not a number"},
    {HEADER "oops,1,blue,tea\n" FIRST_ROWS, "line 2, column 1 (size): \"oops\" is not a number"},
    {CLEAN "oops,1,blue,tea\n", "line 6, column 1 (size): \"oops\" is not a number"},
    {HEADER "cm,EUR,,\n" FIRST_ROWS, "line 2, column 1 (size): \"cm\""},
    {HEADER FIRST_ROWS "Total,1230,,\n" LAST_ROWS, "line 4, column 1 (size): \"Total\""},
    {HEADER "1,2,\"two\nlines\",tea\r3,x,blue,tea\n" LAST_ROWS, "line 4, column 2"},
    {CLEAN "1,inf,blue,tea\n", "line 6, column 2 (price): \"inf\" is too large"},
    {HEADER FIRST_ROWS "3,rød,tea\n", "line 4, column 4 (label): this row has 3 cells"},
    {CLEAN "3,45", "line 6, column 3 (colour): this row has 2 cells"},
    {HEADER "1,5,1200,rød,\n" FIRST_ROWS, "line 2, column 5: this row has 5 cells"},
    {"a,b,y,\n1,2,3,\n4,5,6,\n7,9,\n", "line 4, column 4: this row has 3 cells"},
    {"size,price,colour\n" FIRST_ROWS LAST_ROWS, "line 1, column 4: this row has 3 cells"},
    {HEADER FIRST_ROWS "3,4,\"blue,tea\n" LAST_ROWS, "line 4, column 3: a quote opens"},
    {HEADER FIRST_ROWS "3,4,\"blue,tea\n5,6,\"blue\",tea\n", "line 4, column 3: a quote opens"},
    {"a,label\n\"1,234\",x\n5,y\n", "line 2, column 1 (a): the comma in \"1,234\" may mark"},
    {"a;label\n1.234;x\n5;y\n", "line 2, column 1 (a): the point in \"1.234\" may mark"},
    {"a;b;label\n1,5;7;x\n2;1.234;y\n", "line 3, column 2 (b): the point in \"1.234\""},
    {"a;b;label\n1,5;7;x\n2;1.5;y\n", "line 3, column 2 (b): \"1.5\" has another decimal mark"},
    {"2019,2020,2021\n5,3,1\n2,2,0\n", "line 1, column 1: this row counts up from 2019"},
    {"1.5,oops,3\n1,2,4\n5,3,1\n", "line 1, column 2: \"oops\" is not a number, but others"},
    {"a,b\n1,2\n", "with `label` (--label); line 1 names a, b"},
    {FIRST_ROWS, "no header, so its columns go by the numbers 1 to 4"},
    {"a,label,label\n1,2,3\n", "several columns are called \"label\""},
    {"a,label\n1,0\n2,1\n3,l\n", "line 4, column 2 (label): \"l\" is not a number"},
    {"a,y\n1,100\n2,250\n3,170\n4,900\n5,420\n6,333\n", "6 different whole numbers in 6 rows"},
    {"id,label\n1,a\n2,b\n", "no column is left to predict from; left out are id"},
    {"a,label\n1,\n2,NA\n", "no row is left"},
};
/* clang-format on */

static void doubt_and_damage_get_a_message_with_their_place(void)
{
    for (size_t row = 0; row < COUNT_OF(refusals); row++) {
        serve(refusals[row].text, NULL);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, refusals[row].message);
    }
    static const char *const not_utf8[] = {"\xC0\x80",         "\xED\xA0\x80", "\xF4\x90\x80\x80",
                                           "\xF8\x90\x80\x80", "\xE2\x82",     "\x80"};
    for (size_t row = 0; row < COUNT_OF(not_utf8); row++) {
        serve(print(CLEAN "1,2,blue,\U0010FFFF%s", not_utf8[row]), NULL);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 6: it holds a byte that is no letter");
    }
    serve_file(write_file("table.csv", BYTES(CLEAN "\0\0\0")), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 6: it holds a zero byte");
    blob packed = gzip_file(BYTES(CLEAN));
    packed.size -= 6;
    serve_file(write_file("table.csv.gz", packed), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "truncated");
    serve(CLEAN, OPTIONS(.ignored = "size,weight"));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "no column \"weight\", as `ignored` (--ignore) asks");
    serve(CLEAN, OPTIONS(.decimal_mark = ','));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"1.5\" is not a number if ',' marks decimals");
    serve(CLEAN, OPTIONS(.decimal_mark = ';'));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "decimal mark");
}

static void the_remedies_work(void)
{
    const char *text = "a;y\n1;1,234\n2;3\n";
    CHECK_NEAR(serve(text, OPTIONS(.decimal_mark = ',')).target_mean, 2.117, 1e-12);
    CHECK_CONTAINS(serve(text, OPTIONS(.decimal_mark = '.')).classes, "3|1234|");
    text = "a,y\n1,100\n2,250\n3,170\n4,900\n5,420\n6,320\n";
    CHECK_NEAR(serve(text, OPTIONS(.label_kind = SINGA_LABEL_NUMBERS)).target_mean, 360, 1e-9);
    CHECK_CONTAINS(serve(text, OPTIONS(.label_kind = SINGA_LABEL_CLASSES)).classes, "170|250|320|");
    text = "kids,b,label\n0,1,x\n1,2,y\n1.0,5,y\n3+,3,x\n";
    CHECK_CONTAINS(serve(text, OPTIONS(.categorical = "KIDS")).preparation, "[\"0\",\"1\",\"3+\"]");
    CHECK_EQUAL(serve(text, OPTIONS(.ignored = " 1, ")).inputs, 1);
    CHECK_EQUAL(serve("2019,2020,2021\n5,3,1\n2,2,0\n", OPTIONS(.label = "2021")).rows, 2);
    CHECK_EQUAL(serve("0,1,2\n0.5,3.5,1\n2.5,2.5,0\n", OPTIONS(.label = "2")).rows, 2);
    CHECK_OK(scope);
}

static void tables_of_words_keep_their_rows(void)
{
    CHECK_EQUAL(serve("p,x,y\ne,b,y\np,x,n\n", OPTIONS(.label = "1")).rows, 3);
    CHECK_EQUAL(serve("1,2,y\n3,5,n\n", OPTIONS(.label_kind = SINGA_LABEL_NONE)).rows, 2);
    CHECK_EQUAL(serve("eaten,cap,gill\ne,b,y\np,x,n\n", OPTIONS(.label = "1")).rows, 2);
    CHECK_EQUAL(serve("fever,rash,label\n-,-,-\n+,-,+\n+,+,+\n", NULL).rows, 3);
    CHECK_EQUAL(serve("grade,x,label\ngood,1,a\npoor,2,b\naverage,3,a\n", NULL).rows, 3);
    CHECK_EQUAL(serve("loss,x,label\ntotal,1,a\npart,2,b\ntotal,3,a\n", NULL).rows, 3);
    CHECK_EQUAL(serve("shop,x,y\nold,1,2.5\nnew,2,1\nTotal:,3,3.5\n", NULL).rows, 2);
    CHECK_OK(scope);
}

static void write_prose(char *line, int row)
{
    static const char *const lines[] = {"It was late, and 2 lamps burned.", "Who goes there?",
                                        "One, two; three, four", "Nobody, sir"};
    stpcpy(line, lines[row % 4]);
}

static void prose_is_no_table_unless_it_is_said_to_be(void)
{
    const char *path = write_file("prose.txt", text_blob(long_table("", 200, write_prose, "")));
    singa_dataset *dataset = singa_dataset_open(scope, path, NULL);
    CHECK_CONTAINS(singa_dataset_get_info(dataset)->format, "text");
    singa_dataset_close(dataset);
    path = write_file("words.txt", BYTES("cap,eaten\nflat,yes\nbell,no\nflat,no\n"));
    CHECK_EQUAL(serve_file(path, OPTIONS(.label = "eaten")).rows, 3);
    CHECK_OK(scope);
}

void run_forms(void)
{
    RUN(the_clean_table_is_standardised_and_one_hot);
    RUN(each_form_gives_the_clean_result);
    RUN(the_locale_changes_nothing);
    RUN(each_encoding_gives_the_clean_result);
    RUN(doubt_and_damage_get_a_message_with_their_place);
    RUN(the_remedies_work);
    RUN(tables_of_words_keep_their_rows);
    RUN(prose_is_no_table_unless_it_is_said_to_be);
}
