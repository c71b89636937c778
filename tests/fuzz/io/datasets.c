/* Fuzzes the other data sets: LIBSVM with its preparation, text, CIFAR, and folders of IDX files or
 * of images. An input is a preparation and then files, each led by its place in the table. */
#include "readers.h"

#include <singa/image.h>

#include <string.h>
#include <sys/param.h>

enum { CIFAR_IMAGE_BYTES = 3 * 32 * 32, MOST_FILES = 6, MOST_CIFAR_ROWS = 5 };

enum {
    LIBSVM,
    UNNAMED,
    CIFAR_10,
    CIFAR_10_TEST,
    CIFAR_10_NAMES,
    CIFAR_100,
    CIFAR_100_NAMES,
    IDX_IMAGES,
    IDX_LABELS,
    IDX_TEST_IMAGES,
    IDX_TEST_LABELS,
    CAT,
    DOG,
    TEST_DOG
};

static const struct {
    const char *name;
    size_t label_bytes; /* of a CIFAR batch, for which the input has only the labels */
} files[] = {
    [LIBSVM] = {"set/rows.libsvm", 0},
    [UNNAMED] = {"set/file", 0},
    [CIFAR_10] = {"set/data_batch_1.bin", 1},
    [CIFAR_10_TEST] = {"set/test_batch.bin", 0},
    [CIFAR_10_NAMES] = {"set/batches.meta.txt", 0},
    [CIFAR_100] = {"set/train.bin", 2},
    [CIFAR_100_NAMES] = {"set/coarse_label_names.txt", 0},
    [IDX_IMAGES] = {"set/train-images-idx3-ubyte", 0},
    [IDX_LABELS] = {"set/train-labels-idx1-ubyte", 0},
    [IDX_TEST_IMAGES] = {"set/t10k-images-idx3-ubyte", 0},
    [IDX_TEST_LABELS] = {"set/t10k-labels-idx1-ubyte", 0},
    [CAT] = {"set/train/cat/1.png", 0},
    [DOG] = {"set/train/dog/2.jpg", 0},
    [TEST_DOG] = {"set/val/dog/3.png", 0},
};

/* The high bits of the first byte. */
enum { FIRST_FILE = 16, AS_MATRIX = 32, COARSE = 64, AS_IMAGES = 128 };

static blob cifar_batch(blob labels, size_t label_bytes)
{
    size_t row_bytes = label_bytes + CIFAR_IMAGE_BYTES;
    size_t rows = MIN(labels.size / label_bytes, MOST_CIFAR_ROWS);
    blob batch = zero_blob(rows * row_bytes + labels.size % label_bytes);
    for (size_t row = 0; row < rows; row++)
        memcpy(batch.data + row * row_bytes, labels.data + row * label_bytes, label_bytes);
    return batch;
}

/* Returns the path of the first. */
static const char *write_files(blob input)
{
    const char *first = NULL;
    for (int index = 0; index < MOST_FILES && (input.size > 0 || !first); index++) {
        blob content = fuzz_take_part(&input);
        size_t row = fuzz_take_byte(&content) % COUNT_OF(files);
        if (files[row].label_bytes > 0)
            content = cifar_batch(content, files[row].label_bytes);
        const char *path = fuzz_file(files[row].name, content);
        first = first ? first : path;
    }
    return first;
}

static bool read_matrix(singa_scope *scope, const char *path, int bits)
{
    singa_libsvm_options options = SINGA_LIBSVM_DEFAULTS;
    options.base = bits % 3 - 1;
    options.columns = bits >> 4;
    singa_reader *lines = singa_reader_open(scope, path, SINGA_RECORDS_LINES);
    singa_libsvm matrix = singa_libsvm_read(scope, lines, &options);
    singa_reader_close(lines);
    FUZZ_REQUIRE(!matrix.queries ||
                 singa_tensor_count(matrix.queries) == singa_tensor_count(matrix.labels));
    return matrix.labels;
}

static bool run(singa_scope *scope, blob input)
{
    int form = fuzz_take_byte(&input);
    int bits = fuzz_take_byte(&input);
    blob preparation = fuzz_take_part(&input);
    /* The sizes in an image's preparation are left to the target for transforms. */
    if (has_large_image(input) || memmem(preparation.data, preparation.size, "image", 5))
        return false;
    const char *first = write_files(input);
    if (form & AS_MATRIX)
        return read_matrix(scope, first, bits);
    singa_dataset_options options = dataset_options(form);
    options.preparation = preparation.size > 0 ? fuzz_text(preparation) : NULL;
    options.label = form & COARSE ? "coarse" : NULL;
    options.image_size = form & AS_IMAGES ? 4 : 0;
    options.label_kind = bits & 3;
    options.new_label = bits & 4;
    return read_dataset(scope, form & FIRST_FILE ? first : fuzz_path("set"), options);
}

static blob input_of(int form, const char *preparation, blob parts)
{
    return led_by(form, led_by(0, joined(text_blob(preparation), parts)));
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    blob rows = BYTES("# note\n+1 qid:3 1:0.5 4:-2e3\n-1 qid:4 2:1 # more\r\n");
    add(input_of(AS_MATRIX, "", led_by(LIBSVM, rows)));
    add(input_of(FIRST_FILE, "", led_by(UNNAMED, BYTES("0.5 0:1 2:3\n1.5 1:2\n"))));
    add(input_of(FIRST_FILE,
                 "{\"version\":1,\"kind\":\"libsvm\",\"columns\":3,\"base\":1,"
                 "\"classes\":[\"-1\",\"1\"]}",
                 led_by(LIBSVM, rows)));
    add(input_of(FIRST_FILE, "",
                 led_by(UNNAMED, BYTES("Any text will do if its last tenth holds a window."))));

    blob names = BYTES("a\nb\nc\nd\ne\nf\ng\nh\ni\nj \n\n");
    add(input_of(0, "", joined(led_by(CIFAR_10, BYTES("\1\11")), led_by(CIFAR_10_NAMES, names))));
    add(input_of(COARSE, "",
                 joined(led_by(CIFAR_100, BYTES("\23\143\0\1")),
                        led_by(CIFAR_100_NAMES, concatenate(names, names)))));

    blob images = idx_file(0x08, SINGA_SHAPE(2, 2, 2), BYTES("abcdefgh"));
    blob labels = idx_file(0x08, SINGA_SHAPE(2), BYTES("\0\3"));
    add(input_of(0, "",
                 joined(joined(led_by(IDX_IMAGES, images), led_by(IDX_LABELS, labels)),
                        joined(led_by(IDX_TEST_IMAGES, images), led_by(IDX_TEST_LABELS, labels)))));
#if HAVE_PNG
    singa_tensor *image = singa_tensor_from(scope, SINGA_UINT8, SINGA_SHAPE(1, 2, 2), "abcd");
    blob png = fuzz_values(scope, singa_image_encode(scope, image, 0));
    add(input_of(AS_IMAGES, "",
                 joined(joined(led_by(CAT, png), led_by(DOG, png)), led_by(TEST_DOG, png))));
#endif
}

static const char *const words[] = {"qid:", "nan", "1e39", "1,2 ", "2147483648:", "67108865", NULL};

const fuzz_target datasets_target = {
    .name = "datasets",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 1024,
};
