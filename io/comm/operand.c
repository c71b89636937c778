/* Shows MPI a tensor: its own memory if that is row-major and on the host, or else a copy. */
#include "comm/communicator.h"

#include <stdlib.h>

size_t tensor_bytes(const singa_tensor *tensor)
{
    return (size_t)singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
}

bool room_reserve(room *self, size_t bytes)
{
    if (bytes <= self->capacity)
        return true;
    free(self->data);
    self->data = malloc(bytes);
    self->capacity = self->data ? bytes : 0;
    return self->data != NULL;
}

void operand_bind(singa_scope *scope, operand *self, singa_tensor *tensor, operand_use use)
{
    singa_place place = {.size = sizeof place};
    if (singa_tensor_place(scope, tensor, use & USE_WRITE, &place) != SINGA_OK)
        return;
    self->tensor = singa_retain(tensor);
    self->bytes = tensor_bytes(tensor);
    if (self->bytes == 0)
        return;
    if (place.in_host_memory && place.is_row_major) {
        self->data = (char *)place.handle + place.offset;
        return;
    }
    if (!room_reserve(&self->copy, self->bytes)) {
        singa_fail(scope, SINGA_ERROR_MEMORY, "no room on the host for %zu bytes", self->bytes);
        return;
    }
    self->data = self->copy.data;
    self->write_back = use & USE_WRITE;
    if (use & USE_READ)
        singa_read(scope, tensor, self->data, self->bytes);
}

void operand_write_back(singa_scope *scope, operand *self)
{
    if (!self->write_back)
        return;
    singa_scope *entered = singa_scope_enter(scope, self->tensor);
    singa_write(entered, self->tensor, self->data, self->bytes);
    singa_scope_leave(scope, entered);
}
