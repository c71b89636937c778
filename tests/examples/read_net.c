/* read_net FILE: succeeds if the described net can be built for images, rows or tokens. */
#include <singa/singa.h>

#include <stdio.h>

static bool fits(const char *path, singa_dtype dtype, singa_shape sample)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_load_options options = SINGA_LOAD_DEFAULTS;
    options.input_dtype = dtype;
    options.input_shape = sample;
    options.outputs = 2;
    singa_module_destroy(singa_load_net(scope, path, &options));
    bool built = singa_scope_status(scope) == SINGA_OK;
    if (!built)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return built;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    return !(fits(argv[1], SINGA_UINT8, SINGA_SHAPE(1, 28, 28)) ||
             fits(argv[1], SINGA_FLOAT32, SINGA_SHAPE(8)) ||
             fits(argv[1], SINGA_INT64, SINGA_SHAPE(8)));
}
