/* Checks of the arguments that the sequence layers are given. */
#include "module/tree.h"
#include "sequence.h"

#include <inttypes.h>

/* A module holds a copy of its type, so the addresses in that are what identifies it. */
bool is_layer(const singa_module *module, const singa_layer_type *type)
{
    return module && module->type.name == type->name && module->type.forward == type->forward;
}

bool expect_sequence(singa_scope *scope, const singa_tensor *x, const char *what, int64_t width)
{
    if (present(scope, x, what) && (singa_tensor_rank(x) != 3 || singa_tensor_size(x, 2) != width))
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the %s is %s, but must be [batch, length, %" PRId64 "]", what,
                   singa_format_shape(singa_tensor_shape(x)).text, width);
    return !failed(scope);
}
