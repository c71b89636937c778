/* Power cuts. Killing a process keeps its writes, so these are simulated: at every flush of a
 * random history, unflushed writes are dropped or torn, and what is left is opened as a pool. */
#include "common.h"
#include "medium.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NAMES = 6, TIER_BYTES = 8 * PAGE, SMALLEST = KIB, LARGEST = 3 * PAGE };

/* What the history says that the pool holds. */
typedef struct contents {
    bool exists;
    int64_t versions[NAMES];
} contents;

static struct {
    const char *spoiled; /* a pattern of the flushes, as "call path", that are lost */
    int failing;         /* the flush that fails, counting down; or 0 */
    bool is_cutting;
    int pending; /* copies that wait to be opened, which cannot be done within a flush */
    int points;
    int copies;
    int violations;
    short_text first_violation;
    int64_t moves;
} run;

static void cut_power(void)
{
    static const int survivals[] = {0, 50, 90, 100};
    for (int index = 0; index < by_depth(2, 2, COUNT_OF(survivals)); index++)
        medium_cut(text_of("cut%d", run.pending++).text, survivals[index]);
    run.points++;
}

static flush_fate observe(const char *call, const char *path)
{
    if (run.is_cutting)
        cut_power();
    if (run.failing > 0 && --run.failing == 0)
        return FLUSH_FAILS;
    if (strstr(path, ".tmp/index"))
        return FLUSH_WORKS; /* so that it takes a commit, and not creation, to show their loss */
    bool is_lost = run.spoiled && fnmatch(run.spoiled, text_of("%s %s", call, path).text, 0) == 0;
    return is_lost ? FLUSH_IS_LOST : FLUSH_WORKS;
}

static short_text name_of(int index)
{
    return text_of("object %d", index);
}

static contents read_contents(const char *path)
{
    contents found = {.exists = access(path, F_OK) == 0};
    if (!found.exists)
        return found;
    singa_pool *pool = singa_pool_open(scope, path);
    for (int index = 0; index < NAMES; index++)
        found.versions[index] = stored_version(pool, name_of(index).text);
    singa_pool_check(scope, pool, NULL, NULL);
    singa_pool_usage usage = {.size = sizeof usage};
    if (singa_pool_get_usage(scope, pool, &usage) == SINGA_OK)
        CHECK_EQUAL(count_files(text_of("%s/blocks", path).text), usage.objects[BLOCK_TIER]);
    singa_pool_close(pool);
    return found;
}

static bool are_equal(const contents *a, const contents *b)
{
    return a->exists == b->exists && memcmp(a->versions, b->versions, sizeof a->versions) == 0;
}

static void open_copies(const contents *before, const contents *after)
{
    for (; run.pending > 0; run.pending--) {
        short_text copy = text_of("cut%d", run.pending - 1);
        contents found = read_contents(text_of("%s/pool", copy.text).text);
        bool has_failed = singa_scope_status(scope) != SINGA_OK;
        if ((has_failed || !(are_equal(&found, before) || are_equal(&found, after))) &&
            run.violations++ == 0)
            run.first_violation =
                text_of("%s", has_failed ? singa_scope_error(scope)
                                         : "it is neither the old set nor the new");
        singa_scope_clear_error(scope);
        tap_remove_tree(copy.text);
        run.copies++;
    }
}

/* A cut within a call may leave either state, but one after it only the new. */
static void judge(const contents *before, const contents *after)
{
    CHECK_OK(scope);
    open_copies(before, after);
    cut_power();
    open_copies(after, after);
}

static void change_some(singa_pool *pool, contents *model, int64_t version)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    for (int count = (int)tap_random_between(2, 3); count > 0; count--) {
        int index = (int)tap_random_between(0, NAMES - 1);
        bool removes = tap_random_between(0, 5) == 0;
        if (removes)
            singa_pool_remove(scope, batch, name_of(index).text);
        else
            write_object(scope, batch, name_of(index).text, version,
                         8 * tap_random_between(SMALLEST / 8, LARGEST / 8), 0);
        model->versions[index] = removes ? 0 : version;
    }
    singa_pool_end(scope, batch);
}

static void move_one(singa_pool *pool, const contents *model, bool by_heat)
{
    int index = (int)tap_random_between(0, NAMES - 1);
    for (int tried = 0; tried < NAMES && model->versions[index] == 0; tried++)
        index = (index + 1) % NAMES;
    short_text name = name_of(index);
    for (int read = 0; by_heat && read < 8; read++)
        singa_pool_release(singa_pool_get(scope, pool, name.text, SINGA_POOL_OPTIONAL));
    if (!by_heat && model->versions[index] > 0)
        singa_pool_move(scope, pool, name.text, !stored_tier(pool, name.text), false);
}

static singa_pool *start_pool(void)
{
    tap_remove_tree("medium");
    mkdir("medium", 0700);
    medium_start("medium", observe);
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = TIER_BYTES;
    return singa_pool_create(scope, "medium/pool", &options);
}

static void live_through(int steps, bool by_lines)
{
    run.is_cutting = true;
    singa_pool *pool = start_pool();
    CHECK_EQUAL(usage_of(pool).flushes_cache_lines, by_lines);
    contents model = {.exists = true};
    judge(&(contents){0}, &model);
    for (int step = 1; step <= steps && run.violations == 0 && !tap_is_failing(); step++) {
        contents before = model;
        if (step % 3 == 0)
            move_one(pool, &model, step % 9 == 0);
        else
            change_some(pool, &model, step);
        judge(&before, &model);
    }
    singa_pool_usage usage = usage_of(pool);
    run.moves += usage.moves_to[BYTE_TIER] + usage.moves_to[BLOCK_TIER];
    singa_pool_close(pool);
    medium_stop();
}

static void survive_cuts(bool by_lines)
{
    if (!force_cache_lines(by_lines)) {
        tap_skip("this build has no libpmem2");
        return;
    }
    memset(&run, 0, sizeof run);
    for (int history = 0; history < by_depth(1, 1, 10); history++)
        live_through(by_depth(6, 12, 60), by_lines);
    CHECK_THAT(run.violations == 0, "after a power cut: %s", run.first_violation.text);
    CHECK(run.moves > 0);
    tap_note("%d points, %d copies opened, %d moves", run.points, run.copies, (int)run.moves);
    force_cache_lines(false);
}

static void power_cuts_with_synced_pages(void)
{
    survive_cuts(false);
}

static void power_cuts_with_flushed_cache_lines(void)
{
    survive_cuts(true);
}

static void the_simulation_notices_any_flush_that_is_lost(void)
{
    static const char *const flushes[] = {
        "fsync */header", "fsync */bytes",    "fsync */.singa-*.tmp", "fsync */medium",
        "msync */bytes",  "persist */bytes",  "msync */blocks/*",     "fsync */blocks",
        "pwrite */index", "fdatasync */index"};
    for (size_t index = 0; index < COUNT_OF(flushes); index += by_depth(4, 1, 1)) {
        bool by_lines = strstr(flushes[index], "persist");
        if (!force_cache_lines(by_lines))
            continue;
        memset(&run, 0, sizeof run);
        run.spoiled = flushes[index];
        live_through(60, by_lines);
        CHECK_THAT(run.violations > 0, "nothing was lost without %s", run.spoiled);
        tap_note("without %s: %s", run.spoiled, run.first_violation.text);
    }
    force_cache_lines(false);
}

static void a_flush_that_fails_is_an_error_and_changes_nothing(void)
{
    enum { FLUSHES = 5 }; /* the byte tier, a block's file and its folder, and two of the index */
    for (int failing = 1; failing <= FLUSHES + 1; failing++) {
        memset(&run, 0, sizeof run);
        singa_pool *pool = start_pool();
        commit_object(pool, name_of(0).text, 1, PAGE, 0);
        run.failing = failing;
        singa_pool_batch *batch = singa_pool_begin(scope, pool);
        write_object(scope, batch, name_of(0).text, 2, PAGE, 0);
        write_object(scope, batch, name_of(1).text, 2, 2 * TIER_BYTES, 0);
        singa_pool_end(scope, batch);
        singa_pool_close(pool);
        contents expected = {true, {2, 2}};
        if (failing <= FLUSHES) {
            CHECK_FAILS(scope, SINGA_ERROR_IO, "Input/output error");
            expected = (contents){true, {1}};
        }
        contents found = read_contents("medium/pool");
        CHECK_OK(scope);
        CHECK_THAT(are_equal(&found, &expected), "wrong after flush %d failed", failing);
        medium_stop();
    }
}

static void reading_flushes_nothing(void)
{
    memset(&run, 0, sizeof run);
    singa_pool *pool = start_pool();
    commit_object(pool, "small", 1, PAGE, 0);
    commit_object(pool, "large", 1, 2 * TIER_BYTES, 0);
    singa_pool_close(pool);
    run.failing = 1;
    pool = singa_pool_open(scope, "medium/pool");
    for (int read = 0; read < 20; read++)
        singa_pool_release(singa_pool_get(scope, pool, read % 2 ? "small" : "large", 0));
    CHECK_OK(scope);
    CHECK_EQUAL(run.failing, 1);
    singa_pool_close(pool);
    medium_stop();
}

/* Returns -1 if the kernel cannot tell. */
static int64_t unwritten_pages(const char *path)
{
    enum { CACHESTAT = 451, DIRTY = 1, BEING_WRITTEN = 2 }; /* Linux 6.5 */
    uint64_t whole_file[2] = {0};
    uint64_t counts[5];
    int descriptor = open(path, O_RDONLY);
    long result = syscall(CACHESTAT, descriptor, whole_file, counts, 0);
    close(descriptor);
    return result == 0 ? (int64_t)(counts[DIRTY] + counts[BEING_WRITTEN]) : -1;
}

/* The simulation takes on trust what each call flushes. This asks the kernel. */
static void the_kernel_has_no_dirty_page_after_a_commit(void)
{
    medium_syncs = true;
    singa_pool *pool = fresh_pool(64 * PAGE, -1);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    write_object(scope, batch, "first", 1, 20 * PAGE + 8, 0);
    write_object(scope, batch, "second", 1, 30 * PAGE + 8, 0);
    int64_t before = unwritten_pages("pool/bytes");
    singa_pool_end(scope, batch);
    CHECK_OK(scope);
    if (before > 0) {
        CHECK_EQUAL(unwritten_pages("pool/bytes"), 0);
        CHECK_EQUAL(unwritten_pages("pool/index"), 0);
    } else {
        tap_skip("this kernel or file system does not count dirty pages");
    }
    singa_pool_close(pool);
    medium_syncs = false;
}

void run_power_tests(void)
{
    RUN(power_cuts_with_synced_pages);
    RUN(power_cuts_with_flushed_cache_lines);
    RUN(the_simulation_notices_any_flush_that_is_lost);
    RUN(a_flush_that_fails_is_an_error_and_changes_nothing);
    RUN(reading_flushes_nothing);
    RUN(the_kernel_has_no_dirty_page_after_a_commit);
}
