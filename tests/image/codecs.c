/* Decoding and encoding: every form, every orientation, and damage. */
#include "writers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What JPEG at quality 98 does to slow waves, mostly by halving the chroma. */
enum { JPEG_LOSS = 8 };

static const int jpeg_forms[] = {0, JPEG_FULL_CHROMA, JPEG_PROGRESSIVE, JPEG_RESTARTS,
                                 JPEG_ARITHMETIC};

/* From memory of just that size, so that the sanitizer sees any read past it. */
static planes decoded(blob file, int64_t channels)
{
    return planes_of(
        singa_image_decode(scope, blob_of(file.data, file.size).data, file.size, channels));
}

static planes prepared(blob file, const char *steps)
{
    char preparation[256];
    snprintf(preparation, sizeof preparation,
             "{\"version\": 1, \"kind\": \"image\", \"channels\": 3, \"transform\": \"%s\"}",
             steps);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.preparation = preparation;
    return planes_of(
        singa_image_prepare(scope, write_file("image", file), SINGA_SCALAR_SHAPE, &options));
}

static void check_refused(blob file, singa_status status, const char *reason)
{
    CHECK(!decoded(file, 0).tensor);
    CHECK_FAILS(scope, status, reason);
}

/* ---- Forms ---- */

static void check_png(png_form form, int64_t channels)
{
    planes samples = noise(channels, tap_random_between(1, 20), tap_random_between(1, 20));
    planes palette = noise(1, 256, 3);
    int levels = form.depth < 8 ? 1 << form.depth : 256;
    if (form.type == PNG_PALETTE)
        form.chunks = concatenate(png_chunk("PLTE", (blob){palette.data, 3 * levels}),
                                  png_chunk("tRNS", BYTES("\0\x80")));
    planes expected = blank(form.type & PNG_RGB ? 3 : 1, samples.height, samples.width);
    int64_t area = samples.height * samples.width;
    for (int64_t index = 0; index < expected.channels * area; index++)
        expected.data[index] =
            form.type == PNG_PALETTE
                ? *at(palette, 0, samples.data[index % area] % levels, index / area)
                : samples.data[index] % levels * 255 / (levels - 1);
    CHECK_THAT(difference(decoded(png_file(samples, form), 0), expected) == 0,
               "type %d, depth %d: %s", form.type, form.depth, singa_scope_error(scope));
}

static void every_form_of_png_is_read(void)
{
    static const struct {
        int type;
        int channels;
        int depths; /* as bits */
    } types[] = {{PNG_GREY, 1, 31},
                 {PNG_RGB, 3, 24},
                 {PNG_PALETTE, 1, 15},
                 {PNG_GREY_ALPHA, 2, 24},
                 {PNG_RGBA, 4, 24}};
    for (size_t row = 0; row < COUNT_OF(types); row++)
        for (int depth = 1; depth <= 16; depth *= 2)
            for (int is_interlaced = 0; is_interlaced < 2 && types[row].depths & depth;
                 is_interlaced++)
                check_png((png_form){types[row].type, depth, is_interlaced, {0}},
                          types[row].channels);
}

static void every_form_of_jpeg_is_read(void)
{
    for (size_t row = 0; row < 2 * COUNT_OF(jpeg_forms); row++) {
        planes image = waves(row % 2 ? 1 : 3, 37, 53);
        CHECK(difference(decoded(jpeg_file(image, jpeg_forms[row / 2]), 0), image) <= JPEG_LOSS);
    }
    planes inks = waves(4, 37, 53);
    planes expected = blank(3, 37, 53);
    for (int64_t index = 0; index < 3 * 37 * 53; index++)
        expected.data[index] = inks.data[index] * *at(inks, 3, 0, index % (37 * 53)) / 255;
    CHECK(difference(decoded(jpeg_file(inks, 0), 0), expected) <= JPEG_LOSS);
    CHECK(difference(decoded(jpeg_file(inks, JPEG_YCCK), 0), expected) <= JPEG_LOSS);
}

static void channels_are_converted(void)
{
    planes colour = noise(3, 1, 200);
    planes grey = decoded(plain_png(colour), 1);
    planes repeated = decoded(plain_png(grey), 3);
    for (int x = 0; x < 200; x++) {
        const uint8_t *red = colour.data + x;
        CHECK(fabs(grey.data[x] - (0.299 * red[0] + 0.587 * red[200] + 0.114 * red[400])) < 0.51);
        for (int channel = 0; channel < 3; channel++)
            CHECK_EQUAL(*at(repeated, channel, 0, x), grey.data[x]);
    }
    decoded(plain_png(grey), 2);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "1 or 3 channels, not 2");
}

/* EXIF names the side at which the first stored row is seen, and that of the first column. */
static planes upright(planes stored, int orientation)
{
    static const char *const sides[] = {"", "TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"};
    const char *side = sides[orientation];
    bool is_sideways = strchr("LR", side[0]);
    planes seen =
        is_sideways ? blank(3, stored.width, stored.height) : blank(3, stored.height, stored.width);
    for (int64_t index = 0; index < 3 * stored.height * stored.width; index++) {
        int64_t row = index / stored.width % stored.height;
        int64_t column = index % stored.width;
        row = strchr("TL", side[0]) ? row : stored.height - 1 - row;
        column = strchr("TL", side[1]) ? column : stored.width - 1 - column;
        *at(seen, index / stored.width / stored.height, is_sideways ? column : row,
            is_sideways ? row : column) = stored.data[index];
    }
    return seen;
}

static void all_orientations_are_turned_upright(void)
{
    blob jpeg = jpeg_file(noise(3, 21, 34), 0);
    planes stored = decoded(jpeg, 3);
    for (int orientation = 1; orientation <= 8; orientation++) {
        planes expected = upright(stored, orientation);
        for (int is_big_endian = 0; is_big_endian < 2; is_big_endian++) {
            blob exif = exif_data(orientation, is_big_endian);
            blob png = png_file(stored, (png_form){PNG_RGB, 8, false, png_chunk("eXIf", exif)});
            CHECK_EQUAL(difference(decoded(jpeg_with_exif(jpeg, exif), 3), expected), 0);
            CHECK_EQUAL(difference(decoded(png, 3), expected), 0);
        }
    }
    blob exif = exif_data(6, true);
    for (size_t size = 0; size < exif.size; size++)
        CHECK_EQUAL(difference(decoded(jpeg_with_exif(jpeg, (blob){exif.data, size}), 3), stored),
                    0);
    CHECK_EQUAL(difference(decoded(jpeg_with_exif(jpeg, exif_data(9, true)), 3), stored), 0);
}

static void a_part_decodes_as_it_does_in_the_whole(void)
{
    for (int round = 0; round < (tap_is_quick() ? 40 : 200); round++) {
        planes image = noise(3, tap_random_between(1, 100), tap_random_between(1, 100));
        blob file = jpeg_with_exif(jpeg_file(image, jpeg_forms[round % COUNT_OF(jpeg_forms)]),
                                   exif_data(1 + round % 8, false));
        char steps[64];
        snprintf(steps, sizeof steps, "%s center-crop:%dx%d", round % 3 ? "" : "resize:50",
                 (int)tap_random_between(1, 60), (int)tap_random_between(1, 60));
        CHECK_THAT(difference(prepared(file, steps), transformed(decoded(file, 3), steps, 0)) == 0,
                   "round %d: %s", round, steps);
        singa_scope_reset(scope);
    }
}

/* ---- Damage ---- */

static bool is_refused(blob file)
{
    bool refused = !decoded(file, 0).tensor;
    CHECK(refused == (singa_scope_status(scope) == SINGA_ERROR_FORMAT ||
                      singa_scope_status(scope) == SINGA_ERROR_UNSUPPORTED));
    singa_scope_clear_error(scope);
    return refused;
}

/* `slack` bytes at the end hold no pixels. */
static void check_truncations(blob file, size_t slack)
{
    planes whole = decoded(file, 0);
    for (size_t size = 1; size < file.size; size++) {
        blob cut = {file.data, size};
        CHECK_THAT(is_refused(cut) ||
                       (size >= file.size - slack && difference(decoded(cut, 0), whole) == 0),
                   "%zu of %zu bytes", size, file.size);
    }
}

static void no_truncation_goes_unseen(void)
{
    for (size_t row = 0; row < COUNT_OF(jpeg_forms); row++)
        check_truncations(jpeg_file(waves(3, 20, 35), jpeg_forms[row]), 2);
    check_truncations(plain_png(noise(3, 6, 7)), 12);
    check_truncations(png_file(noise(3, 6, 7), (png_form){PNG_RGB, 8, true, {0}}), 12);
}

static void flipped_bits_are_safe_and_png_shows_them(void)
{
    planes image = waves(3, 20, 35);
    blob png = plain_png(noise(3, 6, 7));
    for (size_t offset = 0; offset < png.size - 12; offset++) {
        blob copy = blob_of(png.data, png.size);
        copy.data[offset] ^= 1 << tap_random() % 8;
        CHECK_THAT(is_refused(copy), "byte %zu", offset);
    }
    int refusals = 0;
    for (size_t row = 0; row < COUNT_OF(jpeg_forms); row++) {
        blob jpeg = jpeg_with_exif(jpeg_file(image, jpeg_forms[row]), exif_data(6, row % 2));
        for (size_t offset = 0; offset < jpeg.size; offset += tap_is_quick() ? 3 : 1) {
            singa_mark mark = singa_scope_mark(scope);
            blob copy = blob_of(jpeg.data, jpeg.size);
            copy.data[offset] ^= 1 << tap_random() % 8;
            refusals += is_refused(copy);
            singa_scope_unwind(scope, mark, NULL);
        }
    }
    CHECK(refusals > 100);
}

static void damage_outside_the_crop_is_seen(void)
{
    blob file = jpeg_file(noise(3, 160, 64), 0);
    blob shorter = concatenate((blob){file.data, file.size - 400}, BYTES("\xff\xd9"));
    prepared(shorter, "center-crop:8");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "image: it is corrupt");
    blob longer = with_inserted(file, file.size - 900, (blob){file.data + file.size - 900, 800});
    prepared(longer, "center-crop:8");
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "extraneous");
}

static void harmless_oddities_load(void)
{
    blob file = jpeg_file(noise(3, 20, 35), 0);
    blob zeros = {blank(1, 1, 3000).data, 3000};
    blob later_version = blob_of(file.data, file.size);
    later_version.data[offset_of(file, BYTES("JFIF")) + 5] = 2;
    blob odd_scan = blob_of(file.data, file.size);
    odd_scan.data[offset_of(file, BYTES("\xff\xda")) + 12] = 0;
    const blob oddities[] = {
        concatenate(file, jpeg_file(noise(3, 8, 8), 0)),
        with_inserted(file, offset_of(file, BYTES("\xff\xdb")), BYTES("padding")),
        with_inserted(file, file.size - 2, BYTES("a few bytes that a webcam left")),
        with_inserted(file, file.size - 2, zeros),
        {file.data, file.size - 2},
        later_version,
        odd_scan,
    };
    for (size_t row = 0; row < COUNT_OF(oddities); row++) {
        CHECK_THAT(difference(decoded(oddities[row], 3), decoded(file, 3)) == 0, "oddity %zu: %s",
                   row, singa_scope_error(scope));
        singa_scope_clear_error(scope);
    }
    planes image = noise(3, 5, 5);
    blob text = png_chunk("tEXt", BYTES("a\0b"));
    text.data[text.size - 1] ^= 1;
    CHECK_EQUAL(difference(decoded(png_file(image, (png_form){PNG_RGB, 8, false, text}), 3), image),
                0);
}

static void vast_claims_are_refused(void)
{
    png_form form = {.type = PNG_RGB, .depth = 8, .chunks = png_chunk("IDAT", BYTES("x"))};
    check_refused(png_start(20000, 20000, form), SINGA_ERROR_FORMAT, "too large");
    check_refused(png_start(UINT32_MAX, UINT32_MAX, form), SINGA_ERROR_FORMAT, "too large");
    check_refused(png_start(16000, 16000, form), SINGA_ERROR_FORMAT, "bytes cannot hold");
    check_refused(png_start(16000, 1000, form), SINGA_ERROR_FORMAT, "bytes cannot hold");
    check_refused(png_start(0, 5, form), SINGA_ERROR_FORMAT, "no pixels");

    blob jpeg = jpeg_file(waves(1, 8, 8), JPEG_PROGRESSIVE);
    blob scans = jpeg;
    for (int doubling = 0; doubling < 7; doubling++) {
        size_t first = offset_of(scans, BYTES("\xff\xda"));
        scans = with_inserted(scans, first, (blob){scans.data + first, scans.size - 2 - first});
    }
    check_refused(scans, SINGA_ERROR_FORMAT, "more scans than the limit of 500");
    uint8_t *sides = jpeg.data + offset_of(jpeg, BYTES("\xff\xc2")) + 5;
    memset(sides, 0x30, 4);
    check_refused(jpeg, SINGA_ERROR_FORMAT, "bytes cannot hold");
    memset(sides, 0xf0, 4);
    check_refused(jpeg, SINGA_ERROR_FORMAT, "too large");
}

static void other_formats_are_named(void)
{
    check_refused(BYTES("GIF89a\1\0\1\0"), SINGA_ERROR_UNSUPPORTED, "GIF");
    check_refused(BYTES("RIFF\x24\0\0\0WEBPVP8 "), SINGA_ERROR_UNSUPPORTED, "WebP");
    check_refused(BYTES("\0\0\0\x18"
                        "ftypheic"),
                  SINGA_ERROR_UNSUPPORTED, "HEIC");
    check_refused(BYTES("BM:\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0"), SINGA_ERROR_UNSUPPORTED, "BMP");
    check_refused(BYTES("MM\0*\0\0\0\x08"), SINGA_ERROR_UNSUPPORTED, "TIFF");
    check_refused(BYTES("BMI,age,height,weight,label"), SINGA_ERROR_FORMAT,
                  "neither a JPEG nor a PNG");
    singa_load_image(scope, write_file("empty.jpg", BYTES("")), 0);
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "empty.jpg: it is empty");
}

/* ---- Writing, and preparing for a model ---- */

static void saved_images_come_back(void)
{
    for (int64_t channels = 1; channels <= 3; channels += 2) {
        planes sharp = noise(channels, 190, 203);
        planes smooth = waves(channels, 40, 31);
        singa_save_image(scope, "a.PNG", sharp.tensor);
        singa_save_image(scope, "a.jpeg", smooth.tensor);
        CHECK_EQUAL(difference(planes_of(singa_load_image(scope, "a.PNG", 0)), sharp), 0);
        CHECK(difference(planes_of(singa_load_image(scope, "a.jpeg", 0)), smooth) <= JPEG_LOSS + 2);
        /* In colour, this takes more than one of the encoder's buffers. */
        singa_tensor *best = singa_image_encode(scope, sharp.tensor, 100);
        blob file = {singa_tensor_data(scope, best), singa_tensor_count(best)};
        CHECK_CONTAINS(singa_image_format(file.data, file.size), "JPEG");
        CHECK_EQUAL(offset_of(file, BYTES("\xff\xd9")), file.size - 2);
        CHECK_EQUAL(decoded(file, 0).width, 203);
    }
    singa_save_image(scope, "a.gif", noise(3, 2, 2).tensor);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "a.gif: an image's name must end in");
    CHECK(access("a.gif", F_OK) != 0);
    singa_image_encode(scope, noise(3, 2, 2).tensor, 101);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not 101");
}

static void without_a_preparation_an_image_is_fitted(void)
{
    static const struct {
        int64_t stored[2];
        int64_t wanted[2];
        const char *steps;
    } cases[] = {
        {{40, 60}, {28, 28}, "resize:28 center-crop:28"},
        {{40, 60}, {20, 50}, "resize:20x50"},
        {{40, 60}, {224, 224}, "resize:256 center-crop:224"},
        {{224, 224}, {224, 224}, ""},
    };
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        planes image = noise(1, cases[row].stored[0], cases[row].stored[1]);
        singa_shape shape = SINGA_SHAPE(1, cases[row].wanted[0], cases[row].wanted[1]);
        planes fitted =
            planes_of(singa_image_prepare(scope, write_file("a", plain_png(image)), shape, NULL));
        CHECK_EQUAL(difference(fitted, transformed(image, cases[row].steps, 0)), 0);
    }
    singa_image_prepare(scope, "a", SINGA_SHAPE(784), NULL);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "cannot be fitted to the shape [784]");
}

static void a_preparation_is_not_trusted(void)
{
    static const char *const cases[][2] = {
        {"{", "not a JSON object"},
        {"{\"version\":1,\"kind\":\"table\"}", "not for images"},
        {"{\"version\":2,\"kind\":\"image\"}", "version 2"},
        {"{\"version\":1,\"kind\":\"image\",\"channels\":3,\"transform\":7}", "a transform"},
        {"{\"version\":1,\"kind\":\"image\",\"channels\":9,\"transform\":\"\"}", "not 9"},
        {"{\"version\":1,\"kind\":\"image\",\"channels\":3,\"transform\":\"resize:8\"}",
         "one size"},
    };
    write_file("a", plain_png(noise(3, 4, 4)));
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        singa_dataset_options options = SINGA_DATASET_DEFAULTS;
        options.preparation = cases[row][0];
        CHECK(!singa_image_prepare(scope, "a", SINGA_SHAPE(3, 4, 4), &options));
        CHECK_CONTAINS(singa_scope_error(scope), "the model's preparation");
        CHECK_CONTAINS(singa_scope_error(scope), cases[row][1]);
        singa_scope_clear_error(scope);
    }
}

int main(void)
{
    scope = singa_scope_create("cpu");
    enter_scratch_folder();
    RUN(every_form_of_png_is_read);
    RUN(every_form_of_jpeg_is_read);
    RUN(channels_are_converted);
    RUN(all_orientations_are_turned_upright);
    RUN(a_part_decodes_as_it_does_in_the_whole);
    RUN(no_truncation_goes_unseen);
    RUN(flipped_bits_are_safe_and_png_shows_them);
    RUN(damage_outside_the_crop_is_seen);
    RUN(harmless_oddities_load);
    RUN(vast_claims_are_refused);
    RUN(other_formats_are_named);
    RUN(saved_images_come_back);
    RUN(without_a_preparation_an_image_is_fitted);
    RUN(a_preparation_is_not_trusted);
    run_folder_tests();
    run_cache_tests();
    singa_scope_destroy(scope);
    return tap_finish();
}
