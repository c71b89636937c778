/* The disk cache on its own: keys, damage, permissions and the bound. */
#include "../../plugins/kernels/disk_cache.h"
#include "../support/tap.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY(...) ((disk_cache_key){(const char *[]){__VA_ARGS__}, 2})

static char root[] = "/tmp/singa-cache-test-XXXXXX";

/* Moves into a new folder, which is the cache's home. */
static void start_afresh(void)
{
    char home[PATH_MAX];
    snprintf(home, sizeof home, "%s/XXXXXX", root);
    CHECK(mkdtemp(home) && chdir(home) == 0);
    setenv("XDG_CACHE_HOME", home, 1);
    unsetenv("SINGA_CACHE_MB");
}

static void store(disk_cache_key key, const char *text)
{
    disk_cache_store(key, text, strlen(text) + 1);
}

/* With NULL for `text`: whether it is a miss. */
static bool holds(disk_cache_key key, const char *text)
{
    size_t size = 0;
    char *found = disk_cache_load(key, &size);
    bool is_so = found && text ? size == strlen(text) + 1 && !strcmp(found, text) : found == text;
    free(found);
    return is_so;
}

/* How many files the cache has. `first` gets the name of one. */
static size_t list_files(char first[PATH_MAX])
{
    glob_t files = {0};
    size_t count = glob("singa/*", 0, NULL, &files) == 0 ? files.gl_pathc : 0;
    snprintf(first, PATH_MAX, "%s", count > 0 ? files.gl_pathv[0] : "");
    globfree(&files);
    return count;
}

static void finds_only_the_same_key(void)
{
    start_afresh();
    CHECK(holds(KEY("ab", "c"), NULL));
    store(KEY("ab", "c"), "first");
    CHECK(holds(KEY("ab", "c"), "first"));
    CHECK(holds(KEY("a", "bc"), NULL));
    store(KEY("ab", "c"), "second");
    CHECK(holds(KEY("ab", "c"), "second"));
}

static void misses_after_any_change_of_a_byte_or_of_the_length(void)
{
    char path[PATH_MAX];
    start_afresh();
    store(KEY("a", "b"), "payload");
    CHECK_EQUAL(list_files(path), 1);
    int file = open(path, O_RDWR);
    unsigned char whole[256];
    ssize_t size = read(file, whole, sizeof whole);
    CHECK(size > 0);
    for (ssize_t place = 0; place < size; place++) {
        unsigned char changed = whole[place] ^ 0x40;
        CHECK(pwrite(file, &changed, 1, place) == 1 && holds(KEY("a", "b"), NULL));
        CHECK(ftruncate(file, place) == 0 && holds(KEY("a", "b"), NULL));
        CHECK(pwrite(file, whole, size, 0) == size && holds(KEY("a", "b"), "payload"));
    }
    CHECK(ftruncate(file, size + 1) == 0 && holds(KEY("a", "b"), NULL));
    close(file);
    store(KEY("a", "b"), "payload");
    CHECK(holds(KEY("a", "b"), "payload"));
}

static void is_private_and_trusts_nothing_that_others_can_write(void)
{
    char path[PATH_MAX];
    struct stat status;
    start_afresh();
    store(KEY("a", "b"), "payload");
    list_files(path);
    CHECK(stat("singa", &status) == 0 && (status.st_mode & 077) == 0);
    CHECK(stat(path, &status) == 0 && (status.st_mode & 077) == 0);
    CHECK(chmod(path, 0666) == 0 && holds(KEY("a", "b"), NULL));
    CHECK(chmod(path, 0600) == 0 && holds(KEY("a", "b"), "payload"));
    CHECK(chmod("singa", 0777) == 0 && holds(KEY("a", "b"), NULL));
    CHECK(!disk_cache_is_usable());
}

static void survives_what_is_in_its_way(void)
{
    char path[PATH_MAX];
    start_afresh();
    CHECK(close(creat("singa", 0600)) == 0 && !disk_cache_is_usable());
    store(KEY("a", "b"), "payload");
    CHECK(holds(KEY("a", "b"), NULL));

    start_afresh();
    store(KEY("a", "b"), "payload");
    list_files(path);
    CHECK(unlink(path) == 0 && mkfifo(path, 0600) == 0 && holds(KEY("a", "b"), NULL));
    CHECK(unlink(path) == 0 && mkdir(path, 0700) == 0);
    store(KEY("a", "b"), "payload");
    CHECK(holds(KEY("a", "b"), NULL));
    CHECK_EQUAL(list_files(path), 1);
}

static void falls_back_on_the_home_folder(void)
{
    start_afresh();
    char *home = getcwd(NULL, 0);
    setenv("HOME", home ? home : "", 1);
    free(home);
    setenv("XDG_CACHE_HOME", "relative", 1);
    store(KEY("a", "b"), "payload");
    CHECK(holds(KEY("a", "b"), "payload"));
    CHECK(access(".cache/singa", F_OK) == 0 && access("relative", F_OK) != 0);
}

static void can_be_turned_off(void)
{
    char path[PATH_MAX];
    start_afresh();
    store(KEY("a", "b"), "payload");
    setenv("SINGA_CACHE_MB", "0", 1);
    store(KEY("c", "d"), "payload");
    CHECK(holds(KEY("a", "b"), NULL) && !disk_cache_is_usable());
    CHECK_EQUAL(list_files(path), 1);
}

/* File times are coarse, so rather than wait, this moves them all back. */
static void let_time_pass(void)
{
    glob_t files = {0};
    glob("singa/*", 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status = {0};
        stat(files.gl_pathv[i], &status);
        status.st_mtim.tv_sec -= 60;
        utimensat(AT_FDCWD, files.gl_pathv[i], (struct timespec[]){status.st_mtim, status.st_mtim},
                  0);
    }
    globfree(&files);
}

static void drops_the_least_recently_used_past_its_bound(void)
{
    static char large[400000];
    memset(large, 'x', sizeof large - 1);
    start_afresh();
    setenv("SINGA_CACHE_MB", "1", 1);
    store(KEY("a", "old but used"), large);
    CHECK(close(creat("singa/not-ours", 0600)) == 0);
    let_time_pass();
    store(KEY("a", "unused"), large);
    let_time_pass();
    CHECK(holds(KEY("a", "old but used"), large));
    store(KEY("a", "new"), large);
    CHECK(holds(KEY("a", "old but used"), large) && holds(KEY("a", "new"), large));
    CHECK(holds(KEY("a", "unused"), NULL));
    CHECK(access("singa/not-ours", F_OK) == 0);
}

static void *store_often(void *text)
{
    for (int i = 0; i < 200; i++)
        store(KEY("a", "b"), text);
    return NULL;
}

static void never_misses_while_an_entry_is_replaced(void)
{
    static char text[] = "payload";
    pthread_t writer;
    start_afresh();
    store(KEY("a", "b"), text);
    if (!CHECK(pthread_create(&writer, NULL, store_often, text) == 0))
        return;
    int misses = 0;
    while (pthread_tryjoin_np(writer, NULL) != 0)
        misses += !holds(KEY("a", "b"), text);
    CHECK_EQUAL(misses, 0);
}

int main(void)
{
    if (!mkdtemp(root))
        return 1;
    RUN(finds_only_the_same_key);
    RUN(misses_after_any_change_of_a_byte_or_of_the_length);
    RUN(is_private_and_trusts_nothing_that_others_can_write);
    RUN(survives_what_is_in_its_way);
    RUN(falls_back_on_the_home_folder);
    RUN(can_be_turned_off);
    RUN(drops_the_least_recently_used_past_its_bound);
    RUN(never_misses_while_an_entry_is_replaced);
    tap_remove_tree(root);
    return tap_finish();
}
