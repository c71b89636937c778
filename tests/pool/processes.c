/* Other processes: what they hold, what their death gives back, and stores that are full. */
#include "common.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOT_PERMITTED = 77 };

static int signals[2]; /* a pipe, on which children say that they are ready */

static _Noreturn void say_ready_and_wait(void)
{
    char is_good = singa_scope_status(scope) == SINGA_OK;
    CHECK_EQUAL(write(signals[1], &is_good, 1), 1);
    for (;;)
        pause();
}

static void await_ready(void)
{
    char is_good = false;
    CHECK(read(signals[0], &is_good, 1) == 1 && is_good);
}

static void kill_child(pid_t child)
{
    kill(child, SIGKILL);
    CHECK_EQUAL(wait_for(child), 128 + SIGKILL);
}

static void a_replaced_object_stays_as_it_was_for_the_process_that_has_it(void)
{
    for (int tier = BYTE_TIER; tier <= BLOCK_TIER; tier++) {
        singa_pool *pool = fresh_pool(4 * PAGE, -1);
        commit_object(pool, "x", 1, 2 * PAGE, 0);
        singa_pool_move(scope, pool, "x", tier, false);
        singa_pool_object *held = singa_pool_get(scope, pool, "x", 0);
        pid_t child = start_child();
        if (child == 0) {
            singa_pool_release(held); /* which must not release the parent's */
            singa_pool *own = singa_pool_open(scope, "pool");
            for (int version = 2; version <= 6; version++)
                commit_object(own, "x", version, 2 * PAGE, 0);
            end_child();
        }
        CHECK_EQUAL(wait_for(child), 0);
        CHECK_EQUAL(stored_version(pool, "x"), 6);
        CHECK_EQUAL(usage_of(pool).held_bytes, tier == BYTE_TIER ? 2 * PAGE : 0);
        singa_pool_close(pool);
        CHECK_EQUAL(version_of(held), 1);
        singa_pool_release(held);
    }
}

static void the_room_of_hundreds_of_killed_readers_comes_back(void)
{
    enum { MOST_READERS = 500, OBJECTS = 10 };
    int readers = by_depth(20, 200, MOST_READERS);
    singa_pool *pool = fresh_pool(OBJECTS * PAGE, -1);
    for (int index = 0; index < OBJECTS; index++)
        commit_object(pool, text_of("%d", index).text, 1, PAGE, 0);
    pid_t children[MOST_READERS];
    for (int index = 0; index < readers; index++) {
        children[index] = start_child();
        if (children[index] == 0) {
            singa_pool_get(scope, pool, text_of("%d", index % OBJECTS).text, 0);
            say_ready_and_wait();
        }
        await_ready();
    }
    for (int index = 0; index < OBJECTS; index++)
        remove_object(pool, text_of("%d", index).text);
    CHECK_EQUAL(usage_of(pool).held_bytes, OBJECTS * PAGE);
    commit_object(pool, "all", 1, PAGE, SINGA_POOL_PINNED);
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "pinned or in use");

    for (int index = 0; index < readers; index++)
        kill_child(children[index]);
    CHECK_EQUAL(usage_of(pool).held_bytes, 0);
    commit_object(pool, "all", 1, OBJECTS * PAGE, SINGA_POOL_PINNED);
    CHECK_EQUAL(stored_tier(pool, "all"), BYTE_TIER);
    singa_pool_close(pool);
}

static void the_room_of_a_killed_writer_comes_back(void)
{
    singa_pool *pool = fresh_pool(4 * PAGE, -1);
    pid_t child = start_child();
    if (child == 0) {
        singa_pool_batch *batch = singa_pool_begin(scope, pool);
        write_object(scope, batch, "first", 1, 4 * PAGE, 0);
        write_object(scope, batch, "second", 1, 4 * PAGE, 0);
        say_ready_and_wait();
    }
    await_ready();
    singa_pool_close(singa_pool_open(scope, "pool"));
    CHECK_EQUAL(count_files("pool/blocks"), 1);
    CHECK_EQUAL(usage_of(pool).held_bytes, 4 * PAGE);

    kill_child(child);
    write_file("pool/blocks/notes", BYTES("not the pool's"));
    singa_pool_close(singa_pool_open(scope, "pool"));
    CHECK_EQUAL(count_files("pool/blocks"), 1);
    CHECK_EQUAL(access("pool/blocks/notes", F_OK), 0);
    CHECK_EQUAL(usage_of(pool).held_bytes, 0);
    CHECK_EQUAL(stored_version(pool, "first"), 0);
    singa_pool_close(pool);
}

static void a_child_cannot_end_its_parents_batch(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    write_object(scope, batch, "x", 1, 2 * PAGE, 0);
    pid_t child = start_child();
    if (child == 0) {
        singa_pool_end(scope, batch);
        CHECK_FAILS(scope, SINGA_ERROR_STATE, "the process that began");
        end_child();
    }
    CHECK_EQUAL(wait_for(child), 0);
    singa_pool_end(scope, batch);
    CHECK_EQUAL(stored_version(pool, "x"), 1);
    singa_pool_close(pool);
}

static void race_to_make(const char *path)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 16 * PAGE;
    options.may_exist = true;
    pid_t children[4];
    for (size_t index = 0; index < COUNT_OF(children); index++) {
        children[index] = start_child();
        if (children[index] == 0) {
            singa_pool *own = singa_pool_create(scope, path, &options);
            commit_object(own, text_of("%zu", index).text, 1, PAGE, 0);
            end_child();
        }
    }
    for (size_t index = 0; index < COUNT_OF(children); index++)
        CHECK_EQUAL(wait_for(children[index]), 0);
    singa_pool *pool = singa_pool_open(scope, path);
    CHECK_EQUAL(usage_of(pool).objects[BYTE_TIER], COUNT_OF(children));
    singa_pool_close(pool);
}

static void processes_that_make_a_pool_at_once_get_the_same(void)
{
    race_to_make("new");
    mkdir("prepared", 0700);
    race_to_make("prepared");
}

/* ---- Namespaces ---- */

static bool write_text(const char *path, const char *text)
{
    int descriptor = open(path, O_WRONLY);
    bool is_written = descriptor >= 0 && write(descriptor, text, strlen(text)) > 0;
    if (descriptor >= 0)
        close(descriptor);
    return is_written;
}

/* In a child, which it ends if the system forbids this. */
static void enter_namespace(int kind)
{
    short_text user = text_of("0 %d 1", (int)getuid());
    short_text group = text_of("0 %d 1", (int)getgid());
    if (unshare(CLONE_NEWUSER | kind) != 0 || !write_text("/proc/self/uid_map", user.text) ||
        !write_text("/proc/self/setgroups", "deny") ||
        !write_text("/proc/self/gid_map", group.text))
        _exit(NOT_PERMITTED);
}

static void expect_success_or_skip(pid_t child)
{
    int status = wait_for(child);
    if (status == NOT_PERMITTED)
        tap_skip("this system allows no namespace or mount of our own");
    else
        CHECK_EQUAL(status, 0);
}

/* Forks twice, and returns 0 in a process whose id is 1. */
static pid_t start_first_process(void)
{
    pid_t child = start_child();
    if (child > 0)
        return child;
    enter_namespace(CLONE_NEWPID);
    child = start_child();
    if (child > 0)
        _exit(wait_for(child));
    CHECK_EQUAL(getpid(), 1);
    return 0;
}

static void processes_with_the_same_id_do_not_mix(void)
{
    singa_pool_close(fresh_pool(PAGE, -1));
    pid_t reader = start_first_process();
    if (reader == 0) {
        singa_pool *pool = singa_pool_open(scope, "pool");
        commit_object(pool, "x", 1, PAGE, 0);
        singa_pool_object *held = singa_pool_get(scope, pool, "x", 0);
        pid_t writer = start_first_process();
        if (writer == 0) {
            pool = singa_pool_open(scope, "pool");
            remove_object(pool, "x");
            commit_object(pool, "x", 2, PAGE, 0);
            singa_pool_close(pool);
            end_child();
        }
        int status = wait_for(writer);
        if (status != 0)
            _exit(status);
        CHECK_EQUAL(version_of(held), 1);
        CHECK_EQUAL(stored_version(pool, "x"), 2);
        end_child();
    }
    expect_success_or_skip(reader);
}

/* Containers have it for their root. Its mappings do not keep their locks. */
static void objects_are_held_on_overlayfs_too(void)
{
    mkdir("layers", 0700);
    pid_t child = start_child();
    if (child == 0) {
        enter_namespace(CLONE_NEWNS);
        if (mount("none", "layers", "tmpfs", 0, "size=4m") != 0 || chdir("layers") != 0 ||
            mkdir("lower", 0700) != 0 || mkdir("upper", 0700) != 0 || mkdir("work", 0700) != 0 ||
            mkdir("merged", 0700) != 0 ||
            mount("none", "merged", "overlay", 0,
                  "lowerdir=lower,upperdir=upper,workdir=work,userxattr") != 0 ||
            chdir("merged") != 0)
            _exit(NOT_PERMITTED);
        a_replaced_object_stays_as_it_was_for_the_process_that_has_it();
        the_room_of_a_killed_writer_comes_back();
        end_child();
    }
    expect_success_or_skip(child);
}

static void use_a_pool_that_cannot_be_written(const char *reason)
{
    singa_pool *pool = singa_pool_open(scope, "pool");
    singa_pool_object *held = singa_pool_get(scope, pool, "small", 0);
    CHECK_EQUAL(version_of(held), 1);
    CHECK_EQUAL(stored_version(pool, "large"), 2);
    CHECK_EQUAL(usage_of(pool).misses, 1);
    CHECK_EQUAL(singa_pool_check(scope, pool, NULL, NULL), SINGA_OK);
    remove_object(pool, "small");
    CHECK_FAILS(scope, SINGA_ERROR_IO, reason);
    singa_pool_move(scope, pool, "small", BYTE_TIER, true);
    CHECK_FAILS(scope, SINGA_ERROR_IO, reason);
    singa_pool_release(held);
    singa_pool_close(pool);
}

static void a_read_only_pool_can_be_read(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    commit_object(pool, "small", 1, PAGE, 0);
    commit_object(pool, "large", 2, 2 * PAGE, 0);
    singa_pool_get(scope, pool, "none", SINGA_POOL_OPTIONAL);
    singa_pool_close(pool);
    static const char *const files[] = {"pool/index", "pool/bytes", "pool/heat"};
    for (size_t row = 0; row < COUNT_OF(files); row++)
        chmod(files[row], 0400);
    pid_t child = start_child();
    if (child == 0) {
        /* With no user mapped, root loses its right to write anything. */
        if (geteuid() == 0 && unshare(CLONE_NEWUSER) != 0)
            _exit(NOT_PERMITTED);
        use_a_pool_that_cannot_be_written("cannot change it: Permission denied");
        end_child();
    }
    expect_success_or_skip(child);
}

/* ---- Full stores ---- */

static void fill_the_disk(void)
{
    int descriptor = open("small/filler", O_WRONLY | O_CREAT, 0600);
    while (write(descriptor, (char[PAGE]){1}, PAGE) > 0)
        continue;
    close(descriptor);
}

static void use_a_small_disk(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    CHECK(!singa_pool_create(scope, "small/pool", &options));
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "No space left");
    CHECK_EQUAL(count_files("small"), 0);

    options.byte_size = 16 * PAGE;
    singa_pool *pool = singa_pool_create(scope, "small/pool", &options);
    CHECK(usage_of(pool).cache_quota <= 512 * KIB);
    commit_object(pool, "kept", 1, 32 * PAGE, 0);
    commit_object(pool, "cached", 1, 32 * PAGE, SINGA_POOL_CACHE);
    fill_the_disk();
    commit_object(pool, "kept", 2, 64 * PAGE, 0);
    CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "No space left");
    CHECK_EQUAL(stored_version(pool, "kept"), 1);
    CHECK_EQUAL(stored_version(pool, "cached"), 1);

    /* The cache gives way where that helps, and a full pool can still be opened and emptied. */
    commit_object(pool, "new", 1, 20 * PAGE, 0);
    CHECK_EQUAL(stored_version(pool, "new"), 1);
    CHECK_EQUAL(stored_version(pool, "cached"), 0);
    fill_the_disk();
    singa_pool_close(pool);
    pool = singa_pool_open(scope, "small/pool");
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    write_object(scope, batch, "whole tier", 1, 16 * PAGE, SINGA_POOL_PINNED);
    CHECK_OK(scope);
    singa_pool_end(scope, batch);
    if (singa_scope_status(scope) == SINGA_ERROR_MEMORY) /* the index may have no slack left */
        singa_scope_clear_error(scope);
    remove_object(pool, "kept");
    CHECK_EQUAL(stored_version(pool, "kept"), 0);
    singa_pool_check(scope, pool, NULL, NULL);
}

static void a_full_disk_is_an_error_and_loses_nothing(void)
{
    mkdir("small", 0700);
    pid_t child = start_child();
    if (child == 0) {
        enter_namespace(CLONE_NEWNS);
        if (mount("none", "small", "tmpfs", 0, "size=1m") != 0)
            _exit(NOT_PERMITTED);
        use_a_small_disk();
        end_child();
    }
    expect_success_or_skip(child);
}

static void a_limit_on_file_sizes_is_an_error(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    pid_t child = start_child();
    if (child == 0) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1024 * KIB, 1024 * KIB});
        commit_object(pool, "x", 1, 2048 * KIB, 0);
        CHECK_FAILS(scope, SINGA_ERROR_MEMORY, "File too large");
        CHECK_EQUAL(count_files("pool/blocks"), 0);
        end_child();
    }
    CHECK_EQUAL(wait_for(child), 0);
    singa_pool_close(pool);
}

void run_process_tests(void)
{
    if (pipe(signals) != 0)
        signals[0] = signals[1] = -1;
    RUN(a_replaced_object_stays_as_it_was_for_the_process_that_has_it);
    RUN(the_room_of_hundreds_of_killed_readers_comes_back);
    RUN(the_room_of_a_killed_writer_comes_back);
    RUN(a_child_cannot_end_its_parents_batch);
    RUN(processes_that_make_a_pool_at_once_get_the_same);
    RUN(processes_with_the_same_id_do_not_mix);
    RUN(objects_are_held_on_overlayfs_too);
    RUN(a_read_only_pool_can_be_read);
    RUN(a_full_disk_is_an_error_and_loses_nothing);
    RUN(a_limit_on_file_sizes_is_an_error);
}
