/* The table of the Device contract's checks, and their tools. */
#include "device.h"

#include <string.h>

static const struct {
    const char *promise;
    void (*check)(conform_trial *trial);
} checks[DEVICE_CHECKS] = {
    {"bytes of odd sizes come back as they went", check_round_trips},
    {"transfers keep to their offsets and sizes", check_transfer_offsets},
    {"live allocations do not overlap", check_separate_blocks},
    {"kernels work at every alignment", check_alignment},
    {"empty tensors do no harm", check_empty_buffers},
    {"an absurd size is out of memory, and the device lives on", check_exhaustion},
    {"the source of an upload may be reused at once", check_source_reuse},
    {"uploads, kernels and downloads run in order", check_queue_order},
    {"free lets queued work finish", check_early_free},
    {"several threads share the device and its kernels", check_threads},
    {"every run gives the same bits", check_same_bits},
    {"the fault word keeps a bad index until it is read", check_fault_word},
    {"each replay of a plan sees its new inputs", check_replay},
    {"a profile's times are seconds", check_timer},
    {"packed weights follow their values and their layouts", check_packing},
};

/* Fallback is on, since these checks are about the device and not about which kernels it has. */
void check_device(conform_trial *trial)
{
    singa_scope *scope = trial->scope;
    describe(trial, "%s", checks[trial->number % DEVICE_CHECKS].promise);
    if (trial->announce)
        trial->announce(trial->result.description);
    bool strict = singa_scope_set_strict(scope, false);
    checks[trial->number % DEVICE_CHECKS].check(trial);
    if (singa_sync(scope) != SINGA_OK)
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(scope));
    singa_scope_set_strict(scope, strict);
}

float *draw_floats(conform_trial *trial, int64_t count)
{
    float *values = allocate(trial, count, sizeof *values);
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)draw_between(trial, 1, 9);
    return values;
}

singa_tensor *matrix_from(singa_scope *scope, const float *values)
{
    return singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE, SIDE), values);
}

void write_matrix(singa_scope *scope, singa_tensor *matrix, const float *values)
{
    singa_write(scope, matrix, values, CELLS * sizeof *values);
}

float *host_sum(conform_trial *trial, const float *a, const float *b, int64_t count)
{
    float *sums = allocate(trial, count, sizeof *sums);
    for (int64_t index = 0; index < count; index++)
        sums[index] = a[index] + b[index];
    return sums;
}

float *host_product(conform_trial *trial, const float *a, const float *b, bool transposed)
{
    float *product = allocate(trial, CELLS, sizeof *product);
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            for (int inner = 0; inner < SIDE; inner++)
                product[row * SIDE + column] +=
                    a[row * SIDE + inner] *
                    b[transposed ? column * SIDE + inner : inner * SIDE + column];
    return product;
}

void occupy_queue(conform_trial *trial)
{
    /* Enough to outlast a few calls on the host, and little enough for a simulator. */
    enum { PRODUCTS = 8 };
    singa_tensor *factor = matrix_from(trial->scope, draw_floats(trial, CELLS));
    for (int turn = 0; turn < PRODUCTS; turn++)
        singa_matmul(trial->scope, factor, factor);
}

void expect_contents(conform_trial *trial, singa_tensor *tensor, const void *expected,
                     const char *complaint)
{
    /* Past the destination, to see a download that is too long. */
    enum { MARGIN = 64, UNTOUCHED = 0xa5 };
    size_t size = singa_dtype_size(singa_tensor_dtype(tensor));
    size_t bytes = (size_t)singa_tensor_count(tensor) * size;
    unsigned char *actual = allocate(trial, 1, bytes + MARGIN);
    memset(actual, UNTOUCHED, bytes + MARGIN);
    if (singa_read(trial->scope, tensor, actual, bytes) != SINGA_OK) {
        conclude(trial, CONFORM_FAILED, "%s", singa_scope_error(trial->scope));
        return;
    }
    for (size_t byte = bytes; byte < bytes + MARGIN; byte++)
        if (actual[byte] != UNTOUCHED)
            conclude(trial, CONFORM_FAILED, "a download of %zu bytes wrote past them", bytes);
    if (memcmp(actual, expected, bytes) == 0)
        return;
    size_t byte = 0;
    while (actual[byte] == ((const unsigned char *)expected)[byte])
        byte++;
    singa_dtype dtype = singa_tensor_dtype(tensor);
    int64_t element = (int64_t)(byte / size);
    conclude(
        trial, CONFORM_FAILED, "%s: element %zu of %s%s is %.9g, not %.9g", complaint, byte / size,
        singa_dtype_name(dtype), singa_format_shape(singa_tensor_shape(tensor)).text,
        load_element(actual, element, dtype).real, load_element(expected, element, dtype).real);
}
