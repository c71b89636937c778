/* The Device contract on memory: sizes, offsets, alignment and exhaustion. */
#include "device.h"

#include <singa/plugin.h>

#include <string.h>

static uint8_t *draw_bytes(conform_trial *trial, int64_t count)
{
    int64_t word_count = count / (int64_t)sizeof(uint64_t) + 1;
    uint64_t *words = allocate(trial, word_count, sizeof *words);
    for (int64_t index = 0; index < word_count; index++)
        words[index] = draw_bits(trial);
    return (uint8_t *)words;
}

static singa_tensor *bytes_from(conform_trial *trial, const uint8_t *bytes, int64_t count)
{
    return singa_tensor_from(trial->scope, SINGA_UINT8, SINGA_SHAPE(count), bytes);
}

void check_round_trips(conform_trial *trial)
{
    /* The largest passes the staging buffers through which drivers copy. */
    const int64_t sizes[] = {1,   2,   3,    7,     255,
                             256, 257, 4097, 65537, (5 << 20) + draw_between(trial, 1, 255)};
    for (size_t index = 0; index < LENGTH(sizes); index++) {
        const uint8_t *bytes = draw_bytes(trial, sizes[index]);
        expect_contents(trial, bytes_from(trial, bytes, sizes[index]), bytes,
                        "a round trip changed the bytes");
    }
}

void check_transfer_offsets(conform_trial *trial)
{
    enum { BYTES = 3000, TRANSFERS = 12 };
    singa_scope *scope = trial->scope;
    uint8_t *model = draw_bytes(trial, BYTES);
    singa_tensor *whole = bytes_from(trial, model, BYTES);
    for (int turn = 0; turn < TRANSFERS; turn++) {
        int64_t length = draw_size(trial, BYTES);
        int64_t start = turn == 0 ? BYTES - length : draw_between(trial, 1, BYTES - length);
        singa_tensor *part = singa_slice(scope, whole, 0, start, start + length, 1);
        expect_contents(trial, part, model + start, "a download from an offset is wrong");
        const uint8_t *bytes = draw_bytes(trial, length);
        singa_write(scope, part, bytes, (size_t)length);
        memcpy(model + start, bytes, (size_t)length);
        expect_contents(trial, whole, model, "an upload to an offset is wrong");
    }
}

/* Multiples of the alignment, to which the core adds no slack. A third are freed and replaced. */
void check_separate_blocks(conform_trial *trial)
{
    enum { BLOCKS = 24, TURNS = BLOCKS + BLOCKS / 3 };
    singa_scope *scope = trial->scope;
    singa_tensor *tensors[BLOCKS] = {0};
    const uint8_t *contents[BLOCKS] = {0};
    for (int turn = 0; turn < TURNS; turn++) {
        int index = turn < BLOCKS ? turn : (turn - BLOCKS) * 3;
        singa_release(tensors[index]);
        singa_scope_trim(scope);
        int64_t size = (int64_t)SINGA_ALIGNMENT << draw_between(trial, 0, 6);
        contents[index] = draw_bytes(trial, size);
        singa_mark mark = singa_scope_mark(scope);
        tensors[index] = singa_retain(bytes_from(trial, contents[index], size));
        singa_scope_unwind(scope, mark, NULL);
    }
    for (int index = 0; index < BLOCKS; index++) {
        expect_contents(trial, tensors[index], contents[index], "another allocation overwrote it");
        singa_release(tensors[index]);
    }
}

/* A handle need not be an address, so only a kernel that relies on the alignment can test it. */
void check_alignment(conform_trial *trial)
{
    enum { LENGTH_USED = 256, WIDEST = SINGA_ALIGNMENT / sizeof(float) };
    enum { COUNT = LENGTH_USED + WIDEST };
    singa_scope *scope = trial->scope;
    /* Fresh memory, and not what earlier cases left in the cache. */
    singa_scope_trim(scope);
    for (int64_t start = 0; start <= WIDEST; start = start ? 2 * start : 1) {
        const float *values = draw_floats(trial, COUNT);
        float *model = draw_floats(trial, COUNT);
        singa_tensor *x = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(COUNT), values);
        singa_tensor *y = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(COUNT), model);
        singa_tensor *part = singa_slice(scope, x, 0, start, start + LENGTH_USED, 1);
        singa_assign(scope, singa_slice(scope, y, 0, start, start + LENGTH_USED, 1),
                     singa_add(scope, part, part));
        memcpy(model + start, host_sum(trial, values + start, values + start, LENGTH_USED),
               LENGTH_USED * sizeof *model);
        expect_contents(trial, y, model, "a sum and a copy at an offset are wrong");
    }
}

/* The core keeps empty operands from the plugin, which has only to fill in the empty sums. */
void check_empty_buffers(conform_trial *trial)
{
    singa_scope *scope = trial->scope;
    const float *values = draw_floats(trial, CELLS);
    singa_tensor *full = matrix_from(scope, values);
    singa_tensor *no_columns = singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(SIDE, 0), NULL);
    singa_tensor *no_rows = singa_slice(scope, full, 0, SIDE, SIDE, 1);
    singa_write(scope, no_rows, NULL, 0);
    singa_assign(scope, no_rows, singa_add(scope, no_rows, no_rows));
    singa_tensor *product = matrix_from(scope, values);
    singa_apply(scope, &(singa_call){.size = sizeof(singa_call),
                                     .op = SINGA_OP_MATMUL,
                                     .parameters = &(singa_matmul_parameters){0},
                                     .parameter_size = sizeof(singa_matmul_parameters),
                                     .input_count = 2,
                                     .output_count = 1,
                                     .inputs = (singa_tensor *[]){no_columns, no_rows},
                                     .outputs = &product});
    expect_contents(trial, product, allocate(trial, CELLS, sizeof(float)),
                    "a product over no terms is not zero");
    expect_contents(trial, full, values, "writing to an empty slice changed the tensor");
}

void check_exhaustion(conform_trial *trial)
{
    singa_scope *scope = trial->scope;
    const float *values = draw_floats(trial, CELLS);
    singa_tensor *earlier = matrix_from(scope, values);
    if (!earlier)
        return;
    singa_empty(scope, SINGA_UINT8, SINGA_SHAPE(INT64_C(1) << 57));
    if (singa_scope_status(scope) != SINGA_ERROR_MEMORY)
        conclude(trial, CONFORM_FAILED, "2^57 bytes must give SINGA_ERROR_MEMORY, but %s",
                 *singa_scope_error(scope) ? singa_scope_error(scope) : "were granted");
    singa_scope_clear_error(scope);
    expect_contents(trial, singa_add(scope, earlier, matrix_from(scope, values)),
                    host_sum(trial, values, values, CELLS), "a sum after the failure is wrong");
}
