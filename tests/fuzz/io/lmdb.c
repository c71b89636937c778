/* Fuzzes the reader of LMDB files, and the check that stands between a file and liblmdb's writes.
 */
#include "small_pages.h"

#if HAVE_LMDB
#include <lmdb.h>
#include <stdio.h>

enum { SHORT_VALUE = 90, LONG_VALUE = 600 };

static void append(singa_scope *scope, const char *folder, const char *prefix, int count,
                   size_t value_bytes)
{
    static const char value[LONG_VALUE] = "value";
    singa_writer *writer = singa_writer_begin(scope, folder, SINGA_RECORDS_LMDB, true);
    for (int index = 0; index < count; index++) {
        char key[32];
        size_t key_bytes = snprintf(key, sizeof key, "%s%d", prefix, index);
        singa_writer_put(scope, writer, (singa_record){key, key_bytes, value, value_bytes});
    }
    singa_writer_end(scope, writer);
}

static int64_t count_records(singa_scope *scope, const char *folder)
{
    return read_records(scope, singa_reader_open(scope, folder, SINGA_RECORDS_LMDB), false);
}

static bool run(singa_scope *scope, blob input)
{
    enum { APPENDED = 5 };
    fuzz_file("base/data.mdb", input);
    const char *folder = fuzz_path("base");
    int64_t count = count_records(scope, folder);
    if (count < 0)
        return false;
    append(scope, folder, "b+", APPENDED, SHORT_VALUE);
    if (!fuzz_accepted(scope))
        return false;
    FUZZ_REQUIRE(count_records(scope, folder) == count + APPENDED);
    return true;
}

/* One leaf; then a value on its own pages, and free pages; then a branch. */
static void seed(singa_scope *scope, void (*add)(blob input))
{
    const char *file = fuzz_file("base/data.mdb", empty_database(MDB_INTEGERKEY));
    const char *folder = fuzz_path("base");
    append(scope, folder, "a", 2, SHORT_VALUE);
    add(read_file(file));
    append(scope, folder, "b", 1, LONG_VALUE);
    add(read_file(file));
    append(scope, folder, "c", 7, SHORT_VALUE);
    add(read_file(file));
}

const fuzz_target lmdb_target = {.name = "lmdb", .run = run, .seed = seed, .longest = 8192};
#else
const fuzz_target lmdb_target = {.name = "lmdb", .absent = "its seeds need liblmdb-dev"};
#endif
