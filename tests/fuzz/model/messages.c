/* Making and changing Protocol Buffers messages through their descriptors. */
#include "onnx_mutator.h"

#include <string.h>

void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = fuzz_allocate(type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static void *allocate_part(void *user, size_t bytes)
{
    (void)user;
    return fuzz_allocate(bytes);
}

static void keep_part(void *user, void *part)
{
    (void)user;
    (void)part;
}

void *unpack_message(const ProtobufCMessageDescriptor *type, blob bytes)
{
    ProtobufCAllocator allocator = {.alloc = allocate_part, .free = keep_part};
    return protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
}

void *longer_list(const void *list, size_t count, size_t size)
{
    void *longer = fuzz_allocate((count + 1) * size);
    return count ? memcpy(longer, list, count * size) : longer;
}

static size_t item_size(ProtobufCType type)
{
    if (type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    if (type == PROTOBUF_C_TYPE_STRING || type == PROTOBUF_C_TYPE_MESSAGE)
        return sizeof(void *);
    return type == PROTOBUF_C_TYPE_INT32 || type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8;
}

static void set_item(const ProtobufCFieldDescriptor *field, void *item, const char *word)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
        *(int32_t *)item = (int32_t)(one_in(2) ? (int64_t)below(18) : random_integer());
        break;
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)item = random_integer();
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        *(float *)item = (float)random_real();
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)item = random_real();
        break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)item = word;
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)item = (ProtobufCBinaryData){
            strlen(word), (uint8_t *)fuzz_text((blob){(uint8_t *)word, strlen(word)})};
        break;
    default:
        *(void **)item = new_message(field->descriptor);
    }
}

/* One of the message's direct parts, or NULL. */
static ProtobufCMessage *any_part(ProtobufCMessage *message)
{
    ProtobufCMessage *chosen = NULL;
    size_t seen = 0;
    for (unsigned number = 0; number < message->descriptor->n_fields; number++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[number];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        ProtobufCMessage **parts = (ProtobufCMessage **)((char *)message + field->offset);
        size_t count = *parts != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)((char *)message + field->quantifier_offset);
            parts = *(ProtobufCMessage ***)parts;
        }
        for (size_t index = 0; index < count; index++)
            if (one_in(++seen))
                chosen = parts[index];
    }
    return chosen;
}

static void mutate_list(const ProtobufCFieldDescriptor *field, char **list, size_t *count,
                        const char *word)
{
    size_t size = item_size(field->type);
    *list = longer_list(*list, *count, size);
    char *item = *list + below(*count) * size;
    char *end = *list + *count * size;
    size_t choice = *count ? below(4) : 0;
    if (choice == 0) {
        set_item(field, end, word);
        ++*count;
    } else if (choice == 1) {
        memcpy(end, item, size);
        ++*count;
    } else if (choice == 2) {
        memmove(item, item + size, end - item);
        --*count;
    } else {
        set_item(field, item, word);
    }
}

void mutate_field(ProtobufCMessage *message, const char *(*words)(void))
{
    for (ProtobufCMessage *part; !one_in(6) && (part = any_part(message));)
        message = part;
    const ProtobufCFieldDescriptor *field =
        &message->descriptor->fields[below(message->descriptor->n_fields)];
    void *member = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        mutate_list(field, member, quantifier, words());
        return;
    }
    bool is_present = !one_in(5);
    if (is_present)
        set_item(field, member, words());
    else
        memset(member, 0, item_size(field->type));
    if (field->quantifier_offset)
        *(protobuf_c_boolean *)quantifier = is_present;
}
