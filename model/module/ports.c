/* A module's inputs and outputs. Only an imported one has several. */
#include "support.h"
#include "tree.h"

#include <string.h>

void module_update_input(singa_module *module)
{
    singa_port input = {.name = "input", .dtype = SINGA_FLOAT32, .shape = {.rank = -1}};
    const singa_port *first = singa_module_input(singa_module_child(module, 0), 0);
    if (first)
        input.dtype = first->dtype;
    else if (strcmp(module->type.name, "embedding") == 0)
        input.dtype = SINGA_INT64;

    singa_shape sample = module->info.input_shape;
    if (sample.rank > 0)
        input.shape = SINGA_SHAPE(-1);
    for (int axis = 0; axis < sample.rank; axis++)
        input.shape.sizes[input.shape.rank++] = sample.sizes[axis];
    module->input = input;
}

const singa_port *singa_module_input(const singa_module *module, size_t index)
{
    if (module && module->imported.model)
        return index < module->imported.input_count ? &module->imported.inputs[index] : NULL;
    return module && index == 0 ? &module->input : NULL;
}

const singa_port *singa_module_output(const singa_module *module, size_t index)
{
    static const singa_port output = {"output", SINGA_FLOAT32, {.rank = -1}};
    if (module && module->imported.model)
        return index < module->imported.output_count ? &module->imported.outputs[index] : NULL;
    return module && index == 0 ? &output : NULL;
}

static void check_counts(singa_scope *scope, const singa_module *module, size_t input_count,
                         size_t output_count)
{
    struct list names = {0};
    size_t wanted = 0;
    for (const singa_port *port; (port = singa_module_input(module, wanted)); wanted++)
        list_add(&names, "%.100s", port->name);
    if (input_count != wanted)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the model takes %zu input%s (%s), not %zu", wanted,
                   wanted == 1 ? "" : "s", list_text(&names), input_count);
    if (output_count == 0 || !singa_module_output(module, output_count - 1))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the model cannot give %zu outputs", output_count);
}

singa_status singa_forward_all(singa_scope *scope, const singa_module *module,
                               singa_tensor *const *inputs, size_t input_count,
                               singa_tensor **outputs, size_t output_count, singa_mode mode)
{
    if (present(scope, module, "module") && present(scope, outputs, "array of outputs"))
        check_counts(scope, module, input_count, output_count);
    for (size_t index = 0; index < input_count && present(scope, inputs, "array of inputs");
         index++)
        present(scope, inputs[index], "input");

    if (!failed(scope) && module->imported.model)
        module->imported.run(scope, module->imported.model, inputs, outputs, output_count, mode);
    else if (!failed(scope))
        outputs[0] = singa_forward(scope, module, inputs[0], mode);
    for (size_t index = 0; outputs && failed(scope) && index < output_count; index++)
        outputs[index] = NULL;
    return singa_scope_status(scope);
}
