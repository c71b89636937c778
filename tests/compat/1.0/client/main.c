/* Usage: client PART. The status is 0 if all went as version 1.0 promised. */
#include "client.h"

#include <math.h>
#include <stdio.h>

singa_scope *scope;

void expect(const char *file, int line, bool held, const char *text)
{
    if (held && singa_scope_status(scope) == SINGA_OK)
        return;
    fprintf(stderr, "%s:%d: expected %s. %s\n", file, line, text, singa_scope_error(scope));
    _Exit(EXIT_FAILURE);
}

void expect_near(const char *file, int line, double value, double wanted)
{
    char text[80];
    snprintf(text, sizeof text, "%.9g, not %.9g", wanted, value);
    expect(file, line, fabs(value - wanted) <= 1e-4 * (1 + fabs(wanted)), text);
}

void expect_values(const char *file, int line, singa_tensor *tensor, const double *wanted,
                   size_t count)
{
    expect_near(file, line, (double)singa_tensor_count(tensor), (double)count);
    singa_tensor *flat = singa_reshape(scope, tensor, SINGA_SHAPE(-1));
    for (size_t index = 0; index < count; index++)
        expect_near(file, line, singa_item(scope, singa_select(scope, flat, 0, (int64_t)index)),
                    wanted[index]);
}

singa_tensor *counting(singa_shape shape)
{
    double count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= (double)shape.sizes[axis];
    return singa_reshape(scope, singa_arange(scope, SINGA_FLOAT32, 1, count + 1, 1), shape);
}

void write_text(const char *path, const char *text)
{
    singa_output *output = singa_output_begin(scope, path);
    singa_output_print(scope, output, "%s", text);
    EXPECT(singa_output_end(scope, output) == SINGA_OK);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*use)(void);
    } parts[] = {{"tensors", use_tensors},   {"layers", use_layers}, {"loop", use_a_loop},
                 {"trainer", use_a_trainer}, {"files", use_files},   {"images", use_images},
                 {"onnx", use_onnx},         {"pool", use_pool}};
    for (size_t index = 0; argc == 2 && index < sizeof parts / sizeof *parts; index++) {
        if (strcmp(argv[1], parts[index].name) != 0)
            continue;
        singa_set_threads(1);
        scope = singa_scope_create(NULL);
        parts[index].use();
        EXPECT(singa_sync(scope) == SINGA_OK);
        singa_scope_destroy(scope);
        return EXIT_SUCCESS;
    }
    fputs("there is no such part\n", stderr);
    return EXIT_FAILURE;
}
