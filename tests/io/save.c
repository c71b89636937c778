/* The writers: exact bytes, round trips, and bad requests. */
#include "../support/tap.h"
#include "files.h"

#include <singa/io.h>
#include <singa/ops.h>

#include <stdio.h>
#include <string.h>

static singa_scope *scope;

static blob bytes_of(singa_tensor *tensor)
{
    size_t size = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    blob bytes = random_blob(size, tap_random);
    singa_read(scope, tensor, bytes.data, bytes.size);
    return bytes;
}

static void check_saved(const char *path, const char *name, singa_tensor *expected)
{
    singa_archive *archive = singa_archive_open(scope, path);
    singa_tensor *tensor = singa_archive_load(scope, archive, name);
    singa_archive_close(archive);
    CHECK_EQUAL(singa_tensor_dtype(tensor), singa_tensor_dtype(expected));
    CHECK_EQUAL(singa_tensor_rank(tensor), singa_tensor_rank(expected));
    for (int axis = 0; axis < singa_tensor_rank(expected); axis++)
        CHECK_EQUAL(singa_tensor_size(tensor, axis), singa_tensor_size(expected, axis));
    CHECK(blobs_equal(bytes_of(tensor), bytes_of(expected)));
    CHECK_OK(scope);
}

static void npy_bytes_are_as_specified(void)
{
    blob values = ARRAY(int32_t, 1, -2, 3);
    singa_save_npy(scope, "a.npy",
                   singa_tensor_from(scope, SINGA_INT32, SINGA_SHAPE(3), values.data));
    char header[128];
    snprintf(header, sizeof header, "%-117s\n",
             "{'descr': '<i4', 'fortran_order': False, 'shape': (3,), }");
    CHECK(blobs_equal(read_file("a.npy"), npy_with_header(1, header, values)));
}

static void safetensors_bytes_are_as_specified_and_aligned(void)
{
    const singa_named_tensor tensors[] = {
        {"u\"", singa_tensor_from(scope, SINGA_UINT8, SINGA_SCALAR_SHAPE, "x")},
        {"f", singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(1, 1), &(float){2})},
    };
    singa_save_safetensors(scope, "a.safetensors", tensors, 2, &(singa_metadata){"key", "v\n"}, 1);
    const char *header = "{\"__metadata__\":{\"key\":\"v\\n\"},"
                         "\"f\":{\"dtype\":\"F32\",\"shape\":[1,1],\"data_offsets\":[0,4]},"
                         "\"u\\\"\":{\"dtype\":\"U8\",\"shape\":[],\"data_offsets\":[4,5]}}"
                         "      ";
    CHECK_EQUAL(strlen(header) % 8, 0);
    CHECK(blobs_equal(read_file("a.safetensors"), safetensors_file(header, BYTES("\0\0\0\x40x"))));
}

static singa_tensor *random_tensor(singa_dtype dtype)
{
    singa_shape shape = {.rank = (int)tap_random_between(0, 4)};
    size_t size = singa_dtype_size(dtype);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] = tap_random_between(0, 7);
        size *= shape.sizes[axis];
    }
    blob bytes = random_blob(size, tap_random);
    for (size_t index = 0; dtype == SINGA_BOOL && index < size; index++)
        bytes.data[index] &= 1;
    return singa_tensor_from(scope, dtype, shape, bytes.data);
}

static void every_dtype_comes_back_bit_for_bit(void)
{
    for (int round = 0; round < 4; round++) {
        singa_named_tensor tensors[SINGA_BOOL + 1];
        for (singa_dtype dtype = 0; dtype <= SINGA_BOOL; dtype++)
            tensors[dtype] = (singa_named_tensor){singa_dtype_name(dtype), random_tensor(dtype)};
        singa_save_npz(scope, "all.npz", tensors, COUNT_OF(tensors));
        singa_save_safetensors(scope, "all.safetensors", tensors, COUNT_OF(tensors), NULL, 0);
        for (singa_dtype dtype = 0; dtype <= SINGA_BOOL; dtype++) {
            check_saved("all.safetensors", tensors[dtype].name, tensors[dtype].tensor);
            if (dtype == SINGA_BFLOAT16)
                continue;
            check_saved("all.npz", tensors[dtype].name, tensors[dtype].tensor);
            singa_save_npy(scope, "one.npy", tensors[dtype].tensor);
            check_saved("one.npy", NULL, tensors[dtype].tensor);
        }
    }
}

static void numpy_gets_bfloat16_as_float32(void)
{
    const uint16_t halves[] = {0x3fc0, 0x8000, 0x0001, 0xff80, 0x7f7f};
    const uint32_t floats[] = {0x3fc00000, 0x80000000, 0x00010000, 0xff800000, 0x7f7f0000};
    singa_save_npy(scope, "b.npy",
                   singa_tensor_from(scope, SINGA_BFLOAT16, SINGA_SHAPE(5), halves));
    check_saved("b.npy", NULL, singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(5), floats));
}

static void a_view_is_saved_in_row_major_order(void)
{
    singa_tensor *matrix = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(2, 3), "abcdef");
    singa_save_npy(scope, "t.npy", singa_permute(scope, matrix, SINGA_AXES(1, 0)));
    check_saved("t.npy", NULL, singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(3, 2), "adbecf"));
}

static void archives_may_be_empty(void)
{
    singa_save_npz(scope, "empty.npz", NULL, 0);
    singa_save_safetensors(scope, "empty.safetensors", NULL, 0, NULL, 0);
    static const char *const paths[] = {"empty.npz", "empty.safetensors"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        singa_archive *archive = singa_archive_open(scope, paths[index]);
        CHECK(archive && !singa_archive_at(archive, 0));
        singa_archive_close(archive);
    }
    CHECK_OK(scope);
}

static void bad_names_are_refused_and_the_earlier_file_stays(void)
{
    singa_tensor *tensor = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1), "x");
    const struct {
        singa_named_tensor tensors[2];
        const char *cause;
    } cases[] = {
        {{{"a", tensor}, {"a", tensor}}, "repeated"},
        {{{"a", tensor}, {"\xff", tensor}}, "not UTF-8"},
        {{{"a", tensor}, {NULL, tensor}}, "NULL"},
        {{{"a", tensor}, {"b", NULL}}, "NULL"},
    };
    write_file("kept", BYTES("earlier"));
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        singa_save_npz(scope, "kept", cases[row].tensors, 2);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cases[row].cause);
        singa_save_safetensors(scope, "kept", cases[row].tensors, 2, NULL, 0);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cases[row].cause);
    }
    singa_save_safetensors(scope, "kept", &(singa_named_tensor){"__metadata__", tensor}, 1, NULL,
                           0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "reserved");
    singa_save_safetensors(scope, "kept", NULL, 0, &(singa_metadata){"key", "\xc3"}, 1);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not UTF-8");
    CHECK(blobs_equal(read_file("kept"), BYTES("earlier")));
}

int main(void)
{
    scope = singa_scope_create(NULL);
    enter_scratch_folder();
    RUN(npy_bytes_are_as_specified);
    RUN(safetensors_bytes_are_as_specified_and_aligned);
    RUN(every_dtype_comes_back_bit_for_bit);
    RUN(numpy_gets_bfloat16_as_float32);
    RUN(a_view_is_saved_in_row_major_order);
    RUN(archives_may_be_empty);
    RUN(bad_names_are_refused_and_the_earlier_file_stays);
    singa_scope_destroy(scope);
    return tap_finish();
}
