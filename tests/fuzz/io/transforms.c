/* Fuzzes the language of image transforms, and the preparation that a model keeps them in. */
#include "readers.h"

#include <singa/image.h>
#include <singa/io.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { AS_STEPS, AS_PREPARATION, AS_OPTIONS, USE_COUNT };
enum { HEIGHT = 5, WIDTH = 7, SAMPLES = 2 };

/* Whether a side may be within the limits, but take too long to fill. JSON can escape a digit. */
static bool has_long_side(const char *text)
{
    enum { LONGEST_SIDE = 40, LIMIT_OF_SIDE = 16384 };
    for (const char *here = text; *here; here++) {
        if (here > text && (isdigit((uint8_t)here[-1]) || here[-1] == '.'))
            continue;
        double number = isdigit((uint8_t)*here) || *here == '.' ? strtod(here, NULL) : 0;
        if (number > LONGEST_SIDE && number <= LIMIT_OF_SIDE)
            return true;
    }
    return strstr(text, "\\u00");
}

static bool read_images(singa_scope *scope, blob pixels, singa_dataset_options options)
{
    fuzz_file("images/train-images-idx3-ubyte",
              idx_file(0x08, SINGA_SHAPE(SAMPLES, HEIGHT, WIDTH),
                       (blob){pixels.data, SAMPLES * HEIGHT * WIDTH}));
    fuzz_file("images/train-labels-idx1-ubyte",
              idx_file(0x08, SINGA_SHAPE(SAMPLES), BYTES("\0\1")));
    return read_dataset(scope, fuzz_path("images"), options);
}

static bool run(singa_scope *scope, blob input)
{
    int use = fuzz_take_byte(&input) % USE_COUNT;
    uint8_t bits = fuzz_take_byte(&input);
    const char *text = fuzz_text(fuzz_take_part(&input));
    const char *second = input.size > 0 ? fuzz_text(input) : NULL;
    if (has_long_side(text) || (second && has_long_side(second)))
        return false;
    blob pixels = zero_blob(3 * HEIGHT * WIDTH);
    int64_t channels = bits & 1 ? 3 : 1;
    if (use == AS_STEPS) {
        singa_shape shape = SINGA_SHAPE(channels, HEIGHT, WIDTH);
        singa_tensor *image = singa_tensor_from(scope, SINGA_UINT8, shape, pixels.data);
        singa_tensor *result = singa_image_transform(scope, image, text, bits);
        FUZZ_REQUIRE(!result || singa_tensor_size(result, 0) == channels);
        return result;
    }
    singa_dataset_options options = dataset_options(0);
    options.channels = bits & 2 ? channels : 0;
    options.augment = bits & 4;
    options.image_size = bits >> 5;
    options.training_transform = second;
    if (use == AS_PREPARATION)
        options.preparation = text;
    else
        options.transform = text;
    return read_images(scope, pixels, options);
}

static void seed(singa_scope *scope, void (*add)(blob input))
{
    (void)scope;
    add(led_by(AS_STEPS, led_by(1, BYTES("resize:9,bicubic pad:1x2 random-crop:4 mirror:0.5 "
                                         "normalize:0.5,0.4,0.3/0.25 erase"))));
    add(led_by(AS_STEPS, led_by(0, BYTES("random-resized-crop:6x3,0.35 center-crop:8"))));
    add(led_by(AS_PREPARATION,
               led_by(4, BYTES("{\"version\":1,\"kind\":\"image\",\"channels\":3,"
                               "\"transform\":\"resize:6 center-crop:4 normalize:0/1\"}"))));
    add(led_by(AS_OPTIONS, led_by(0, joined(BYTES("resize:4x4"), BYTES("random-crop:4 mirror")))));
}

/* clang-format off */
static const char *const words[] = {
    " resize:", " centre-crop:", " random-crop:", " random-resized-crop:", " pad:", " mirror",
    " normalise:", " erase:1", ",bilinear", "1e-40", "3e38", "nan", "16385", NULL};
/* clang-format on */

const fuzz_target transforms_target = {
    .name = "transforms",
    .run = run,
    .seed = seed,
    .words = words,
    .longest = 300,
};
