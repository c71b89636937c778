/* A file is written whole or not at all. */
#include "../support/tap.h"
#include "files.h"

#include <singa/extend.h>
#include <singa/io.h>

#include <dirent.h>
#include <glob.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static singa_scope *scope;

static int count_files(void)
{
    struct dirent **entries;
    int count = scandir(".", &entries, NULL, NULL);
    for (int index = 0; index < count; index++)
        free(entries[index]);
    if (count >= 0)
        free(entries);
    return count - 2;
}

static singa_status save(const char *path, blob content)
{
    singa_output *output = singa_output_begin(scope, path);
    singa_output_write(scope, output, content.data, content.size);
    return singa_output_end(scope, output);
}

static singa_output *begin_replacing(void)
{
    enter_scratch_folder();
    singa_output *output = singa_output_begin(scope, write_file("file", BYTES("earlier")));
    singa_output_print(scope, output, "%s %.1f", "later", 2.5);
    return output;
}

static void check_only_file(blob content)
{
    CHECK(blobs_equal(read_file("file"), content));
    CHECK_EQUAL(count_files(), 1);
}

static void the_file_changes_only_at_the_end(void)
{
    singa_output *output = begin_replacing();
    CHECK(blobs_equal(read_file("file"), BYTES("earlier")));
    CHECK_EQUAL(singa_output_end(scope, output), SINGA_OK);
    check_only_file(BYTES("later 2.5"));
}

static void numbers_ignore_the_locale(void)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) {
        tap_skip("the locale de_DE.UTF-8 is not installed");
        return;
    }
    singa_output_end(scope, begin_replacing());
    CHECK_CONTAINS(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
    check_only_file(BYTES("later 2.5"));
}

static void an_error_in_the_scope_discards_it(void)
{
    singa_output *output = begin_replacing();
    singa_fail(scope, SINGA_ERROR_STATE, "the caller's trouble");
    singa_output_end(scope, output);
    CHECK_FAILS(scope, SINGA_ERROR_STATE, "the caller's trouble");
    check_only_file(BYTES("earlier"));
}

/* A limit on file size fails a write just as a full disk does. The sizes fail at the final flush
 * and in the write itself. */
static void a_full_disk_leaves_the_earlier_file(void)
{
    static const size_t sizes[] = {100, 100000};
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        singa_output *output = begin_replacing();
        blob content = random_blob(sizes[index], tap_random);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){50, usual.rlim_max});
        singa_output_write(scope, output, content.data, content.size);
        singa_output_end(scope, output);
        setrlimit(RLIMIT_FSIZE, &usual);
        CHECK_FAILS(scope, SINGA_ERROR_IO, "file: cannot write it: File too large");
        check_only_file(BYTES("earlier"));
    }
}

static void a_killed_writer_leaves_the_earlier_file(void)
{
    enter_scratch_folder();
    write_file("file", BYTES("earlier"));
    pid_t child = fork();
    if (child == 0) {
        blob content = random_blob(100000, tap_random);
        singa_output_write(scope, singa_output_begin(scope, "file"), content.data, content.size);
        raise(SIGKILL);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    CHECK(blobs_equal(read_file("file"), BYTES("earlier")));
}

static size_t count_temporaries(void)
{
    glob_t found = {0};
    glob(".singa-*.tmp", 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void only_what_the_dead_left_is_removed(void)
{
    a_killed_writer_leaves_the_earlier_file();
    CHECK_EQUAL(count_temporaries(), 1);
    singa_output *slow = singa_output_begin(scope, "file");
    singa_output_print(scope, slow, "slow");
    save("file", BYTES("quick"));
    CHECK_EQUAL(count_temporaries(), 1);
    singa_output_end(scope, slow);
    CHECK_OK(scope);
    CHECK(blobs_equal(read_file("file"), BYTES("slow")));
    CHECK_EQUAL(count_temporaries(), 0);
}

static void modes_and_links_are_respected(void)
{
    enter_scratch_folder();
    struct stat status = {0};
    umask(027);
    save("file", BYTES("one"));
    CHECK(stat("file", &status) == 0 && (status.st_mode & 0777) == 0640);
    CHECK(chmod("file", 0600) == 0 && symlink("file", "link") == 0);
    save("link", BYTES("two"));
    CHECK(stat("file", &status) == 0 && (status.st_mode & 0777) == 0600);
    CHECK(blobs_equal(read_file("file"), BYTES("two")));
}

static void impossible_paths_are_named(void)
{
    enter_scratch_folder();
    save("absent/file", BYTES("x"));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent/file: cannot write it: No such file");
    CHECK(mkfifo("pipe", 0600) == 0);
    save("pipe", BYTES("x"));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "pipe: cannot write it: it is not a regular file");
    CHECK_EQUAL(count_files(), 1);
}

int main(void)
{
    scope = singa_scope_create("none");
    RUN(the_file_changes_only_at_the_end);
    RUN(numbers_ignore_the_locale);
    RUN(an_error_in_the_scope_discards_it);
    RUN(a_full_disk_leaves_the_earlier_file);
    RUN(a_killed_writer_leaves_the_earlier_file);
    RUN(only_what_the_dead_left_is_removed);
    RUN(modes_and_links_are_respected);
    RUN(impossible_paths_are_named);
    singa_scope_destroy(scope);
    return tap_finish();
}
