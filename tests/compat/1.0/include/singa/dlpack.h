/* Sharing tensors with other libraries through DLPack, with no copy, on a backend that computes in
 * host memory. Only a program that looks inside the struct needs <dlpack/dlpack.h>. */
#ifndef SINGA_DLPACK_H
#define SINGA_DLPACK_H

#include <singa/core.h>

SINGA_BEGIN_DECLARATIONS

struct DLManagedTensor;

/* Takes `managed` over, and calls its deleter once nothing uses the memory: at once if this fails.
 */
SINGA_API singa_tensor *singa_from_dlpack(singa_scope *scope, struct DLManagedTensor *managed);

/* Keeps the tensor's memory alive, past its scope too, until the consumer calls the deleter.
 * NULL after an error. */
SINGA_API struct DLManagedTensor *singa_to_dlpack(singa_scope *scope, singa_tensor *tensor);

SINGA_END_DECLARATIONS

#endif
