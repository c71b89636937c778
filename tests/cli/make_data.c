/* Writes small data sets that can be learnt, and some awkward files, into the working folder. */
#include "../io/files.h"
#include "../support/tap.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { SIDE = 8, CLASSES = 4, TRAINING = 200, TESTING = 40, FEATURES = 3 };

/* Noise, with the quadrant that the label names made brighter. */
static void write_images(const char *split, int count)
{
    blob pixels = random_blob(count * SIDE * SIDE, tap_random);
    blob labels = random_blob(count, tap_random);
    for (int sample = 0; sample < count; sample++) {
        labels.data[sample] %= CLASSES;
        for (int place = 0; place < SIDE * SIDE; place++) {
            int quadrant = place / SIDE / (SIDE / 2) * 2 + place % SIDE / (SIDE / 2);
            uint8_t *pixel = &pixels.data[sample * SIDE * SIDE + place];
            *pixel = *pixel / 2 + (quadrant == labels.data[sample] ? 128 : 0);
        }
    }
    char path[64];
    snprintf(path, sizeof path, "images/%s-images-idx3-ubyte.gz", split);
    write_file(path, gzip_file(idx_file(0x08, SINGA_SHAPE(count, SIDE, SIDE), pixels)));
    snprintf(path, sizeof path, "images/%s-labels-idx1-ubyte", split);
    write_file(path, idx_file(0x08, SINGA_SHAPE(count), labels));
}

/* y = x0 - 2 x1, with the features moved by `offset`, and no test split. */
static void write_regression(const char *path, float offset)
{
    float x[TRAINING][FEATURES];
    float y[TRAINING];
    for (int sample = 0; sample < TRAINING; sample++) {
        for (int feature = 0; feature < FEATURES; feature++)
            x[sample][feature] = (float)tap_random_real(-1, 1);
        y[sample] = x[sample][0] - 2 * x[sample][1];
        for (int feature = 0; feature < FEATURES; feature++)
            x[sample][feature] += offset;
    }
    write_file(path, ZIP(ZIP_DEFLATED, {"x.npy", npy_file("<f4", "(200, 3)", blob_of(x, sizeof x))},
                         {"y.npy", npy_file("<f4", "(200,)", blob_of(y, sizeof y))}));
}

int main(void)
{
    if (mkdir("images", 0777) != 0)
        return EXIT_FAILURE;
    write_images("train", TRAINING);
    write_images("t10k", TESTING);
    write_regression("line.npz", 0);
    write_regression("far.npz", 1000);
    write_regression("nan.npz", NAN);
    write_file("tokens.npz",
               ZIP(ZIP_STORED, {"x.npy", npy_file("<i8", "(2, 2)", ARRAY(int64_t, 9, 1, 2, 3))},
                   {"y.npy", npy_file("<i8", "(2, 2)", ARRAY(int64_t, 1, 2, 3, 4))}));
    write_file("longer.npz",
               ZIP(ZIP_STORED, {"x.npy", npy_file("<i8", "(1, 3)", ARRAY(int64_t, 1, 2, 3))},
                   {"y.npy", npy_file("<i8", "(1, 3)", ARRAY(int64_t, 2, 3, 4))}));
    write_file("pair.npz",
               ZIP(ZIP_STORED, {"x.npy", npy_file("<f4", "(5,)", ARRAY(float, -2, -1, 1, 2, 3))},
                   {"y.npy", npy_file("|u1", "(5,)", BYTES("\0\1\0\0\1"))}));
    write_file("five.npz", ZIP(ZIP_STORED, {"x.npy", npy_file("<f4", "(2,)", ARRAY(float, 1, 2))},
                               {"y.npy", npy_file("|u1", "(2,)", BYTES("\0\4"))}));
    write_file("bits.npz",
               ZIP(ZIP_STORED, {"x.npy", npy_file("<f4", "(2, 1)", ARRAY(float, -1, 1))},
                   {"y.npy", npy_file("|u1", "(2, 3)", BYTES("\0\1\0\1\1\0"))}));
    write_file("nan_test.npz",
               ZIP(ZIP_STORED, {"x.npy", npy_file("<f4", "(2,)", ARRAY(float, 1, 2))},
                   {"y.npy", npy_file("|u1", "(2,)", BYTES("\0\1"))},
                   {"x_test.npy", npy_file("<f4", "(2,)", ARRAY(float, 1, NAN))},
                   {"y_test.npy", npy_file("|u1", "(2,)", BYTES("\0\1"))}));
    write_file("one.npz",
               ZIP(ZIP_STORED, {"weight.npy", npy_file("<f4", "(1, 1)", ARRAY(float, 1))}));
    write_file("odd.safetensors",
               safetensors_file("{\"__metadata__\":{\"note\":\"two\\nlines\\u007f\\u009b\"},"
                                "\"\\u001b[2Jname\":{\"dtype\":\"I16\",\"shape\":[1,2],"
                                "\"data_offsets\":[0,4]}}",
                                BYTES("abcd")));
    return EXIT_SUCCESS;
}
