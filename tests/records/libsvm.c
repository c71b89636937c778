/* LIBSVM text into a sparse tensor. */
#include "common.h"

static singa_libsvm parse(blob text, int base, int64_t columns)
{
    singa_libsvm_options options = {sizeof options, base, columns};
    singa_reader *lines = singa_reader_open(scope, write_file("svm", text), SINGA_RECORDS_LINES);
    singa_libsvm result = singa_libsvm_read(scope, lines, &options);
    singa_reader_close(lines);
    return result;
}

static const char sample[] = "\xef\xbb\xbf# a comment\r\n"
                             "+1 qid:7 1:0.5\t3:-2e1 # another\r\n"
                             "\n"
                             "-1.5 qid:7\n"
                             "  2 qid:9 2:.25 ";

static void labels_queries_and_comments(void)
{
    singa_libsvm read = parse(BYTES(sample), -1, 0);
    CHECK(read.samples.shape.sizes[0] == 3 && read.samples.shape.sizes[1] == 3);
    CHECK(tensor_is(read.samples.offsets, SINGA_INT64, SINGA_SHAPE(4), ARRAY(int64_t, 0, 2, 2, 3)));
    CHECK(tensor_is(read.samples.indices, SINGA_INT64, SINGA_SHAPE(3), ARRAY(int64_t, 0, 2, 1)));
    CHECK(tensor_is(read.samples.values, SINGA_FLOAT32, SINGA_SHAPE(3),
                    ARRAY(float, 0.5, -20, 0.25)));
    CHECK(tensor_is(read.labels, SINGA_FLOAT64, SINGA_SHAPE(3), ARRAY(double, 1, -1.5, 2)));
    CHECK(tensor_is(read.queries, SINGA_INT64, SINGA_SHAPE(3), ARRAY(int64_t, 7, 7, 9)));
    CHECK_EQUAL(singa_tensor_count(parse(BYTES(""), -1, 0).labels), 0);
    CHECK_OK(scope);
}

static void the_base_belongs_to_the_file(void)
{
    singa_libsvm read = parse(BYTES("1 2:1\n1 0:1\n"), -1, 0);
    CHECK(tensor_is(read.samples.indices, SINGA_INT64, SINGA_SHAPE(2), ARRAY(int64_t, 2, 0)));
    CHECK(!read.queries);
    read = parse(BYTES("1 2:1\n"), 0, 10);
    CHECK(tensor_is(read.samples.indices, SINGA_INT64, SINGA_SHAPE(1), ARRAY(int64_t, 2)));
    CHECK_EQUAL(read.samples.shape.sizes[1], 10);
    CHECK_EQUAL(parse(BYTES("1 9000000000000:1\n"), -1, 0).samples.shape.sizes[1], 9000000000000);
    parse(BYTES("1 0:1\n"), 1, 0);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "count from 1");
    parse(BYTES("1 3:1\n"), 1, 2);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "3 columns, not 2");
}

static void faults_are_named_with_their_line(void)
{
    static const char *const cases[][2] = {
        {"1 2:1 2:1", "\"2:1\" is out of order"},
        {"1 2:0,5", "\"2:0,5\" is not an index"},
        {"1 2:nan", "finite number"},
        {"1 2:1e39", "finite number"},
        {"1 -2:1", "is not an index"},
        {"1 2:", "is not an index"},
        {"1 99999999999999999999:1", "is not an index"},
        {"1,2 3:1", "several labels"},
        {"3:1", "is not a label"},
        {"1 qid:1 3:1", "every sample has a qid"},
        {"1 1:1\r1 1:1", "CR alone"},
        {"1 1:1 # a comment\r1 1:1", "CR alone"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        CHECK(!parse(concatenate(BYTES("1 1:1\n\n"), text_blob(cases[row][0])), -1, 0).labels);
        CHECK_CONTAINS(singa_scope_error(scope), "svm: line 3: ");
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, cases[row][1]);
    }
}

static void cuts_and_flips_give_rows_or_a_line_number(void)
{
    blob text = BYTES(sample);
    for (size_t at = 0; at < text.size; at++) {
        for (int bit = -1; bit < 8; bit++) {
            blob damaged =
                bit < 0 ? blob_of(text.data, at) : with_byte(text, at, text.data[at] ^ 1 << bit);
            if (parse(damaged, -1, 0).labels)
                singa_scope_reset(scope);
            else
                CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "svm: line ");
        }
    }
}

void run_libsvm_tests(void)
{
    RUN(labels_queries_and_comments);
    RUN(the_base_belongs_to_the_file);
    RUN(faults_are_named_with_their_line);
    RUN(cuts_and_flips_give_rows_or_a_line_number);
}
