/* Fuzzes .npy, IDX and safetensors files, and the gzip stream around the first two. */
#include "archives.h"

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    blob data = BYTES("abcdefgh\1\0\0\0\0\0\0\0ABCDEFGH");
    add(idx_file(0x08, SINGA_SHAPE(2, 3, 4), data));
    add(idx_file(0x0e, SINGA_SHAPE(3), data));
    add(gzip_file(idx_file(0x0b, SINGA_SHAPE(3, 4), data)));
    add(npy_file("<f4", "(2, 3)", data));
    add(npy_file("|b1", "()", BYTES("\1")));
    add(concatenate(gzip_file(npy_file("<u8", "(3,)", BYTES(""))), gzip_file(data)));
    add(npy_with_header(2, "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3, 2), }\n",
                        data));
    add(safetensors_file("{\"__metadata__\":{\"k\":\"v\"},"
                         "\"a\":{\"dtype\":\"BF16\",\"shape\":[2,2],\"data_offsets\":[0,8]},"
                         "\"b\":{\"dtype\":\"I64\",\"shape\":[2],\"data_offsets\":[8,24]}}",
                         data));
}

static const char *const words[] = {
    "'descr'",
    "'shape'",
    "True",
    "False",
    "<f2",
    ">f8",
    "<i2",
    "|i1",
    "<u4",
    "<c8",
    "|O",
    "<U3",
    "[('a', '<f4')]",
    "F16",
    "F64",
    "F8_E4M3",
    "BOOL",
    "U16",
    "U64",
    "\"shape\":[]",
    "null",
    "4294967296",
    "9223372036854775807",
    NULL,
};

const fuzz_target arrays_target = {
    .name = "arrays",
    .run = read_archive,
    .seed = seed,
    .words = words,
    .longest = 1024,
};
