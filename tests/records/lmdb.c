/* LMDB. liblmdb writes the files and our own code reads them, so each checks the other. */
#include "common.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void write_one(bool append, const char *key, const char *value)
{
    singa_writer *writer = singa_writer_begin(scope, "base", SINGA_RECORDS_LMDB, append);
    put_text(writer, key, value);
    singa_writer_end(scope, writer);
}

static const char *values_in(const char *path)
{
    return values_of(singa_reader_open(scope, path, SINGA_RECORDS_BY_CONTENT));
}

static bool start(void)
{
    enter_scratch_folder();
    return has_lmdb();
}

static void records_come_in_the_order_of_their_keys(void)
{
    if (!start())
        return;
    singa_writer_end(scope, singa_writer_begin(scope, "base", SINGA_RECORDS_LMDB, true));
    CHECK(strcmp(values_in("base"), "") == 0);
    write_one(true, "b", "second");
    write_one(true, "a", "first");
    write_one(true, NULL, "numbered");
    CHECK(strcmp(values_in("base"), "numbered,first,second,") == 0);
    write_one(true, "a", "again");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "base: it already has the key \"a\"");
    char key[513] = {0};
    write_one(false, memset(key, 'k', 512), "long");
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "over LMDB's limit");
    CHECK(strcmp(values_in("base/data.mdb"), "numbered,first,second,") == 0);
    write_one(false, "z", "alone");
    CHECK(strcmp(values_in("base"), "alone,") == 0);
    CHECK_EQUAL(count_entries("."), 1);
    CHECK_EQUAL(count_entries("base"), 2);
    CHECK_OK(scope);
}

static void other_files_are_never_replaced(void)
{
    if (!start())
        return;
    CHECK(mkdir("base", 0777) == 0);
    write_file("base/photo", BYTES("dear"));
    write_one(false, "a", "value");
    CHECK_FAILS(scope, SINGA_ERROR_IO, "not an empty folder");
    CHECK_EQUAL(count_entries(".") + count_entries("base"), 2);
}

static void the_map_grows_and_a_kill_loses_nothing_earlier(void)
{
    enum { COUNT = 10 };
    if (!start())
        return;
    write_one(false, "!", "first");
    blob large = random_blob(1 << 20, tap_random);
    pid_t child = fork();
    if (child == 0) {
        singa_writer *writer = singa_writer_begin(scope, "base", SINGA_RECORDS_LMDB, true);
        for (int index = 0; index < COUNT; index++)
            singa_writer_put(scope, writer, (singa_record){NULL, 0, large.data, large.size});
        raise(SIGKILL);
    }
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
    write_one(true, "last", "last");
    singa_reader *reader = singa_reader_open(scope, "base", SINGA_RECORDS_LMDB);
    CHECK_EQUAL(singa_reader_count(scope, reader), 1 + 8 + 1); /* one batch was committed */
    CHECK(record_is(singa_reader_next(scope, reader), "!", BYTES("first")));
    singa_reader_seek(scope, reader, 8);
    CHECK(record_is(singa_reader_next(scope, reader), "0000000008", large));
    CHECK(strcmp(values_of(reader), "last,") == 0);
    CHECK_OK(scope);
}

static void a_reader_keeps_its_view_while_another_process_appends(void)
{
    if (!start())
        return;
    write_one(false, "m", "old");
    singa_reader *reader = singa_reader_open(scope, "base", SINGA_RECORDS_LMDB);
    pid_t child = fork();
    if (child == 0) {
        for (char key[] = "a"; key[0] < 'h'; key[0]++)
            write_one(true, key, "new");
        _exit(singa_scope_status(scope) != SINGA_OK);
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(strcmp(values_of(reader), "old,") == 0);
    CHECK_OK(scope);
}

/* Modes do not stop root, but a folder in the lock's place stops everyone. */
static void a_database_opens_without_its_lock(void)
{
    if (!start())
        return;
    write_one(false, "a", "value");
    CHECK(mkdir("base/lock.mdb", 0) == 0 && chmod("base/data.mdb", 0444) == 0 &&
          chmod("base", 0555) == 0);
    CHECK(strcmp(values_in("base"), "value,") == 0);
    CHECK_OK(scope);
    CHECK(chmod("base", 0755) == 0 && chmod("base/lock.mdb", 0755) == 0);
}

enum { SPECIMEN_RECORDS = 40 };

/* It has a branch, several leaves, and a value with pages of its own. */
static blob write_specimen(void)
{
    long page = sysconf(_SC_PAGESIZE);
    singa_writer *writer = singa_writer_begin(scope, "base", SINGA_RECORDS_LMDB, false);
    for (int index = 1; index <= SPECIMEN_RECORDS; index++) {
        blob value = random_blob(index < SPECIMEN_RECORDS ? page / 20 : page - 16, tap_random);
        singa_writer_put(scope, writer, (singa_record){NULL, 0, value.data, value.size});
    }
    singa_writer_end(scope, writer);
    return read_file("base/data.mdb");
}

static int64_t read_all(void)
{
    singa_reader *reader = singa_reader_open(scope, "base", SINGA_RECORDS_LMDB);
    int64_t count = 0;
    while (singa_reader_next(scope, reader))
        count++;
    singa_reader_close(reader);
    return count;
}

static size_t step_of_depth(size_t usual)
{
    const char *depth = getenv("TEST_DEPTH");
    return depth && strcmp(depth, "long") == 0 ? 1 : usual;
}

static void a_truncated_database_is_an_error(void)
{
    if (!start())
        return;
    blob file = write_specimen();
    singa_reader *early = singa_reader_open(scope, "base", SINGA_RECORDS_LMDB);
    for (ptrdiff_t size = file.size - 1; size >= 0 && !tap_is_failing();
         size -= step_of_depth(29)) {
        CHECK(truncate("base/data.mdb", size) == 0);
        read_all();
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "truncated");
    }
    values_of(early);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "truncated");
    write_file("base/data.mdb", blob_of(file.data, file.size / 2));
    write_one(true, "more", "value");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "truncated");
}

static void flipped_bytes_never_crash_or_lose_records_unseen(void)
{
    enum { HEADER_BYTES = 160, TRANSACTION_AT = 144 };
    if (!start())
        return;
    blob file = write_specimen();
    size_t page = sysconf(_SC_PAGESIZE);
    int descriptor = open("base/data.mdb", O_WRONLY);
    int refused = 0;
    for (size_t at = 0; at < file.size; at += at % page < HEADER_BYTES ? 1 : step_of_depth(13)) {
        uint8_t flipped = file.data[at] ^ 1 << tap_random_between(0, 7);
        CHECK_EQUAL(pwrite(descriptor, &flipped, 1, at), 1);
        int64_t count = read_all();
        /* Another transaction number brings back the empty database of the commit before. */
        bool is_older = at < 2 * page && at % page / 8 == TRANSACTION_AT / 8;
        singa_status status = singa_scope_status(scope);
        CHECK_THAT(status == SINGA_ERROR_FORMAT || status == SINGA_ERROR_UNSUPPORTED ||
                       (status == SINGA_OK && (count == SPECIMEN_RECORDS || is_older)),
                   "byte %zu: %s", at, singa_scope_error(scope));
        refused += status != SINGA_OK;
        singa_scope_clear_error(scope);
        CHECK_EQUAL(pwrite(descriptor, &file.data[at], 1, at), 1);
    }
    CHECK(refused > 50);
    close(descriptor);
}

/* Readers pass over the free list, but liblmdb takes a writer's pages from it. */
static void a_damaged_free_list_is_not_appended_to(void)
{
    if (!start())
        return;
    write_one(false, "a", "1");
    write_one(true, "b", "2");
    write_one(true, "c", "3");
    write_one(true, "d", "4");
    blob file = read_file("base/data.mdb");
    /* A key of 8 bytes that is the last commit's number, and then the length of its list. */
    blob node = concatenate(BYTES("\0\0\10\0"), ARRAY(uint64_t, 4));
    uint8_t *found = memmem(file.data, file.size, node.data, node.size);
    if (!CHECK(found))
        return;
    memcpy(found + node.size, &(uint64_t){UINT64_C(1) << 40}, sizeof(uint64_t));
    write_file("base/data.mdb", file);
    CHECK_EQUAL(read_all(), 4);
    write_one(true, "e", "5");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "base: it is truncated or damaged, near page");
    CHECK(blobs_equal(read_file("base/data.mdb"), file));
}

void run_lmdb_tests(void)
{
    RUN(records_come_in_the_order_of_their_keys);
    RUN(other_files_are_never_replaced);
    RUN(the_map_grows_and_a_kill_loses_nothing_earlier);
    RUN(a_reader_keeps_its_view_while_another_process_appends);
    RUN(a_database_opens_without_its_lock);
    RUN(a_truncated_database_is_an_error);
    RUN(flipped_bytes_never_crash_or_lose_records_unseen);
    RUN(a_damaged_free_list_is_not_appended_to);
}
