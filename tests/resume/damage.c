/* Checkpoints that are damaged, half written or from the future. A counter tells which loaded. */
#include "run.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char version_field[] = "singa.checkpoint.version\":\"";

/* Returns the counter, which stays -1 unless a checkpoint was loaded. No op runs in saving, so a
 * forked child may do it. */
static int64_t use_checkpoint(bool saves, int64_t counter)
{
    singa_mark mark = singa_scope_mark(scope);
    singa_named_tensor own = {"counter",
                              singa_tensor_from(scope, SINGA_INT64, SINGA_SCALAR_SHAPE, &counter)};
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.tensors = &own;
    checkpoint.tensor_count = 1;
    checkpoint.settings = &(singa_metadata){"purpose", "counting"};
    checkpoint.setting_count = 1;
    if (saves)
        singa_save_checkpoint(scope, NEWEST, &checkpoint);
    else if (singa_load_checkpoint(scope, NEWEST, &checkpoint))
        singa_read(scope, own.tensor, &counter, sizeof counter);
    singa_scope_unwind(scope, mark, NULL);
    return counter;
}

static void save(int64_t counter)
{
    use_checkpoint(true, counter);
}

static int64_t load(void)
{
    warnings[0] = '\0';
    return use_checkpoint(false, -1);
}

/* Returns the newest. */
static blob save_two(void)
{
    enter_scratch_folder();
    save(1);
    save(2);
    CHECK(load() == 2 && !warnings[0]);
    return read_file(NEWEST);
}

static bool falls_back(void)
{
    return load() == 1 && strstr(warnings, "falling back to " PREVIOUS);
}

static size_t place_of_version(blob file)
{
    const uint8_t *field = memmem(file.data, file.size, version_field, strlen(version_field));
    return CHECK(field != NULL) ? field - file.data + strlen(version_field) : 0;
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void every_truncation_falls_back(void)
{
    blob file = save_two();
    for (size_t size = file.size; size-- > 0 && !tap_is_failing();)
        CHECK_THAT(truncate(NEWEST, (off_t)size) == 0 && falls_back(), "cut to %zu bytes", size);
}

/* Padding holds nothing. */
static void a_flipped_bit_in_any_byte_falls_back(void)
{
    blob file = save_two();
    size_t header_end = sizeof(uint64_t) + file.data[0] + 256 * (size_t)file.data[1];
    for (size_t place = 0; place < file.size && !tap_is_failing(); place++) {
        if (place < header_end && place + sizeof(uint64_t) > header_end && file.data[place] == ' ')
            continue;
        int bit = 1 << tap_random_between(0, 7);
        file.data[place] ^= bit;
        remove(NEWEST);
        write_file(NEWEST, file);
        CHECK_THAT(falls_back(), "bit %d of byte %zu", bit, place);
        file.data[place] ^= bit;
    }
}

static void if_all_are_damaged_that_is_an_error(void)
{
    blob file = save_two();
    file.data[file.size - 1] ^= 1;
    write_file(NEWEST, file);
    write_file(PREVIOUS, BYTES(""));
    load();
    CHECK_FAILS(
        scope, SINGA_ERROR_FORMAT,
        "every checkpoint is damaged: checkpoint: corrupt: the tensors fail their checksum, "
        "checkpoint.previous: the file is empty");
}

static void a_flip_that_spells_a_later_version_falls_back(void)
{
    blob file = save_two();
    file.data[place_of_version(file)] ^= '1' ^ '3';
    write_file(NEWEST, file);
    CHECK(falls_back() && strstr(warnings, "the metadata fails its checksum"));
}

static void a_later_version_is_not_passed_over(void)
{
    save_two();
    write_file(NEWEST, safetensors_file("{\"__metadata__\":{\"singa.checkpoint.version\":\"2\","
                                        "\"singa.checkpoint.metadata_checksum\":\"1849260751\"}}",
                                        BYTES("")));
    load();
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "version 2, not 1; a later singa may read it");
}

static void a_kill_between_the_renames_loses_nothing(void)
{
    for (int renamed = 0; renamed <= 1; renamed++) {
        save_two();
        CHECK(rename(NEWEST, NEWEST SINGA_CHECKPOINT_NEXT) == 0);
        CHECK(renamed || rename(PREVIOUS, NEWEST) == 0);
        CHECK(load() == 2 && !warnings[0]);
        save(3);
        CHECK(load() == 3 && count_files(NEWEST "*") == 2);
    }
}

static void die(int number)
{
    (void)number;
    raise(SIGKILL);
}

/* Saves in a child whose files cannot grow past `bytes`. Returns how it ended. */
static int save_within(size_t bytes, void (*on_reaching_it)(int))
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, on_reaching_it);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes});
        save(3);
        _exit(singa_scope_status(scope));
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static void a_full_disk_or_a_kill_while_writing_leaves_both_files_whole(void)
{
    blob newest = save_two();
    blob previous = read_file(PREVIOUS);
    for (size_t bytes = 0; bytes < newest.size; bytes += newest.size / 3) {
        CHECK_EQUAL(WEXITSTATUS(save_within(bytes, SIG_IGN)), SINGA_ERROR_IO);
        CHECK_EQUAL(count_files(".singa-*"), 0);
        CHECK_EQUAL(WTERMSIG(save_within(bytes, die)), SIGKILL);
        CHECK_EQUAL(WTERMSIG(save_within(bytes, die)), SIGKILL);
        CHECK_EQUAL(count_files(".singa-*"), 1);
        CHECK(blobs_equal(read_file(NEWEST), newest) && blobs_equal(read_file(PREVIOUS), previous));
        CHECK_EQUAL(load(), 2);
    }
    save(3);
    CHECK(load() == 3 && count_files(".singa-*") == 0);
}

/* Written out from the documented format, with the checksums of Python's zlib. */
static void version_one_stays_readable(void)
{
    enter_scratch_folder();
    write_file(NEWEST,
               safetensors_file(
                   "{\"__metadata__\":{\"singa.checkpoint.version\":\"1\","
                   "\"singa.checkpoint.fixed\":\"{\\\"setting purpose\\\":\\\"counting\\\"}\","
                   "\"singa.checkpoint.adjustable\":\"{}\","
                   "\"singa.checkpoint.tensors_checksum\":\"1403299991\","
                   "\"singa.checkpoint.metadata_checksum\":\"3468200163\"},"
                   "\"singa.checkpoint.own.counter\":{\"dtype\":\"I64\",\"shape\":[],"
                   "\"data_offsets\":[0,8]},"
                   "\"singa.checkpoint.random\":{\"dtype\":\"I64\",\"shape\":[2],"
                   "\"data_offsets\":[8,24]}}",
                   ARRAY(int64_t, 42, 7, 9)));
    CHECK_EQUAL(load(), 42);
    CHECK_VALUES(singa_random_state(scope), (&(struct values){2, {7, 9}}), 0);
}

void test_damage(void)
{
    TEST(every_truncation_falls_back);
    TEST(a_flipped_bit_in_any_byte_falls_back);
    TEST(if_all_are_damaged_that_is_an_error);
    TEST(a_flip_that_spells_a_later_version_falls_back);
    TEST(a_later_version_is_not_passed_over);
    TEST(a_kill_between_the_renames_loses_nothing);
    TEST(a_full_disk_or_a_kill_while_writing_leaves_both_files_whole);
    TEST(version_one_stays_readable);
}
