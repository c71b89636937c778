/* Truncated, corrupt and lying files get an error that names the file and the cause. */
#include "../support/tap.h"
#include "files.h"

#include <singa/io.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FLIPS_A_FILE = 600 };

static singa_scope *scope;

/* Loads all that can be loaded, and returns the bytes, leaving any error in the scope. */
static blob load_all(blob file)
{
    /* A copy of the exact size lets a sanitizer see a read past the end. */
    uint8_t *copy = file.size ? malloc(file.size) : NULL;
    if (copy)
        memcpy(copy, file.data, file.size);
    singa_scope_reset(scope);
    singa_archive *archive = singa_archive_open_memory(scope, "sample", copy, file.size);
    blob values = {0};
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++) {
        singa_tensor *tensor = singa_archive_load(scope, archive, entry->name);
        blob read =
            random_blob(singa_tensor_count(tensor) * singa_dtype_size(entry->dtype), tap_random);
        singa_read(scope, tensor, read.data, read.size);
        values = concatenate(values, read);
    }
    singa_archive_close(archive);
    free(copy);
    return values;
}

static void refuse(blob file, const char *cause)
{
    load_all(file);
    CHECK(strncmp(singa_scope_error(scope), "sample: ", 8) == 0);
    CHECK_CONTAINS(singa_scope_error(scope), cause);
    CHECK(singa_scope_status(scope) != SINGA_ERROR_MEMORY);
    singa_scope_clear_error(scope);
}

static blob patched(blob file, size_t offset, blob patch)
{
    blob copy = blob_of(file.data, file.size);
    memcpy(copy.data + offset, patch.data, patch.size);
    return copy;
}

/* ---- Every cut, and many flips ---- */

typedef struct specimen {
    blob file;
    bool has_checksum;
} specimen;

static void for_each_specimen(void (*test)(specimen))
{
    blob idx = idx_file(0x0b, SINGA_SHAPE(3, 2, 2), random_blob(24, tap_random));
    blob npy = npy_with_header(2, "{'descr': '>u2', 'fortran_order': True, 'shape': (4, 3), }\n",
                               random_blob(24, tap_random));
    test((specimen){idx, false});
    test((specimen){gzip_file(idx), true});
    test((specimen){npy, false});
    for (int flags = 0; flags <= (ZIP_DEFLATED | ZIP_64); flags++)
        test((specimen){ZIP(flags, {"x.npy", npy}), true});
    test((specimen){
        safetensors_file("{\"__metadata__\":{\"k\":\"v\"},"
                         "\"a\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[0,8]},"
                         "\"b\":{\"dtype\":\"I8\",\"shape\":[3],\"data_offsets\":[8,11]}}",
                         random_blob(11, tap_random)),
        false});
}

static void cut_everywhere(specimen sample)
{
    load_all(sample.file);
    CHECK_OK(scope);
    write_file("cut", sample.file);
    for (size_t size = sample.file.size; size-- > 0;) {
        const char *cause = size ? "truncated" : "empty";
        refuse(blob_of(sample.file.data, size), cause);
        CHECK(truncate("cut", size) == 0);
        singa_archive *archive = singa_archive_open(scope, "cut");
        singa_archive_verify(scope, archive);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, cause);
        singa_archive_close(archive);
    }
}

static void every_truncation_is_reported(void)
{
    for_each_specimen(cut_everywhere);
}

static void flip_bytes(specimen sample)
{
    blob values = load_all(sample.file);
    int refused = 0;
    for (int round = 0; round < FLIPS_A_FILE; round++) {
        blob file = blob_of(sample.file.data, sample.file.size);
        for (int flips = 1 + round % 3; flips > 0; flips--)
            file.data[tap_random_between(0, file.size - 1)] ^= tap_random_between(1, 255);
        blob read = load_all(file);
        if (singa_scope_status(scope) != SINGA_OK) {
            CHECK_CONTAINS(singa_scope_error(scope), "sample: ");
            CHECK_THAT(singa_scope_status(scope) != SINGA_ERROR_MEMORY, "%s",
                       singa_scope_error(scope));
            refused++;
        } else if (sample.has_checksum) {
            CHECK(blobs_equal(read, values));
        }
    }
    CHECK(refused > FLIPS_A_FILE / 4);
    singa_scope_reset(scope);
}

static void flipped_bytes_never_crash_or_pass_a_checksum(void)
{
    for_each_specimen(flip_bytes);
}

/* ---- Particular lies ---- */

static void sizes_beyond_the_file_are_refused_before_allocating(void)
{
    blob vast = idx_file(0x08, SINGA_SHAPE(4000000000, 1000000), BYTES("abc"));
    refuse(vast, "needs 4000000000000000 bytes, but only 3 follow");
    refuse(gzip_file(vast), "needs 4000000000000000 bytes, but at most");
    refuse(gzip_file(idx_file(0x08, SINGA_SHAPE(100), BYTES("abc"))), "after 3 of its 100 bytes");
    refuse(BYTES("\x93NUMPY\2\0\xff\xff\xff\xff{}"), "the header needs 4294967295 bytes");
    refuse(BYTES("\xff\xff\xff\xff\xff\xff\xff\xff{}"), "needs 18446744073709551615 bytes");

    blob npy = npy_file("|u1", "(1000000000000000,)", BYTES("abc"));
    refuse(ZIP(ZIP_DEFLATED, {"x.npy", npy}), "x.npy: truncated or corrupt: the data needs");
    blob zip = ZIP(ZIP_DEFLATED | ZIP_64, {"x.npy", npy});
    size_t size_field = (uint8_t *)memmem(zip.data, zip.size, "PK\6\6", 4) - zip.data - 16;
    refuse(patched(zip, size_field, ARRAY(uint64_t, 1000000000000000 + npy.size - 3)),
           "claims more bytes than the file holds");
}

static void shapes_that_overflow(void)
{
    refuse(idx_file(0x0e, SINGA_SHAPE(1L << 31, 1L << 31, 4), BYTES("")), "overflows");
    refuse(npy_file("<f4", "(0, 4294967296, 4294967296)", BYTES("")), "overflows");
    refuse(npy_file("<f4", "(99999999999999999999,)", BYTES("")), "malformed");
    refuse(npy_file("<f4", "(-1,)", BYTES("")), "malformed");
    refuse(npy_file("|u1", "(1,1,1,1,1,1,1,1,1,1,1,1,1)", BYTES("a")), "more than 12 axes");
}

static void malformed_npy(void)
{
    refuse(npy_file("|", "(1,)", BYTES("a")), "names no type");
    refuse(npy_with_header(4, "{}", BYTES("")), "version 4.0");
    refuse(npy_with_header(1, "{'descr': '|u1', 'shape': ()}", BYTES("a")), "malformed");
    refuse(npy_file("|u1", "(1,), 'shape': (1,)", BYTES("a")), "malformed");
    refuse(npy_file("|u1", "(1 1)", BYTES("a")), "malformed");
    refuse(npy_file("|u1", "(1,)", BYTES("abc")), "2 bytes are left over");
    refuse(gzip_file(npy_file("|u1", "(1,)", BYTES("abc"))), "2 bytes are left over");
}

static void checksums_and_zip_members(void)
{
    blob npy = npy_file("|u1", "(4,)", BYTES("abcd"));
    blob gzip = gzip_file(npy);
    refuse(patched(gzip, gzip.size - 8, BYTES("crc!")), "incorrect data check");
    blob zip = ZIP(ZIP_STORED, {"x.npy", npy});
    refuse(patched(zip, (uint8_t *)memmem(zip.data, zip.size, "abcd", 4) - zip.data, BYTES("A")),
           "tensor \"x\": corrupt zip member: CRC error");
    refuse(ZIP(ZIP_STORED, {"x.npy", npy}, {"x.npy", npy}), "two tensors are named \"x\"");
    refuse(ZIP(ZIP_STORED, {"x.npy", BYTES("something else")}), "lacks the magic number");
    refuse(gzip_file(zip), "gunzip it first");
}

#define TENSOR(name, shape, offsets)                                                               \
    "\"" name "\":{\"dtype\":\"U8\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static void safetensors_must_tile_its_data(void)
{
    static const char *const cases[][2] = {
        {"{" TENSOR("a", "[3]", "[0,3]") "," TENSOR("b", "[2]", "[2,4]") "}", "overlap"},
        {"{" TENSOR("a", "[1]", "[0,1]") "," TENSOR("b", "[2]", "[2,4]") "}", "a hole of 1 bytes"},
        {"{" TENSOR("a", "[2]", "[0,2]") "," TENSOR("a", "[2]", "[2,4]") "}", "duplicate"},
        {"{" TENSOR("a", "[5]", "[0,5]") "}", "needs 5 bytes, but only 4"},
        {"{" TENSOR("a", "[3]", "[0,3]") "}", "1 bytes are left over"},
        {"{" TENSOR("a", "[3]", "[0,4]") "}", "takes 3 bytes, but its offsets span 4"},
        {"{" TENSOR("a", "[4]", "[4,0]") "}", "offsets run from 4 to 0"},
        {"{" TENSOR("a", "[4]", "[-1,3]") "}", "offsets run from -1 to 3"},
        {"{" TENSOR("a", "[4]", "[0,4,4]") "}", "corrupt description"},
        {"{" TENSOR("a", "[-2,-2]", "[0,4]") "}", "not a list of sizes"},
        {"{" TENSOR("a", "[4.0]", "[0,4]") "}", "not a list of sizes"},
        {"{" TENSOR("a", "[4611686018427387905,4]", "[0,4]") "}", "overflows"},
        {"{\"__metadata__\":{\"n\":1}}", "\"n\" is not a string"},
        {"{\"a\":", "corrupt JSON header"},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++)
        refuse(safetensors_file(cases[row][0], BYTES("abcd")), cases[row][1]);
}

static void other_kinds_of_file_are_named(void)
{
    refuse(BYTES("version https://git-lfs"), "Git LFS pointer");
    refuse(BYTES("<!doctype html><title>404</title>"), "a web page");
    refuse(ZIP(ZIP_STORED, {"model/data.pkl", BYTES("\x80\2")}), "PyTorch checkpoint");
    refuse(ZIP(ZIP_STORED, {"xl/workbook.xml", BYTES("<workbook/>")}), "save the sheet as CSV");
    refuse(BYTES("width,height,label\n1,2,3\n"), "not an IDX, .npy, .npz or safetensors file");
}

int main(void)
{
    scope = singa_scope_create("none");
    enter_scratch_folder();
    RUN(every_truncation_is_reported);
    RUN(flipped_bytes_never_crash_or_pass_a_checksum);
    RUN(sizes_beyond_the_file_are_refused_before_allocating);
    RUN(shapes_that_overflow);
    RUN(malformed_npy);
    RUN(checksums_and_zip_members);
    RUN(safetensors_must_tile_its_data);
    RUN(other_kinds_of_file_are_named);
    singa_scope_destroy(scope);
    return tap_finish();
}
