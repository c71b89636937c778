/* Reading well-formed files in every form that the formats allow. */
#include "../support/tap.h"
#include "files.h"

#include <singa/io.h>

#include <stdio.h>
#include <string.h>

static singa_scope *scope;

static bool same_shape(singa_shape a, singa_shape b)
{
    return a.rank == b.rank && memcmp(a.sizes, b.sizes, a.rank * sizeof *a.sizes) == 0;
}

static singa_archive *open_blob(blob file)
{
    return singa_archive_open_memory(scope, "sample", file.data, file.size);
}

/* From memory, and from a file whose name gives no hint. */
static void expect(blob file, const char *name, singa_dtype dtype, singa_shape shape, blob values)
{
    singa_archive *archives[] = {open_blob(file),
                                 singa_archive_open(scope, write_file("file.txt", file))};
    for (size_t index = 0; index < COUNT_OF(archives); index++) {
        const singa_entry *entry = singa_archive_find(archives[index], name ? name : "");
        CHECK(entry && entry->loadable && entry->dtype == dtype && same_shape(entry->shape, shape));
        singa_tensor *tensor = singa_archive_load(scope, archives[index], name);
        CHECK_EQUAL(singa_tensor_dtype(tensor), dtype);
        CHECK(same_shape(singa_tensor_shape(tensor), shape));
        blob read = random_blob(values.size, tap_random);
        singa_read(scope, tensor, read.data, read.size);
        CHECK(blobs_equal(read, values));
        singa_archive_verify(scope, archives[index]);
        singa_archive_close(archives[index]);
    }
    CHECK_OK(scope);
    singa_scope_reset(scope);
}

static void idx_of_every_type(void)
{
    singa_shape two = SINGA_SHAPE(2);
    expect(BYTES("\0\0\x08\2\0\0\0\1\0\0\0\3\x00\x7f\xff"), NULL, SINGA_UINT8, SINGA_SHAPE(1, 3),
           ARRAY(uint8_t, 0, 127, 255));
    expect(idx_file(0x09, two, BYTES("\x80\x7f")), NULL, SINGA_INT32, two,
           ARRAY(int32_t, -128, 127));
    expect(idx_file(0x0b, two, BYTES("\xff\xfe\x01\x02")), NULL, SINGA_INT32, two,
           ARRAY(int32_t, -2, 258));
    expect(idx_file(0x0c, two, BYTES("\xff\xff\xff\xfe\0\1\0\2")), NULL, SINGA_INT32, two,
           ARRAY(int32_t, -2, 65538));
    expect(idx_file(0x0d, two, BYTES("\x3f\xc0\0\0\xc0\0\0\0")), NULL, SINGA_FLOAT32, two,
           ARRAY(float, 1.5F, -2));
    expect(idx_file(0x0e, SINGA_SHAPE(1), BYTES("\xbf\xf8\0\0\0\0\0\0")), NULL, SINGA_FLOAT64,
           SINGA_SHAPE(1), ARRAY(double, -1.5));
}

static void gzip_in_one_member_or_several(void)
{
    singa_shape shape = SINGA_SHAPE(300, 400);
    blob pixels = random_blob(300 * 400, tap_random);
    blob file = idx_file(0x08, shape, pixels);
    expect(gzip_file(file), NULL, SINGA_UINT8, shape, pixels);
    blob members = concatenate(gzip_file(blob_of(file.data, 6)), gzip_file(BYTES("")));
    members = concatenate(members, gzip_file(blob_of(file.data + 6, file.size - 6)));
    expect(members, NULL, SINGA_UINT8, shape, pixels);
    expect(gzip_file(npy_file("|u1", "(300, 400)", pixels)), NULL, SINGA_UINT8, shape, pixels);
}

static void the_best_compression_is_within_the_bound(void)
{
    blob zeros = random_blob(1 << 22, tap_random);
    memset(zeros.data, 0, zeros.size);
    singa_shape shape = SINGA_SHAPE(1 << 22);
    expect(gzip_file(idx_file(0x08, shape, zeros)), NULL, SINGA_UINT8, shape, zeros);
    expect(ZIP(ZIP_DEFLATED, {"z.npy", npy_file("|u1", "(4194304,)", zeros)}), "z", SINGA_UINT8,
           shape, zeros);
}

static void npy_types_are_kept_or_widened(void)
{
    const struct {
        const char *type;
        blob stored;
        singa_dtype dtype;
        blob values;
    } cases[] = {
        {"<f2", BYTES("\x00\x3c\x00\xc0"), SINGA_FLOAT16, ARRAY(uint16_t, 0x3c00, 0xc000)},
        {">f2", BYTES("\x3c\x00\xc0\x00"), SINGA_FLOAT16, ARRAY(uint16_t, 0x3c00, 0xc000)},
        {"<f4", BYTES("\0\0\xc0\x3f\0\0\0\xc0"), SINGA_FLOAT32, ARRAY(float, 1.5F, -2)},
        {"=f8", ARRAY(double, 0.1, -3), SINGA_FLOAT64, ARRAY(double, 0.1, -3)},
        {"|i1", BYTES("\x80\x05"), SINGA_INT32, ARRAY(int32_t, -128, 5)},
        {"<i2", BYTES("\x00\x80\xff\x7f"), SINGA_INT32, ARRAY(int32_t, -32768, 32767)},
        {"<u2", BYTES("\xff\xff\x01\x00"), SINGA_INT32, ARRAY(int32_t, 65535, 1)},
        {">u4", BYTES("\xff\xff\xff\xfe\0\0\1\0"), SINGA_INT64, ARRAY(int64_t, 4294967294, 256)},
        {"<u8", ARRAY(uint64_t, INT64_MAX, 1), SINGA_INT64, ARRAY(int64_t, INT64_MAX, 1)},
        {">i8", BYTES("\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\1\2"), SINGA_INT64,
         ARRAY(int64_t, INT64_MIN, 258)},
        {"|b1", BYTES("\0\xf0"), SINGA_BOOL, ARRAY(uint8_t, 0, 1)},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++)
        expect(npy_file(cases[row].type, "(2,)", cases[row].stored), NULL, cases[row].dtype,
               SINGA_SHAPE(2), cases[row].values);
}

static void npy_headers_in_every_spelling(void)
{
    static const char *const headers[] = {
        "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }          \n",
        "{\"shape\":(1,2,),\"descr\":\"u1\",\"fortran_order\":False}",
        "{'descr': '<u1', 'fortran_order': False, 'shape': (1L, 2L), }\n",
    };
    for (size_t row = 0; row < COUNT_OF(headers); row++)
        for (int version = 1; version <= 3; version++)
            expect(npy_with_header(version, headers[row], BYTES("ab")), NULL, SINGA_UINT8,
                   SINGA_SHAPE(1, 2), BYTES("ab"));
}

static void npy_scalars_and_empty_arrays(void)
{
    expect(npy_file("<f8", "()", ARRAY(double, 2.5)), NULL, SINGA_FLOAT64, SINGA_SCALAR_SHAPE,
           ARRAY(double, 2.5));
    expect(npy_file(">i2", "(3, 0, 2)", BYTES("")), NULL, SINGA_INT32, SINGA_SHAPE(3, 0, 2),
           BYTES(""));
}

static void npy_in_fortran_order(void)
{
    int16_t stored[4][3][2];
    int32_t values[2][3][4];
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 3; j++) {
            for (int k = 0; k < 4; k++) {
                values[i][j][k] = 100 * i + 10 * j - k;
                stored[k][j][i] = (int16_t)values[i][j][k];
            }
        }
    }
    const char *header = "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3, 4)}";
    expect(npy_with_header(1, header, blob_of(stored, sizeof stored)), NULL, SINGA_INT32,
           SINGA_SHAPE(2, 3, 4), blob_of(values, sizeof values));
}

static void npz_stored_deflated_and_zip64(void)
{
    blob floats = ARRAY(float, 1, 2, 3);
    for (int flags = 0; flags <= (ZIP_DEFLATED | ZIP_64); flags++) {
        blob file = ZIP(flags, {"w.npy", npy_file("<f4", "(3,)", floats)},
                        {"README", BYTES("stray")}, {"__MACOSX/._w.npy", BYTES("shadow")},
                        {"a/b.npy", npy_file("|u1", "()", BYTES("x"))});
        expect(file, "w", SINGA_FLOAT32, SINGA_SHAPE(3), floats);
        expect(file, "a/b", SINGA_UINT8, SINGA_SCALAR_SHAPE, BYTES("x"));
    }
}

static void safetensors_entries_and_metadata(void)
{
    blob file =
        safetensors_file("{\"b\":{\"dtype\":\"I8\",\"shape\":[2],\"data_offsets\":[4,6]},"
                         "\"__metadata__\":{\"note\":\"caf\\u00e9\",\"format\":\"pt\"},"
                         "\"none\":{\"dtype\":\"F64\",\"shape\":[0,5],\"data_offsets\":[4,4]},"
                         "\"z\":{\"dtype\":\"BF16\",\"shape\":[1,2],\"data_offsets\":[0,4]}}  ",
                         BYTES("\x80\x3f\x00\x40\xff\x01"));
    expect(file, "z", SINGA_BFLOAT16, SINGA_SHAPE(1, 2), ARRAY(uint16_t, 0x3f80, 0x4000));
    expect(file, "b", SINGA_INT32, SINGA_SHAPE(2), ARRAY(int32_t, -1, 1));
    expect(file, "none", SINGA_FLOAT64, SINGA_SHAPE(0, 5), BYTES(""));

    singa_archive *archive = open_blob(file);
    CHECK_CONTAINS(singa_archive_format(archive), "safetensors");
    CHECK_CONTAINS(singa_archive_at(archive, 0)->name, "z");
    CHECK_CONTAINS(singa_archive_at(archive, 2)->stored_type, "int8");
    CHECK(!singa_archive_at(archive, 3) && !singa_archive_find(archive, "__metadata__"));
    CHECK_CONTAINS(singa_archive_metadata(archive, "note"), "caf\xc3\xa9");
    CHECK_CONTAINS(singa_archive_metadata_at(archive, 1)->key, "format");
    CHECK(!singa_archive_metadata_at(archive, 2) && !singa_archive_metadata(archive, "other"));
    CHECK(!singa_archive_load(scope, archive, "q"));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "sample: it has no tensor named \"q\"");
    CHECK(!singa_archive_load(scope, archive, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "holds 3 tensors");
    singa_archive_close(archive);
}

static void a_safetensors_length_may_spell_the_gzip_magic(void)
{
    static char header[0x088b1f + 1];
    snprintf(header, sizeof header, "%-*s", (int)sizeof header - 1,
             "{\"a\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[0,1]}}");
    expect(safetensors_file(header, BYTES("q")), "a", SINGA_UINT8, SINGA_SCALAR_SHAPE, BYTES("q"));
}

static void refused_types_are_named_and_spoil_nothing_else(void)
{
    const char *structure = "{'descr': [('a]', '<f4'), ('b', [('c', '|u1')])], "
                            "'fortran_order': False, 'shape': (1,)}";
    blob file = ZIP(ZIP_STORED, {"complex64.npy", npy_file("<c8", "(1,)", BYTES("12345678"))},
                    {"string.npy", npy_file("<U1", "(1,)", BYTES("a\0\0\0"))},
                    {"object.npy", npy_file("|O", "(1,)", BYTES("pickled"))},
                    {"structure.npy", npy_with_header(1, structure, BYTES("12345"))},
                    {"uint64.npy", npy_file("<u8", "(1,)", ARRAY(uint64_t, UINT64_MAX))},
                    {"fine.npy", npy_file("|u1", "(1,)", BYTES("f"))});
    expect(file, "fine", SINGA_UINT8, SINGA_SHAPE(1), BYTES("f"));
    singa_archive *archive = open_blob(file);
    for (size_t index = 0; index < 5; index++) {
        const singa_entry *entry = singa_archive_at(archive, index);
        CHECK_CONTAINS(entry->stored_type, entry->name);
        CHECK_EQUAL(entry->loadable, index == 4);
        CHECK(!singa_archive_load(scope, archive, entry->name));
        CHECK_FAILS(scope, SINGA_ERROR_UNSUPPORTED, entry->loadable ? "not fit" : "not supported");
    }
    singa_archive_close(archive);
}

static void missing_files_and_null_arguments(void)
{
    CHECK(!singa_archive_open(scope, "absent.npy"));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "absent.npy: cannot open it: No such file");
    CHECK(!singa_archive_open(scope, "."));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "it is a folder");
    CHECK(!singa_archive_open(scope, NULL));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "NULL");
    CHECK(!singa_archive_load(scope, NULL, "x"));
    CHECK(!singa_archive_open(scope, "later.npy"));
    CHECK(!strstr(singa_scope_error(scope), "later.npy"));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "the archive is NULL");
}

int main(void)
{
    scope = singa_scope_create("none");
    enter_scratch_folder();
    RUN(idx_of_every_type);
    RUN(gzip_in_one_member_or_several);
    RUN(the_best_compression_is_within_the_bound);
    RUN(npy_types_are_kept_or_widened);
    RUN(npy_headers_in_every_spelling);
    RUN(npy_scalars_and_empty_arrays);
    RUN(npy_in_fortran_order);
    RUN(npz_stored_deflated_and_zip64);
    RUN(safetensors_entries_and_metadata);
    RUN(a_safetensors_length_may_spell_the_gzip_magic);
    RUN(refused_types_are_named_and_spoil_nothing_else);
    RUN(missing_files_and_null_arguments);
    singa_scope_destroy(scope);
    return tap_finish();
}
