/* Small files in each form, and what each must give or be refused for. */
#include "sparse.h"

#include <inttypes.h>
#include <math.h>

#define MARKET "%%MatrixMarket matrix "

typedef struct sample {
    const char *path;
    const char *text;
    const char *expected;
    const char *id_columns;
    const char *value_column;
} sample;

static singa_nonzeros *read_sample(const sample *file, blob content)
{
    singa_nonzeros_options options = SINGA_NONZEROS_DEFAULTS;
    options.id_columns = file->id_columns;
    options.value_column = file->value_column;
    return singa_load_nonzeros(scope, write_file(file->path, content), &options);
}

/* As "frostt 1 [2, 3] 0,2=1.5", with the format, the base, the shape and the entries. */
static void check_content(const sample *file, blob content)
{
    singa_nonzeros *x = read_sample(file, content);
    char text[1024] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    if (x)
        fprintf(stream, "%s %d %s", x->format, x->index_base, singa_format_shape(x->shape).text);
    for (int64_t entry = 0; x && entry < x->count; entry++) {
        for (int mode = 0; mode < x->shape.rank; mode++) {
            fprintf(stream, "%c%" PRId64, mode ? ',' : ' ', index_of(x, mode, entry));
            if (x->ids[mode])
                fprintf(stream, ":%s", x->ids[mode][index_of(x, mode, entry)]);
            CHECK_EQUAL(x->wide_indices[mode] != NULL, x->shape.sizes[mode] > INT32_MAX);
        }
        fprintf(stream, "=%g", x->values[entry]);
    }
    fclose(stream);
    CHECK_THAT(strcmp(text, file->expected) == 0, "wanted %s, but got %s%s", file->expected, text,
               singa_scope_error(scope));
    singa_scope_clear_error(scope);
    singa_nonzeros_destroy(x);
}

static void every_form_is_read_plain_and_gzipped(void)
{
    static const sample samples[] = {
        {"a.tns", "1 2 3 1.5\n2 1 1 -2\n1 2 3 0\n",
         .expected = "frostt 1 [2, 2, 3] 0,1,2=1.5 1,0,0=-2 0,1,2=0"},
        {"a", "1 2 4\n2 0 5", .expected = "frostt 0 [3, 3] 1,2=4 2,0=5"},
        {"a", "\xEF\xBB\xBF# caf\xC3\xA9\r\n\r\n 1\t 2  +.5e1 \r\n% b\r2 1 3# c\r",
         .expected = "frostt 1 [2, 2] 0,1=5 1,0=3"},
        {"a", "1.0e+00 2.000 1e-3\n", .expected = "frostt 1 [1, 2] 0,1=0.001"},
        {"a", "3 7\n", .expected = "frostt 1 [3] 2=7"},
        {"a", "2147483647 1 1\n1 2147483648 2\n",
         .expected = "frostt 1 [2147483647, 2147483648] 2147483646,0=1 0,2147483647=2"},
        {"a", "2147483647 0 1\n", .expected = "frostt 0 [2147483648, 1] 2147483647,0=1"},
        {"a", "0 9223372036854775806 1\n",
         .expected = "frostt 0 [1, 9223372036854775807] 0,9223372036854775806=1"},
        {"a.tns", "3\n4 5 6\n1 5 2 9\n", .expected = "parti 1 [4, 5, 6] 0,4,1=9"},
        {"a.tns", "2\n4 5\n0 4 9\n", .expected = "parti 0 [4, 5] 0,4=9"},
        {"a.tns", "sptensor\n2\n4 5\n2\n1 5 2\n4 1 3\n",
         .expected = "sptensor 1 [4, 5] 0,4=2 3,0=3"},
        {"a", "sptensor\n2\n4 5\n0", .expected = "sptensor 1 [4, 5]"},
        {"a.mtx", MARKET "coordinate real general\n% a\n%\n2 3 1\n2 3 1.5\n",
         .expected = "matrix-market 1 [2, 3] 1,2=1.5"},
        {"a", "%%matrixmarket MATRIX Coordinate Pattern Symmetric\n3 3 2\n2 2\n3 1\n",
         .expected = "matrix-market 1 [3, 3] 1,1=1 2,0=1 0,2=1"},
        {"a", MARKET "coordinate integer symmetric\n2 2 1\n1 2 7\n",
         .expected = "matrix-market 1 [2, 2] 0,1=7 1,0=7"},
        {"a", MARKET "coordinate real skew-symmetric\n2 2 1\n2 1 7\n",
         .expected = "matrix-market 1 [2, 2] 1,0=7 0,1=-7"},
        {"a", MARKET "array real general\n2 2\n1\n2\n3\n4\n",
         .expected = "matrix-market 1 [2, 2] 0,0=1 1,0=2 0,1=3 1,1=4"},
        {"a", MARKET "array integer symmetric\n2 2\n1\n2\n3\n",
         .expected = "matrix-market 1 [2, 2] 0,0=1 1,0=2 1,1=3 0,1=2"},
        {"a", MARKET "array real skew-symmetric\n3 3\n1\n2\n3\n",
         .expected = "matrix-market 1 [3, 3] 1,0=1 2,0=2 2,1=3 0,1=-1 0,2=-2 1,2=-3"},
        {"a", "%%MatrixMarket vector coordinate real general\n5 1\n4 2\n",
         .expected = "matrix-market 1 [5] 3=2"},
        {"a", "u,f,r\nb,07,1\nNA,7,2\nb,7,3\n",
         .expected = "csv 0 [2, 2] 0:b,0:07=1 1:NA,1:7=2 0:b,1:7=3"},
        {"a.csv", "5,9,1.5\n3,9,2\n", .expected = "csv 0 [2, 1] 0:5,0:9=1.5 1:3,0:9=2"},
        {"a", "User;Rating;Note;Film\nb;1,5;x;\"p; q\"\na;2;;r\n",
         .expected = "csv 0 [2, 2] 0:p; q,0:b=1.5 1:r,1:a=2", "film, user", "rating"},
        {"a", "head\ttail\nb\ta\nb\tc\n", .expected = "csv 0 [1, 2] 0:b,0:a=1 0:b,1:c=1",
         "head,tail"},
        {"a", "n,u,f\n4,a,b\n", .expected = "csv 0 [1, 1] 0:a,0:b=4", NULL, "n"},
    };
    for (const sample *file = samples; file < samples + COUNT_OF(samples); file++) {
        blob content = blob_of(file->text, strlen(file->text));
        check_content(file, content);
        check_content(file, gzip_file(content));
    }
    check_content(&(sample){.path = "a", .expected = "frostt 1 [2] 1=7"},
                  BYTES("\xFF\xFE\x32\0 \0\x37\0\n\0"));
}

static void a_bad_file_is_refused_with_its_line_and_cause(void)
{
    static const sample samples[] = {
        {"a.tns", "", .expected = "a.tns: it has no entries"},
        {"a.tns", "# a\n\n", .expected = "a.tns: it has no entries"},
        {"a.tns", "1 1 1\r\n\r\n# a\r1 2 NaN\n",
         .expected = "a.tns: line 4: the value \"NaN\" is not finite"},
        {"a", "1 1 -inf\n", .expected = "line 1: the value \"-inf\" is not finite"},
        {"a", "1 1 1e999\n", .expected = "line 1: the value \"1e999\" is too large"},
        {"a", "1 1 1,5\n", .expected = "decimals take a point"},
        {"a", "1 1 1.5x\n", .expected = "the value \"1.5x\" is not a number"},
        {"a", "1 1 1\n1 1\n",
         .expected = "line 2: \"1 1\" has 2 fields, but an entry is 2 indices and a value"},
        {"a", "1 1 1\n1 1 1 1\n", .expected = "line 2: \"1 1 1 1\" has 4 fields"},
        {"a", "1 1 1\n1 -1 1\n", .expected = "line 2: the index \"-1\" of mode 2 is negative"},
        {"a", "1 1.5 1\n", .expected = "line 1: the index \"1.5\" of mode 2 is not a whole number"},
        {"a", "1 1e17 1\n", .expected = "may have been rounded"},
        {"a", "1 9223372036854775807 1\n", .expected = "is over the limit"},
        {"a", "1 1 1 1 1 1 1 1 1 1 1 1 1 1\n", .expected = "line 1: it gives the tensor 13 modes"},
        {"a.tns", "i j value\n1 1 1\n", .expected = "line 1: the index \"i\" of mode 1"},
        {"a.tns", "1,1,1\n", .expected = "needs a name that ends in .csv"},
        {"a", "3\n4 5\n",
         .expected = "line 2: it should give the sizes of the modes in 3 numbers, but has 2"},
        {"a", "2\n4 5\n1 6 1\n",
         .expected = "line 3: the index 6 is outside mode 2, whose size is 5"},
        {"a", "2\n4 5\n1 5 1\n0 1 1\n",
         .expected = "line 3: the index 5 is outside mode 2, whose size is 5; the"},
        {"a", "sptensor\n2\n4 5\n",
         .expected = "line 4: truncated: the file ends before the count"},
        {"a", "sptensor\n1\n4\n999999999999999\n1 1\n",
         .expected = "promises 999999999999999 entries, but it has 1"},
        {"a", MARKET "coordinate real general\n2 2 1\n1 1 1\n2 2 1\n", .expected = "but it has 2"},
        {"a", MARKET "coordinate real general\n2 2 1\n0 1 1\n",
         .expected = "line 3: the index of mode 1 is 0"},
        {"a", MARKET "coordinate pattern general\n2 2 1\n1 1 1\n",
         .expected = "2 indices and no value"},
        {"a", MARKET "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1\n",
         .expected = "line 4: this entry is above"},
        {"a", MARKET "coordinate real symmetric\n2 3 0\n",
         .expected = "line 2: the banner says that it is sym"},
        {"a", MARKET "coordinate real skew-symmetric\n2 2 1\n1 1 1\n",
         .expected = "line 3: a skew-symmetric"},
        {"a", MARKET "coordinate real upper\n", .expected = "line 1: the banner has \"upper\""},
        {"a", MARKET "coordinate real\n", .expected = "line 1: the banner needs four words"},
        {"a", MARKET "array pattern general\n", .expected = "cannot be a pattern"},
        {"a", MARKET "array real general\n2 2\n1\n",
         .expected = "truncated: its header promises 4 entries"},
        {"a", MARKET "array real general\n9999999999 9999999999\n", .expected = "over 2^63 values"},
        {"a.mtx", "2 2 1\n1 1 1\n", .expected = "it lacks the banner %%MatrixMarket"},
        {"a", "u,f,r\na,b,1\na,c,NaN\n", .expected = "line 3, column 3 (r): the value is missing"},
        {"a", "u,f,r\na,b,1\na,c,inf\n",
         .expected = "line 3, column 3 (r): the value \"inf\" is not finite"},
        {"a", "u,f,r\na,b,1\na,,2\n", .expected = "line 3, column 2 (f): the id is empty"},
        {"a", "u,f,r\na,b,1\n", .expected = "no column \"g\", as `id_columns` (--ids) asks", "u,g"},
        {"a", "u,f,r\n", .expected = "no rows of data", "u,f", "r"},
    };
    for (const sample *file = samples; file < samples + COUNT_OF(samples); file++) {
        CHECK(!read_sample(file, blob_of(file->text, strlen(file->text))));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, file->expected);
    }
    read_sample(&(sample){.path = "a"}, BYTES(MARKET "coordinate complex hermitian\n"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "complex");
    read_sample(&(sample){.path = "a", .id_columns = "u,r", .value_column = "r"},
                BYTES("u,r\na,1\n"));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"r\" is asked for twice");
    read_sample(&(sample){.path = "a"}, BYTES("1 1 1\n1 1 1\0\n"));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 2: it holds a zero byte");
    blob cut = gzip_file(BYTES("1 1 1\n2 2 2\n"));
    cut.size--;
    read_sample(&(sample){.path = "a"}, cut);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "the gzip stream breaks off");
    blob digits = random_blob(300000, tap_random);
    memset(digits.data, '1', digits.size);
    read_sample(&(sample){.path = "a"}, concatenate(BYTES("1 1 1\n"), digits));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "line 2: the line is longer than the limit");
    read_sample(&(sample){.path = "a"}, ZIP(0, {"x.npy", npy_file("|u1", "(1,)", BYTES("1"))}));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "it is in the npz format");
    read_sample(&(sample){.path = "a.tns.xz"}, BYTES("\xFD\x37zXZ\0\0\4"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "a.tns.xz: it is compressed by xz");
    read_sample(&(sample){.path = "a.csv"}, BYTES("BZh11AY&SY\0\1"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "unpack it with bzip2 -d");
    read_sample(&(sample){.path = "a.npy"}, BYTES("\x28\xB5\x2F\xFD\x24\0"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "zstd");
    singa_load_nonzeros(scope, "absent.tns", NULL);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent.tns: cannot open it");
}

static void a_decimal_comma_may_first_appear_late(void)
{
    FILE *file = fopen("late.csv", "w");
    fputs("u\tr\n", file);
    for (int row = 0; row < 5000; row++)
        fprintf(file, "u%d\t%s\n", row % 7, row == 4999 ? "2,5" : "1");
    fclose(file);
    singa_nonzeros *x = singa_load_nonzeros(scope, "late.csv", NULL);
    if (CHECK_OK(scope) && CHECK_EQUAL(x->count, 5000)) {
        CHECK_EQUAL(x->shape.sizes[0], 7);
        CHECK_NEAR(x->values[4999], 2.5, 0);
    }
    singa_nonzeros_destroy(x);
}

static void a_dense_file_gives_a_finite_tensor(void)
{
    write_file("d", npy_file("<i2", "(2, 2)", ARRAY(int16_t, 0, -3, 5, 0)));
    singa_nonzeros *x = singa_load_nonzeros(scope, "d", NULL);
    singa_sparse entries = singa_nonzeros_to_sparse(scope, x, SINGA_FLOAT32);
    int64_t indices[4] = {0};
    float values[2] = {0};
    singa_read(scope, entries.indices, indices, sizeof indices);
    singa_read(scope, entries.values, values, sizeof values);
    CHECK_OK(scope);
    CHECK(memcmp(indices, (int64_t[]){0, 1, 1, 0}, sizeof indices) == 0);
    CHECK(values[0] == -3 && values[1] == 5);
    singa_nonzeros_destroy(x);

    write_file("d", npy_file("<f4", "(2, 2)", ARRAY(float, 0, 1, NAN, 0)));
    CHECK(!singa_load_nonzeros(scope, "d", NULL));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "d: the value at [1, 0], counting from 0, is NaN");
}

void run_forms(void)
{
    RUN(every_form_is_read_plain_and_gzipped);
    RUN(a_bad_file_is_refused_with_its_line_and_cause);
    RUN(a_decimal_comma_may_first_appear_late);
    RUN(a_dense_file_gives_a_finite_tensor);
}
