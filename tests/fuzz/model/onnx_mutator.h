/* Changes an ONNX model so that it stays a message, and mostly a graph that can be run. */
#ifndef SINGA_TESTS_FUZZ_ONNX_MUTATOR_H
#define SINGA_TESTS_FUZZ_ONNX_MUTATOR_H

#include "../fuzz.h"
#include "dice.h"
#include "onnx/model.h"

size_t mutate_onnx(blob input, size_t room, unsigned seed);

/* ---- messages.c: any message. Memory lasts until the next input has been run ---- */

void *new_message(const ProtobufCMessageDescriptor *type);
#define NEW(type) new_message(&onnx__##type##__descriptor)
/* NULL unless the bytes are such a message. */
void *unpack_message(const ProtobufCMessageDescriptor *type, blob bytes);

/* A copy of a list, with room for one more item. */
void *longer_list(const void *list, size_t count, size_t size);
#define APPEND(message, field, item)                                                               \
    do {                                                                                           \
        __typeof__(*(message)->field) appended = (item);                                           \
        (message)->field = longer_list((message)->field, (message)->n_##field, sizeof appended);   \
        (message)->field[(message)->n_##field++] = appended;                                       \
    } while (0)
#define ANY(message, field)                                                                        \
    ((message)->n_##field ? (message)->field[below((message)->n_##field)] : NULL)

/* Sets, adds, copies or removes some field at any depth. Texts come from `words`. */
void mutate_field(ProtobufCMessage *message, const char *(*words)(void));

#endif
