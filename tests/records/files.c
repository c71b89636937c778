/* Record files and lines on the disk: their bytes, seeking, damage and appending. */
#include "common.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static const singa_record_format stream_formats[] = {SINGA_RECORDS_FILE, SINGA_RECORDS_LINES};

static blob three_records(void)
{
    return concatenate(
        concatenate(stored_record("a", BYTES("one")), stored_record(NULL, BYTES(""))),
        stored_record("key", BYTES("three")));
}

static const char *values_in(const char *path)
{
    return values_of(singa_reader_open(scope, path, SINGA_RECORDS_BY_CONTENT));
}

static void append_one(const char *path, singa_record_format format, const char *value)
{
    singa_writer *writer = singa_writer_begin(scope, path, format, true);
    put_text(writer, NULL, value);
    singa_writer_end(scope, writer);
}

static void a_record_file_has_the_documented_bytes(void)
{
    singa_writer *writer = singa_writer_begin(scope, "file", SINGA_RECORDS_FILE, false);
    put_text(writer, "a", "one");
    put_text(writer, NULL, "");
    put_text(writer, "key", "three");
    CHECK(access("file", F_OK) != 0);
    singa_writer_end(scope, writer);
    CHECK(blobs_equal(read_file("file"), three_records()));

    singa_reader *reader = singa_reader_open(scope, "file", SINGA_RECORDS_BY_CONTENT);
    CHECK_EQUAL(singa_reader_format(reader), SINGA_RECORDS_FILE);
    CHECK(record_is(singa_reader_next(scope, reader), "a", BYTES("one")));
    CHECK_EQUAL(singa_reader_count(scope, reader), 3);
    CHECK(record_is(singa_reader_next(scope, reader), "", BYTES("")));
    CHECK(record_is(singa_reader_next(scope, reader), "key", BYTES("three")));
    CHECK(!singa_reader_next(scope, reader));
    CHECK_OK(scope);
    singa_reader_seek(scope, reader, 4);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "file: cannot seek to 4 in 3 records");
    singa_reader_close(reader);
}

static void lines_end_with_lf_crlf_or_the_file(void)
{
    CHECK(strcmp(values_in(write_file("text", BYTES("a\r\n\nb c\nlast"))), "a,,b c,last,") == 0);
    CHECK(strcmp(values_in(write_file("empty", BYTES(""))), "") == 0);
    singa_writer *writer = singa_writer_begin(scope, "text", SINGA_RECORDS_LINES, true);
    put_text(writer, NULL, "two\nlines");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "text: a line cannot hold a line end");
    put_text(writer, "key", "value");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "cannot hold a key");
    put_text(writer, NULL, "more");
    singa_writer_end(scope, writer);
    CHECK(blobs_equal(read_file("text"), BYTES("a\r\n\nb c\nlast\nmore\n")));
}

static void marks_and_other_line_ends_are_never_misread(void)
{
    CHECK(strcmp(values_in(write_file("text", BYTES("\xef\xbb\xbfone\r\ntwo\r"))), "one,two,") ==
          0);
    CHECK(strcmp(values_in(write_file("text", BYTES("one\rtwo\n"))), "one\rtwo,") == 0);
    values_in(write_file("text", BYTES("one\rtwo\r")));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "text: line 1: lines must end with LF or CRLF");
    values_in(write_file("text", BYTES("\xff\xfeo\0\n\0")));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "text: line 1: it is UTF-16");

    singa_writer *writer = singa_writer_begin(scope, "text", SINGA_RECORDS_LINES, false);
    put_text(writer, NULL, "\xef\xbb\xbfone");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "byte-order mark");
    put_text(writer, NULL, "one");
    put_text(writer, NULL, "\xef\xbb\xbftwo");
    singa_writer_end(scope, writer);
    CHECK(strcmp(values_in("text"), "one,\xef\xbb\xbftwo,") == 0);
}

static void seek_at_random(singa_record_format format)
{
    enum { COUNT = 400, SEEKS = 300 };
    blob values[COUNT];
    singa_writer *writer = singa_writer_begin(scope, "many", format, false);
    for (int index = 0; index < COUNT; index++) {
        values[index] = random_blob(tap_random_between(0, index % 50 ? 300 : 90000), tap_random);
        for (size_t at = 0; at < values[index].size; at++)
            values[index].data[at] |= 0x40;
        singa_writer_put(scope, writer,
                         (singa_record){NULL, 0, values[index].data, values[index].size});
    }
    singa_writer_end(scope, writer);
    singa_reader *reader = singa_reader_open(scope, "many", format);
    for (int round = 0; round < SEEKS && !tap_is_failing(); round++) {
        int index = tap_random_between(0, round < SEEKS / 2 ? 2 * round : COUNT - 1);
        char key[16] = "";
        if (format == SINGA_RECORDS_LMDB)
            snprintf(key, sizeof key, "%010d", index);
        singa_reader_seek(scope, reader, index);
        if (round == SEEKS / 4)
            CHECK_EQUAL(singa_reader_count(scope, reader), COUNT);
        CHECK(record_is(singa_reader_next(scope, reader), key, values[index]));
    }
    singa_reader_seek(scope, reader, COUNT);
    CHECK(!singa_reader_next(scope, reader));
    CHECK_OK(scope);
    singa_reader_close(reader);
}

static void seeking_finds_any_record_or_line(void)
{
    for (size_t row = 0; row < COUNT_OF(stream_formats); row++)
        seek_at_random(stream_formats[row]);
}

static void seeking_finds_any_record_of_lmdb(void)
{
    enter_scratch_folder();
    if (has_lmdb())
        seek_at_random(SINGA_RECORDS_LMDB);
}

static void a_cut_record_file_keeps_its_whole_records(void)
{
    static const char *const kept[] = {"", "one,", "one,,"};
    const size_t ends[] = {0, 24, 36};
    blob file = three_records();
    for (size_t size = 0; size < file.size; size++) {
        size_t whole = (size >= ends[1]) + (size >= ends[2]);
        write_file("cut", blob_of(file.data, size));
        CHECK(strcmp(values_of(singa_reader_open(scope, "cut", SINGA_RECORDS_FILE)), kept[whole]) ==
              0);
        if (size == ends[whole]) {
            CHECK_OK(scope);
            continue;
        }
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "truncated");
        append_one("cut", SINGA_RECORDS_FILE, "more");
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "cut: record");
        CHECK_EQUAL(read_file("cut").size, size);
    }
}

/* There is no checksum, so the bytes of keys and values may change unseen. */
static void a_flip_in_a_frame_is_an_error(void)
{
    blob file = three_records();
    const char *frame = "ffffffffffff.ffffffff...ffffffffffffffffffffffff...ffffffff.....";
    CHECK_EQUAL(strlen(frame), file.size);
    for (size_t at = 0; at < file.size; at++) {
        for (int bit = 0; bit < 8; bit += 7) {
            write_file("flipped", with_byte(file, at, file.data[at] ^ 1 << bit));
            values_of(singa_reader_open(scope, "flipped", SINGA_RECORDS_FILE));
            CHECK_THAT(singa_scope_status(scope) ==
                           (frame[at] == 'f' ? SINGA_ERROR_FORMAT : SINGA_OK),
                       "byte %zu: %s", at, singa_scope_error(scope));
            singa_scope_clear_error(scope);
        }
    }
}

static void an_error_leaves_the_earlier_file(void)
{
    enter_scratch_folder();
    blob large = random_blob(200000, tap_random);
    for (int append = 0; append < 2; append++) {
        write_file("file", three_records());
        singa_writer *writer = singa_writer_begin(scope, "file", SINGA_RECORDS_FILE, append);
        singa_writer_put(scope, writer, (singa_record){NULL, 0, large.data, large.size});
        singa_writer_put(scope, writer, (singa_record){NULL, 0, NULL, 1});
        singa_writer_end(scope, writer);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "NULL");
        CHECK(blobs_equal(read_file("file"), three_records()));
        CHECK_EQUAL(count_entries("."), 1);
    }
}

static void an_append_to_a_full_disk_is_taken_back(void)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t row = 0; row < COUNT_OF(stream_formats); row++) {
        unlink("full");
        append_one("full", stream_formats[row], "first");
        blob before = read_file("full");
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.size + 3, usual.rlim_max});
        append_one("full", stream_formats[row], "second");
        setrlimit(RLIMIT_FSIZE, &usual);
        CHECK_FAILS(scope, SINGA_ERROR_IO, "full: cannot write it");
        CHECK(blobs_equal(read_file("full"), before));
        append_one("full", stream_formats[row], "third");
        CHECK(strcmp(values_in("full"), "first,third,") == 0);
    }
}

static void a_killed_append_is_left_out_and_then_cut_off(void)
{
    write_file("killed", three_records());
    blob large = random_blob(200000, tap_random);
    pid_t child = fork();
    if (child == 0) {
        singa_writer *writer = singa_writer_begin(scope, "killed", SINGA_RECORDS_FILE, true);
        singa_writer_put(scope, writer, (singa_record){NULL, 0, large.data, large.size});
        raise(SIGKILL);
    }
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
    CHECK(read_file("killed").size > large.size);
    CHECK(strcmp(values_in("killed"), "one,,three,") == 0);
    CHECK_CONTAINS(warning, "killed: an append that has not finished");
    append_one("killed", SINGA_RECORDS_FILE, "four");
    CHECK(blobs_equal(read_file("killed"),
                      concatenate(three_records(), stored_record(NULL, BYTES("four")))));
    CHECK_OK(scope);
}

static void appends_do_not_mix(void)
{
    write_file("shared", three_records());
    singa_writer *first = singa_writer_begin(scope, "shared", SINGA_RECORDS_FILE, true);
    append_one("shared", SINGA_RECORDS_FILE, "second");
    CHECK_FAILS(scope, SINGA_ERROR_IO, "another writer");
    singa_writer_end(scope, first);
    append_one("shared", SINGA_RECORDS_LINES, "a line");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "records, not lines");
    CHECK(blobs_equal(read_file("shared"), three_records()));
}

static void bad_paths_and_arguments_are_named(void)
{
    CHECK(!singa_reader_open(scope, "absent", SINGA_RECORDS_BY_CONTENT));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent: cannot open it");
    CHECK(!singa_reader_open(scope, ".", SINGA_RECORDS_BY_CONTENT));
    CHECK_FAILS(scope, SINGA_ERROR_IO, ".: data.mdb: cannot open it");
    CHECK(!singa_reader_open(scope, write_file("file", BYTES("")), (singa_record_format)4));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no format");
    CHECK(!singa_writer_begin(scope, "file", SINGA_RECORDS_BY_CONTENT, false));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "must be given its format");
    CHECK_EQUAL(singa_reader_count(scope, NULL), -1);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the reader is NULL");
}

void run_file_tests(void)
{
    RUN(a_record_file_has_the_documented_bytes);
    RUN(lines_end_with_lf_crlf_or_the_file);
    RUN(marks_and_other_line_ends_are_never_misread);
    RUN(seeking_finds_any_record_or_line);
    RUN(seeking_finds_any_record_of_lmdb);
    RUN(a_cut_record_file_keeps_its_whole_records);
    RUN(a_flip_in_a_frame_is_an_error);
    RUN(an_error_leaves_the_earlier_file);
    RUN(an_append_to_a_full_disk_is_taken_back);
    RUN(a_killed_append_is_left_out_and_then_cut_off);
    RUN(appends_do_not_mix);
    RUN(bad_paths_and_arguments_are_named);
}
