/* Transforms, against their definitions: on tensors, and on data sets that store planes. */
#include "planes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* ---- Resampling ---- */

static double triangle(double x)
{
    return fmax(0, 1 - fabs(x));
}

static double catmull_rom(double x)
{
    x = fabs(x);
    if (x < 1)
        return (3 * x * x * x - 5 * x * x + 2) / 2;
    return x < 2 ? (-x * x * x + 5 * x * x - 8 * x + 4) / 2 : 0;
}

/* In float64, over every source pixel. The rows become columns. */
static planes reference_pass(planes from, int64_t size, double (*filter)(double))
{
    planes to = blank(from.channels, size, from.height);
    double scale = (double)from.width / size;
    for (int64_t line = 0; line < from.channels * from.height; line++) {
        for (int64_t place = 0; place < size; place++) {
            double sum = 0;
            double total = 0;
            for (int64_t x = 0; x < from.width; x++) {
                double weight = filter((x + 0.5 - (place + 0.5) * scale) / fmax(scale, 1));
                sum += weight * from.data[line * from.width + x];
                total += weight;
            }
            *at(to, line / from.height, place, line % from.height) =
                fmin(fmax(round(sum / total), 0), UINT8_MAX);
        }
    }
    return to;
}

static void resizing_matches_a_float64_reference(void)
{
    int64_t values = 0;
    int64_t unlike = 0;
    for (int round = 0; round < 120; round++) {
        bool is_cubic = round % 2;
        planes image =
            noise(round % 3 ? 3 : 1, tap_random_between(1, 45), tap_random_between(1, 45));
        int64_t height = tap_random_between(1, 40);
        int64_t width = tap_random_between(1, 40);
        char steps[64];
        snprintf(steps, sizeof steps, "resize:%" PRId64 "x%" PRId64 ",%s", height, width,
                 is_cubic ? "bicubic" : "bilinear");
        double (*filter)(double) = is_cubic ? catmull_rom : triangle;
        planes expected = reference_pass(reference_pass(image, width, filter), height, filter);
        planes actual = transformed(image, steps, 0);
        /* A tie may round the other way in each pass. */
        if (!CHECK_THAT(difference(actual, expected) <= 2, "%s", steps))
            return;
        for (int64_t index = 0; index < actual.channels * height * width; index++, values++)
            unlike += actual.data[index] != expected.data[index];
    }
    CHECK_THAT(unlike < values / 50, "%" PRId64 " of %" PRId64 " differ", unlike, values);
}

static void one_size_is_that_of_the_shorter_side(void)
{
    planes wide = transformed(noise(3, 30, 47), "resize:20", 0);
    planes tall = transformed(noise(3, 47, 30), "resize:20", 0);
    CHECK(wide.height == 20 && wide.width == 31);
    CHECK(tall.height == 31 && tall.width == 20);
}

static void steps_together_equal_steps_in_turn(void)
{
    static const char *const choices[] = {
        "resize:17",        "resize:40x23,bicubic",
        "resize:9x50",      "center-crop:12",
        "centre-crop:5x31", "mirror:1",
        "pad:3x0",          "pad:1",
    };
    for (int round = 0; round < 300; round++) {
        planes image = noise(3, tap_random_between(8, 40), tap_random_between(8, 40));
        planes in_turn = image;
        char steps[256] = "";
        for (int count = tap_random_between(2, 6); count > 0; count--) {
            const char *step = choices[tap_random() % COUNT_OF(choices)];
            in_turn = transformed(in_turn, step, 0);
            snprintf(steps + strlen(steps), sizeof steps - strlen(steps), " %s", step);
        }
        CHECK_THAT(difference(transformed(image, steps, 0), in_turn) == 0, "%s", steps);
        singa_scope_reset(scope);
    }
}

/* ---- Crops and the rest ---- */

/* Each pixel holds its row, its column and 255. */
static planes coordinates(int64_t height, int64_t width)
{
    planes image = blank(3, height, width);
    for (int64_t y = 0; y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            *at(image, 0, y, x) = y;
            *at(image, 1, y, x) = x;
            *at(image, 2, y, x) = UINT8_MAX;
        }
    }
    return image;
}

static void a_random_crop_takes_every_offset(void)
{
    enum { SIDE = 4, MARGINS = 3, DRAWS = 360 };
    for (int margins = 0; margins < MARGINS * MARGINS; margins++) {
        int down = margins / MARGINS;
        int across = margins % MARGINS;
        planes image = coordinates(SIDE + down, SIDE + across);
        int counts[MARGINS][MARGINS] = {{0}};
        for (uint64_t seed = 0; seed < DRAWS; seed++) {
            planes crop = transformed(image, "random-crop:4", seed);
            int top = *at(crop, 0, 0, 0);
            int left = *at(crop, 1, 0, 0);
            if (!CHECK(top <= down && left <= across))
                return;
            CHECK(*at(crop, 0, 3, 3) == top + 3 && *at(crop, 1, 3, 3) == left + 3);
            counts[top][left]++;
        }
        double expected = (double)DRAWS / (down + 1) / (across + 1);
        for (int top = 0; top <= down; top++)
            for (int left = 0; left <= across; left++)
                CHECK(fabs(counts[top][left] - expected) < 4 * sqrt(expected));
    }
}

static void a_centre_crop_rounds_its_offset_to_even(void)
{
    static const int offsets[] = {0, 0, 1, 2, 2, 2, 3, 4};
    for (int margin = 0; margin < (int)COUNT_OF(offsets); margin++) {
        planes crop = transformed(coordinates(3 + margin, 9), "center-crop:3x5", 1);
        CHECK_EQUAL(*at(crop, 0, 0, 0), offsets[margin]);
        CHECK_EQUAL(*at(crop, 1, 0, 0), 2);
    }
}

static void padding_is_black(void)
{
    static const char *const ways[] = {"pad:1x2", "center-crop:5x8", "random-crop:5x8"};
    planes image = noise(3, 3, 4);
    planes expected = blank(3, 5, 8);
    for (int64_t line = 0; line < 9; line++)
        memcpy(at(expected, line / 3, 1 + line % 3, 2), image.data + 4 * line, 4);
    for (size_t way = 0; way < COUNT_OF(ways); way++)
        CHECK_EQUAL(difference(transformed(image, ways[way], way), expected), 0);
}

static void mirroring_has_its_probability(void)
{
    planes image = coordinates(2, 5);
    int mirrored = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        planes result = transformed(image, "mirror:0.25", seed);
        bool is_mirrored = *at(result, 1, 0, 0) == 4;
        CHECK(*at(result, 0, 1, 1) == 1 && *at(result, 1, 1, 1) == (is_mirrored ? 3 : 1));
        mirrored += is_mirrored;
    }
    CHECK(mirrored > 200 && mirrored < 300);
}

static void a_resized_crop_keeps_to_its_area_and_aspect(void)
{
    planes image = coordinates(60, 60);
    double least = 1;
    double most = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        /* When a part is enlarged, its corners keep their values. */
        planes part = transformed(image, "random-resized-crop:64,0.3", seed);
        double height = *at(part, 0, 63, 0) - *at(part, 0, 0, 0) + 1;
        double width = *at(part, 1, 0, 63) - *at(part, 1, 0, 0) + 1;
        CHECK(width / height > 0.72 && width / height < 1.39);
        least = fmin(least, height * width / 3600);
        most = fmax(most, height * width / 3600);
    }
    CHECK(least > 0.28 && least < 0.35 && most > 0.85);
    CHECK_EQUAL(transformed(noise(1, 1, 900), "random-resized-crop:8", 0).width, 8);
}

static void normalising_follows_its_formula(void)
{
    static const double means[] = {0.5, 0.25, 0};
    planes image = noise(3, 7, 9);
    planes result = transformed(image, "normalise:0.5,.25,0/2", 0);
    CHECK_EQUAL(singa_tensor_dtype(result.tensor), SINGA_FLOAT32);
    for (int index = 0; index < 3 * 63; index++)
        CHECK_NEAR(((float *)result.data)[index],
                   (image.data[index] / 255.0 - means[index / 63]) / 2, 1e-6);
}

static void erasing_zeroes_one_rectangle(void)
{
    enum { SIDE = 40, AREA = SIDE * SIDE };
    planes image = blank(3, SIDE, SIDE);
    memset(image.data, UINT8_MAX, 3 * AREA);
    for (uint64_t seed = 0; seed < 50; seed++) {
        planes bytes = transformed(image, "erase:1", seed);
        const float *floats = (float *)transformed(image, "normalize:0.5/0.5 erase:1", seed).data;
        int64_t first = AREA;
        int64_t last = 0;
        int64_t count = 0;
        for (int64_t index = 0; index < AREA; index++) {
            CHECK(floats[2 * AREA + index] == (bytes.data[index] ? 1 : 0));
            if (bytes.data[AREA + index] == 0) {
                first = MIN(first, index);
                last = index;
                count++;
            }
        }
        CHECK_EQUAL(count, (last / SIDE - first / SIDE + 1) * (last % SIDE - first % SIDE + 1));
        CHECK(count > 0.015 * AREA && count < 0.36 * AREA);
    }
}

static void bad_steps_are_named(void)
{
    static const char *const cases[][2] = {
        {"mirror blur:3", "\"blur:3\": there is none of that name"},
        {"resize", "write it as resize:256"},
        {"resize:0", "write it as"},
        {"resize:2.5", "write it as"},
        {"resize:16385", "up to 16384"},
        {"resize:99999999999999999999999999999", "write it as"},
        {"resize:4,lanczos", "\"resize:4,lanczos\""},
        {"center-crop:4x", "write it as"},
        {"pad:-1", "write it as"},
        {"mirror:-1", "write it as"},
        {"normalize:1e999/1", "write it as"},
        {"mirror:1.5", "write it as"},
        {"normalize:0.5/0", "write it as"},
        {"normalize:0.5,0.5/1", "write it as"},
        {"normalize:0/1 mirror", "must come before"},
        {"normalize:0/1 normalize:0/1", "normalised already"},
        {"resize:16384 pad:1", "from 1 to 268435456 pixels"},
        {"resize:16384 resize:16383 resize:1x1", "from 1 to 268435456 pixels"},
    };
    planes image = noise(3, 4, 9);
    for (size_t row = 0; row < COUNT_OF(cases); row++) {
        CHECK(!transformed(image, cases[row][0], 0).tensor);
        CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, cases[row][1]);
    }
    char many[33 * 6 + 1] = "";
    for (int step = 0; step < 33; step++)
        memcpy(many + 6 * step, "pad:0 ", 7);
    transformed(image, many, 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "limit of 32 steps");
    transformed(noise(2, 4, 4), "", 0);
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT, "not uint8 [2, 4, 4]");
}

/* ---- Data sets of planes ---- */

static const char *write_arrays(const char *type, const char *shape, blob samples)
{
    blob labels = npy_file("|u1", "(2,)", ARRAY(uint8_t, 1, 0));
    return write_file(
        "data.npz", ZIP(ZIP_STORED, {"x.npy", npy_file(type, shape, samples)}, {"y.npy", labels}));
}

static planes second_sample(const char *path, singa_dataset_options options, bool augment)
{
    singa_dataset *dataset = singa_dataset_open(scope, path, &options);
    singa_loader_options loading = SINGA_LOADER_DEFAULTS;
    loading.shuffle = false;
    loading.augment = augment;
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_SPLIT_TRAIN, &loading);
    planes sample = sample_of(singa_loader_next(scope, loader), 1);
    singa_loader_destroy(loader);
    singa_dataset_close(dataset);
    return sample;
}

static void stored_planes_change_only_on_request(void)
{
    planes image = noise(1, 16, 16);
    blob pixels = blob_of(image.data, 256);
    const char *path = write_arrays("|u1", "(2, 16, 16)", concatenate(pixels, pixels));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    CHECK_EQUAL(difference(second_sample(path, options, true), image), 0);

    options.augment = true;
    CHECK_EQUAL(difference(second_sample(path, options, false), image), 0);
    int varied = difference(second_sample(path, options, true), image);
    CHECK(varied > 0 && varied <= UINT8_MAX);

    options.image_size = 24;
    options.channels = 3;
    planes large = second_sample(path, options, false);
    CHECK_EQUAL(large.channels, 3);
    planes blue = {.data = at(large, 2, 0, 0), .channels = 1, .height = 24, .width = 24};
    CHECK_EQUAL(difference(blue, transformed(image, "resize:24", 0)), 0);

    options = SINGA_DATASET_DEFAULTS;
    options.preparation =
        "{\"version\":1,\"kind\":\"image\",\"channels\":1,\"transform\":\"random-crop:8 mirror\"}";
    CHECK_EQUAL(
        difference(second_sample(path, options, false), transformed(image, "center-crop:8", 0)), 0);
}

static void other_data_takes_no_image_options(void)
{
    const char *path = write_arrays("<f4", "(2, 1)", ARRAY(float, 1, 2));
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.augment = true;
    CHECK(!singa_dataset_open(scope, path, &options));
    CHECK_FAILS(scope, SINGA_ERROR_ARGUMENT,
                "data.npz: options for images were given, but its samples are float32 [1]");
}

int main(void)
{
    scope = singa_scope_create("cpu");
    enter_scratch_folder();
    RUN(resizing_matches_a_float64_reference);
    RUN(one_size_is_that_of_the_shorter_side);
    RUN(steps_together_equal_steps_in_turn);
    RUN(a_random_crop_takes_every_offset);
    RUN(a_centre_crop_rounds_its_offset_to_even);
    RUN(padding_is_black);
    RUN(mirroring_has_its_probability);
    RUN(a_resized_crop_keeps_to_its_area_and_aspect);
    RUN(normalising_follows_its_formula);
    RUN(erasing_zeroes_one_rectangle);
    RUN(bad_steps_are_named);
    RUN(stored_planes_change_only_on_request);
    RUN(other_data_takes_no_image_options);
    singa_scope_destroy(scope);
    return tap_finish();
}
