/* Fuzzes .npy, IDX, safetensors and .npz files, saved states, and the gzip stream. */
#include "readers.h"

/* What is put around the input, since the fuzzer would seldom get a checksum right. With ZIPPED,
 * the input is names and contents in turn. */
enum { GZIPPED = 1, ZIPPED = 2, DEFLATED = 4, WIDE = 8, AS_STATES = 16, AS_DATASET = 32 };
enum { MOST_MEMBERS = 6 };

static blob zip_parts(blob input, int form)
{
    zip_item items[MOST_MEMBERS + 1] = {0};
    for (int index = 0; index < MOST_MEMBERS && input.size > 0; index++) {
        items[index].name = fuzz_text(fuzz_take_part(&input));
        items[index].content = fuzz_take_part(&input);
    }
    return zip_file(items, (form & DEFLATED ? ZIP_DEFLATED : 0) | (form & WIDE ? ZIP_64 : 0));
}

static bool run(singa_scope *scope, blob input)
{
    int form = fuzz_take_byte(&input);
    if (form & ZIPPED)
        input = zip_parts(input, form);
    if (form & AS_STATES)
        input = ZIP(ZIP_STORED, {"tensor_dict.npz", input}, {"states_attr.json", BYTES("{}")});
    if (form & GZIPPED)
        input = gzip_file(input);
    if (form & AS_DATASET)
        return read_dataset(scope, fuzz_file("data.npz", input), dataset_options(form >> 5 & 6));
    return read_archive(scope, input);
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    blob data = BYTES("abcdefgh\1\0\0\0\0\0\0\0ABCDEFGH");
    blob floats = npy_file("<f4", "(2, 3)", data);
    blob labels = npy_file("|u1", "(2,)", BYTES("\1\0"));
    blob files[] = {
        floats,
        idx_file(0x08, SINGA_SHAPE(2, 3, 4), data),
        idx_file(0x0e, SINGA_SHAPE(3), data),
        gzip_file(idx_file(0x0b, SINGA_SHAPE(3, 4), data)),
        npy_file("|b1", "()", BYTES("\1")),
        concatenate(gzip_file(npy_file("<u8", "(3,)", BYTES(""))), gzip_file(data)),
        npy_with_header(2, "{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3, 2), }\n", data),
        safetensors_file("{\"__metadata__\":{\"k\":\"v\\u00e9\"},"
                         "\"a\":{\"dtype\":\"BF16\",\"shape\":[2,2],\"data_offsets\":[0,8]},"
                         "\"b\":{\"dtype\":\"I64\",\"shape\":[2],\"data_offsets\":[8,24]}}",
                         data),
        ZIP(ZIP_STORED, {"x.npy", floats}, {"y.npy", labels}),
        ZIP(ZIP_DEFLATED | ZIP_64, {"y.npy", labels}),
        ZIP(ZIP_DEFLATED, {"tensor_dict.npz", ZIP(ZIP_STORED, {"y.npy", labels})}),
    };
    for (size_t index = 0; index < COUNT_OF(files); index++)
        add(led_by(0, files[index]));
    add(led_by(GZIPPED, floats));
    blob pair = joined(joined(BYTES("x.npy"), floats), joined(BYTES("y.npy"), labels));
    blob test = joined(joined(BYTES("x_test.npy"), floats), joined(BYTES("y_test.npy"), labels));
    add(led_by(ZIPPED | AS_STATES, pair));
    add(led_by(ZIPPED | AS_DATASET, joined(pair, test)));
    blob targets = joined(BYTES("y.npy"), npy_file("<i4", "(2, 1)", ARRAY(int32_t, 0, 1)));
    blob samples[] = {npy_file("|u1", "(2, 3, 4)", data), npy_file("<i4", "(2, 3)", data)};
    for (size_t index = 0; index < COUNT_OF(samples); index++)
        add(led_by(ZIPPED | AS_DATASET, joined(joined(BYTES("x.npy"), samples[index]), targets)));
}

/* clang-format off */
static const char *const words[] = {
    "'descr'", "'shape'", "True", "False", "<f2", ">f8", "<i2", "|i1", "<u4", "<c8", "|O", "<U3",
    "[('a', '<f4')]", "F16", "F64", "F8_E4M3", "BOOL", "U16", "U64", "\"shape\":[]", "null",
    "4294967296", "9223372036854775807", "__MACOSX/", "states_attr.json", NULL};
/* clang-format on */

const fuzz_target arrays_target = {
    .name = "arrays",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 1024,
};
