/* What users do with a pool's folder. */
#include "common.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* As cp -r does, for a pool with this one link and no other file in its block tier. */
static void copy_with_link(const char *from, const char *to, const char *link)
{
    mkdir(to, 0700);
    char *tier = realpath(text_of("%s/%s", from, link).text, NULL);
    CHECK(tier && symlink(tier, text_of("%s/%s", to, link).text) == 0);
    free(tier);
    mkdir(text_of("%s/blocks", to).text, 0700);
    static const char *const names[] = {"header", "index", "bytes"};
    for (size_t row = 0; row < COUNT_OF(names); row++)
        if (access(text_of("%s/%s", to, names[row]).text, F_OK) != 0)
            write_file(text_of("%s/%s", to, names[row]).text,
                       read_file(text_of("%s/%s", from, names[row]).text));
}

static void a_copy_that_shares_a_tier_is_refused(void)
{
    for (int tier = BYTE_TIER; tier <= BLOCK_TIER; tier++) {
        singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
        options.byte_size = PAGE;
        *(tier == BYTE_TIER ? &options.byte_path : &options.block_path) = "elsewhere";
        singa_pool_close(singa_pool_create(scope, "first", &options));
        CHECK_EQUAL(rename("first", "moved"), 0);
        singa_pool *pool = singa_pool_open(scope, "moved");
        copy_with_link("moved", "copy", tier == BYTE_TIER ? "bytes" : "blocks");
        commit_object(pool, "newer", 1, 2 * PAGE, 0);
        CHECK_OK(scope);

        CHECK(!singa_pool_open(scope, "copy"));
        CHECK_FAILS(scope, SINGA_ERROR_STATE, "moved and has that pool's");
        CHECK_EQUAL(stored_version(pool, "newer"), 1);
        singa_pool_close(pool);

        tap_remove_tree("moved");
        singa_pool_close(singa_pool_open(scope, "copy"));
        CHECK_OK(scope);
        tap_remove_tree("copy");
        tap_remove_tree("elsewhere");
    }
}

static void an_empty_folder_is_filled_and_not_replaced(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = PAGE;
    options.block_path = "missing/blocks";
    CHECK(mkdir("empty", 0700) == 0 && chdir("empty") == 0);
    singa_pool_create(scope, ".", &options);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "block tier's folder");
    CHECK_EQUAL(count_files("."), 0);

    options.block_path = NULL;
    singa_pool *pool = singa_pool_create(scope, ".", &options);
    commit_object(pool, "x", 1, 2 * PAGE, 0);
    CHECK_EQUAL(stored_version(pool, "x"), 1);
    CHECK_EQUAL(count_files("."), 5);
    singa_pool_close(pool);
    CHECK_EQUAL(chdir(".."), 0);
}

/* singa train keeps such a lock on its --out. */
static void a_lock_on_the_folder_or_its_parent_holds_nothing_up(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = PAGE;
    options.may_exist = true;
    mkdir("run", 0700);
    int run = open("run", O_RDONLY);
    CHECK_EQUAL(flock(run, LOCK_EX), 0);
    for (int turn = 0; turn < 2; turn++) {
        singa_pool_close(singa_pool_create(scope, "run", &options));
        singa_pool_close(singa_pool_create(scope, "run/inner", &options));
    }
    CHECK_OK(scope);
    CHECK_EQUAL(count_files("run"), 6);
    close(run);
}

void run_folder_tests(void)
{
    RUN(a_copy_that_shares_a_tier_is_refused);
    RUN(an_empty_folder_is_filled_and_not_replaced);
    RUN(a_lock_on_the_folder_or_its_parent_holds_nothing_up);
}
