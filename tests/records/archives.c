/* Apache SINGA's snapshots, saved states and image records; writing IDX; limits on archives. */
#include "common.h"

#define MATRIX ARRAY(float, 1, 2, 3, 4, 5, 6)
#define TRANSPOSED ARRAY(float, 1, 4, 2, 5, 3, 6)

/* `head` has the shape (field 1), the type (2) and the strides (3). */
static blob floats(const char *name, blob head)
{
    return stored_record(name, concatenate(head, message_field(4, MATRIX)));
}

static blob plain_matrix(void)
{
    return floats("w", BYTES("\x08\2\x08\3\x10\0\x18\3\x18\1"));
}

static blob integers(void)
{
    return stored_record("ids", BYTES("\x08\2\x10\2\x18\1\x32\x0b"
                                      "\xfd\xff\xff\xff\xff\xff\xff\xff\xff\x01\7"));
}

static singa_tensor *load(blob file, const char *name)
{
    singa_archive *archive = singa_archive_open_memory(scope, "file", file.data, file.size);
    singa_tensor *tensor = singa_archive_load(scope, archive, name);
    singa_archive_close(archive);
    return tensor;
}

static void snapshots_honour_strides_and_older_forms(void)
{
    if (!has_protobuf())
        return;
    blob unpacked = BYTES("\x08\2\x08\3\x18\0");
    for (int value = 1; value <= 6; value++)
        unpacked = concatenate(concatenate(unpacked, BYTES("\x25")), ARRAY(float, value));
    const struct {
        blob file;
        singa_shape shape;
        blob values;
    } cases[] = {
        {plain_matrix(), SINGA_SHAPE(2, 3), MATRIX},
        {floats("w", BYTES("\x08\3\x08\2\x18\1\x18\3")), SINGA_SHAPE(3, 2), TRANSPOSED},
        {floats("w", BYTES("\x08\3\x08\1\x08\2\x18\1\x18\6\x18\3")), SINGA_SHAPE(3, 1, 2),
         TRANSPOSED},
        {floats("w", BYTES("\x08\2\x08\3\x18\0\x18\1")), SINGA_SHAPE(2, 3),
         ARRAY(float, 1, 2, 3, 1, 2, 3)},
        {floats("w", BYTES("\x08\3\x08\2\x18\1")), SINGA_SHAPE(3, 2), TRANSPOSED},
        {floats("w", BYTES("\x08\6\x18\0")), SINGA_SHAPE(6), MATRIX},
        {stored_record("w", unpacked), SINGA_SHAPE(2, 3), MATRIX},
        {stored_record("w", BYTES("\x10\0\x18\1")), SINGA_SHAPE(0), BYTES("")},
        {concatenate(stored_record("SINGA_VERSION", BYTES("1100")), plain_matrix()),
         SINGA_SHAPE(2, 3), MATRIX},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++)
        CHECK_THAT(tensor_is(load(cases[row].file, NULL), SINGA_FLOAT32, cases[row].shape,
                             cases[row].values),
                   "case %zu: %s", row, singa_scope_error(scope));
    CHECK(tensor_is(load(integers(), "ids"), SINGA_INT32, SINGA_SHAPE(2), ARRAY(int32_t, -3, 7)));
    CHECK_OK(scope);
}

static void false_snapshots_are_refused(void)
{
    if (!has_protobuf())
        return;
    const struct {
        blob file;
        const char *cause;
    } cases[] = {
        {floats("w", BYTES("\x08\xff\xff\xff\x7f\x08\3")), "\"w\": corrupt: it has 6 values"},
        {floats("w", BYTES("\x08\2\x08\3\x18\4\x18\1")), "strides do not fit"},
        {floats("w", BYTES("\x08\2\x08\3\x18\xff\xff\xff\xff\x0f\x18\1")), "strides do not fit"},
        {floats("w", BYTES("\x08\1\x08\2\x08\3\x18\1")), "strides do not fit"},
        {floats(NULL, BYTES("\x08\6")), "record 1 has no name"},
        {stored_record("w", BYTES("plain text")), "not a tensor"},
        {concatenate(plain_matrix(), plain_matrix()), "two tensors are named"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        load(cases[row].file, "w");
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, cases[row].cause);
    }
    load(floats("w", BYTES("\x08\6\x10\1")), "w");
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "its type is 1");
}

static void a_saved_snapshot_has_the_documented_bytes(void)
{
    if (!has_protobuf())
        return;
    enter_scratch_folder();
    singa_named_tensor tensors[] = {
        {"w", singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(2, 3), MATRIX.data)},
        {"ids", singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(2), (int64_t[]){-3, 7})},
    };
    blob expected = concatenate(plain_matrix(), integers());
    singa_save_snapshot(scope, "net", tensors, 2);
    CHECK(blobs_equal(read_file("net.bin"), expected));
    CHECK(blobs_equal(read_file("net.desc"),
                      BYTES("SINGA VERSION: 5100\n"
                            "parameter name: w\tdata type: 0\tdim: 2\tshape: 2 3\n"
                            "parameter name: ids\tdata type: 2\tdim: 1\tshape: 2\n")));
    tensors[1].tensor =
        singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1), &(int64_t){1LL << 31});
    singa_save_snapshot(scope, "net.bin", tensors, 2);
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "\"ids\": 2147483648 does not fit");
    CHECK(blobs_equal(read_file("net.bin"), expected));
    CHECK_EQUAL(count_entries("."), 2);

    write_file("old.model", expected);
    for (const char *const *name = (const char *[]){"net", "net.desc", "old", NULL}; *name;
         name++) {
        singa_archive *archive = singa_archive_open(scope, *name);
        CHECK(strcmp(singa_archive_format(archive), "snapshot") == 0);
        CHECK(singa_archive_find(archive, "ids"));
        singa_archive_close(archive);
    }
    tensors[0].tensor = singa_tensor_from(scope, SINGA_FLOAT64, SINGA_SCALAR_SHAPE, &(double){0.1});
    singa_save_snapshot(scope, "net.bin", tensors, 1);
    CHECK(tensor_is(load(read_file("net.bin"), "w"), SINGA_FLOAT64, SINGA_SCALAR_SHAPE,
                    ARRAY(double, 0.1)));
}

static blob saved_states(void)
{
    return ZIP(ZIP_DEFLATED,
               {"tensor_dict.npz", ZIP(ZIP_64, {"w.npy", npy_file("<f4", "(2, 3)", MATRIX)})},
               {"states_attr.json", BYTES("{\"w\": {\"state_type\": 0}}")});
}

static void saved_states_are_an_archive(void)
{
    singa_archive *archive = singa_archive_open(scope, write_file("states.zip", saved_states()));
    CHECK(strcmp(singa_archive_format(archive), "states") == 0);
    CHECK_CONTAINS(singa_archive_metadata(archive, "states_attr.json"), "state_type");
    CHECK(tensor_is(singa_archive_load(scope, archive, "w"), SINGA_FLOAT32, SINGA_SHAPE(2, 3),
                    MATRIX));
    singa_archive_close(archive);
    CHECK_OK(scope);
}

static void damage_everywhere(blob file, bool has_checksum)
{
    for (size_t at = 0; at < file.size && !tap_is_failing(); at++) {
        CHECK(!load(blob_of(file.data, at), "w"));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, at ? "truncated" : "empty");
        for (int bit = 0; bit < 8; bit++) {
            singa_tensor *tensor = load(with_byte(file, at, file.data[at] ^ 1 << bit), "w");
            CHECK(singa_scope_status(scope) != SINGA_ERROR_MEMORY);
            if (tensor && has_checksum)
                CHECK(tensor_is(tensor, SINGA_FLOAT32, SINGA_SHAPE(2, 3), MATRIX));
            singa_scope_reset(scope);
        }
    }
}

static void damaged_snapshots_never_crash(void)
{
    if (has_protobuf())
        damage_everywhere(plain_matrix(), false);
}

static void damaged_states_never_pass(void)
{
    damage_everywhere(saved_states(), true);
}

static void an_image_record_has_the_documented_bytes(void)
{
    if (!has_protobuf())
        return;
    blob jpeg = BYTES("\xff\xd8 and so on");
    blob expected = concatenate(BYTES("\x08\4\x08\5\x08\3\x10\7\x10\2"), message_field(3, jpeg));
    singa_image_record record = {
        SINGA_SHAPE(4, 5, 3), (int32_t[]){7, 2}, 2, jpeg.data, jpeg.size, NULL};
    size_t bytes = 0;
    void *data = singa_image_record_encode(scope, &record, &bytes);
    CHECK(blobs_equal((blob){data, bytes}, expected));
    free(data);

    blob named = concatenate(expected, message_field(1000, BYTES("cat")));
    singa_image_record *read = singa_image_record_decode(scope, named.data, named.size);
    CHECK(read && read->shape.rank == 3 && read->shape.sizes[1] == 5 && read->label_count == 2 &&
          read->labels[1] == 2 && strcmp(read->class_name, "cat") == 0 &&
          blobs_equal(blob_of(read->file, read->file_bytes), jpeg));
    free(read);
    for (size_t at = 0; at < expected.size; at++) {
        CHECK(!singa_image_record_decode(scope, expected.data, at));
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "not an image record");
        for (int bit = 0; bit < 8; bit++) {
            blob flipped = with_byte(named, at, named.data[at] ^ 1 << bit);
            read = singa_image_record_decode(scope, flipped.data, flipped.size);
            CHECK(read ? read->file_bytes < named.size
                       : singa_scope_status(scope) == SINGA_ERROR_FORMAT);
            free(read);
            singa_scope_clear_error(scope);
        }
    }
}

static void idx_is_written_as_specified(void)
{
    singa_save_idx(scope, "a",
                   singa_tensor_from(scope, SINGA_INT64, SINGA_SHAPE(1, 2), (int64_t[]){1, -2}));
    CHECK(blobs_equal(read_file("a"),
                      idx_file(0x0c, SINGA_SHAPE(1, 2), BYTES("\0\0\0\1\xff\xff\xff\xfe"))));
    singa_save_idx(scope, "a",
                   singa_tensor_from(scope, SINGA_FLOAT16, SINGA_SHAPE(1), &(uint16_t){0x3c00}));
    CHECK(blobs_equal(read_file("a"), idx_file(0x0d, SINGA_SHAPE(1), BYTES("\x3f\x80\0\0"))));
    singa_save_idx(scope, "a", singa_tensor_from(scope, SINGA_UINT8, SINGA_SCALAR_SHAPE, "x"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "IDX cannot hold shape []");
}

/* The file is a hole, long enough for its compressed bytes to hold what the header claims. */
static void an_archive_past_the_limit_is_refused_at_once(void)
{
    write_file("vast.gz",
               gzip_file(npy_file("|u1", "(5000000000000,)", random_blob(99, tap_random))));
    if (truncate("vast.gz", 5000000000) != 0) {
        tap_skip("the file system has no room for a sparse file");
        return;
    }
    CHECK(!singa_archive_open(scope, "vast.gz"));
    CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, "over the limit of 4 TiB");
    unlink("vast.gz");
}

void run_archive_tests(void)
{
    RUN(snapshots_honour_strides_and_older_forms);
    RUN(false_snapshots_are_refused);
    RUN(a_saved_snapshot_has_the_documented_bytes);
    RUN(saved_states_are_an_archive);
    RUN(damaged_snapshots_never_crash);
    RUN(damaged_states_never_pass);
    RUN(an_image_record_has_the_documented_bytes);
    RUN(idx_is_written_as_specified);
    RUN(an_archive_past_the_limit_is_refused_at_once);
}
