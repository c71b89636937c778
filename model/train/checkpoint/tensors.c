/* The tensors of a checkpoint, and their names. */
#include "checkpoint.h"
#include "optim/optim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool make_room(singa_scope *scope, struct inventory *inventory)
{
    singa_named_tensor *items =
        grow_array(scope, inventory->items, inventory->count, &inventory->capacity, sizeof *items);
    if (items)
        inventory->items = items;
    return items != NULL;
}

void inventory_add(singa_scope *scope, struct inventory *inventory, singa_tensor *tensor,
                   const char *format, ...)
{
    if (failed(scope) || !make_room(scope, inventory))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *name;
    if (vasprintf(&name, format, arguments) >= 0)
        inventory->items[inventory->count++] = (singa_named_tensor){name, tensor};
    else
        out_of_memory(scope);
    va_end(arguments);
}

static void add_model(singa_scope *scope, struct inventory *inventory, const singa_module *model,
                      singa_tensor *const *copies, const char *prefix)
{
    singa_member member;
    for (size_t index = 0; (member = singa_module_member(model, index)).name; index++)
        if (member.role != SINGA_CONSTANT)
            inventory_add(scope, inventory, copies ? copies[index] : member.tensor, "%s%s", prefix,
                          member.name);
}

static const char *name_in(const singa_module *model, const singa_tensor *tensor)
{
    singa_member member = singa_module_member(model, 0);
    for (size_t index = 1; member.name && member.tensor != tensor; index++)
        member = singa_module_member(model, index);
    return member.name;
}

/* A weight that is not the model's goes by its number, and is saved with its moments. */
static void add_optimizer(singa_scope *scope, struct inventory *inventory,
                          const singa_optimizer *optimizer, size_t number,
                          const singa_module *model)
{
    const singa_named_tensor scalars[] = {
        {"rate", optimizer->rate},
        {"steps", optimizer->steps},
        {"loss_scale", optimizer->scaler.scale},
        {"good_steps", optimizer->scaler.good_steps},
    };
    for (size_t index = 0; index < COUNT_OF(scalars); index++)
        if (scalars[index].tensor)
            inventory_add(scope, inventory, scalars[index].tensor,
                          CHECKPOINT_PREFIX "optimizer%zu.%s", number, scalars[index].name);

    for (size_t index = 0; index < optimizer->count; index++) {
        singa_tensor *const *tensors = optimizer->states[index].tensors;
        const char *name = name_in(model, tensors[0]);
        char position[sizeof "#18446744073709551615"];
        snprintf(position, sizeof position, "#%zu", index);
        if (!name)
            inventory_add(scope, inventory, tensors[0], CHECKPOINT_PREFIX "optimizer%zu.weight.%s",
                          number, position);
        for (int moment = 1; moment <= optimizer->moments; moment++)
            inventory_add(scope, inventory, tensors[moment],
                          CHECKPOINT_PREFIX "optimizer%zu.moment%d.%s", number, moment,
                          name ? name : position);
    }
}

struct inventory inventory_create(singa_scope *scope, const singa_checkpoint *parts,
                                  singa_tensor *const *weights, singa_tensor *const *best)
{
    struct inventory inventory = {0};
    add_model(scope, &inventory, parts->model, weights, "");
    if (best)
        add_model(scope, &inventory, parts->model, best, CHECKPOINT_PREFIX "best.");
    for (size_t index = 0; index < parts->optimizer_count; index++)
        add_optimizer(scope, &inventory, parts->optimizers[index], index, parts->model);
    inventory_add(scope, &inventory, singa_random_state(scope), CHECKPOINT_PREFIX "random");
    for (size_t index = 0; index < parts->tensor_count; index++)
        inventory_add(scope, &inventory, parts->tensors[index].tensor, CHECKPOINT_PREFIX "own.%s",
                      parts->tensors[index].name);
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    for (size_t index = 0; index < inventory->count; index++)
        free((char *)inventory->items[index].name);
    free(inventory->items);
}
