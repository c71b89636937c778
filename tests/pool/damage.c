/* Damaged files give errors: never a signal, and never a wrong answer from a check. */
#include "common.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void flip_bit(const char *path, int64_t bit)
{
    int descriptor = open(path, O_RDWR);
    uint8_t byte = 0;
    CHECK_EQUAL(pread(descriptor, &byte, 1, bit / 8), 1);
    byte ^= 1 << bit % 8;
    CHECK_EQUAL(pwrite(descriptor, &byte, 1, bit / 8), 1);
    close(descriptor);
}

static short_text only_block_file(void)
{
    glob_t found = {0};
    glob("pool/blocks/*", 0, NULL, &found);
    short_text path = text_of("%s", CHECK_EQUAL(found.gl_pathc, 1) ? found.gl_pathv[0] : "");
    globfree(&found);
    return path;
}

static void add_name(void *user, const singa_pool_object *object)
{
    short_text *names = user;
    *names = text_of("%s<%s>", names->text, object->name);
}

static void a_flipped_bit_is_found_and_its_object_named(void)
{
    singa_pool *pool = fresh_pool(3 * PAGE, -1);
    commit_object(pool, "near", 1, 2 * PAGE, 0);
    commit_object(pool, "sound", 1, PAGE, 0);
    commit_object(pool, "far", 1, 2 * PAGE, 0);
    CHECK_EQUAL(singa_pool_check(scope, pool, NULL, NULL), SINGA_OK);

    flip_bit("pool/bytes", 8 * PAGE + tap_random_between(0, 16 * PAGE - 1));
    singa_pool_check(scope, pool, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "pool: \"near\" is damaged: its checksum");
    flip_bit(only_block_file().text, 16 * PAGE - 1);
    CHECK(!singa_pool_get(scope, pool, "far", SINGA_POOL_VERIFY));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"far\" is damaged");

    singa_pool_move(scope, pool, "far", BYTE_TIER, false); /* which moves "near" down */
    short_text names = {{0}};
    singa_pool_check(scope, pool, add_name, &names);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "2 objects are damaged");
    CHECK(strcmp(names.text, "<far><near>") == 0);
    remove_object(pool, "far");
    commit_object(pool, "near", 2, PAGE, 0);
    CHECK_EQUAL(singa_pool_check(scope, pool, NULL, NULL), SINGA_OK);
    singa_pool_close(pool);
}

static bool cuts_byte_tier;

/* A page that is cut off once it is mapped fails as one on a bad sector does. */
__attribute__((visibility("default"))) int madvise(void *addr, size_t len, int advice)
{
    if (cuts_byte_tier)
        CHECK_EQUAL(truncate("pool/bytes", PAGE), 0);
    return (int)syscall(SYS_madvise, addr, len, advice);
}

static void an_unreadable_page_is_damage_and_no_signal(void)
{
    enum { POPULATE_READ = 22 };
    if (madvise(NULL, 0, POPULATE_READ) != 0) {
        tap_skip("this needs Linux 5.14");
        return;
    }
    singa_pool *pool = fresh_pool(PAGE, -1);
    commit_object(pool, "x", 1, PAGE, 0);
    cuts_byte_tier = true;
    singa_pool_check(scope, pool, NULL, NULL);
    cuts_byte_tier = false;
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"x\" is damaged: its medium cannot read it");
    singa_pool_close(pool);
}

static void truncated_and_missing_tiers_are_errors(void)
{
    singa_pool *pool = fresh_pool(2 * PAGE, -1);
    commit_object(pool, "near", 1, 2 * PAGE, 0);
    commit_object(pool, "far", 1, 2 * PAGE, 0);
    CHECK_EQUAL(truncate(only_block_file().text, PAGE), 0);
    singa_pool_get(scope, pool, "far", 0);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"far\" is damaged: its file is missing or truncated");
    unlink(only_block_file().text);
    singa_pool_check(scope, pool, NULL, NULL);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"far\" is damaged");
    CHECK_EQUAL(truncate("pool/bytes", 2 * PAGE), 0);
    singa_pool_get(scope, pool, "near", 0);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "\"near\" is damaged");
    singa_pool_open(scope, "pool");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "the byte tier's file is truncated");
    singa_pool_close(pool);
}

static void any_flipped_bit_of_the_header_is_an_error(void)
{
    enum { VERSION_BIT = 8 * 8 };
    singa_pool_close(fresh_pool(PAGE, -1));
    for (int64_t bit = 8 * (int64_t)read_file("pool/header").size - 1; bit >= 0; bit--) {
        flip_bit("pool/header", bit);
        CHECK(!singa_pool_open(scope, "pool"));
        CHECK_CONTAINS(singa_scope_error(scope),
                       bit == VERSION_BIT + 1 ? "format version 3" : "header");
        singa_scope_clear_error(scope);
        flip_bit("pool/header", bit);
    }
}

static void files_of_another_pool_or_time_are_refused(void)
{
    static const char *const paths[] = {"pool/index", "pool/bytes"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        singa_pool_close(fresh_pool(PAGE, -1));
        blob foreign = read_file(paths[index]);
        singa_pool_close(fresh_pool(PAGE, -1));
        write_file(paths[index], foreign);
        singa_pool_open(scope, "pool");
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "another pool");
    }
    singa_pool *pool = fresh_pool(PAGE, -1);
    blob old = read_file("pool/index");
    commit_object(pool, "x", 1, 2 * PAGE, 0);
    singa_pool_close(pool);
    write_file("pool/index", old);
    singa_pool_open(scope, "pool");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "an old copy");
    CHECK_EQUAL(count_files("pool/blocks"), 1);
}

enum { OBJECTS = 12 };

/* Long, so that the index has branches. */
static short_text name_of(int index)
{
    return text_of("%250d", index);
}

static void make_used_pool(void)
{
    singa_pool *pool = fresh_pool((OBJECTS - 2) * PAGE, -1);
    for (int index = 0; index < OBJECTS; index++)
        commit_object(pool, name_of(index).text, 1, 64, 0);
    singa_pool_close(pool);
}

/* Returns whether the pool was refused. If not, it must be as good as new. */
static bool is_refused(void)
{
    singa_pool *pool = singa_pool_open(scope, "pool");
    if (!pool) {
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "its index");
        CHECK_EQUAL(count_files("pool/blocks"), 2);
        return true;
    }
    commit_object(pool, "new", 1, 64, 0);
    remove_object(pool, "new");
    for (int index = 0; index < OBJECTS; index++)
        CHECK_EQUAL(stored_version(pool, name_of(index).text), 1);
    singa_pool_check(scope, pool, NULL, NULL);
    CHECK_OK(scope);
    singa_pool_close(pool);
    return false;
}

static void overwrite(const char *path, blob content)
{
    int descriptor = open(path, O_WRONLY);
    CHECK_EQUAL(write(descriptor, content.data, content.size), content.size);
    CHECK_EQUAL(ftruncate(descriptor, (off_t)content.size), 0);
    close(descriptor);
}

/* The ends of pages hold their structure, and their middles mostly nothing. */
static int64_t draw_bit(blob index)
{
    int64_t page = tap_random_between(0, (int64_t)index.size / PAGE - 1);
    int64_t within[] = {tap_random_between(0, page < 2 ? 151 : 31),
                        PAGE - tap_random_between(1, 96), tap_random_between(0, PAGE - 1)};
    return 8 * (page * PAGE + within[tap_random() % COUNT_OF(within)]) + tap_random_between(0, 7);
}

static void a_damaged_index_is_refused_or_harmless(void)
{
    make_used_pool();
    blob index = read_file("pool/index");
    blob heat = read_file("pool/heat");
    int trials = by_depth(40, 150, 30000);
    int refused = 0;
    for (int trial = 0; trial < trials && !tap_is_failing(); trial++) {
        int64_t bit = draw_bit(index);
        if (trial % 20 == 0)
            CHECK_EQUAL(truncate("pool/index", trial == 0 ? 0 : bit / 8), 0);
        else
            flip_bit("pool/index", bit);
        refused += is_refused();
        if (tap_is_failing())
            tap_note("in trial %d, at bit %d", trial, (int)bit);
        overwrite("pool/index", index);
        overwrite("pool/heat", heat);
    }
    tap_note("%d of %d were refused", refused, trials);
    CHECK(refused > trials / 10);
}

static void the_heat_file_may_hold_anything_or_be_missing(void)
{
    make_used_pool();
    size_t bytes = read_file("pool/heat").size;
    for (int trial = 0; trial < 6; trial++) {
        write_file("pool/heat", random_blob(trial % 2 ? bytes : 100, tap_random));
        if (trial == 0)
            unlink("pool/heat");
        singa_pool *pool = singa_pool_open(scope, "pool");
        for (int read = 0; read < 8; read++)
            singa_pool_release(singa_pool_get(scope, pool, name_of(OBJECTS - 1).text, 0));
        singa_pool_close(pool);
        CHECK(!is_refused());
    }
}

void run_damage_tests(void)
{
    RUN(a_flipped_bit_is_found_and_its_object_named);
    RUN(an_unreadable_page_is_damage_and_no_signal);
    RUN(truncated_and_missing_tiers_are_errors);
    RUN(any_flipped_bit_of_the_header_is_an_error);
    RUN(files_of_another_pool_or_time_are_refused);
    RUN(a_damaged_index_is_refused_or_harmless);
    RUN(the_heat_file_may_hold_anything_or_be_missing);
}
