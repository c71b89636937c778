/* Fuzzes our walks through JPEG, PNG and EXIF, and the decoding of whole and partial images. */
#include "readers.h"

#if HAVE_JPEG && HAVE_PNG
#include "../../image/writers.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

enum { MENDED = 1, GREY = 2, TRANSFORM_SHIFT = 2, IN_TRAINING = 32 };

/* The first takes the image whole. The others decode a part, or resize it. */
static const char *const transforms[] = {NULL, "center-crop:3x5", "resize:2x2",
                                         "resize:6,bicubic center-crop:4"};

static void mend_png(blob file)
{
    enum { SIGNATURE_BYTES = 8, FIELD_BYTES = 4, FRAME_BYTES = 3 * FIELD_BYTES };
    for (size_t start = SIGNATURE_BYTES; start + FRAME_BYTES <= file.size;) {
        uint32_t length;
        memcpy(&length, file.data + start, sizeof length);
        length = be32toh(length);
        if (length > file.size - start - FRAME_BYTES)
            return;
        uint32_t sum = htobe32(crc32(0, file.data + start + FIELD_BYTES, FIELD_BYTES + length));
        start += FRAME_BYTES + length;
        memcpy(file.data + start - FIELD_BYTES, &sum, sizeof sum);
    }
}

/* Only training decodes a large JPEG at a smaller scale. */
static bool train_on(singa_scope *own_scope, blob file)
{
    fuzz_file("images/cat/1.jpg", file);
    fuzz_file("images/dog/2.jpg", file);
    singa_dataset_options options = dataset_options(0);
    options.memory_limit = 1;
    options.transform = "resize:2x2";
    options.training_transform = "random-resized-crop:2";
    return read_dataset(own_scope, fuzz_path("images"), options);
}

static bool run(singa_scope *own_scope, blob input)
{
    int form = fuzz_take_byte(&input);
    if (has_large_image(input))
        return false;
    const char *format = singa_image_format(input.data, input.size);
    if (form & MENDED && format && strcmp(format, "PNG") == 0)
        mend_png(input);
    if (form & IN_TRAINING)
        return train_on(own_scope, input);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.channels = form & GREY ? 1 : 0;
    options.transform = transforms[(form >> TRANSFORM_SHIFT) % COUNT_OF(transforms)];
    singa_tensor *image =
        options.transform ? singa_image_prepare(own_scope, fuzz_file("image", input),
                                                SINGA_SCALAR_SHAPE, &options)
                          : singa_image_decode(own_scope, input.data, input.size, options.channels);
    FUZZ_REQUIRE(!image || (format && singa_tensor_rank(image) == 3));
    return image;
}

static planes stripes(int64_t channels, int64_t height, int64_t width)
{
    planes image = {NULL, fuzz_allocate(channels * height * width), channels, height, width};
    for (int64_t index = 0; index < channels * height * width; index++)
        image.data[index] = index / 3 % 4 * 67;
    return image;
}

static void seed(singa_scope *own_scope, void (*add)(blob input))
{
    (void)own_scope;
    blob palette = png_chunk("PLTE", BYTES("abcdefghijkl"));
    blob files[] = {
        jpeg_file(stripes(1, 8, 8), 0),
        jpeg_with_exif(jpeg_file(stripes(3, 18, 35), JPEG_RESTARTS), exif_data(6, true)),
        jpeg_with_exif(jpeg_file(stripes(3, 17, 9), JPEG_PROGRESSIVE), exif_data(3, false)),
        jpeg_file(stripes(3, 40, 70), JPEG_ARITHMETIC),
        jpeg_file(stripes(4, 9, 9), JPEG_YCCK | JPEG_FULL_CHROMA),
        plain_png(stripes(3, 4, 5)),
        png_file(stripes(1, 9, 9), (png_form){PNG_PALETTE, 2, true, palette}),
        png_file(stripes(2, 3, 7),
                 (png_form){PNG_GREY_ALPHA, 16, false, png_chunk("eXIf", exif_data(7, false))}),
    };
    for (size_t index = 0; index < COUNT_OF(files); index++)
        add(led_by(MENDED | index << TRANSFORM_SHIFT, files[index]));
    planes wide = {NULL, zero_blob(3 * 40 * 520).data, 3, 40, 520};
    add(led_by(IN_TRAINING, jpeg_with_exif(jpeg_file(wide, JPEG_ARITHMETIC), exif_data(7, true))));
}

static const char *const words[] = {"tRNS",     "eXIf",     "IDAT",     "\xff\xd9", "\xff\xda",
                                    "\xff\xc2", "\xff\xd0", "\xff\xdc", NULL};

const fuzz_target images_target = {
    .name = "images",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 2048,
};
#else
const fuzz_target images_target = {.name = "images",
                                   .absent = "its seeds need libjpeg-dev and libpng-dev"};
#endif
