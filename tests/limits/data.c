/* Past the limits of tensors, their files, data sets and the pool. */
#include "../onnx/message.h"
#include "capped.h"

#include <singa/cpd.h>
#include <singa/image.h>
#include <singa/records.h>
#include <stdio.h>
#include <zlib.h>

enum { MEBIBYTE = 1 << 20 };

static void open_archive(blob file)
{
    singa_archive_open(scope, write_file("archive", file));
}

static void open_data(const char *path, blob file, const singa_dataset_options *options)
{
    singa_dataset_open(scope, write_file(path, file), options);
}

/* ---- Tensors and threads ---- */

static void axes_of_a_tensor(void)
{
    singa_unsqueeze(scope, random_tensor(SINGA_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)), 0);
}

static void elements_of_a_tensor(void)
{
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(1 << 29, (1 << 29) + 1));
}

static void elements_of_an_operand(void)
{
    singa_tensor *one = singa_zeros(scope, SINGA_FLOAT32, SINGA_SHAPE(1));
    singa_argmax(scope, singa_expand(scope, one, SINGA_SHAPE(INT64_C(1) << 57)), 0, false);
}

static void threads(void)
{
    singa_scope_destroy(scope);
    singa_set_threads(1025);
    scope = singa_scope_create("cpu");
}

static void workers_of_a_loader(void)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.workers = 1025;
    singa_loader_create(scope, striped_dataset(4, 0), SINGA_SPLIT_TRAIN, &options);
}

/* ---- Files of tensors ---- */

static void axes_in_a_file(void)
{
    open_archive(npy_file("|u1", "(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)", BYTES("x")));
}

static void an_npy_header(void)
{
    blob start = JOIN(BYTES("\x93NUMPY\x02\x00"), ARRAY(uint32_t, 1 << 30));
    singa_archive_open(scope, write_holed_file("archive", start, INT64_C(2) << 30));
}

static void a_safetensors_header(void)
{
    blob start = JOIN(ARRAY(uint64_t, 1 << 30), BYTES("{"));
    singa_archive_open(scope, write_holed_file("archive", start, INT64_C(2) << 30));
}

static void bytes_of_an_archive(void)
{
    const int64_t bytes = (INT64_C(1) << 42) + 1;
    blob start = npy_file("|u1", "(4398046511105,)", NOTHING);
    singa_archive_open(scope, write_holed_file("archive", start, (int64_t)start.size + bytes));
}

static void tensors_of_an_archive(void)
{
    blob record = JOIN(BYTES("sg\1\0"), ARRAY(uint64_t, 1), BYTES("k"), ARRAY(uint64_t, 0));
    open_archive(repeated(record, (1 << 22) + 1));
}

static void a_claim_in_gzip(void)
{
    open_archive(gzip_file(npy_file("<f4", "(1000000000,)", NOTHING)));
}

static void a_claim_in_a_zip(void)
{
    open_archive(ZIP(ZIP_DEFLATED, {"x.npy", npy_file("<f4", "(1000000000,)", NOTHING)}));
}

static void open_header(blob value)
{
    blob header = JOIN(BYTES("{\"x\":"), value, BYTES("}"));
    open_archive(JOIN(ARRAY(uint64_t, header.size), header));
}

static void nesting_of_json(void)
{
    open_header(repeated(BYTES("["), MEBIBYTE));
}

static void values_of_json(void)
{
    open_header(JOIN(BYTES("["), repeated(BYTES("{},{},{},{},"), 1 << 20), BYTES("0]")));
}

static void digits_in_json(void)
{
    open_header(JOIN(BYTES("0."), repeated(BYTES("1"), 400)));
}

/* ---- Images ---- */

static blob big_endian(uint32_t value)
{
    return ARRAY(uint8_t, value >> 24, value >> 16, value >> 8, value);
}

static blob png_chunk(blob content)
{
    return JOIN(big_endian(content.size - 4), content,
                big_endian(crc32_z(0, content.data, content.size)));
}

static blob png_claiming(uint32_t height, uint32_t width)
{
    blob header = JOIN(BYTES("IHDR"), big_endian(width), big_endian(height), BYTES("\x08\0\0\0\0"));
    return JOIN(BYTES("\x89PNG\r\n\x1a\n"), png_chunk(header), png_chunk(BYTES("IDATx")),
                png_chunk(BYTES("IEND")));
}

static void a_side_of_an_image(void)
{
    singa_load_image(scope, write_file("image.png", png_claiming(1, 65501)), 0);
}

static void pixels_of_an_image(void)
{
    singa_load_image(scope, write_file("image.png", png_claiming(60000, 60000)), 0);
}

static void bytes_of_an_image(void)
{
    singa_load_image(scope, write_holed_file("image.png", png_claiming(1, 1), INT64_C(3) << 30), 0);
}

static void transform(const void *steps)
{
    singa_image_transform(scope, singa_full(scope, SINGA_UINT8, SINGA_SHAPE(1, 2, 2), 0), steps, 0);
}

static void steps_of_a_transform(void)
{
    transform(repeated(BYTES("mirror "), 33).data);
}

static void a_side_in_a_transform(void)
{
    transform("resize:16385");
}

/* ---- Tables, text and records ---- */

static void columns_of_a_table(void)
{
    open_data("table.csv", repeated(BYTES("1,"), (1 << 20) + 1), NULL);
}

static void a_row_of_a_table(void)
{
    blob rows = repeated(BYTES("1,2\n"), 10000);
    blob endless = repeated(gzip_file(repeated(BYTES("x"), MEBIBYTE)), 1024);
    open_data("table.csv.gz", JOIN(gzip_file(JOIN(BYTES("x,label\n"), rows)), endless), NULL);
}

static void categories_of_a_column(void)
{
    FILE *file = fopen("table.csv", "w");
    if (!CHECK(file))
        return;
    fputs("word,label\n", file);
    for (int row = 0; row <= 1 << 16; row++)
        fprintf(file, "w%d,%d\n", row, row % 2);
    fclose(file);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.categorical = "word";
    singa_dataset_open(scope, "table.csv", &options);
}

static void columns_of_libsvm(void)
{
    open_data("rows.libsvm", BYTES("1 1:1\n0 67108865:1\n"), NULL);
}

static void classes_of_a_data_set(void)
{
    blob labels = npy_file("<i4", "(1,)", ARRAY(int32_t, 1 << 24));
    blob samples = npy_file("<f4", "(1, 1)", ARRAY(float, 0));
    open_data("data.npz", ZIP(ZIP_STORED, {"x_train.npy", samples}, {"y_train.npy", labels}), NULL);
}

static void the_context_of_text(void)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.context = (1 << 30) + 1;
    open_data("text.txt", BYTES("text"), &options);
}

static void bytes_of_a_record(void)
{
    blob start = JOIN(BYTES("sg\0\0"), ARRAY(uint64_t, (UINT64_C(1) << 32) + 1));
    const char *path = write_holed_file("records", start, INT64_C(5) << 30);
    singa_reader_next(scope, singa_reader_open(scope, path, SINGA_RECORDS_FILE));
}

/* ---- Sparse tensors ---- */

static void decompose(blob file, int64_t rank)
{
    singa_cpd_options options = SINGA_CPD_DEFAULTS;
    options.rank = rank;
    singa_cpd_from_file(scope, write_file("tensor.tns", file), NULL, NULL, &options);
}

static void a_line_of_a_sparse_file(void)
{
    blob endless = repeated(gzip_file(repeated(BYTES("1"), MEBIBYTE)), 1024);
    decompose(JOIN(gzip_file(BYTES("1 1 1\n")), endless), 2);
}

static void modes_of_a_sparse_file(void)
{
    decompose(JOIN(repeated(BYTES("1 "), 13), BYTES("1\n")), 2);
}

static void an_index_in_a_sparse_file(void)
{
    decompose(BYTES("1 1 1\n1 9223372036854775807 1\n"), 2);
}

static void modes_of_a_decomposition(void)
{
    decompose(JOIN(repeated(BYTES("1 "), 9), BYTES("1\n")), 2);
}

static void the_rank_of_a_decomposition(void)
{
    decompose(BYTES("1 1 1\n"), 4097);
}

/* ---- The pool ---- */

static void the_byte_tier_of_a_pool(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = (INT64_C(1) << 50) + 1;
    singa_pool_create(scope, "pool", &options);
}

void test_data_limits(void)
{
    REFUSES(axes_of_a_tensor, "12 axes");
    REFUSES(elements_of_a_tensor, "limit of 2^58 elements");
    REFUSES(elements_of_an_operand, "limit of 2^48 elements");
    REFUSES(threads, "use 1 to 1024");
    REFUSES(workers_of_a_loader, "at most 1024 workers");

    REFUSES(axes_in_a_file, "more than 12 axes");
    REFUSES(an_npy_header, "limit of 1048576");
    REFUSES(a_safetensors_header, "limit of 100000000");
    REFUSES(bytes_of_an_archive, "limit of 4 TiB");
    REFUSES_LARGE(tensors_of_an_archive, "limit of 4194304");
    REFUSES(a_claim_in_gzip, "needs 4000000000 bytes, but at most");
    REFUSES(a_claim_in_a_zip, "needs 4000000000 bytes, but only");
    REFUSES(nesting_of_json, "limit of 256 levels");
    REFUSES(values_of_json, "limit of 8388608 values");
    REFUSES(digits_in_json, "limit of 400 characters");

    REFUSES(a_side_of_an_image, "65500 a side");
    REFUSES(pixels_of_an_image, "268435456 in all");
    REFUSES(bytes_of_an_image, "the limit for an image is 2415919104");
    REFUSES(steps_of_a_transform, "limit of 32 steps");
    REFUSES(a_side_in_a_transform, "sides up to 16384");

    REFUSES(columns_of_a_table, "1048576 cells at most");
    REFUSES_LARGE(a_row_of_a_table, "64 MiB at most");
    REFUSES(categories_of_a_column, "over 65536 different values");
    REFUSES(columns_of_libsvm, "limit of 67108864");
    REFUSES(classes_of_a_data_set, "at most 16777215");
    REFUSES(the_context_of_text, "from 1 to 1073741824");
    REFUSES(bytes_of_a_record, "limit of 4 GiB");

    REFUSES(a_line_of_a_sparse_file, "limit of 256 KiB");
    REFUSES(modes_of_a_sparse_file, "there may be 1 to 12");
    REFUSES(an_index_in_a_sparse_file, "limit of 2^63 - 2");
    REFUSES(modes_of_a_decomposition, "2 to 8");
    REFUSES(the_rank_of_a_decomposition, "from 1 to 4096");
    REFUSES(the_byte_tier_of_a_pool, "from 1 to 2^50");
}
