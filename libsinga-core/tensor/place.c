/* Tells a library where a tensor's elements are, so that it can move them itself. */
#include "tensor/tensor.h"

#include <string.h>

singa_status singa_tensor_place(singa_scope *scope, singa_tensor *tensor, bool will_write,
                                singa_place *place)
{
    const char *name = "tensor_place";
    if (!(will_write ? check_writable(scope, name, tensor) : check_tensor(scope, name, tensor)))
        return singa_scope_status(scope);
    if (scope->recording)
        return singa_fail(scope, SINGA_ERROR_STATE, "%s: a tensor has no place while recording",
                          name);
    if (!place || place->size < sizeof place->size)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: the place is NULL, or has no size",
                          name);
    const struct view *view = &tensor->view;
    const struct plugin *plugin = scope->device->plugin;
    struct view row_major = view_row_major(view->dtype, view->shape);
    singa_buffer buffer = view_span(view) ? view_buffer(view) : (singa_buffer){0};
    singa_place found = {.size = place->size,
                         .handle = buffer.handle,
                         .offset = buffer.offset,
                         .in_host_memory = plugin->host_memory,
                         .is_row_major = view_same_layout(view, &row_major),
                         .device = scope->device->handle,
                         .queues = plugin->queues.size ? &plugin->queues : NULL,
                         .collectives = plugin->collectives.size ? &plugin->collectives : NULL,
                         .take_reason = plugin_take_reason};
    memcpy(place, &found, found.size < sizeof found ? found.size : sizeof found);
    if (will_write)
        storage_note_write(view->storage);
    return SINGA_OK;
}
