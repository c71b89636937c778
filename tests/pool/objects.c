/* Making pools, and writing, reading and listing objects. */
#include "common.h"

#include <singa/extend.h>
#include <singa/ops.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void tensors_of_every_dtype_and_shape_come_back(void)
{
    const singa_shape shapes[] = {SINGA_SCALAR_SHAPE, SINGA_SHAPE(3, 0), SINGA_SHAPE(7, 300),
                                  SINGA_SHAPE(1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2)};
    static uint8_t data[7 * 300 * 8];
    static uint8_t back[sizeof data];
    for (size_t index = 0; index < sizeof data; index++)
        data[index] = tap_random() % 2;
    singa_pool *pool = fresh_pool(16 * PAGE, -1);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    for (singa_dtype dtype = 0; singa_dtype_size(dtype) > 0; dtype++)
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++)
            singa_pool_put(scope, batch, text_of("%d %zu", dtype, shape).text,
                           singa_tensor_from(scope, dtype, shapes[shape], data), 0);
    singa_pool_end(scope, batch);
    singa_pool_close(pool);

    pool = singa_pool_open(scope, "pool");
    for (singa_dtype dtype = 0; singa_dtype_size(dtype) > 0; dtype++) {
        for (size_t shape = 0; shape < COUNT_OF(shapes); shape++) {
            singa_tensor *tensor = singa_pool_tensor(
                scope, singa_pool_get(scope, pool, text_of("%d %zu", dtype, shape).text,
                                      SINGA_POOL_VERIFY));
            size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(dtype);
            singa_read(scope, tensor, back, bytes);
            CHECK_EQUAL(singa_tensor_dtype(tensor), dtype);
            CHECK_CONTAINS(singa_format_shape(singa_tensor_shape(tensor)).text,
                           singa_format_shape(shapes[shape]).text);
            CHECK(memcmp(back, data, bytes) == 0);
        }
    }
    CHECK(usage_of(pool).objects[BLOCK_TIER] > 0);
    singa_pool_close(pool);
}

static void a_tensor_is_no_copy_and_its_writes_stay_out_of_the_pool(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_tensor *matrix =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 2), (float[]){1, 2, 3, 4});
    singa_pool_put(scope, batch, "x", singa_permute(scope, matrix, SINGA_AXES(1, 0)), 0);
    singa_pool_end(scope, batch);

    singa_pool_object *object = singa_pool_get(scope, pool, "x", 0);
    const void *data = object ? object->data : NULL;
    singa_tensor *tensor = singa_pool_tensor(scope, object);
    CHECK(data && singa_tensor_data(scope, tensor) == data);
    CHECK(data && ((const float *)data)[1] == 3);
    singa_write(scope, tensor, (float[]){9, 9, 9, 9}, 4 * sizeof(float));
    object = singa_pool_get(scope, pool, "x", SINGA_POOL_VERIFY);
    CHECK(object && ((const float *)object->data)[1] == 3);
    singa_pool_release(object);

    remove_object(pool, "x");
    CHECK_EQUAL(usage_of(pool).held_bytes, PAGE);
    singa_scope_reset(scope);
    CHECK_EQUAL(usage_of(pool).held_bytes, 0);
    singa_pool_close(pool);
}

static void a_device_with_its_own_memory_gets_a_copy(void)
{
    setenv("SINGA_PLUGIN_PATH", PLUGIN_FOLDER, true);
    singa_scope *device = singa_scope_create("example");
    singa_pool *pool = fresh_pool(PAGE, -1);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_put(scope, batch, "x",
                   singa_tensor_from(device, SINGA_FLOAT32, SINGA_SHAPE(1), (float[]){7}), 0);
    singa_pool_end(scope, batch);
    singa_tensor *tensor = singa_pool_tensor(device, singa_pool_get(device, pool, "x", 0));
    remove_object(pool, "x");
    CHECK_EQUAL(usage_of(pool).held_bytes, 0);
    CHECK_NEAR(singa_item(device, tensor), 7, 0);
    CHECK_OK(device);
    singa_pool_close(pool);
    singa_scope_destroy(device);
}

static void a_batch_shows_all_at_its_end_or_nothing(void)
{
    singa_pool *pool = fresh_pool(4 * PAGE, -1);
    commit_object(pool, "old", 1, PAGE, 0);
    for (int fails = 1; fails >= 0; fails--) {
        singa_pool_batch *batch = singa_pool_begin(scope, pool);
        write_object(scope, batch, "new", 1, 8 * PAGE, 0);
        write_object(scope, batch, "new", 2, PAGE, 0);
        write_object(scope, batch, "large", 2, 8 * PAGE, 0);
        singa_pool_remove(scope, batch, "old");
        singa_pool_remove(scope, batch, "never there");
        CHECK_EQUAL(stored_version(pool, "new"), 0);
        if (fails)
            singa_fail(scope, SINGA_ERROR_NUMERIC, "the caller's own");
        singa_pool_end(scope, batch);
        if (fails)
            CHECK_FAILS(scope, SINGA_ERROR_NUMERIC, "the caller's own");
        CHECK_EQUAL(stored_version(pool, "old"), fails ? 1 : 0);
        CHECK_EQUAL(stored_version(pool, "new"), fails ? 0 : 2);
        CHECK_EQUAL(count_files("pool/blocks"), fails ? 0 : 1);
        CHECK_EQUAL(usage_of(pool).held_bytes, 0);
    }
    singa_pool_close(pool);
}

static void the_first_to_commit_an_absent_name_wins(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    singa_pool_batch *slower = singa_pool_begin(scope, pool);
    write_object(scope, slower, "x", 1, 2 * PAGE, SINGA_POOL_IF_ABSENT);
    commit_object(pool, "x", 2, 2 * PAGE, SINGA_POOL_IF_ABSENT);
    singa_pool_end(scope, slower);
    CHECK_EQUAL(stored_version(pool, "x"), 2);
    CHECK_EQUAL(count_files("pool/blocks"), 1);
    singa_pool_close(pool);
}

static void add_name(void *user, const singa_pool_object *object)
{
    short_text *names = user;
    *names = text_of("%s<%s %d>", names->text, object->name, (int)object->bytes);
}

static void names_are_listed_in_order_and_are_never_paths(void)
{
    char longest[SINGA_POOL_MAX_NAME + 2] = {0};
    memset(longest, 'z', SINGA_POOL_MAX_NAME);
    const char *const names[] = {"../b", "../../a", "..", "header", "\n\xff", longest};
    singa_pool *pool = fresh_pool(PAGE, -1);
    int outside = count_files(".");
    for (size_t index = 0; index < COUNT_OF(names); index++)
        commit_object(pool, names[index], 1, 8 + 8 * (int64_t)index, 0);
    for (size_t index = 0; index < COUNT_OF(names); index++)
        CHECK_EQUAL(stored_version(pool, names[index]), 1);
    CHECK_EQUAL(count_files("."), outside);
    CHECK_EQUAL(count_files("pool"), 5);

    short_text listed = {{0}};
    singa_pool_list(scope, pool, "../", add_name, &listed);
    CHECK(strcmp(listed.text, "<../../a 16><../b 8>") == 0);
    longest[SINGA_POOL_MAX_NAME] = 'z';
    commit_object(pool, longest, 1, 8, 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "pool: a name needs from 1 to 500 bytes, not 501");
    singa_pool_close(pool);
}

static void misuse_is_an_error(void)
{
    singa_pool *pool = fresh_pool(PAGE, -1);
    commit_object(pool, "x", 1, 8, 0);
    singa_pool_object *objects[2];
    singa_pool_get_many(scope, pool, (const char *[]){"x", "y"}, 2, 0, objects);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "pool: it has no object named \"y\"");
    CHECK(!objects[0] && !objects[1]);
    singa_pool_get(scope, pool, "", 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not 0");
    singa_pool_get(scope, pool, "x", SINGA_POOL_CACHE);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "do not apply");
    singa_pool_get(scope, NULL, "x", 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the pool is NULL");
    singa_pool_move(scope, pool, "x", 2, false);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "no tier 2");

    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    const singa_shape shapes[] = {SINGA_SHAPE(-1), SINGA_SHAPE(INT64_MAX, 2), {.rank = 13}};
    for (size_t index = 0; index < COUNT_OF(shapes); index++) {
        CHECK(!singa_pool_reserve(scope, batch, "y", SINGA_INT32, shapes[index], 0));
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "\"y\": its dtype or shape is invalid");
    }
    singa_pool_end(scope, batch);
    CHECK_EQUAL(stored_tier(pool, "y"), -1);
    singa_pool_close(pool);

    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 0;
    singa_pool_create(scope, "other", &options);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "byte_size");
    singa_pool_create(scope, "pool", NULL);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "it exists");
    singa_pool_open(scope, "other");
    CHECK_FAILS(scope, SINGA_ERROR_IO, "other: cannot open the pool: No such file");
    singa_pool_open(scope, ".");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "not a pool");
}

static int expected_mode;

static int check_mode(const char *path, const struct stat *status, int kind)
{
    int entering = kind == FTW_D ? (expected_mode & 0444) >> 2 : 0;
    CHECK_THAT((int)(status->st_mode & 0777) == (expected_mode | entering), "%s has mode %o", path,
               status->st_mode);
    return 0;
}

static void files_are_private_unless_a_mode_is_given(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = PAGE;
    for (int is_shared = 0; is_shared <= 1; is_shared++) {
        mode_t earlier = umask(is_shared ? 077 : 0);
        if (is_shared)
            options.mode = 0660;
        expected_mode = is_shared ? 0660 : 0600;
        tap_remove_tree("pool");
        singa_pool *pool = singa_pool_create(scope, "pool", &options);
        commit_object(pool, "x", 1, 2 * PAGE, 0);
        singa_pool_close(pool);
        CHECK_EQUAL(ftw("pool", check_mode, 4), 0);
        umask(earlier);
    }
}

static void tiers_may_lie_elsewhere_and_overwrite_nothing(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = PAGE;
    options.byte_path = write_file("fast", BYTES("precious"));
    options.block_path = "slow";
    singa_pool_create(scope, "split", &options);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "cannot make the byte tier's file: File exists");
    CHECK(blobs_equal(read_file("fast"), BYTES("precious")));
    CHECK(access("slow", F_OK) != 0 && access("split", F_OK) != 0);

    unlink("fast");
    singa_pool *pool = singa_pool_create(scope, "split", &options);
    commit_object(pool, "x", 1, PAGE, 0);
    commit_object(pool, "y", 2, PAGE, 0);
    singa_pool_close(pool);
    CHECK_EQUAL(count_files("slow"), 2); /* with the record of its home */
    CHECK_EQUAL(read_file("fast").size, 2 * PAGE);
    CHECK_EQUAL(rename("split", "renamed"), 0);
    pool = singa_pool_open(scope, "renamed");
    CHECK_EQUAL(stored_version(pool, "x") + stored_version(pool, "y"), 3);
    singa_pool_close(pool);
}

void run_object_tests(void)
{
    RUN(tensors_of_every_dtype_and_shape_come_back);
    RUN(a_tensor_is_no_copy_and_its_writes_stay_out_of_the_pool);
    RUN(a_device_with_its_own_memory_gets_a_copy);
    RUN(a_batch_shows_all_at_its_end_or_nothing);
    RUN(the_first_to_commit_an_absent_name_wins);
    RUN(names_are_listed_in_order_and_are_never_paths);
    RUN(misuse_is_an_error);
    RUN(files_are_private_unless_a_mode_is_given);
    RUN(tiers_may_lie_elsewhere_and_overwrite_nothing);
}
